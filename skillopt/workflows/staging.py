"""Makes ready on the driver what a command's trials are made from: its agents, and the files that they get."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from skillopt.agents.agent import Agent
from skillopt.agents.kinds import prepare_agent
from skillopt.core.artifact import Artifact
from skillopt.core.failures import REASONS, Failure
from skillopt.core.problems import Problem
from skillopt.core.surroundings import Surroundings
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.cells import Arm
from skillopt.measure.keys import TrialContext
from skillopt.measure.progress import Progress
from skillopt.measure.setups import failing_setups, setup_error
from skillopt.measure.specs import Specs, TrialSpecs
from skillopt.trial.spec import Bundle
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.packing import bundle_folder, project_bundle
from skillopt.workflows.surroundings import shortfalls, surroundings_of


class Staged(Protocol):
    """What a session needs of it."""

    @property
    def agents(self) -> Sequence[Agent]: ...

    @property
    def surroundings(self) -> Surroundings: ...

    @property
    def context(self) -> TrialContext: ...

    def specs(self, context: TrialContext, run_key: str, searched: Artifact | None = None) -> Specs: ...

    def shortfalls(self) -> list[Problem]: ...


@dataclass(frozen=True)
class Staging:
    inputs: Inputs
    agents: Sequence[Agent]
    surroundings: Surroundings
    project: Bundle | None
    scratch: Path

    @property
    def context(self) -> TrialContext:
        """Without the agents' keys and the epoch, which follow from the run."""
        inputs, project = self.inputs, self.project.digest if self.project else None
        name, target = inputs.artifact.name, inputs.target.kind
        return TrialContext((), name, "", project, target, inputs.place, self.surroundings.digest)

    def specs(self, context: TrialContext, run_key: str, searched: Artifact | None = None) -> TrialSpecs:
        built_from = {
            number: self.inputs.artifact
            for number, agent in enumerate(self.agents)
            if agent.settings.setup and agent.abilities.workspace
        }
        given = (self.inputs.tasks, self.project, self.scratch, searched, self.surroundings, built_from)
        return TrialSpecs(context, run_key, *given)

    def shortfalls(self) -> list[Problem]:
        return shortfalls(self.inputs, self.surroundings)


@contextmanager
def staged(inputs: Inputs, store: Path, also_hidden: Sequence[Path]) -> Iterator[Staging]:
    hidden = [store.resolve(), *inputs.answer_key, *also_hidden]
    runners = filter(None, (inputs.config.runner, inputs.other_runner))
    placed = inputs.config.model_copy(update={"skill": inputs.folder, "project_root": inputs.project_root})
    agents = [prepare_agent(placed.model_copy(update={"runner": runner}), hidden, inputs.tasks) for runner in runners]
    surroundings = surroundings_of(inputs, hidden)
    with bundle_folder() as scratch:
        has_workspace = any(agent.abilities.workspace for agent in agents)
        project = project_bundle(inputs, hidden, scratch) if has_workspace else None
        yield Staging(inputs, agents, surroundings, project, scratch)


def without_failing_setups(inputs: Inputs, store: Path, hidden: Sequence[Path], *, progress: bool) -> Inputs:
    """For --skip-broken. It comes before the run, whose plan and verdict must rest on tasks that can be scored."""
    if not (inputs.skip_broken and any(task.setup for task in inputs.tasks)):
        return inputs
    config = inputs.config
    with (
        staged(inputs, store, hidden) as staging,
        Progress(visible=progress, cap_usd=config.budget.max_usd) as shown,
        Farm(config.farm, staging.agents, Judge(config, None)) as farm,
    ):
        specs = staging.specs(replace(staging.context, agents=("",)), "")
        failing = failing_setups(specs, [Arm(inputs.artifact)], farm, shown)
    if len(failing) == len(inputs.tasks):
        raise setup_error(failing, len(inputs.tasks))
    found = [_problem(task, detail) for task, detail in failing.items()]
    return replace(
        inputs,
        tasks=tuple(task for task in inputs.tasks if task.name not in failing),
        problems=(*inputs.problems, *found),
        warnings=(*inputs.warnings, *map(str, found)),
    )


def _problem(task: str, detail: str) -> Problem:
    reason = Failure("task_setup")
    evidence, fix = " ".join(detail.removeprefix(reason.detail).split()), REASONS[reason.reason].fix
    return Problem(f"the setup of {task} fails {evidence}", fix[0].lower() + fix[1:].rstrip("."), task)
