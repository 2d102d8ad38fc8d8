"""What a skill uses, which is less than all that its trials get."""

import posixpath
import re
from pathlib import Path

from skillopt.surroundings.gate import Gate
from skillopt.surroundings.gathering import Gathering
from skillopt.surroundings.home import Home
from skillopt.surroundings.mentions import Mention

_PROJECT_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")


class Reach(Gathering):
    def __init__(self, home: Home, gate: Gate, project_root: Path | None) -> None:
        super().__init__(home, gate)
        self._project_root = project_root
        self._rooted: set[Path] = set()

    @property
    def used(self) -> set[Path]:
        """Whether or not they exist."""
        root = self._project_root
        of_project = {*self._rooted, *(root / name for name in _PROJECT_INSTRUCTIONS)} if root else set()
        return self._taken.sources | self.missing | of_project

    @property
    def withheld(self) -> set[Path]:
        """What it names in the repository, and its trials do not get."""
        return set() if self._project_root else self._rooted

    def _find_siblings(self) -> list[Path]:
        return self._home.neighbours()  # to look into each takes long, and only matters to a trial

    def _follow_siblings(self, text: str, words: set[str]) -> None:
        """Those that it calls, and the plugin's commands. Most that a skill names are only suggested to the user."""
        plugin = self._home.plugin
        commands = {file.stem: file for file in plugin.documents("commands")} if plugin else {}
        callable_ = commands | self._siblings
        self._named = {name for name in words & callable_.keys() if _calls(text, name)}
        for name in sorted(self._named):
            self._read(self._take(callable_[name]))

    def _note_rooted(self, mention: Mention, source: Path) -> None:
        known = len(self.in_project)
        super()._note_rooted(mention, source)
        if mention.start == "project" and "/" in mention.path:
            self._rooted.update({self._home.boundary / posixpath.normpath(mention.path)} & self.missing)
        for path in self.in_project[known:]:
            self._rooted.add(path)
            if self._project_root and path.is_file():
                self._bring(path)


def _calls(text: str, name: str) -> bool:
    named = rf"(the )?[`*\"'/]*([\w-]+:)?{re.escape(name)}(?![\w-])[`*\"']*"
    ways = (
        rf"\b(invok\w+|call(s|ing)?|load(s|ing)?|(delegat|hand)\w* (\w+ ){{0,3}}to) {named}",
        rf"\b(us(e|es|ing)|follow|apply|run) {named} (skill|command)",
        rf"Skill(\(| tool\b).{{0,40}}(?<![\w-]){named}",
    )
    return re.search("|".join(ways), text, re.IGNORECASE) is not None
