"""The output folder: the artifact as it was tested, `benchmark.json` and the report."""

import filecmp
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.folders import named_folder, real
from skillopt.core.results import OptimizeResult, RunResult
from skillopt.store.store import Store
from skillopt.targets.shipping import BENCHMARK, REPORT, SPARE_REPORT, report_in
from skillopt.targets.target import OUTPUT_SUFFIX, Target
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.result_files import RESULT, result_files
from skillopt.workflows.retest import finalist_of

_NOT_COPIED = (".git", ".skillopt", "skill.md", "skill.candidate.md", "skill.candidate", REPORT, SPARE_REPORT)


class _Stamp(BaseModel):
    format_version: int
    run_id: str


def choose_out_dir(
    target: Target, source: Path, config: Config, answer_key: Sequence[Path], out: Path | None, store: Path
) -> tuple[Path, str]:
    """The folder, and the reason if it is not the usual one."""
    home, why_there = named_folder(source.parent) if target.is_folder else source.absolute(), ""
    if out is None:
        out = home.with_name((home.name if target.is_folder else home.stem) + OUTPUT_SUFFIX)
        if target.loads_from_beside(source, config.runner):
            out = store / "out" / out.name
            why_there = " (not beside the original, where Claude Code would load it as a second one)"
    out, home = out.resolve(), home.resolve()
    if out.is_relative_to(home) and not out.is_relative_to(store.resolve()):
        raise InputError(f"{out}: the output cannot go inside the skill's own folder. Pass another --out.")
    for yours in (home, store, Path.cwd(), *answer_key):
        if yours.resolve().is_relative_to(out):
            raise InputError(f"{out}: the output would replace this folder, which holds {yours}. Pass another --out.")
    if out.exists() and not _is_empty_or_ours(out):
        raise InputError(f"{out}: exists and is not an earlier SkillOpt output. Move it, or pass another --out.")
    _require_writable_folder(out.parent)
    return out, why_there


def write_output(inputs: Inputs, result: OptimizeResult, store: Store) -> Path | None:
    """Builds the folder aside, then swaps it in. Returns where any files that it replaced are kept."""
    out = Path(result.out_dir)
    finalist = finalist_of(result, inputs.artifact)
    mode = inputs.source.stat().st_mode & 0o777 if inputs.source.exists() else 0o644
    with _explained(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".skillopt-", dir=out.parent) as scratch:
            new = Path(scratch) / "new"
            _copy_left_out(inputs, new, store.root)
            _write_artifact(finalist if result.adopted else inputs.artifact, new / result.entry, mode)
            if result.unproven_finalist:
                _write_artifact(finalist, new / result.unproven_finalist, mode)
            has_own_report = any(file.path.lower() == REPORT for file in finalist.files)
            _write_result(result, new / BENCHMARK, new / (SPARE_REPORT if has_own_report else REPORT), store)
            kept = None
            if out.exists():
                kept = _keep_differences(out, new, store)
                out.rename(Path(scratch) / "old")
            new.rename(out)
    return kept


def write_measurement(result: RunResult, out: Path, store: Store) -> str:
    """Adds the result of an eval or a compare, and its report, to a folder. Returns where they went, in words."""
    with _explained(out):
        files = result_files(out)
        out.mkdir(parents=True, exist_ok=True)
        _write_result(result, files.result, files.report, store)
    kept = [name for name, path in zip((RESULT, REPORT), files, strict=True) if path.name != name]
    why = f" Your own {' and '.join(kept)} {'are' if kept[1:] else 'is'} kept." if kept else ""
    return f"The result is in {files.result} and the report in {files.report}.{why}"


def _write_result(result: RunResult, path: Path, report: Path, store: Store) -> None:
    from skillopt.report.html import write_report  # matplotlib takes a second that the first trial should not wait

    _write(path, f"{result.model_dump_json(indent=2)}\n".encode(), 0o644)
    write_report(store, result.run_id, report)


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write {out}: {error}. The result is in the store: fix that and repeat the command."
        ) from error


def _write(path: Path, data: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # it may be read-only, or a link to the user's own file
    path.write_bytes(data)
    path.chmod(mode)


def _write_artifact(artifact: Artifact, entry: Path, mode: int) -> None:
    """From memory, so that it holds the tested bytes even if the user's files have changed since."""
    _write(entry, artifact.text.encode(), mode)
    for file in artifact.files:
        _write(entry.parent / file.path, file.data, file.mode)


def _copy_left_out(inputs: Inputs, out: Path, store: Path) -> None:
    """The evals and the like, so that the output can stand in for the user's folder."""
    out.mkdir()
    for path in inputs.left_out:
        source = inputs.folder / path
        is_ours = source.name.lower() in _NOT_COPIED or store.is_relative_to(real(source))
        if is_ours or source == inputs.source or not os.path.lexists(source):
            continue
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, out / path, symlinks=True, ignore=shutil.ignore_patterns(".git", ".skillopt"))
        else:
            shutil.copy2(source, out / path, follow_symlinks=False)
    for folder, _, _ in os.walk(out):
        Path(folder).chmod(Path(folder).stat().st_mode | 0o700)


def _keep_differences(old: Path, new: Path, store: Store) -> Path | None:
    """The user may have edited the earlier output."""
    kept = store.root / "replaced" / f"{old.name}-{time.time_ns()}"
    for path in old.rglob("*"):
        relative = path.relative_to(old)
        if path.is_file() and path not in (old / BENCHMARK, report_in(old)) and not _same(path, new / relative):
            (kept / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, kept / relative)
    return kept if kept.exists() else None


def _same(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)


def _is_empty_or_ours(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    try:
        _Stamp.model_validate_json((folder / BENCHMARK).read_bytes())
    except (OSError, ValidationError):
        return not any(folder.iterdir())
    return True


def require_writable(out: Path | None) -> None:
    """Refuses now what `write_measurement` could not do."""
    if out is not None:
        _require_writable_folder(out)
        result_files(out)


def require_writable_file(path: Path | None) -> None:
    if path and path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / REPORT}.")
    if path:
        _require_writable_folder(path.parent, "Name another file")


def _require_writable_folder(out: Path, fix: str = "Pass another --out") -> None:
    nearest = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{out}: cannot be written, because {nearest} is not a writable folder. {fix}.")
