"""Every version of one artifact that the store knows."""

import time
from collections.abc import Iterator

from skillopt.core.artifact import Manifest
from skillopt.core.results import EvalResult, OptimizeResult
from skillopt.report.stored import expand_id, result_of
from skillopt.store.records import RunRecord
from skillopt.workflows.versions.records import History, KeptText, Version
from skillopt.workflows.versions.tracked import Tracked


def history_of(tracked: Tracked) -> History:
    versions = [version for run in tracked.runs for version in _versions_in(tracked, run)]
    for kept in tracked.store.all(KeptText):
        version = _kept(tracked, kept)
        # An id from format 1 stays listed, since the user may have been told of it.
        is_known = any(
            known.id == version.id or (known.manifest == version.manifest and kept.files is not None)
            for known in versions
        )
        if kept.path == tracked.key and not is_known:
            versions.append(version)
    current = tracked.current() if tracked.file else None
    if current and all(known.manifest != current for known in versions):
        versions.append(Version(id=current.id, manifest=current, status="own_edit", created_at=time.time()))
    return History(
        skill_name=tracked.name,
        path=str(tracked.file) if tracked.file else None,
        current=next((version.id for version in reversed(versions) if version.manifest == current), None),
        versions=versions,
    )


def find_version(tracked: Tracked, name: str) -> Version:
    """`name` is the start of an id, `current`, or the latest run's `original` or `finalist`."""
    word, history = name.lower(), history_of(tracked)
    if word == "current":
        current = tracked.current()
        return next(version for version in reversed(history.versions) if version.manifest == current).model_copy(
            update={"manifest": current}
        )
    if word in ("original", "finalist"):
        run, result = tracked.latest_optimization()
        wanted = result.original if word == "original" else result.finalist
        return next(version for version in history.versions if (version.run_id, version.id) == (run.run_id, wanted))
    versions = {version.id: version for version in history.versions}
    return versions[expand_id(name, list(versions), "version")]


def _kept(tracked: Tracked, kept: KeptText) -> Version:
    """Format 1 kept the entry alone, under an id that covered nothing else."""
    manifest = Manifest(kept.text, tracked.runs[0].skill_files if kept.files is None else kept.files)
    return Version(
        id=Manifest(kept.text, kept.files or {}).id, manifest=manifest, status="own_edit", created_at=kept.kept_at
    )


def _versions_in(tracked: Tracked, run: RunRecord) -> Iterator[Version]:
    result = result_of(tracked.store, run)
    original = Version(
        id=run.original_id or Manifest(run.original_text, {}).id,
        manifest=run.original,
        status="original",
        run_id=run.run_id,
        created_at=run.started_at,
        scripted=run.scripted,
    )
    if isinstance(result, EvalResult):
        means = {task.name: task.mean for task in result.tasks if task.mean is not None}
        yield original.model_copy(update={"score": result.quality, "runs": result.usage.runs, "task_means": means})
    elif isinstance(result, OptimizeResult):
        for candidate in result.candidates:
            fields = candidate.model_dump(include=set(Version.model_fields))
            fields["manifest"] = run.manifest_of(candidate)
            fields["files"] = [*([run.entry] if candidate.text != run.original_text else []), *candidate.files]
            fields["hypotheses"] = [each for each in result.hypotheses if each.candidate == candidate.id]
            if candidate.id == result.finalist != result.original:
                fields |= {"status": "finalist", "verdict": result.verdict}
            yield original.model_copy(update=fields)
    else:
        yield original
