"""The output folder: the whole skill, `benchmark.json` and the report."""

import filecmp
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.results import OptimizeResult, RunResult
from skillopt.store.store import Store
from skillopt.workflows.inputs import Inputs

BENCHMARK = "benchmark.json"
REPORT = "report.html"
CANDIDATE = "SKILL.candidate.md"


class _Stamp(BaseModel):
    format_version: int
    run_id: str


def choose_out_dir(inputs: Inputs, out: Path | None, store: Path) -> tuple[Path, str]:
    """The folder, and the reason if it is not the usual one."""
    skill_dir, why_there = inputs.skill_dir.resolve(), ""
    if out is None:
        beside = inputs.skill_dir.absolute() if inputs.skill_dir.name not in ("", "..") else skill_dir
        out = beside.with_name(f"{beside.name}_Optimized")
        if _loads_skills(out.parent, inputs.config.runner.skill_dir):
            out = store / "out" / out.name
            why_there = " (beside the skill, Claude Code would load it as a second one)"
    out = out.resolve()
    if out.is_relative_to(skill_dir) and not out.is_relative_to(store.resolve()):
        raise InputError(f"{out}: the output cannot go inside the skill's own folder. Pass another --out.")
    for yours in (skill_dir, store, Path.cwd(), *inputs.answer_key):
        if yours.resolve().is_relative_to(out):
            raise InputError(f"{out}: the output would replace this folder, which holds {yours}. Pass another --out.")
    if out.exists() and not _is_empty_or_ours(out):
        raise InputError(f"{out}: exists and is not an earlier SkillOpt output. Move it, or pass another --out.")
    require_writable(out.parent)
    return out, why_there


def write_output(inputs: Inputs, result: OptimizeResult, store: Store) -> Path | None:
    """Builds the folder aside, then swaps it in. Returns where any files that it replaced are kept."""
    out = Path(result.out_dir)
    finalist = next(candidate.text for candidate in result.candidates if candidate.id == result.finalist)
    with _explained(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".skillopt-", dir=out.parent) as scratch:
            new = Path(scratch) / "new"
            _copy_skill(inputs, new, store.root)
            _write(new / "SKILL.md", finalist if result.adopted else inputs.skill.text)
            if result.finalist != result.original and not result.adopted:
                _write(new / CANDIDATE, finalist)
            _write_result(result, new / BENCHMARK, store)
            kept = _keep_differences(out, new, store) if out.exists() else None
            if out.exists():
                out.rename(Path(scratch) / "old")
            new.rename(out)
    return kept


def write_measurement(result: RunResult, out: Path, store: Store) -> None:
    """Adds the result of an eval or a compare, and its report, to a folder."""
    with _explained(out):
        out.mkdir(parents=True, exist_ok=True)
        _write_result(result, out / "result.json", store)


def _write_result(result: RunResult, path: Path, store: Store) -> None:
    from skillopt.report.html import write_report  # matplotlib takes a second that the first trial should not wait

    _write(path, result.model_dump_json(indent=2) + "\n")
    write_report(store, result.run_id, path.with_name(REPORT))


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write {out}: {error}. The result is in the store: fix that and repeat the command."
        ) from error


def _write(path: Path, text: str) -> None:
    mode = path.stat().st_mode if path.exists() else None
    path.unlink(missing_ok=True)  # it may be read-only, or a link to the user's own file
    path.write_bytes(text.encode())
    if mode is not None:
        path.chmod(mode)


def _copy_skill(inputs: Inputs, target: Path, store: Path) -> None:
    def not_the_skills(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name in (".git", ".skillopt") or Path(folder, name).resolve() == store]

    shutil.copytree(inputs.skill_dir, target, symlinks=True, ignore=not_the_skills)
    for folder, _, _ in os.walk(target):
        Path(folder).chmod(Path(folder).stat().st_mode | 0o700)
    for stale in (CANDIDATE, REPORT):
        (target / stale).unlink(missing_ok=True)
    # A link that led out of the skill would dangle from here: give the copy what the trials got.
    for file in inputs.skill.files:
        copy = target / file.path
        if copy.is_symlink():
            copy.unlink()
            copy.write_bytes(file.data)
            copy.chmod(file.mode)


def _keep_differences(old: Path, new: Path, store: Store) -> Path | None:
    """The user may have edited the earlier output."""
    kept = store.root / "replaced" / f"{old.name}-{time.time_ns()}"
    for path in old.rglob("*"):
        relative = path.relative_to(old)
        if path.is_file() and str(relative) not in (BENCHMARK, REPORT) and not _same(path, new / relative):
            (kept / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, kept / relative)
    return kept if kept.exists() else None


def _same(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)


def _loads_skills(folder: Path, skill_dir_setting: str) -> bool:
    in_a_plugin = folder.name == "skills" and (folder.parent / ".claude-plugin").is_dir()
    tails = (Path(".claude/skills").parts, Path(skill_dir_setting).parts)
    return in_a_plugin or any(folder.parts[-len(tail) :] == tail for tail in tails)


def _is_empty_or_ours(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    try:
        _Stamp.model_validate_json((folder / BENCHMARK).read_bytes())
    except (OSError, ValidationError):
        return not any(folder.iterdir())
    return True


def require_writable(out: Path | None) -> None:
    nearest = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists()) if out else None
    if nearest and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{out}: cannot be written, because {nearest} is not a writable folder. Pass another --out.")
