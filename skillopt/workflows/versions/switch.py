"""`apply` and `rollback`: the only code that writes to the user's skill."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from skillopt.core.atomic import replacing
from skillopt.core.digest import candidate_id, digest
from skillopt.core.errors import InputError, SkillOptError
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.versions.history import history_of, text_of
from skillopt.workflows.versions.records import KeptText, Replacement
from skillopt.workflows.versions.tracked import TrackedSkill


class RefusedError(SkillOptError):
    exit_code = 1


@dataclass(frozen=True)
class Switch:
    file: Path
    before: str  # version ids; the same when there was nothing to do
    after: str
    replaced_own_edits: bool = False
    result: OptimizeResult | None = None  # of the run whose verdict is about `after`
    overridden: list[str] = field(default_factory=list)  # why it needed --force


def apply_version(skill: TrackedSkill, name: str | None, *, force: bool) -> Switch:
    with _lock(skill.store):
        current, text = skill.current_text(), text_of(skill, name or "finalist")
        version = candidate_id(text)
        run, result = _run_that_made(skill, version) if name else skill.latest_optimization()
        if version == result.original and not name:
            raise RefusedError(f"Run {run.run_id} found nothing better than the original: there is nothing to apply.")
        result = _with_later_comparison(skill.store, run, result)
        objections = [] if text == current else [*_unproven(version, result), *_changed(skill, run, current)]
        if objections and not force:
            raise RefusedError(
                "\n".join(["Not applied.", *objections, "--force applies it anyway, and can be undone."])
            )
        own_edits = _replace(skill, current, text, is_undo=False)
    judged = result if version == result.finalist != result.original else None
    return Switch(skill.required_file(), candidate_id(current), version, own_edits, judged, objections)


def roll_back(skill: TrackedSkill, name: str | None) -> Switch:
    """With no name, undoes the latest replacement that has not been undone."""
    with _lock(skill.store):
        current, text = skill.current_text(), text_of(skill, name or _previous(skill))
        own_edits = _replace(skill, current, text, is_undo=name is None)
    return Switch(skill.required_file(), candidate_id(current), candidate_id(text), own_edits)


def last_replaced(store: Store) -> Path | None:
    """Of several skills, the one that a bare `rollback` means."""
    paths = [store.root.parent / replacement.path for replacement in store.all(Replacement)]
    return paths[-1] if paths and paths[-1].is_file() else None


def _run_that_made(skill: TrackedSkill, version: str) -> tuple[RunRecord, OptimizeResult]:
    """The latest verdict on it counts; failing that, the latest run that held it."""
    newest_first = skill.optimizations()[::-1]
    judged = [(run, result) for run, result in newest_first if version == result.finalist != result.original]
    held = [(run, result) for run, result in newest_first if any(each.id == version for each in result.candidates)]
    return (judged or held or [skill.latest_optimization()])[0]


def _with_later_comparison(store: Store, run: RunRecord, result: OptimizeResult) -> OptimizeResult:
    """An inconclusive verdict advises `compare`; the latest such comparison then stands in for it."""
    comparisons = [
        store.get(CompareResult, other.run_id)
        for other in store.all(RunRecord)
        if (other.skill_digest, other.scripted) == (run.skill_digest, run.scripted)
        and other.attempt > run.attempt
        and candidate_id(other.compared_text or "") == result.finalist
    ]
    verdicts = sorted((each.verdict for each in comparisons if each), key=lambda verdict: verdict.attempt)
    if result.verdict.outcome != "inconclusive" or not verdicts:
        return result
    return result.model_copy(update={"verdict": verdicts[-1]})


def _unproven(version: str, result: OptimizeResult) -> Iterator[str]:
    verdict = result.verdict
    if version != result.finalist or version == result.original:
        yield f"Version {version} is unproven: it was no run's finalist, so no verdict tested it."
    elif verdict.outcome != "improved":
        yield f"Version {version} is unproven: its verdict is {verdict.outcome}."
        yield f"{verdict.summary}\n{verdict.next_step}"


def _changed(skill: TrackedSkill, run: RunRecord, current: str) -> Iterator[str]:
    file = skill.required_file()
    changed = [file.name] if current != run.original_text else []
    changed += [path for path, sha256 in run.skill_files.items() if _sha256(file.parent / path) != sha256]
    if changed:
        names = ", ".join(changed[:5]) + (f" and {len(changed) - 5} more" if len(changed) > 5 else "")
        yield (
            f"The skill has changed since run {run.run_id} ({names}), so that run's verdict is about another skill. "
            "Repeat `skillopt run` to start from what you have now."
        )


def _sha256(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


def _previous(skill: TrackedSkill) -> str:
    undoable: list[str] = []
    for replacement in skill.store.all(Replacement):
        if replacement.path == skill.key:
            undoable = undoable[:-1] if replacement.is_undo else [*undoable, replacement.before]
    if not undoable:
        raise InputError(
            f"Nothing is left to undo for {skill.file}. To go to any version, add its id from `skillopt history`."
        )
    return undoable[-1]


def _replace(skill: TrackedSkill, current: str, text: str, *, is_undo: bool) -> bool:
    """Returns whether it replaced the user's own edits. The old text is in the store before the file is touched."""
    if text == current and not is_undo:
        return False
    file, store = skill.required_file(), skill.store
    own_edits = any(each.text == current and each.status == "own_edit" for each in history_of(skill).versions)
    store.put(digest(skill.key, current), KeptText(path=skill.key, text=current, kept_at=time.time()))
    try:
        with replacing(file) as written:
            written.write(text.encode())
    except OSError as error:
        raise InputError(f"{file}: cannot be replaced: {error.strerror}. The file is as it was.") from error
    ids = {"before": candidate_id(current), "after": candidate_id(text)}
    store.put(uuid.uuid4().hex, Replacement(path=skill.key, is_undo=is_undo, **ids))
    return own_edits


def _lock(store: Store) -> FileLock:
    return FileLock(store.root / "locks" / "versions")
