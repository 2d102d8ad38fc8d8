"""Each change of a proposal keeps its own lines."""

from skillopt.core.artifact import Artifact
from skillopt.reflect.notes import edit_notes
from skillopt.reflect.prompt import ProposedChange
from skillopt.targets.edits import Edit
from skillopt.targets.scope import EditScope


def changed_lines(*edits):
    reasons = {"evidence": "", "hypothesis": "", "dimension": "", "summary": ""}
    changes = [ProposedChange(**reasons, edit=Edit(op=op, target=target, text=text)) for op, target, text in edits]
    notes = edit_notes(Artifact("s", "One.\nTwo.\n"), changes, EditScope())
    return [[line for line in note.diff.splitlines() if line[0] in "+-"] for note in notes]


def test_a_change_that_builds_on_another_has_only_its_own_lines():
    found = changed_lines(("replace", "One.", "First."), ("insert_after", "First.", "Then."), ("delete", "Two.", ""))
    assert found == [["-One.", "+First."], ["+Then."], ["-Two."]]


def test_a_change_that_does_not_apply_is_kept_as_proposed():
    found = changed_lines(("replace", "Nowhere.", "A.\nB."), ("insert_after", "Two.", "Three."))
    assert found == [["-Nowhere.", "+A.", "+B."], ["+Three."]]
