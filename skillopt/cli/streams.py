"""A command's stdout and stderr: losing one never stops paid work, and no text printed to them steers the terminal."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from skillopt.core.text import printable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet(io.FileIO):
    """After a write has failed, drops all that follows."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.failure: OSError | None = None

    @property
    def has_no_reader(self) -> bool:
        """As after `| head` or `>&-`."""
        return self.failure is not None and self.failure.errno in (errno.EPIPE, errno.EBADF)

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            if not self.failure:
                return super().write(data)
        except OSError as error:
            self.failure = error
        return memoryview(data).nbytes


class _Printable(io.TextIOWrapper):
    def __init__(self, stream: io.TextIOWrapper) -> None:
        super().__init__(stream.buffer, stream.encoding, stream.errors, line_buffering=True)
        self.rich_proxied_file = stream  # where rich then writes, with its own colours

    def write(self, text: str, /) -> int:
        super().write(printable(text))
        return len(text)


def guard_streams() -> Outlet:
    """Returns what lies under stdout."""
    # A closed descriptor would go to the next file opened. On a read-only one, writes fail as they should.
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    stdout = Outlet(1)
    if sys.stdout is sys.__stdout__:  # a program that has redirected it keeps its own
        sys.stdout, sys.stderr = _text(stdout, sys.stdout), _text(Outlet(2), sys.stderr)
    return stdout


def _text(outlet: Outlet, replaced: TextIO | None) -> TextIO:
    encoding = replaced.encoding if replaced else "utf-8"
    # A task's name may not fit the terminal's encoding.
    return _Printable(io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True))
