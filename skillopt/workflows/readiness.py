"""Whether a run would start, and what its trials would get and lack. Nothing is spent or written."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from skillopt.agents.kinds import AGENTS
from skillopt.core.errors import InputError
from skillopt.core.problems import Problem
from skillopt.core.surroundings import Layout
from skillopt.core.text import plural, some
from skillopt.store.store import DEFAULT_STORE
from skillopt.suite.selection import runnable
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.inputs import Inputs, no_tasks_error
from skillopt.workflows.packing import require_packable
from skillopt.workflows.planning import require_startable
from skillopt.workflows.surroundings import shortfalls, surroundings_of


@dataclass(frozen=True)
class SkillReadiness:
    inputs: Inputs
    layout: Layout
    files: tuple[str, ...]  # those of the surroundings, by path alone: a survey holds hundreds of skills at once
    problems: tuple[Problem, ...]  # those that stop a run come first

    @property
    def is_ready(self) -> bool:
        return not any(problem.stops for problem in self.problems)

    @property
    def notes(self) -> list[str]:
        """The warnings that are not also problems."""
        said = set(map(str, (*self.problems, *self.inputs.problems)))
        return [warning for warning in self.inputs.warnings if warning not in said]

    @property
    def tools(self) -> list[str]:
        runner = self.inputs.config.runner
        return [*runner.tools, *self.layout.tools] if AGENTS[runner.agent].abilities.workspace else []

    @property
    def programs(self) -> list[str]:
        """The folders of the user's own programs that a trial can read."""
        runner = self.inputs.config.runner
        return AGENTS[runner.agent].provided(runner, self.inputs.program_folders)


def readiness_of(path: Path | None, arguments: Arguments) -> SkillReadiness:
    """Raises what cannot be read at all. A broken task, or a skill with no evals yet, is a problem instead."""
    inputs = arguments.read(path, allow_no_tasks=True, allow_broken_tasks=True)
    require_packable(inputs)
    if inputs.evals and not inputs.tasks:
        raise no_tasks_error(inputs.folder, inputs.evals)
    inputs, broken = _with_tasks_that_run(inputs)
    surroundings = surroundings_of(inputs, [Path(arguments.store or DEFAULT_STORE).resolve()])
    problems = [*broken, *_refusals(inputs, as_path(arguments.store)), *shortfalls(inputs, surroundings)]
    if not inputs.tasks:
        inputs = replace(inputs, warnings=(*inputs.warnings, str(problems[0])))
    problems.sort(key=lambda problem: not problem.stops)
    return SkillReadiness(inputs, surroundings.layout, tuple(file.path for file in surroundings.files), tuple(problems))


def refusal(error: InputError) -> Problem:
    """Such a message gives the cause, and then the fix."""
    message = str(error).replace(". Nothing was spent. ", "; ")
    cause, _, fix = message.partition("; ")
    return Problem(cause, fix or "correct that, and check again", stops=True)


def _with_tasks_that_run(inputs: Inputs) -> tuple[Inputs, list[Problem]]:
    """Also the problem of each broken task. All tasks stay where the run would be refused."""
    others = len(inputs.tasks) - len(inputs.problems)
    if others and inputs.skip_broken:
        tasks = runnable(inputs.tasks, inputs.problems, skip_broken=True)
        return replace(inputs, tasks=tasks), [replace(problem, stops=False) for problem in inputs.problems]
    way_on = f"; or pass --skip-broken to run the other {plural(others, 'task')}" if others else ""
    return inputs, [replace(problem, fix=problem.fix + way_on) for problem in inputs.problems]


def _refusals(inputs: Inputs, store: Path | None) -> Iterator[Problem]:
    if not inputs.tasks:
        yield refusal(no_tasks_error(inputs.folder, None))
        return
    if unset := [name for name in inputs.config.runner.passed_on_names if name not in os.environ]:
        yield Problem(
            f"runner.env passes on {some(unset)}, which is not set", "export it, or give it a value", stops=True
        )
    try:
        require_startable(inputs, store)
    except InputError as error:
        yield refusal(error)
