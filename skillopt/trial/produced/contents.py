"""One file as text and pictures, without secrets."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.trial.produced.parsed import Parsed
from skillopt.trial.produced.parsers import Parsers, claims_a_format, format_of

_END_BYTES = 1 << 17  # read from each end of a file that is too large; more than a trace keeps of it
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_OLD_OR_ENCRYPTED_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Contents:
    sections: list[str]
    partial: bool = False  # a person who opens the file sees more than this
    pictures: dict[str, str] = field(default_factory=dict)  # by caption
    data: bytes = b""  # its bytes, if they are known to hold no secret
    is_comparable: bool = False  # the sections are its text from start to end, and not a note about it
    is_document: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.sections)


class ContentReader:
    """For one trial. It follows no link and waits for no pipe."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self.bytes_read = 0
        self._redact = redact
        self._parsers = Parsers()

    def read(self, file: Path, most_bytes: int) -> Contents:
        try:
            status = file.lstat()
            if stat.S_ISLNK(status.st_mode):
                return Contents([self._redact(f"[a link to {file.readlink()}]")])
            if not stat.S_ISREG(status.st_mode):
                return Contents(["[not a regular file]"])
            with os.fdopen(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
                if status.st_size > max(most_bytes, 2 * _END_BYTES):
                    head = stream.read(_END_BYTES)
                    stream.seek(-_END_BYTES, os.SEEK_END)
                    return self._ends(file.name, head, stream.read(_END_BYTES), status.st_size)
                data = stream.read(status.st_size)
        except OSError as error:
            return Contents([f"[unreadable: {error.strerror}]"], partial=True)
        self.bytes_read += len(data)
        kind = format_of(file.name, data)
        return self._parsed(self._parsers.parse(kind, data), data) if kind else self._plain(file.name, data)

    def _ends(self, name: str, head: bytes, tail: bytes, size: int) -> Contents:
        if format_of(name, head) or b"\0" in head:
            return Contents([f"[not read: {size:,} bytes are too many]"], partial=True)
        ends = b"\n".join([head, tail]).decode(errors="replace")
        return Contents([f"[The two ends of {size:,} bytes]\n{self._redact(ends)}"], partial=True)

    def _parsed(self, parsed: Parsed, data: bytes) -> Contents:
        sections = [self._redact(section) for section in parsed.sections]
        has_secret = sections != parsed.sections or self._has_secret(data.decode(errors="replace"))
        if has_secret or self._has_secret(parsed.unpacked or ""):  # its pictures may show the secret
            return Contents(sections, partial=True, is_comparable=len(sections) > 1, is_document=True)
        kept = b"" if parsed.unpacked is None else data
        return Contents(sections, parsed.partial, parsed.pictures, kept, len(sections) > 1, is_document=True)

    def _plain(self, name: str, data: bytes) -> Contents:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", errors="replace")
        redacted = self._redact(text)
        kept = data if redacted == text and not data.startswith(_COMPRESSED) else b""
        is_mislabelled = claims_a_format(name) and not data.startswith(_OLD_OR_ENCRYPTED_OFFICE)
        fault = "[damaged: it is not in the format that its name says]\n" if is_mislabelled else ""
        if "\0" in text:
            kept = b"" if self._has_secret(data.decode(errors="replace")) else kept
            return Contents([f"{fault}[binary, {len(data):,} bytes]"], partial=not fault, data=kept)
        return Contents([fault + redacted], data=kept, is_comparable=True)

    def _has_secret(self, text: str) -> bool:
        return self._redact(text) != text
