"""The parsing process: a file's bytes on stdin, and `Parsed` as JSON on stdout."""

import io
import json
import resource
import sys
import zipfile
from contextlib import redirect_stdout, suppress
from importlib import import_module

from skillopt.trial.produced.parsed import Parsed

_MOST_UNPACKED_BYTES = 200_000_000
_MOST_SEARCHED_BYTES = 30_000_000
_MOST_CHARS = 8_000_000


def main(kind: str, cpu_s: str, memory_bytes: str) -> None:
    limits = {resource.RLIMIT_CPU: int(cpu_s), resource.RLIMIT_AS: int(memory_bytes), resource.RLIMIT_CORE: 0}
    for name, limit in limits.items():
        with suppress(ValueError, OSError):  # it is lower already, or this is macOS, which limits no memory
            resource.setrlimit(name, (limit, limit))
    # openpyxl would import numpy, whose threads reserve much of the memory allowed.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    with redirect_stdout(sys.stderr):
        parsed = _parse(kind, sys.stdin.buffer.read())
    json.dump(vars(parsed), sys.stdout)


def _parse(kind: str, data: bytes) -> Parsed:
    try:
        parsed = _read(kind, data) if kind in ("pdf", "image") else _read_zip(kind, data)
    except zipfile.BadZipFile as error:  # the user could not open it either
        return Parsed.note(f"damaged: {error}", partial=False)
    except Exception as error:  # each library has errors of its own, and bad input finds others
        return Parsed.note(f"not read: {type(error).__name__}: {error}")
    if sum(map(len, parsed.sections)) > _MOST_CHARS:
        share = _MOST_CHARS // len(parsed.sections)
        parsed.sections = [_whole_lines(section, share) for section in parsed.sections]
        parsed.partial, parsed.unpacked = True, None
    return parsed


def _read(kind: str, data: bytes) -> Parsed:
    parsed: Parsed = import_module(f"skillopt.trial.produced.formats.{kind}").read(data)
    return parsed


def _read_zip(kind: str, data: bytes) -> Parsed:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())  # zipfile gives no more than is declared
        if size > _MOST_UNPACKED_BYTES:
            return Parsed.note(f"not read: it unpacks to {size:,} bytes")
        parsed = _read(kind, data)
        if size <= _MOST_SEARCHED_BYTES:
            parsed.unpacked = b"\n".join(map(archive.read, archive.infolist())).decode(errors="ignore")
        return parsed


def _whole_lines(text: str, limit: int) -> str:
    """Secrets are not yet redacted, so no cut may split one."""
    return text if len(text) <= limit else text[:limit].rpartition("\n")[0] + "\n[The rest was not read.]"
