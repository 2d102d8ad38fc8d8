"""Runs the libraries that read documents and images, each time in a process of its own with limits."""

import json
import subprocess
import sys
from pathlib import Path

from skillopt.core import clock
from skillopt.trial.produced.parsed import Parsed

FILE_S = 40.0  # by the clock, which a busy machine stretches
FILE_CPU_S = 20
TRIAL_S = 120.0
MOST_FILES = 24
MEMORY_BYTES = 1 << 30

_OFFICE = {
    "word": (".docx",),
    "sheets": (".xlsx", ".xlsm", ".xltx"),
    "slides": (".pptx", ".pptm"),
}
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_START = "import sys; sys.path[:] = sys.argv[4:]; from skillopt.trial.produced.child import main; main(*sys.argv[1:4])"


def format_of(path: str, data: bytes) -> str | None:
    """The module in `formats` that reads it."""
    name = path.lower()
    if data.startswith(b"PK\3\4"):
        return next((kind for kind, suffixes in _OFFICE.items() if name.endswith(suffixes)), "archive")
    if data.startswith(b"%PDF-"):
        return "pdf"
    is_webp, is_bmp = data.startswith(b"RIFF") and data[8:12] == b"WEBP", data[:2] == b"BM" and name.endswith(".bmp")
    return "image" if data.startswith(_IMAGE_STARTS) or is_webp or is_bmp else None


def claims_a_format(path: str) -> bool:
    office = (suffix for suffixes in _OFFICE.values() for suffix in suffixes)
    return path.lower().endswith((*office, ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp"))


class Parsers:
    """The allowance of one trial."""

    def __init__(self) -> None:
        self._seconds = TRIAL_S
        self._files = MOST_FILES

    def parse(self, kind: str, data: bytes) -> Parsed:
        if self._files <= 0 or self._seconds <= 0:
            return Parsed.note("not read: the trial has made too many documents and images")
        self._files -= 1
        started = clock.now()
        try:
            return _in_child(kind, data, min(FILE_S, self._seconds))
        finally:
            self._seconds -= clock.now() - started


def _in_child(kind: str, data: bytes, seconds: float) -> Parsed:
    # On a cluster this package may be on the path only through variables, which the child does not get.
    path = [str(Path(folder).absolute()) for folder in sys.path]
    argv = [sys.executable, "-I", "-S", "-c", _START, kind, str(FILE_CPU_S), str(MEMORY_BYTES), *path]
    try:
        done = subprocess.run(
            argv, input=data, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}, cwd="/", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return Parsed.note("not read: it took too long")
    if done.returncode:
        return Parsed.note("not read: its parser crashed, or ran out of time or memory")
    return Parsed(**json.loads(done.stdout))
