"""What is kept of each proposed change: its reasons, and its own lines."""

from collections.abc import Sequence

from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote
from skillopt.core.text import unified_diff
from skillopt.reflect.prompt import ProposedChange
from skillopt.targets.edits import Edit, EditError, apply_edits
from skillopt.targets.scope import EditScope


def edit_notes(parent: Artifact, changes: Sequence[ProposedChange], scope: EditScope) -> tuple[EditNote, ...]:
    notes, before = [], parent
    for change in changes:
        path = change.edit.path_in(parent)
        try:
            after = apply_edits(before, [change.edit], scope)
        except EditError:
            lines = _as_proposed(change.edit)
        else:
            lines = unified_diff(before.components.get(path, ""), after.components[path])[2:]
            before = after
        notes.append(EditNote(**change.model_dump(exclude={"edit"}), file=path, diff="".join(lines)))
    return tuple(notes)


def _as_proposed(edit: Edit) -> list[str]:
    """An edit that does not apply has no place in its file, so its lines have no hunk header."""
    target_mark = "-" if edit.op in ("replace", "delete") else " "
    marked = ((target_mark, edit.target), ("+", "" if edit.op == "delete" else edit.text))
    return [f"{mark}{line}\n" for mark, text in marked for line in text.splitlines()]
