"""From a cell of the grid to the trial that it stands for, and the key that the trial is stored under."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from skillopt.core.artifact import Skill
from skillopt.core.digest import digest
from skillopt.core.files import File, files_digest
from skillopt.core.tasks import Task
from skillopt.measure.cells import Cell
from skillopt.trial.bundles import pack_files
from skillopt.trial.spec import Bundle, TrialSpec


@dataclass(frozen=True)
class TrialContext:
    """What a trial's result depends on, apart from its cell."""

    agent: str  # the setup's fingerprint
    project: Bundle | None
    skill_name: str
    epoch: str  # changed by --fresh
    verdict: str  # tells this verdict's runs from every other's


class TrialSpecs:
    def __init__(
        self, context: TrialContext, tasks: Sequence[Task], skill_of: Callable[[str], Skill | None], scratch: Path
    ) -> None:
        self.tasks = {task.name: task for task in tasks}
        self.skill_of = lru_cache(maxsize=None)(skill_of)
        self._context = context
        self._scratch = scratch
        self._skill_keys: dict[str, str | None] = {}
        self._task_keys = {task.name: _what_the_agent_gets(task) for task in tasks}
        self._packed: dict[str, Bundle | None] = {}

    def trial_id(self, cell: Cell) -> str:
        if cell.candidate not in self._skill_keys:
            skill = self.skill_of(cell.candidate)
            self._skill_keys[cell.candidate] = skill.digest if skill else None
        context = self._context
        return digest(
            context.agent,
            context.project.digest if context.project else None,
            context.skill_name,
            context.epoch,
            self._skill_keys[cell.candidate],
            self._task_keys[cell.task],
            cell.run,
            "search" if cell.purpose == "search" else (context.verdict, cell.purpose),
        )

    def spec(self, cell: Cell, trial_id: str) -> tuple[TrialSpec, list[Bundle]]:
        task, skill, project = self.tasks[cell.task], self.skill_of(cell.candidate), self._context.project
        skill_files, task_files = self._bundle(skill.files if skill else ()), self._bundle(task.files)
        spec = TrialSpec(
            trial_id=trial_id,
            prompt=task.briefing,
            skill_name=self._context.skill_name,
            skill_text=skill.text if skill else None,
            skill_files=skill_files.digest if skill_files else None,
            task_files=task_files.digest if task_files else None,
            project=project.digest if project else None,
            workspace_checks=tuple(check for check in task.checks if check.needs_workspace),
            stop_when_triggered=task.is_trigger_case,
        )
        return spec, [bundle for bundle in (project, skill_files, task_files) if bundle]

    def _bundle(self, files: Iterable[File]) -> Bundle | None:
        key = files_digest(files)
        if key not in self._packed:
            self._packed[key] = pack_files(files, self._scratch)
        return self._packed[key]


def _what_the_agent_gets(task: Task) -> str:
    """Findings and text checks are left out, so that changing them judges again without running again."""
    workspace_checks = [check for check in task.checks if check.needs_workspace]
    return digest(task.name, task.briefing, files_digest(task.files), workspace_checks, task.is_trigger_case)
