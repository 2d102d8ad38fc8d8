"""Keeping a run to one version of the Claude CLI, on every node, while the CLI updates itself."""

import shlex
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from skillopt.agents.claude.cli import Stamp, bundled_claude, claude_version, file_stamp, find_claude
from skillopt.core.errors import InfrastructureError, InputError


class VersionGone(Exception):
    """This node has no CLI of the run's version. The message says what it has."""


@dataclass(frozen=True)
class PinnedCli:
    """Made on the driver. Another node may have the same version at another path."""

    command: str  # as in `runner.command`
    program: str
    version: str
    stamp: Stamp

    @classmethod
    def at(cls, command: str, program: str, version: str) -> Self:
        return cls(command, program, version, file_stamp(program))

    @classmethod
    def find(cls, command: str) -> Self:
        argv = find_claude(command)
        return cls.at(command, argv[0], claude_version(argv))

    @property
    def was_replaced(self) -> bool:
        """Whether this is the driver's machine, and the file that the driver chose has changed."""
        return (
            self.stamp is not None and self.stamp[0] == socket.gethostname() and file_stamp(self.program) != self.stamp
        )

    def argv(self) -> list[str]:
        """The command on this node. Cheap while its file stays the same. Raises VersionGone."""
        program, stamp = _located.get(self, (self.program, self.stamp))
        return self._with(program) if stamp and file_stamp(program) == stamp else self.locate()

    def locate(self) -> list[str]:
        """Asks each CLI of this node for its version, until one has the run's. Raises VersionGone."""
        with _locating:
            asked: dict[str, str] = {}
            for program in self._candidates():
                if program not in asked and (stamp := file_stamp(program)):
                    asked[program] = self._version_of(program)
                    if asked[program] == self.version:
                        _located[self] = program, stamp
                        return self._with(program)
        found = next(filter(None, asked.values()), None)
        what = f"is version {found}" if found else f"(`{self.command}`) is missing or does not start"
        raise VersionGone(f"The Claude CLI {what}, but the driver's is {self.version}.")

    def confirm(self, program: str, reported: str | None) -> None:
        """A wrapper's file stays the same while the CLI behind it changes, which a session's first event shows."""
        if reported not in (None, self.version) and self._version_of(program) != self.version:
            raise VersionGone(f"{program} started version {reported}, but the run began with {self.version}.")

    def _candidates(self) -> Iterator[str]:
        if self in _located:
            yield _located[self][0]
        yield self.program
        with suppress(InputError):
            yield find_claude(self.command)[0]
        if shlex.split(self.command)[0] == "claude" and (bundled := bundled_claude()):
            yield bundled

    def _with(self, program: str) -> list[str]:
        return [program, *shlex.split(self.command)[1:]]

    def _version_of(self, program: str) -> str:
        try:
            return claude_version(self._with(program))
        except (InputError, InfrastructureError):
            return ""


_located: dict[PinnedCli, tuple[str, Stamp]] = {}  # by this process
_locating = threading.Lock()
