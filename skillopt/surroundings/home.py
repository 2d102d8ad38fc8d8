"""Where a skill lives for its owner, and where each of those places lies in a trial's workspace."""

import os
import posixpath
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillopt.core.artifact import Artifact
from skillopt.core.folders import real
from skillopt.core.surroundings import Plugin
from skillopt.surroundings.plugin import MARKETPLACES, PluginSource, find_plugin, skills_on

PROJECT_SKILLS = ".claude/skills"
PLUGINS = ".claude/plugins"


@dataclass(frozen=True)
class Home:
    folder: Path  # the skill's, with links followed
    name: str
    skill_dir: str  # runner.skill_dir
    repository: Path | None
    project: Path | None  # the folder whose .claude/skills or runner.skill_dir holds the skill
    shelf: Path | None
    plugin: PluginSource | None

    @cached_property
    def boundary(self) -> Path:
        """Nothing beyond it is followed."""
        plugin_root = self.plugin.root if self.plugin else None
        around = self.shelf.parent if self.shelf and self.folder.is_relative_to(self.shelf) else None
        choices = (self.repository, plugin_root, self.project, around)
        return next(
            (each for each in choices if each and self.folder.is_relative_to(each) and not _is_personal(each)),
            self.shelf if self.shelf and around else self.folder,
        )

    @property
    def has_own_folder(self) -> bool:
        """Whether all that its plugin's folder holds is the plugin, and not also a project."""
        plugin = self.plugin
        return plugin is not None and bool(plugin.fields) and plugin.root != self.repository

    @cached_property
    def placed_plugin(self) -> Plugin | None:
        if self.plugin is None:
            return None
        # A repository's folder is named by whoever cloned it, so the plugin's own name stands for it.
        is_inside = self.repository is not None and self.plugin.root != self.repository
        root = f"{PLUGINS}/{self.plugin.root.name if is_inside else self.plugin.name}"
        below = self.folder.relative_to(self.plugin.root)
        return Plugin(self.plugin.name, root, f"{root}/{below.with_name(self.name)}" if below.parts else root)

    @property
    def placed(self) -> str:
        return self.placed_plugin.skill_folder if self.placed_plugin else f"{self.skill_dir}/{self.name}"

    def place(self, path: Path) -> str | None:
        """Where the same relative path from the skill finds it. None if that is outside the workspace."""
        if self.shelf and path.is_relative_to(self.shelf) and not self.folder.is_relative_to(self.shelf):
            return f"{self.skill_dir}/{path.relative_to(self.shelf)}"  # the skill is linked onto that shelf
        placed = posixpath.normpath(posixpath.join(self.placed, os.path.relpath(path, self.folder)))
        return None if placed.partition("/")[0] == ".." else placed

    def neighbours(self) -> list[Path]:
        """The folders of the other skills that its owner's agent has."""
        found = self.plugin.skills() if self.plugin else skills_on(self.shelf) if self.shelf else []
        return [folder for folder in found if not self.folder.is_relative_to(real(folder))]


def find_home(named: Path, skill: Artifact, skill_dir: str) -> Home:
    folder = real(named)
    above = [each for each in (folder, *folder.parents) if not _is_personal(each)]
    repository = repository_of(folder)
    above = above[: above.index(repository) + 1] if repository else above
    uses_root = "CLAUDE_PLUGIN_ROOT" in skill.text or any(
        b"{CLAUDE_PLUGIN_ROOT}" in file.data for file in skill.files if file.path.lower().endswith(".md")
    )
    is_project_skill = _project_of(folder.parent, PROJECT_SKILLS) is not None
    plugin = None if is_project_skill and not uses_root else find_plugin(folder, above, uses_root=uses_root)
    if plugin and not plugin.fields and (is_project_skill or plugin.root not in above):
        plugin = None
    shelves = (folder.parent, real(named.parent))
    shelf = next((each for each in shelves if each.name.lower() == "skills" or _project_of(each, skill_dir)), None)
    project = (_project_of(shelf, PROJECT_SKILLS) or _project_of(shelf, skill_dir)) if shelf else None
    return Home(folder, skill.name, skill_dir, repository, project, None if plugin else shelf, plugin)


def repository_of(folder: Path) -> Path | None:
    """A download without .git is known by its marketplace."""
    above = [each for each in (folder, *folder.parents) if not _is_personal(each)]
    marked = (each for mark in (".git", MARKETPLACES[0]) for each in above if (each / mark).exists())
    return next(marked, None)


def _project_of(shelf: Path, skill_dir: str) -> Path | None:
    tail = Path(skill_dir).parts
    return shelf.parents[len(tail) - 1] if shelf.parts[-len(tail) :] == tail else None


def _is_personal(folder: Path) -> bool:
    """The user's home is no project, even where dotfiles make it a repository."""
    return real(Path.home()).is_relative_to(folder)
