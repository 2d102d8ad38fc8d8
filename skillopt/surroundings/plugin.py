"""The plugin that a skill belongs to, from its manifest or from an entry of a marketplace."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.files import is_markdown
from skillopt.core.folders import is_within, real
from skillopt.core.structured import Data, Table, read_data
from skillopt.targets.skill import skill_entries

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACES = (".claude-plugin/marketplace.json", ".github/plugin/marketplace.json", "marketplace.json")
_DESCRIPTIVE = ("version", "description", "homepage", "repository", "license")


@dataclass(frozen=True)
class PluginSource:
    """A plugin as it lies on this machine."""

    root: Path
    fields: Table  # those of its marketplace entry, overlaid with its manifest's
    only_listed: bool = False  # several plugins may share one skills/ folder, each with a list of its own

    @property
    def name(self) -> str:
        name = self.fields.get("name")
        return (
            re.sub(r"[^\w.-]+", "-", name if isinstance(name, str) and name else self.root.name).strip(".") or "plugin"
        )

    def declared(self, key: str) -> list[Path]:
        """The paths under that key which exist inside the plugin."""
        value = self.fields.get(key)
        written = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
        paths = (Path(os.path.normpath(self.root / each.replace("\\", "/"))) for each in written)
        return [path for path in paths if path.is_relative_to(self.root) and os.path.exists(path)]  # noqa: PTH110

    @property
    def skill_places(self) -> list[Path]:
        """Each is a skill's folder, or holds such folders."""
        return self.declared("skills") + ([] if self.only_listed else [self.root / "skills"])

    def skills(self) -> list[Path]:
        found = ([place] if skill_entries(place) else skills_on(place) for place in self.skill_places)
        return list(dict.fromkeys(skill for skills in found for skill in skills))

    def documents(self, key: str) -> list[Path]:
        """The Markdown files of its `agents` or its `commands`."""
        places = self.declared(key) or [self.root / key]
        found = (sorted(place.rglob("*")) if place.is_dir() else [place] for place in places)
        return [file for files in found for file in files if is_markdown(file.name) and file.is_file()]

    @property
    def has_hooks(self) -> bool:
        return bool(self.fields.get("hooks")) or (self.root / "hooks/hooks.json").is_file()

    def mcp_servers(self) -> dict[str, Path]:
        """Each with the file that defines it."""
        inline = self.fields.get("mcpServers")
        found = dict.fromkeys(inline, self.root / MANIFEST) if isinstance(inline, Table) else {}
        for file in (self.root / ".mcp.json", *self.declared("mcpServers")):
            found |= dict.fromkeys(servers_in(file), file)
        return found

    def manifest(self, parts: dict[str, list[str]]) -> bytes:
        """One that the CLI loads, with the paths in `parts`, and with nothing that starts a program."""
        kept = {key: value for key in _DESCRIPTIVE if isinstance(value := self.fields.get(key), str)}
        listed = {key: [f"./{path}" for path in paths] for key, paths in parts.items() if paths}
        return json.dumps({"name": self.name, **kept, **listed}, indent=2).encode() + b"\n"


def find_plugin(skill: Path, above: list[Path], *, uses_root: bool) -> PluginSource | None:
    """`above`: the skill's folder and those above it that may be searched, innermost first."""
    listed = [plugin for folder in above for plugin in _marketplace_plugins(folder)]
    for root in above:
        if root == skill and not uses_root:
            continue
        own = _own_manifest(root)
        entries = [plugin for plugin in listed if plugin.root == root]
        if own is not None:
            entries = [PluginSource(root, Table([*each.fields.items(), *own.items()])) for each in entries]
            entries.append(PluginSource(root, own))
        # A skill's output and drafts lie beside it, under other names.
        named = [each for each in entries if is_within(skill, map(real, each.skill_places))]
        beside = [each for each in entries if any(_is_draft_of(skill, place) for place in each.skill_places)]
        if found := named or beside or (entries if uses_root else []):
            return found[0]
    if uses_root and skill.parent.name.lower() == "skills":  # the CLI needs no manifest
        return PluginSource(skill.parent.parent, Table())
    return None


def skills_on(shelf: Path) -> list[Path]:
    try:
        return [folder for folder in sorted(shelf.iterdir()) if folder.is_dir() and skill_entries(folder)]
    except OSError:
        return []


def servers_in(file: Path) -> list[str]:
    try:
        data = read_data(file)
    except InputError:
        return []
    servers = data.get("mcpServers", data) if isinstance(data, Table) else None
    return list(servers) if isinstance(servers, Table) else []


def _is_draft_of(skill: Path, listed: Path) -> bool:
    return skill == listed.with_name(f"{listed.name}_Optimized")


def _own_manifest(root: Path) -> Table | None:
    if (root / MANIFEST).is_file():
        fields = _read(root / MANIFEST)
        return fields if isinstance(fields, Table) else Table()
    if (root / "plugin.json").is_file() and (root / "skills").is_dir():
        fields = _read(root / "plugin.json")
        return fields if isinstance(fields, Table) else None
    return None


def _marketplace_plugins(folder: Path) -> Iterator[PluginSource]:
    file = next((folder / name for name in MARKETPLACES if (folder / name).is_file()), None)
    market = _read(file) if file else None
    if not isinstance(market, Table) or not isinstance(entries := market.get("plugins"), list):
        return
    metadata = market.get("metadata")
    plugin_root = metadata.get("pluginRoot") if isinstance(metadata, Table) else None
    bases = [folder, *([folder / plugin_root] if isinstance(plugin_root, str) else [])]
    for entry in entries:
        if isinstance(entry, Table) and isinstance(source := entry.get("source"), str):
            roots = (real(base / source) for base in bases if os.path.isdir(base / source))  # noqa: PTH112
            if root := next(roots, None):
                yield PluginSource(root, entry, only_listed=bool(entry.get("skills")))


def _read(file: Path) -> Data:
    try:
        return read_data(file)
    except InputError as error:
        raise InputError(f"{error}. To test the skill without its plugin, set runner.surroundings=false") from None
