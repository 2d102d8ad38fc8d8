"""The record that a run gets in the store."""

import time
from typing import Any

from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.scripted import is_scripted
from skillopt.farm.farm import Farm
from skillopt.search.improve import default_width
from skillopt.store.records import RunRecord, TaskRecord, without_secrets
from skillopt.store.store import Store
from skillopt.targets.target import MAX_ENTRY_BYTES
from skillopt.workflows.identity import Identity
from skillopt.workflows.numbering import after_top_ups, verdict_attempt, verdict_key
from skillopt.workflows.provenance import provenance_of
from skillopt.workflows.request import RunRequest
from skillopt.workflows.retest import find_retest


def record_run(request: RunRequest, store: Store, identity: Identity, farm: Farm) -> RunRecord:
    """A run that is resumed keeps all that was settled at its first start."""
    inputs, after = request.inputs, request.after
    run_id, project = identity.run_id, identity.context.project or ""
    here: dict[str, Any] = {
        "config": inputs.config,
        "skill_dir": str(inputs.folder.resolve()),
        "entry": inputs.source.name,
        "store_root": str(store.root),
        "origin": identity.origin,
    }
    if after:
        here |= {"compared_text": after.text, "compared_files": after.manifest.hashes, "compared_digest": after.digest}
        here |= {"side_names": list(request.side_names)} if request.side_names else {}
    run = store.get(RunRecord, run_id) or _first_record(request, store, run_id, project, farm)
    run = run.model_copy(update=here | {"provenance": provenance_of(request, identity.context, run.provenance)})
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
        run.compared_text, run.compared_files = request.after.text, dict(request.after.manifest.hashes)
        run.attempt = max(find_retest(store, inputs, request.after, project).attempt, after_top_ups(store, run))
    if request.kind == "optimize":
        run.verdict_tasks = verdict_key(inputs.tasks, inputs.config)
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
