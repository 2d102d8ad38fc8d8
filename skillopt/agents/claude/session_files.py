"""Finds the CLI's saved sessions, and reads those of one project a line at a time."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from skillopt.agents.claude.session_rows import Row, UnknownRow, happenings_of
from skillopt.core.errors import InputError
from skillopt.core.happenings import Departure, Happening, ReadingCounts, UserPrompt

MAX_LINE_BYTES = 16_000_000  # room for a prompt with screenshots


def default_sessions_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def session_files(place: Path) -> list[Path]:
    """`place` is a config folder, its `projects`, one project's folder or one file. Subagents' files lie deeper."""
    if place.is_file():
        return [place]
    if not place.is_dir():
        raise InputError(
            f"there are no saved sessions at {place}; give --from-sessions Claude Code's config folder, "
            "a folder under its `projects`, or one .jsonl file"
        )
    folder = place / "projects" if (place / "projects").is_dir() else place
    return sorted(path for pattern in ("*.jsonl", "*/*.jsonl") for path in folder.glob(pattern) if path.is_file())


def starting_folder(path: Path) -> str | None:
    """Where the session began. Nothing after the row that says so is read."""
    with path.open("rb") as file:
        for line in _lines(file):
            if line and b'"cwd"' in line and (cwd := _cwd(_parsed(line))):
                return cwd
    return None


def read_session(path: Path, is_ours: Callable[[str], bool], counts: ReadingCounts) -> Iterator[Happening]:
    """`is_ours` tells whether a folder is in the project. A request made elsewhere is left out, with all its work."""
    cwd, has_left = "", False
    for row in _rows(path, counts):
        cwd = _cwd(row) or cwd
        try:
            happenings = list(happenings_of(row, cwd))
        except UnknownRow:
            counts.unknown_rows += 1
            continue
        if not happenings:
            continue
        is_here = not cwd or is_ours(cwd)
        prompts = [each for each in happenings if isinstance(each, UserPrompt)]
        if any(not prompt.is_queued for prompt in prompts):
            has_left = not is_here
            if has_left:
                yield Departure()
        if has_left or not is_here:
            counts.rows_elsewhere += 1
            continue
        counts.queued_prompts += sum(prompt.is_queued for prompt in prompts)
        counts.typed_prompts += sum(not prompt.is_queued for prompt in prompts)
        yield from happenings


def _rows(path: Path, counts: ReadingCounts) -> Iterator[Row]:
    with path.open("rb") as file:
        for line in _lines(file):
            if line is None:
                counts.unreadable_lines += 1
            elif (row := _parsed(line)) is not None:
                yield row
            elif line.isspace():
                continue
            elif line.endswith(b"\n"):
                counts.unreadable_lines += 1
            else:
                counts.cut_lines += 1


def _lines(file: BinaryIO) -> Iterator[bytes | None]:
    """None stands for one that is too long, and is never held whole."""
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(MAX_LINE_BYTES)
        yield None


def _parsed(line: bytes) -> Row | None:
    """JSON that is no object comes back as a row with no type."""
    try:
        row = json.loads(line.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else {}


def _cwd(row: Row | None) -> str:
    match row:
        case {"cwd": str(cwd)}:
            return cwd
    return ""
