"""Follows a skill to its plugin, its siblings, its agents and the files that it refers to."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

from skillopt.core.artifact import Artifact
from skillopt.core.files import File, is_markdown
from skillopt.core.folders import real
from skillopt.core.problems import Problem
from skillopt.core.text import some
from skillopt.surroundings.collection import Collection
from skillopt.surroundings.gate import Gate, declared_name
from skillopt.surroundings.home import PROJECT_SKILLS, Home
from skillopt.surroundings.mentions import Mention, mentions_in
from skillopt.surroundings.plugin import MANIFEST, PluginSource
from skillopt.surroundings.scripts import is_script, needed_by
from skillopt.targets.shipping import is_never_shipped
from skillopt.targets.skill import skill_entries
from skillopt.targets.target import MAX_ENTRY_BYTES

MAX_WHOLE_SIBLINGS = 25  # among more, each trial would copy a whole catalogue that the skill has no use for
FOR_PEOPLE = ("readme", "changelog", "contributing", "license", "licence", "notice")
_LINKED = ".claude/linked"  # for a link's target that has no place of its own in the workspace
_COPY_IT = "copy it into the skill's folder, and refer to it there"
_FAULTS = {
    "missing": ("which does not exist", "correct the path, or add the file"),
    "beyond": ("outside the skill's repository, plugin or folder of skills", _COPY_IT),
    "above": (
        "which would lie above a trial's workspace",
        "put a symbolic link to it in the skill's folder, and use that",
    ),
    "ignored": ("which .gitignore keeps from trials", f"take it out of .gitignore, or {_COPY_IT}"),
    "private": ("which may hold secrets or settings, so no trial gets it", "pass what is needed with runner.env"),
    "answers": ("which trials do not get, since it holds evals or their results", "move what is needed out of it"),
}


class Gathering:
    def __init__(self, home: Home, gate: Gate) -> None:
        self._home = home
        self._gate = gate
        self._taken = Collection(home, gate)
        self._siblings = {folder.name: folder for folder in self._find_siblings()}
        self._waiting: deque[tuple[Path, str, bool]] = deque()  # each file, its text, and whether it is the skill's own
        self._named: set[str] = set()  # of the siblings
        self._seen: set[Path] = set()
        self._faults: dict[str, list[str]] = {}
        self._folders: dict[bool, dict[str, tuple[Path, str | None]]] = {}
        self.links: dict[str, str] = {}
        self.agents: list[str] = []  # those that it names
        self.missing: set[Path] = set()  # where its mentions may lead, if there is nothing
        self.in_project: list[Path] = []  # what it names from the repository's root, and only a project root brings

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(file for _, file in sorted(self._taken.files.items()))

    @property
    def problems(self) -> list[Problem]:
        faults = ((some(paths), *_FAULTS[kind]) for kind, paths in self._faults.items())
        found = [Problem(f"the skill refers to {paths}, {why}", fix) for paths, why, fix in faults]
        return [*found, *dict.fromkeys(self._taken.problems)]

    def follow(self, skill: Artifact, left_out: Sequence[str] = ()) -> None:
        """Takes what the skill refers to. `left_out`: what else its folder holds."""
        folder = self._home.folder
        self._waiting.append((folder / skill.entry, skill.text, True))
        self._waiting += ((folder / file.path, file.text or "", True) for file in skill.files if _is_read(file, skill))
        self._follow_names(skill.whole_text)
        for path in left_out:
            if (folder / path).is_symlink() and not is_never_shipped(path):
                self._follow_symlink(path)
        while self._waiting:
            source, text, is_own = self._waiting.popleft()
            if is_markdown(source.name):
                is_entry = source == folder / skill.entry
                for mention in mentions_in(text):
                    self._follow(mention, source, is_own=is_own, is_entry=is_entry)
            else:
                for mention in (each for each in mentions_in(text) if each.start in ("project", "home")):
                    self._link(mention)
                for needed in needed_by(source, text, self._home.plugin.root if self._home.plugin else None):
                    self._bring(needed, by_script=True)

    def take_neighbours(self) -> None:
        """After `follow`, so that what the skill refers to comes first under the limits."""
        home = self._home
        if home.plugin and home.has_own_folder:
            self._take(home.plugin.root)
        for name, folder in self._siblings.items():
            is_whole = name in self._named or len(self._siblings) <= MAX_WHOLE_SIBLINGS
            if not is_whole or self._take(folder) is None:
                self._take(skill_entries(folder)[0])  # it still competes for the request
        if home.plugin and home.placed_plugin and home.plugin.root != home.folder:
            for path in (
                *home.plugin.documents("agents"),
                *home.plugin.documents("commands"),
                home.plugin.root / "bin",
            ):
                self._take(path)
            self._supply_manifest(home.plugin, home.placed_plugin.root)

    def _supply_manifest(self, plugin: PluginSource, root: str) -> None:
        files = self._taken.files

        def placed(paths: Iterable[Path]) -> list[str]:
            return [each for path in paths if f"{root}/{(each := path.relative_to(plugin.root).as_posix())}" in files]

        skills = [posixpath.dirname(each) for each in placed(skill_entries(f)[0] for f in self._siblings.values())]
        skills.append(self._home.placed.removeprefix(f"{root}/"))
        parts = {key: placed(plugin.documents(key)) for key in ("agents", "commands") if plugin.declared(key)}
        # The skill under test is named by its shelf, since a trial without it must still load the plugin.
        shelves = {posixpath.dirname(each) or each for each in skills} - {"skills"}
        at = f"{root}/{MANIFEST}"
        files[at] = File(at, plugin.manifest({"skills": sorted(shelves), **parts}))

    def _take(self, path: Path) -> list[tuple[Path, File]] | None:
        placed = self._home.place(path)
        return self._taken.take(path, placed) if placed else []

    def _find_siblings(self) -> list[Path]:
        return [folder for folder in self._home.neighbours() if self._gate.refusal(folder) is None]

    def _follow_siblings(self, text: str, words: set[str]) -> None:
        self._named = words & self._siblings.keys()
        for name in sorted(self._named):
            self._read(self._take(skill_entries(self._siblings[name])[0]))

    def _follow_names(self, text: str) -> None:
        """A sibling or an agent that the skill hands work to needs its own files too."""
        home = self._home
        words = set(re.findall(r"[\w-]+", text))
        self._follow_siblings(text, words)
        agents = [(file, home.place(file)) for file in home.plugin.documents("agents")] if home.plugin else []
        for top in dict.fromkeys(filter(None, (home.project, home.repository))):
            found = sorted((top / ".claude/agents").rglob("*.md"))
            agents += [(file, file.relative_to(top).as_posix()) for file in found]
        for file, placed in agents:
            name = declared_name(file) or file.stem
            if (
                placed
                and name in words
                and _calls_agent(text, name, is_unique=name not in (home.name, *self._siblings))
            ):
                taken = self._taken.take(file, placed)
                self.agents += [name] if taken else []
                self._read(taken)

    def _follow_symlink(self, path: str) -> None:
        home, target = self._home, real(self._home.folder / path)
        if target.is_relative_to(home.folder) or target in home.folder.parents:
            return
        if fault := self._fault(target):
            self._report(fault, path)
            return
        placed = home.place(target) or f"{_LINKED}/{target.relative_to(home.boundary)}"
        if taken := self._taken.take(target, placed):
            self.links[f"{home.placed}/{path}"] = placed
            self._read(taken)

    def _follow(self, mention: Mention, source: Path, *, is_own: bool, is_entry: bool) -> None:
        home = self._home
        if mention.start in ("project", "home"):
            if not self._link(mention) and is_own and not mention.is_sample:
                self._note_rooted(mention, source)
            return
        if mention.start == "plugin" and home.plugin is None:
            if is_entry and mention.is_firm:
                cause = f"the skill uses {mention.written}, but lies in no plugin"
                self._taken.problems.append(
                    Problem(cause, f"add {MANIFEST} to its plugin, or use ${{CLAUDE_SKILL_DIR}}")
                )
            return
        skill = self._sibling_of(source) or home.folder
        starts = {
            "file": [source.parent, skill],
            "skill": [skill],
            "plugin": [home.plugin.root if home.plugin else skill],
        }
        paths = [Path(os.path.normpath(start / mention.path)) for start in starts[mention.start]]
        path = next((each for each in paths if os.path.exists(each)), paths[0])  # noqa: PTH110
        self.missing.update(() if os.path.exists(path) else paths)  # noqa: PTH110
        if mention.is_sample and mention.start == "file" and not os.path.isfile(path):  # noqa: PTH113
            return
        fault = self._bring(path)
        # Elsewhere than in SKILL.md, a path that leads nowhere is nearly always an example.
        is_meant = is_entry or mention.start != "file" if fault == "missing" else not mention.is_sample
        if fault and is_own and is_meant and (mention.is_firm or fault != "missing"):
            self._report(fault, mention.written)

    def _bring(self, path: Path, *, by_script: bool = False) -> str | None:
        """Returns what is at fault if it cannot be given."""
        home = self._home
        if path.is_relative_to(home.folder):
            return None if os.path.lexists(path) else "missing"
        if path in home.folder.parents or path in self._seen:
            return None
        if fault := self._fault(path) or ("above" if home.place(path) is None else None):
            if by_script and fault in ("beyond", "above"):
                self._report(fault, self._taken.shown(path))
            return fault
        taken = self._take(path)
        self._read(taken)
        self._seen.add(path)
        is_program = taken and path.is_file() and is_script(path.name, taken[0][1].data)
        if is_program and path.parent not in home.folder.parents:
            self._take(path.parent)
        return None

    def _fault(self, path: Path) -> str | None:
        if not os.path.exists(path):  # noqa: PTH110
            self.missing.add(path)
            return "missing"
        if not self._sibling_of(path) and not real(path).is_relative_to(self._home.boundary):
            return "beyond"
        return self._gate.refusal(path)

    def _sibling_of(self, path: Path) -> Path | None:
        return next((each for each in (path, *path.parents) if self._siblings.get(each.name) == each), None)

    def _report(self, fault: str, written: str) -> None:
        if fault in _FAULTS:
            self._faults.setdefault(fault, []).append(written)

    def _read(self, taken: list[tuple[Path, File]] | None) -> None:
        for source, file in taken or ():
            if source not in self._seen and _is_readable(file) and not self._is_aside(source):
                self._seen.add(source)
                self._waiting.append((source, file.text or "", False))

    def _is_aside(self, source: Path) -> bool:
        """The links of the project's README, or of siblings that the skill does not name, lead to everything."""
        if sibling := self._sibling_of(source):
            return is_markdown(source.name) and sibling.name not in self._named
        return source.parent in self._home.folder.parents and source.name.lower().startswith(FOR_PEOPLE)

    def _link(self, mention: Mention) -> bool:
        """Whether it names the skill's folder, a sibling's or the plugin's."""
        path = posixpath.normpath(mention.path)
        known = self._known_folders(is_home=mention.start == "home")
        for written in accumulate(path.split("/"), posixpath.join):  # the outermost first
            folder, placed = known.get(written, (None, None))
            if folder and placed:
                if mention.start == "home" or written != placed:
                    self.links["~/" * (mention.start == "home") + written] = placed
                self._bring(folder / path[len(written) + 1 :])
                return True
        return False

    def _known_folders(self, *, is_home: bool) -> dict[str, tuple[Path, str | None]]:
        """By how a text may name them: each on this machine, and in the workspace."""
        if is_home not in self._folders:
            home = self._home
            skills = {home.name: home.folder, **self._siblings}
            known = {f"{PROJECT_SKILLS}/{name}": folder for name, folder in skills.items()}
            if not is_home:
                inner = [*([home.plugin.root] if home.plugin else []), *skills.values()]
                tops = [home.boundary, *([home.plugin.root] if home.plugin else [])]
                for top in tops:
                    known |= {each.relative_to(top).as_posix(): each for each in inner if top in each.parents}
                # A bare name, such as `pdf`, is as likely a folder of the task's.
                known = {written: folder for written, folder in known.items() if "/" in written or _is_coined(written)}
            self._folders[is_home] = {written: (folder, home.place(folder)) for written, folder in known.items()}
        return self._folders[is_home]

    def _note_rooted(self, mention: Mention, source: Path) -> None:
        home, path = self._home, posixpath.normpath(mention.path)
        if mention.start == "home":
            if re.match(r"\.claude/(skills|plugins|agents|commands)/.", path) and os.path.exists(Path.home() / path):  # noqa: PTH110
                self._report("beyond", mention.written)
        elif "/" in path and not any(os.path.lexists(start / path) for start in (home.folder, source.parent)):
            found = home.boundary / path
            if found not in home.folder.parents and self._fault(found) is None:
                self.in_project.append(found)


def _is_coined(name: str) -> bool:
    return "-" in name


def _is_readable(file: File) -> bool:
    return len(file.data) <= MAX_ENTRY_BYTES and (is_markdown(file.path) or is_script(file.path, file.data))


def _is_read(file: File, skill: Artifact) -> bool:
    """A README tells people how to install the skill. The agent opens it only if SKILL.md says so."""
    return _is_readable(file) and (not Path(file.path).name.lower().startswith(FOR_PEOPLE) or file.path in skill.text)


def _calls_agent(text: str, name: str, *, is_unique: bool) -> bool:
    """A name such as `reviewer` is also a plain word."""
    word = re.compile(rf"(?<![\w/-]){re.escape(name)}(?![\w/-])")
    lines = [line for line in text.splitlines() if word.search(line)]
    stands_out = is_unique and ("-" in name or any(f"`{name}`" in line or f":{name}" in line for line in lines))
    return bool(lines) and (
        stands_out or any(re.search(r"agent|delegate|Task\b", line, re.IGNORECASE) for line in lines)
    )
