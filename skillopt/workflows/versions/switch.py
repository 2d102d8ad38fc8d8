"""`apply` and `rollback`: which version goes in, and whether it may."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillopt.core.artifact import Manifest
from skillopt.core.digest import digest, sha256
from skillopt.core.errors import InputError, SkillOptError
from skillopt.core.folders import real
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.text import some
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.numbering import latest_test
from skillopt.workflows.versions.history import find_version, history_of
from skillopt.workflows.versions.records import KeptText, Replacement, Swap
from skillopt.workflows.versions.tracked import Tracked
from skillopt.workflows.versions.writing import carry_out, plan_swaps, versions_lock


class RefusedError(SkillOptError):
    exit_code = 1


@dataclass(frozen=True)
class Switch:
    file: Path
    before: str  # version ids
    after: str
    changed: list[str]  # paths; none when there was nothing to do
    replaced_own_edits: bool = False
    differing: list[str] = field(default_factory=list)  # the files in which what is now in place is not `after`
    result: OptimizeResult | None = None  # of the run whose verdict is about `after`
    overridden: list[str] = field(default_factory=list)  # why it needed --force


def apply_version(tracked: Tracked, name: str | None, *, force: bool) -> Switch:
    with versions_lock(tracked.store):
        current, version = tracked.current(), find_version(tracked, name or "finalist")
        run, result = _run_that_made(tracked, version.id) if name else tracked.latest_optimization()
        if version.id == result.original and not name:
            raise RefusedError(f"Run {run.run_id} found nothing better than the original: there is nothing to apply.")
        result = _with_later_comparison(tracked.store, run, result)
        swaps = _swaps_to(tracked, version.manifest)
        objections = [*_unproven(version.id, result), *_changed(tracked, run, current)] if swaps else []
        if objections and not force:
            raise RefusedError("\n".join(["Not applied.", *objections, _what_force_does(tracked, swaps)]))
        switch = _switch(tracked, swaps, version.id, is_undo=False)
    return replace(
        switch, result=result if version.id == result.finalist != result.original else None, overridden=objections
    )


def roll_back(tracked: Tracked, name: str | None) -> Switch:
    """With no name, undoes the latest replacement that has not been undone, and touches only the files that it did."""
    with versions_lock(tracked.store):
        if name:
            version = find_version(tracked, name)
            return _switch(tracked, _swaps_to(tracked, version.manifest), version.id, is_undo=False)
        store, last = tracked.store, _last_standing(tracked)
        contents = {swap.path: store.blob(swap.old) if swap.old else None for swap in last.swaps}
        contents = contents or {tracked.entry: find_version(tracked, last.before).manifest.text.encode()}
        swaps = plan_swaps(store, tracked.required_file().parent, contents)
        modes = {swap.path: swap.mode for swap in last.swaps}
        swaps = [swap if swap.old else swap.model_copy(update={"mode": modes[swap.path]}) for swap in swaps]
        return _switch(tracked, swaps, last.before, is_undo=True)


def last_replaced(store: Store) -> Path | None:
    """Of several artifacts, the one that a bare `rollback` means."""
    paths = [store.root.parent / replacement.path for replacement in store.all(Replacement)]
    return paths[-1] if paths and paths[-1].is_file() else None


def _run_that_made(tracked: Tracked, version: str) -> tuple[RunRecord, OptimizeResult]:
    """The latest verdict on it counts; failing that, the latest run that held it."""
    newest_first = tracked.optimizations()[::-1]
    judged = [(run, result) for run, result in newest_first if version == result.finalist != result.original]
    held = [(run, result) for run, result in newest_first if any(each.id == version for each in result.candidates)]
    return (judged or held or [tracked.latest_optimization()])[0]


def _with_later_comparison(store: Store, run: RunRecord, result: OptimizeResult) -> OptimizeResult:
    """A comparison that repeats an inconclusive verdict stands in for it, if it is the latest test."""
    retests = [each.verdict for each in store.all(CompareResult) if each.proof and each.proof.retests == run.run_id]
    later = [verdict for verdict in retests if latest_test(verdict) > latest_test(result.verdict)]
    if result.verdict.outcome != "inconclusive" or not later:
        return result
    return result.model_copy(update={"verdict": max(later, key=latest_test)})


def _unproven(version: str, result: OptimizeResult) -> Iterator[str]:
    verdict = result.verdict
    if version != result.finalist or version == result.original:
        yield f"Version {version} is unproven: it was no run's finalist, so no verdict tested it."
    elif verdict.outcome != "improved":
        yield f"Version {version} is unproven: its verdict is {verdict.outcome}."
        yield f"{verdict.summary}\n{verdict.next_step}"


def _changed(tracked: Tracked, run: RunRecord, current: Manifest) -> Iterator[str]:
    if changed := current.changed_paths(run.original, tracked.entry):
        yield (
            f"{tracked.name} has changed since run {run.run_id} ({some(changed)}), so that run's verdict is about "
            "other files. Repeat `skillopt run` to start from what you have now."
        )


def _last_standing(tracked: Tracked) -> Replacement:
    undoable: list[Replacement] = []
    for replacement in tracked.replacements():
        undoable = undoable[:-1] if replacement.is_undo else [*undoable, replacement]
    if not undoable:
        raise InputError(
            f"Nothing is left to undo for {tracked.file}. To go to any version, add its id from `skillopt history`."
        )
    return undoable[-1]


def _swaps_to(tracked: Tracked, version: Manifest) -> list[Swap]:
    """A file whose content the store lacks stays as it is, and only a file that we created is ever removed."""
    created: set[str] = set()
    for swap in (swap for each in tracked.replacements() for swap in each.swaps):
        if swap.old is None:
            created.add(swap.path)
        elif swap.new is None:
            created.discard(swap.path)
    contents: dict[str, bytes | None] = {path: None for path in sorted(created) if path not in version.hashes}
    for path in version.hashes:
        if (data := tracked.store.file_of(version, path)) is not None:
            contents[path] = data
    return plan_swaps(tracked.store, tracked.required_file().parent, contents | {tracked.entry: version.text.encode()})


def _switch(tracked: Tracked, swaps: list[Swap], after: str, *, is_undo: bool) -> Switch:
    before = after
    if swaps or is_undo:
        before = _keep(tracked, swaps)
        removed = [swap.path for swap in swaps if swap.new is None]
        made = {folder for each in tracked.replacements() for folder in each.made_folders}
        replacement = Replacement(
            key=uuid.uuid4().hex,
            path=tracked.key,
            before=before,
            after=after,
            is_undo=is_undo,
            swaps=swaps,
            emptied_folders=sorted(folder for folder in made if any(path.startswith(f"{folder}/") for path in removed)),
        )
        carry_out(tracked.store, replacement)
    differing = tracked.current().changed_paths(find_version(tracked, after).manifest, tracked.entry)
    changed = [swap.path for swap in swaps]
    return Switch(tracked.required_file(), before, after, changed, _replaces_own_edits(tracked, swaps), differing)


def _keep(tracked: Tracked, swaps: Sequence[Swap]) -> str:
    """Stores what is in place, with any file that is about to change though it is no part of that. Returns its id."""
    folder, current = tracked.required_file().parent, find_version(tracked, "current")
    known = (tracked.entry, *current.manifest.hashes)
    outside = [
        swap.path for swap in swaps if swap.path not in known and not real(folder / swap.path).is_relative_to(folder)
    ]
    if outside:
        raise InputError(
            f"{folder / outside[0]} now leads out of its folder, so nothing was changed. Move the link away first."
        )
    strays = {swap.path: swap.old for swap in swaps if swap.old and swap.path not in known}
    manifest = Manifest(current.manifest.text, {**current.manifest.hashes, **strays})
    for text in current.manifest.texts.values():
        tracked.store.put_blob(text.encode())
    kept = KeptText(path=tracked.key, text=manifest.text, files=dict(manifest.hashes), kept_at=time.time())
    tracked.store.put(digest(tracked.key, manifest.id), kept)
    return next(version.id for version in reversed(history_of(tracked).versions) if version.manifest == manifest)


def _what_force_does(tracked: Tracked, swaps: Sequence[Swap]) -> str:
    yours = ", in place of your own edits" if _replaces_own_edits(tracked, swaps) else ""
    return f"--force applies it anyway{yours}. That changes {some(swap.path for swap in swaps)}, and can be undone."


def _replaces_own_edits(tracked: Tracked, swaps: Sequence[Swap]) -> bool:
    of_runs = [version.manifest for version in history_of(tracked).versions if version.run_id]
    known = {name for manifest in of_runs for name in (sha256(manifest.text.encode()), *manifest.hashes.values())}
    return any(swap.old and swap.old not in known for swap in swaps)
