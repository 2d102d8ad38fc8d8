"""The `env` blocks of the user's own Claude settings, which the CLI puts over the shell's variables."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def personal_env() -> dict[str, str]:
    folder = os.environ.get("CLAUDE_CONFIG_DIR")
    return _merged(
        [Path(folder or Path.home(), ".claude.json"), Path(folder or Path.home() / ".claude", "settings.json")]
    )


def project_env() -> dict[str, str]:
    """Of the current folder. In the home folder, `settings.json` is the user's own."""
    names = ["settings.local.json"] if Path.cwd() == Path.home().resolve() else ["settings.json", "settings.local.json"]
    return _merged(Path(".claude", name) for name in names)


def managed_env() -> dict[str, str]:
    """An organization's, which nothing overrides."""
    return _merged([MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))])


def _merged(paths: Iterable[Path]) -> dict[str, str]:
    return {name: value for path in paths for name, value in _env(path).items()}


def _env(path: Path) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in json.loads(path.read_bytes())["env"].items() if value is not None}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}  # the CLI ignores unreadable settings too
