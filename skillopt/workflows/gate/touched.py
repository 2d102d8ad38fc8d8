"""Which skills a change touches, and which of their tasks that calls for."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.folders import is_within, real
from skillopt.core.gate_results import SkillChange
from skillopt.core.tasks import Task
from skillopt.suite.listing import list_skills
from skillopt.targets.skill import skill_entries
from skillopt.workflows.gate.change import ChangeSet, absolute
from skillopt.workflows.gate.settings import GateSettings
from skillopt.workflows.gate.suites import SuiteChange, suite_change
from skillopt.workflows.gate.versions import SkillVersion, read_version

_ALIKE = 0.5  # of their lines, as git has it for a rename
_OF_ONE_SKILL: dict[str, object] = {"evals": None, "task_suite": (), "target": None}


@dataclass(frozen=True)
class Touch:
    path: Path  # in the work tree
    kind: SkillChange
    before: SkillVersion | None
    after: SkillVersion | None
    suite: SuiteChange
    files: set[Path] = field(default_factory=set)

    @property
    def is_compared(self) -> bool:
        return self.kind in ("edited", "renamed", "neighbour")

    @property
    def tasks(self) -> list[Task]:
        """Those to run."""
        tasks = self.after.inputs.tasks if self.after else ()
        if self.kind not in ("tasks", "neighbour"):
            return list(tasks)
        due, has_rival = self.suite.new_or_different, self.kind == "neighbour"
        return [task for task in tasks if task.name in due or (has_rival and task.should_trigger)]


class Finder:
    """The base is checked out only if something leads there."""

    def __init__(self, change: ChangeSet, settings: GateSettings, named: Sequence[Path]) -> None:
        self._change = change
        self._settings = settings
        self._named = [real(path.parent) / path.name if path.name != ".." else real(path) for path in named]
        self._befores: dict[Path, SkillVersion | InputError] = {}
        self.warnings: list[str] = []

    def touches(self) -> list[Touch]:
        change = self._change
        for path in self._named:
            if not path.is_relative_to(change.root):
                raise InputError(f"{path} is not in the repository, {change.root}. Run the gate where the skill is.")
            if not (path.exists() or change.in_base(path).exists()):
                raise InputError(f"{path} does not exist, here or in {change.ref}")
        if not change.paths:
            return []
        afters = {path: after for path in self._paths if (after := self._after(path))}
        gone = self._gone()
        touches = [touch for path, after in afters.items() if (touch := self._touch(path, after, gone))]
        touches += [self._removal(path) for path in gone if is_within(path, self._named or [change.root])]
        by_path = {touch.path: touch for touch in (*touches, *self._neighbours(afters, touches))}
        return [by_path[path] for path in sorted(by_path)]

    @cached_property
    def _paths(self) -> list[Path]:
        return self._listed(self._named or [self._change.root], self._settings.config.skill)

    def _gone(self) -> list[Path]:
        """The base's skills that are no longer there. Anywhere, since a named one may have been moved."""
        change, own = self._change, self._settings.of_base.skill
        if not any(path.name.lower() == "skill.md" or path in (own, *self._named) for path in change.deleted):
            return []
        roots = [change.in_base(path) for path in (change.root, *self._named)]
        found = map(change.in_work_tree, self._listed(roots, own and change.in_base(own)))
        return [path for path in found if not _is_there(path)]

    def _listed(self, roots: Sequence[Path], configured: Path | None) -> list[Path]:
        found = [_subject(configured)] if configured and configured.exists() and not self._named else []
        for root in filter(Path.exists, roots):
            listing = list_skills(root) if root.is_dir() else None
            if listing and listing.stopped_at:
                raise InputError(f"{root} has too many folders to search for skills. Name those that hold skills.")
            found += listing.skills if listing else [_subject(root)]
        return list(dict.fromkeys(found))

    def _read(
        self, path: Path, config: Config, *, in_base: bool = False, read_tasks: bool = True
    ) -> SkillVersion | InputError:
        """A config's tasks are those of its own `skill`, or of the only one that there is."""
        is_owner = _subject(config.skill) == path if config.skill else len(self._paths) == 1
        if not (is_owner or config.skill) and (config.evals or config.task_suite):
            raise InputError(
                f"--evals, and a config's `evals` and `task_suite`, give the tasks of one skill, but here are "
                f"{len(self._paths)}. Name its folder, or set `skill` in the config."
            )
        config = config if is_owner else config.model_copy(update=_OF_ONE_SKILL)
        file = self._settings.file
        if not in_base:
            return read_version(self._change, path, config, file, read_tasks=read_tasks)
        at = self._change.in_base
        paths = {key: at(value) for key in ("evals", "project_root") if (value := getattr(config, key))}
        paths = {key: value for key, value in paths.items() if value.exists() or key == "evals"}
        return read_version(
            self._change, at(path), config.model_copy(update=paths), file and at(file), read_tasks=read_tasks
        )

    def _after(self, path: Path) -> SkillVersion | None:
        """None if the change leaves it alone. For most skills a glance shows that."""
        change, config = self._change, self._settings.config
        glance = self._read(path, config, read_tasks=False)
        if isinstance(glance, SkillVersion) and not glance.may_be_touched:
            return None
        after = self._read(path, config)
        if isinstance(after, SkillVersion):
            return after if after.may_be_touched else None
        is_edited = glance.edits if isinstance(glance, SkillVersion) else path in change.paths_and_folders
        if is_edited or isinstance(self._before(path), SkillVersion):
            raise after
        self.warnings.append(f"{change.shown(path)} is left out, since it cannot be read on either side: {after}")
        return None

    def _before(self, path: Path) -> SkillVersion | InputError:
        if path not in self._befores:
            self._befores[path] = self._read(path, self._settings.of_base, in_base=True)
        return self._befores[path]

    def _touch(self, path: Path, after: SkillVersion, gone: list[Path]) -> Touch | None:
        """Takes from `gone` the skill that this one was renamed from."""
        change = self._change
        origin: Path | None = path
        if _is_there(change.in_base(path)):
            self._add_what_git_lacks(after)
        elif after.edits:
            origin = self._renamed_from(after, gone)
        else:
            return None  # git ignores it
        before = self._before(origin) if origin else None
        if isinstance(before, SkillVersion):
            return _compared(path, before, after, is_renamed=origin != path)
        if not (after.edits or after.may_have_other_tasks):
            return None
        if before:
            self.warnings.append(f"{change.shown(path)} counts as new, since {change.ref}'s cannot be read: {before}")
        return Touch(path, "new", None, after, suite_change((), after.inputs.tasks), after.edits)

    def _renamed_from(self, after: SkillVersion, gone: list[Path]) -> Path | None:
        def likeness(path: Path) -> float:
            before = self._before(path)
            if isinstance(before, InputError):
                return 0.0
            old, new = before.inputs.artifact, after.inputs.artifact
            same_tasks = {task.prompt for task in before.inputs.tasks} & {task.prompt for task in after.inputs.tasks}
            same_lines = SequenceMatcher(None, old.text.splitlines(), new.text.splitlines()).ratio()
            return (old.name == new.name) + _ALIKE * bool(same_tasks) + same_lines

        best = max(gone, key=likeness, default=None)
        if best is None or likeness(best) < _ALIKE:
            return None
        gone.remove(best)
        return best

    def _add_what_git_lacks(self, after: SkillVersion) -> None:
        """Ignored files and submodules are on both sides, or the base would fail without them and hide a regression."""
        change = self._change
        for path in after.files:
            there = change.in_base(path)
            if path.is_file() and not os.path.lexists(there) and after.edits.isdisjoint((path, *path.parents)):
                there.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, there)

    def _removal(self, path: Path) -> Touch:
        before = self._before(path)
        if isinstance(before, InputError):
            return Touch(path, "removed", None, None, SuiteChange())
        return Touch(path, "removed", before, None, suite_change(before.inputs.tasks, ()), before.edits)

    def _neighbours(self, afters: dict[Path, SkillVersion], touches: Sequence[Touch]) -> Iterator[Touch]:
        """Those with prompts that a sibling's new name or description could take from them."""
        edited = {touch.path for touch in touches if touch.kind != "tasks"}
        for path, after in afters.items():
            if path not in edited and after.new_rivals and any(task.should_trigger for task in after.inputs.tasks):
                before = self._before(path)
                if isinstance(before, SkillVersion):
                    suite = suite_change(before.inputs.tasks, after.inputs.tasks)
                    yield Touch(path, "neighbour", before, after, suite, after.new_rivals)


def _compared(path: Path, before: SkillVersion, after: SkillVersion, *, is_renamed: bool) -> Touch | None:
    suite, edits = suite_change(before.inputs.tasks, after.inputs.tasks), after.edits | before.edits
    if edits:
        return Touch(path, "renamed" if is_renamed else "edited", before, after, suite, edits)
    is_by_change = suite and (after.may_have_other_tasks or before.may_have_other_tasks)
    return Touch(path, "tasks", before, after, suite) if is_by_change else None


def _subject(path: Path) -> Path:
    """A skill goes by its folder."""
    return absolute(path.parent if path.name.lower() == "skill.md" else path)


def _is_there(path: Path) -> bool:
    return path.is_file() or bool(skill_entries(path))
