"""Which skills a change touches, and which of their tasks that calls for."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.folders import is_within
from skillopt.core.gate_results import SkillChange
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.workflows.gate.catalogue import Catalogue, is_there
from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.gate.suites import SuiteChange, suite_change
from skillopt.workflows.gate.versions import SkillVersion

_ALIKE = 0.5  # of their lines, as git has it for a rename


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

    def __init__(self, change: ChangeSet, skills: Catalogue) -> None:
        self._change = change
        self._skills = skills
        self.notes: list[str] = []

    def touches(self) -> list[Touch]:
        change = self._change
        if not change.paths:
            return []
        afters = {path: after for path in self._skills.paths if (after := self._after(path))}
        gone = self._skills.gone()
        touches = [touch for path, after in afters.items() if (touch := self._touch(path, after, gone))]
        touches += [self._removal(path) for path in gone if is_within(path, self._skills.named or [change.root])]
        by_path = {touch.path: touch for touch in (*touches, *self._neighbours(afters, touches))}
        return [by_path[path] for path in sorted(by_path)]

    def _after(self, path: Path) -> SkillVersion | None:
        """None if the change leaves it alone. For most skills a glance shows that."""
        change = self._change
        glance = self._skills.after(path, read_tasks=False)
        if isinstance(glance, SkillVersion):
            if withheld := some(map(change.shown, glance.withheld_edits)):
                self.notes.append(
                    f"Not tested: {change.shown(path)} names {withheld}, which trials get only with --project-root."
                )
            if not glance.may_be_touched:
                return None
        after = self._skills.after(path)
        if isinstance(after, SkillVersion):
            return after if after.may_be_touched else None
        is_edited = glance.edits if isinstance(glance, SkillVersion) else path in change.paths_and_folders
        if is_edited or isinstance(self._skills.before(path), SkillVersion):
            raise after
        self.notes.append(f"{change.shown(path)} is left out, since it cannot be read on either side: {after}")
        return None

    def _touch(self, path: Path, after: SkillVersion, gone: list[Path]) -> Touch | None:
        """Takes from `gone` the skill that this one was renamed from."""
        change = self._change
        origin: Path | None = path
        if is_there(change.in_base(path)):
            self._add_what_git_lacks(after)
        elif after.edits:
            origin = self._renamed_from(after, gone)
        else:
            return None  # git ignores it
        before = self._skills.before(origin) if origin else None
        if isinstance(before, SkillVersion):
            self._refuse_evals_left_behind(before, after)
            return _compared(path, before, after, is_renamed=origin != path)
        if not (after.edits or after.may_have_other_tasks):
            return None
        if before:
            self.notes.append(f"{change.shown(path)} counts as new, since {change.ref}'s cannot be read: {before}")
        return Touch(path, "new", None, after, suite_change((), after.inputs.tasks), after.edits)

    def _refuse_evals_left_behind(self, before: SkillVersion, after: SkillVersion) -> None:
        change, evals = self._change, before.inputs.evals
        if (
            evals
            and before.path != change.in_base(after.path)
            and not after.inputs.tasks
            and change.in_work_tree(evals).exists()
        ):
            raise InputError(
                f"{change.shown(after.path)} no longer finds its tasks in {change.shown(evals)}. Move or rename those "
                "to match the skill, with any `skill_name` in them."
            )

    def _renamed_from(self, after: SkillVersion, gone: list[Path]) -> Path | None:
        def likeness(path: Path) -> float:
            before = self._skills.before(path)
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
        before = self._skills.before(path)
        if isinstance(before, InputError):
            return Touch(path, "removed", None, None, SuiteChange())
        return Touch(path, "removed", before, None, suite_change(before.inputs.tasks, ()), before.edits)

    def _neighbours(self, afters: dict[Path, SkillVersion], touches: Sequence[Touch]) -> Iterator[Touch]:
        """Those with prompts that a sibling's new name or description could take from them."""
        edited = {touch.path for touch in touches if touch.kind != "tasks"}
        for path, after in afters.items():
            if path not in edited and after.new_rivals and any(task.should_trigger for task in after.inputs.tasks):
                before = self._skills.before(path)
                if isinstance(before, SkillVersion):
                    suite = suite_change(before.inputs.tasks, after.inputs.tasks)
                    yield Touch(path, "neighbour", before, after, suite, after.new_rivals)


def _compared(path: Path, before: SkillVersion, after: SkillVersion, *, is_renamed: bool) -> Touch | None:
    suite, edits = suite_change(before.inputs.tasks, after.inputs.tasks), after.edits | before.edits
    if edits:
        return Touch(path, "renamed" if is_renamed else "edited", before, after, suite, edits)
    is_by_change = suite and (after.may_have_other_tasks or before.may_have_other_tasks)
    return Touch(path, "tasks", before, after, suite) if is_by_change else None
