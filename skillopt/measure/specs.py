"""From a cell of the grid to the trial that it stands for."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from skillopt.core.artifact import Artifact
from skillopt.core.files import File, files_digest
from skillopt.core.surroundings import Surroundings
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.keys import TrialContext, briefing_key, trial_key
from skillopt.trial.bundles import pack_files
from skillopt.trial.spec import Bundle, Original, TrialSpec


class Specs(Protocol):
    tasks: dict[str, Task]  # by name

    def trial_id(self, cell: Cell) -> str: ...

    def has_setup(self, arm: Arm) -> bool: ...

    def spec(self, cell: Cell, trial_id: str) -> tuple[TrialSpec, list[Bundle]]: ...


class TrialSpecs:
    """Those of one artifact in one place."""

    def __init__(
        self,
        context: TrialContext,
        run_key: str,
        tasks: Sequence[Task],
        project: Bundle | None,
        scratch: Path,
        searched: Artifact | None = None,
        surroundings: Surroundings | None = None,
        built_from: Mapping[int, Artifact] | None = None,
    ) -> None:
        """`searched` is the original of a search. `built_from` is what `runner.setup` sees, by agent that has one."""
        self._built_from = built_from or {}
        self._searched = searched
        self.tasks = {task.name: task for task in tasks}
        self._context = context
        self._run_key = run_key
        self._project = project
        self._scratch = scratch
        self._briefings = {task.name: briefing_key(task) for task in tasks}
        self._packed: dict[str, Bundle | None] = {}
        self._surroundings = surroundings or Surroundings()

    def add_task(self, task: Task) -> None:
        """For one that is drafted while the run goes on."""
        self.tasks[task.name] = task
        self._briefings[task.name] = briefing_key(task)

    def trial_id(self, cell: Cell) -> str:
        return trial_key(self._context, cell, self._briefings[cell.task], self._run_key)

    def has_setup(self, arm: Arm) -> bool:
        return arm.agent in self._built_from

    def spec(self, cell: Cell, trial_id: str) -> tuple[TrialSpec, list[Bundle]]:
        task, artifact, context = self.tasks[cell.task], cell.arm.artifact, self._context
        own, task_files = self._bundles_of(artifact) if artifact else [], self._bundle(task.files)
        around, verifiers = self._around, self._bundle(task.verifiers)
        is_edited = self._searched is not None and artifact != self._searched
        original = self._built_from.get(cell.arm.agent) if is_edited or artifact is None else None
        originals = self._bundles_of(original) if original else []
        spec = TrialSpec(
            trial_id=trial_id,
            prompt=task.briefing,
            name=context.name,
            text=artifact.text if artifact else None,
            files=tuple(bundle.digest for bundle in own),
            task_files=task_files.digest if task_files else None,
            project=context.project,
            workspace_checks=tuple(check for check in task.checks if check.needs_workspace),
            stop_when_triggered=task.is_trigger_case,
            target=context.target,
            place=context.place,
            agent=cell.arm.agent,
            edited=is_edited,
            surroundings=around.digest if around else None,
            verifiers=verifiers.digest if verifiers else None,
            layout=self._surroundings.layout,
            conversation=task.conversation,
            setup=task.setup,
            original=Original(original.text, tuple(bundle.digest for bundle in originals)) if original else None,
        )
        return spec, [bundle for bundle in (self._project, around, *own, *originals, task_files, verifiers) if bundle]

    @cached_property
    def _around(self) -> Bundle | None:
        return self._bundle(self._surroundings.files)

    def _bundles_of(self, artifact: Artifact) -> list[Bundle]:
        """Two, so that an edit to a reference does not send a large asset to every node again."""
        fixed = [file for file in artifact.files if file.path not in artifact.editable]
        editable = [file for file in artifact.files if file.path in artifact.editable]
        return [bundle for bundle in map(self._bundle, (fixed, editable)) if bundle]

    def _bundle(self, files: Sequence[File]) -> Bundle | None:
        key = files_digest(files)
        if key not in self._packed:
            self._packed[key] = pack_files(files, self._scratch)
        return self._packed[key]
