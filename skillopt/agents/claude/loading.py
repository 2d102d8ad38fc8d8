"""The signs that the skill under test has reached the agent."""

import re
from typing import Any


class LoadSigns:
    def __init__(self, command: str) -> None:
        """`command` is the skill's name, after that of its plugin and a colon if it has one."""
        self.command = command
        self.name = command.rpartition(":")[2]
        self._body = re.compile(rf"Base directory for this skill: .*/{re.escape(self.name)}/?$", re.MULTILINE)
        self._entry = re.compile(rf"(?<![\w.-]){re.escape(self.name)}/SKILL\.md(?![\w.])")

    def is_body(self, text: str) -> bool:
        """Also when it was called by an alias, or runs as a subagent."""
        return bool(self._body.match(text))

    def is_ours(self, called: str) -> bool:
        return called in (self.command, self.name)

    def is_reading(self, tool: str, arguments: Any) -> bool:
        """An agent may open SKILL.md like any other file."""
        match tool, arguments:
            case "Read", {"file_path": str(path)}:
                return bool(self._entry.search(path))
            case "Bash", {"command": str(command)}:
                parts = (part.strip() for part in re.split(r"[;&|\n]", command))
                return any(part.startswith(("cat ", "head ", "sed -n")) and self._entry.search(part) for part in parts)
        return False
