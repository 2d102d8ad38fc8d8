"""The skills on each side of a change, read when they are asked for."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.folders import absolute, real
from skillopt.suite.listing import list_skills
from skillopt.targets.skill import skill_entries
from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.gate.settings import GateSettings
from skillopt.workflows.gate.versions import SkillVersion, read_version

_OF_ONE_SKILL: dict[str, object] = {"evals": None, "task_suite": (), "target": None}


class Catalogue:
    """A skill goes by its path in the work tree, on both sides."""

    def __init__(self, change: ChangeSet, settings: GateSettings, named: Sequence[Path]) -> None:
        self._change = change
        self._settings = settings
        self.named = [real(path.parent) / path.name if path.name != ".." else real(path) for path in named]
        self._befores: dict[Path, SkillVersion | InputError] = {}
        for path in self.named:
            if not path.is_relative_to(change.root):
                raise InputError(f"{path} is not in the repository, {change.root}. Run the gate where the skill is.")
            if not (path.exists() or change.in_base(path).exists()):
                raise InputError(f"{path} does not exist, here or in {change.ref}")

    @cached_property
    def paths(self) -> list[Path]:
        return self._listed(
            self.named or [self._change.root], self._settings.config.skill, self._settings.of_base.skill
        )

    def gone(self) -> list[Path]:
        """The base's skills that are no longer there. Anywhere, since a named one may have been moved."""
        change, own = self._change, self._settings.of_base.skill
        if not any(path.name.lower() == "skill.md" or path in (own, *self.named) for path in change.deleted):
            return []
        roots = [change.in_base(path) for path in (change.root, *self.named)]
        found = map(change.in_work_tree, self._listed(roots, own and change.in_base(own)))
        return [path for path in found if not is_there(path)]

    def _listed(self, roots: Sequence[Path], *configured: Path | None) -> list[Path]:
        found = [] if self.named else [_subject(path) for path in configured if path and path.exists()]
        for root in filter(Path.exists, roots):
            listing = list_skills(root) if root.is_dir() else None
            if listing and listing.stopped_at:
                raise InputError(f"{root} has too many folders to search for skills. Name those that hold skills.")
            found += listing.skills if listing else [_subject(root)]
        return list(dict.fromkeys(found))

    def after(self, path: Path, *, read_tasks: bool = True) -> SkillVersion | InputError:
        config, file = self._config_for(path, self._settings.config), self._settings.file
        return read_version(self._change, path, config, file, read_tasks=read_tasks)

    def before(self, path: Path) -> SkillVersion | InputError:
        if path not in self._befores:
            at, file, config = self._change.in_base, self._settings.file, self._config_for(path, self._settings.of_base)
            root = config.project_root and at(config.project_root)
            paths = {"evals": config.evals and at(config.evals)} | (
                {"project_root": root} if root and root.exists() else {}
            )
            found = read_version(self._change, at(path), config.model_copy(update=paths), file and at(file))
            self._befores[path] = found
        return self._befores[path]

    def _config_for(self, path: Path, config: Config) -> Config:
        """A config's tasks are those of its own `skill`, or of the only one that there is."""
        if _subject(config.skill) == path if config.skill else len(self.paths) == 1:
            return config
        if not config.skill and (config.evals or config.task_suite):
            raise InputError(
                f"--evals, and a config's `evals` and `task_suite`, give the tasks of one skill, but here are "
                f"{len(self.paths)}. Name its folder, or set `skill` in the config."
            )
        return config.model_copy(update=_OF_ONE_SKILL)


def _subject(path: Path) -> Path:
    """A skill goes by its folder."""
    return absolute(path.parent if path.name.lower() == "skill.md" else path)


def is_there(path: Path) -> bool:
    return path.is_file() or bool(skill_entries(path))
