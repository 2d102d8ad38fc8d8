"""What a gate is to run, worked out from the change before anything is spent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.gate_results import TouchedSkill
from skillopt.core.tasks import Task
from skillopt.core.text import plural, some
from skillopt.suite.selection import matching
from skillopt.workflows.gate.catalogue import Catalogue
from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.gate.settings import gate_settings, refuse_escapes
from skillopt.workflows.gate.touched import Finder, Touch
from skillopt.workflows.inputs import Inputs

MOST_SCREENING_RUNS = 10  # more would catch little more


@dataclass(frozen=True)
class GatedSkill:
    """A skill with tasks to run. Both sides have those of the change."""

    name: str  # unique in the gate
    after: Inputs
    before: Inputs | None
    fingerprints: tuple[str, str]  # before and after: what each side's trials are stored under

    def task_name(self, task: str) -> str:
        return f"{self.name}/{task}"


@dataclass(frozen=True)
class RunPlan:
    change: ChangeSet
    config: Config
    skills: list[TouchedSkill]
    subjects: list[GatedSkill]
    files: list[Path]  # the changed ones that touch a skill
    notes: list[str]  # of what is not tested
    warnings: Sequence[str]
    named: Sequence[Path]  # where skills were looked for; empty for everywhere

    @property
    def is_compared(self) -> bool:
        return any(subject.before for subject in self.subjects)

    @property
    def screening_runs(self) -> int:
        return self.config.optimization.runs_per_task or 1

    @property
    def screening_trials(self) -> int:
        return self.screening_runs * sum(len(subject.after.tasks) for subject in self.subjects)


@dataclass(frozen=True)
class Choices:
    paths: Sequence[Path]
    config: Path | None
    overrides: Sequence[str]
    store: Path
    cases: Sequence[str]
    skip_broken: bool
    outputs: Sequence[Path]  # the files that the command writes, which are no part of the change


def plan_gate(change: ChangeSet, choices: Choices) -> RunPlan:
    settings = gate_settings(change, choices.config, choices.overrides)
    if (runs := settings.config.optimization.runs_per_task or 1) > MOST_SCREENING_RUNS:
        raise InputError(
            f"optimization.runs_per_task is {runs}, and the gate screens {MOST_SCREENING_RUNS} times at most. Pass "
            "--set optimization.runs_per_task=1, or use `skillopt compare` to find a small drop."
        )
    finder = Finder(change, Catalogue(change, settings, choices.paths))
    touches = finder.touches()
    names = _unique_names(change, touches)
    tasks, left_out = _chosen({name: touch.tasks for name, touch in zip(names, touches, strict=True)}, choices.cases)
    skills, subjects = [], []
    for name, touch in zip(names, touches, strict=True):
        skills.append(_described(change, name, touch, len(tasks[name])))
        if tasks[name]:
            subjects.append(_subject(name, touch, tasks[name], skip_broken=choices.skip_broken))
    if subjects:
        refuse_escapes(change, settings.config, choices.store)
    files = sorted({path for touch in touches for path in touch.files})
    untested = (
        f"{skill.name} is not tested: it has no tasks. `skillopt draft-tasks {skill.path}` writes some."
        for skill, touch in zip(skills, touches, strict=True)
        if touch.after and not touch.after.inputs.tasks
    )
    notes = [*untested, *left_out, *finder.notes]
    return RunPlan(change, settings.config, skills, subjects, files, notes, settings.warnings, choices.paths)


def _unique_names(change: ChangeSet, touches: Sequence[Touch]) -> list[str]:
    """Skills of one name, in different plugins, go by their paths."""
    versions = (touch.after or touch.before for touch in touches)
    names = [
        version.inputs.artifact.name if version else touch.path.name
        for touch, version in zip(touches, versions, strict=True)
    ]
    counts = Counter(names)
    return [name if counts[name] == 1 else change.shown(touch.path) for name, touch in zip(names, touches, strict=True)]


def _chosen(tasks: dict[str, list[Task]], globs: Sequence[str]) -> tuple[dict[str, list[Task]], list[str]]:
    """By skill, with a note of those left out. A glob matches a task's own name, or `skill/task`."""
    names = {f"{skill}/{task.name}": task.name for skill, own in tasks.items() for task in own}
    if not (globs and names):
        return tasks, []
    wanted = set[str]()
    for glob in globs:
        matches = {whole for whole, own in names.items() if matching([whole, own], glob)}
        if not matches:
            raise InputError(f"--case {glob} matches no task that this change calls for; those are {some(names)}")
        wanted |= matches
    left = [name for name in names if name not in wanted]
    kept = {skill: [task for task in own if f"{skill}/{task.name}" in wanted] for skill, own in tasks.items()}
    return kept, [f"--case leaves out {plural(len(left), 'task')}: {some(left)}."] if left else []


def _subject(name: str, touch: Touch, tasks: Sequence[Task], *, skip_broken: bool) -> GatedSkill:
    assert touch.after
    inputs, names = touch.after.inputs, {task.name for task in tasks}
    problems = tuple(problem for problem in inputs.problems if problem.task in names)
    if problems and not skip_broken:
        raise InputError(f"{name}: {problems[0]}. To run the other tasks all the same, pass --skip-broken")
    broken = {problem.task for problem in problems}
    runnable = tuple(task for task in tasks if task.name not in broken)
    after = replace(inputs, tasks=runnable, problems=problems, skip_broken=skip_broken)
    if not (touch.before and touch.is_compared):
        return GatedSkill(name, after, None, ("", touch.after.fingerprint))
    before = touch.before.inputs
    old, new = before.artifact.name, after.artifact.name

    def for_base(task: Task) -> Task:
        """A prompt that follows a rename would call a skill that the base does not have."""
        earlier = touch.suite.earlier.get(task.name, task)
        return replace(task, prompt=earlier.prompt) if earlier.prompt.replace(old, new) == task.prompt else task

    before = replace(before, tasks=tuple(map(for_base, runnable)), config=after.config)
    return GatedSkill(name, after, before, (touch.before.fingerprint, touch.after.fingerprint))


def _described(change: ChangeSet, name: str, touch: Touch, tasks_to_run: int) -> TouchedSkill:
    before, suite = touch.before, touch.suite
    return TouchedSkill(
        name=name,
        path=change.shown(touch.path),
        change=touch.kind,
        files=sorted(map(change.shown, touch.files)),
        renamed_from=change.shown(before.path) if before and touch.kind == "renamed" else None,
        tasks_to_run=tasks_to_run,
        added_tasks=suite.added,
        removed_tasks=suite.removed,
        weakened_tasks=suite.weakened,
        changed_tasks=suite.changed,
    )
