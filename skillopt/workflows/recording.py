"""What a command asks of a session, and the record that its run gets in the store."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.files import File
from skillopt.core.results import CompareResult, EvalResult
from skillopt.core.scripted import is_scripted
from skillopt.farm.farm import Farm
from skillopt.measure.keys import places_that_differ, suite_key
from skillopt.reflect.prompt import reflection_system
from skillopt.search.improve import SEARCH_VERSION, default_width
from skillopt.search.roles import roles
from skillopt.store.records import RunRecord, TaskRecord, without_secrets
from skillopt.store.store import Store
from skillopt.targets.target import MAX_ENTRY_BYTES
from skillopt.workflows.identity import measuring_run_id, optimizing_run_id, verdict_attempt
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.retest import find_retest

Kind = Literal["optimize", "eval", "compare"]


@dataclass(frozen=True)
class RunRequest:
    kind: Kind
    inputs: Inputs
    store: Path
    fresh: bool
    progress: bool
    hidden: Sequence[Path] = ()  # from trials, beside the store and the answer key
    after: Artifact | None = None  # a comparison's B
    vs_no_skill: bool = False

    @property
    def variant(self) -> object:
        if self.after is None:
            return self.vs_no_skill if self.kind == "eval" else None
        other = self.inputs.other_runner
        return (self.after.digest, places_that_differ(self.inputs.config.runner, other)) if other else self.after.digest

    @property
    def method(self) -> str:
        return digest(SEARCH_VERSION, reflection_system(self.inputs.target)) if self.kind == "optimize" else ""


def choose_run_id(request: RunRequest, store: Store, content: str) -> str:
    if request.kind == "optimize":
        return optimizing_run_id(store, content, request.method)
    return measuring_run_id(store, EvalResult if request.kind == "eval" else CompareResult, content)


def record_run(request: RunRequest, store: Store, run_id: str, project: str, farm: Farm) -> RunRecord:
    """A run that is resumed keeps all that was settled at its first start."""
    inputs, after = request.inputs, request.after
    here: dict[str, Any] = {
        "config": inputs.config,
        "skill_dir": str(inputs.folder.resolve()),
        "entry": inputs.source.name,
        "store_root": str(store.root),
    }
    if after:
        here |= {"compared_text": after.text, "compared_files": after.manifest.hashes, "compared_digest": after.digest}
    run = (store.get(RunRecord, run_id) or _first_record(request, store, run_id, project, farm)).model_copy(update=here)
    for file in _files_to_keep(inputs.artifact, after):
        store.put_blob(file.data)
    store.put(run_id, run.model_copy(update={"config": without_secrets(run.config)}))
    for task in inputs.tasks:
        store.append(run_id, task.name, TaskRecord.of(task))
    return run


def _first_record(request: RunRequest, store: Store, run_id: str, project: str, farm: Farm) -> RunRecord:
    inputs, artifact = request.inputs, request.inputs.artifact
    run = RunRecord(
        run_id=run_id,
        kind=request.kind,
        target=inputs.target.kind,
        skill_name=artifact.name,
        skill_dir=str(inputs.folder),
        skill_digest=artifact.digest,
        skill_files=dict(artifact.manifest.hashes),
        left_out=list(inputs.left_out),
        original_text=artifact.text,
        original_id=artifact.id,
        project=project,
        method=request.method,
        started_at=time.time(),
        config=inputs.config,
        scripted=is_scripted(),
    )
    if request.after:
        run.attempt = find_retest(store, inputs, request.after, project).attempt
    if request.kind == "optimize":
        on_trial = set(roles(inputs.tasks, inputs.config).verdict)
        run.verdict_tasks = suite_key(task for task in inputs.tasks if task.name in on_trial)
        run.attempt = verdict_attempt(store, artifact.name, run.verdict_tasks)
        run.width = inputs.config.search.width or default_width(farm.slots)
    return run


def _files_to_keep(artifact: Artifact, after: Artifact | None) -> list[File]:
    """Those that a diff may have to show, or a rollback to restore."""
    if after is None:
        return [file for file in artifact.files if file.path in artifact.editable]
    differing = set(artifact.manifest.differing(after.manifest))
    files = (file for file in (*artifact.files, *after.files) if file.path in differing)
    return [file for file in files if len(file.data) <= MAX_ENTRY_BYTES and file.text is not None]
