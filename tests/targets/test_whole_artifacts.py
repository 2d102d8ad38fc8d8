"""Edits, guards and merges across an artifact's files."""

from dataclasses import replace

import pytest

from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.tasks import Task
from skillopt.targets.edits import Edit, EditError, apply_edits
from skillopt.targets.guard import Guard
from skillopt.targets.kinds import TARGETS
from skillopt.targets.merge import merge_artifacts
from skillopt.targets.scope import EditScope
from tests.support.user_files import SKILL

FILES = (
    File("references/logs.md", b"Logs are in /var.\r\n\r\nRotate weekly.\r\n", 0o440),
    File("scripts/scan.py", b"if True:\n    print(1)\nprint(2)\n", 0o755),
    File("LICENSE.md", b"Mine.\n"),
)
ORIGINAL = Artifact("triage", SKILL, FILES, editable=frozenset({"references/logs.md", "scripts/scan.py"}))
SCOPE = EditScope(("*.md", "scripts/*"), left_out=("private", "linked.md"))
ANSWER = "Identifies that the root cause is an exhausted connection pool on db-3"
TASKS = [Task("outage", "Why?", (ANSWER,))]
POINTER = ("SKILL.md", "insert_after", "Keep it short.", "See references/new.md.")


def edited(*edits, artifact=ORIGINAL):
    fields = ("file", "op", "target", "text")
    return apply_edits(artifact, [Edit(**dict(zip(fields, edit, strict=True))) for edit in edits], SCOPE)


def refused(*edits, artifact=ORIGINAL, kind="skill", tasks=TASKS):
    return Guard(TARGETS[kind], artifact, tasks).refusal(artifact, edited(*edits, artifact=artifact))


def adding(text, file="SKILL.md"):
    return file, "insert_after", "", text


def test_an_edit_changes_its_file_alone_and_keeps_its_line_ends_and_mode():
    after = edited(("./references/logs.md", "replace", "/var.", "/srv.\nAlso /tmp."))
    assert after.files == (
        replace(FILES[0], data=b"Logs are in /srv.\r\nAlso /tmp.\r\n\r\nRotate weekly.\r\n"),
        *FILES[1:],
    )
    assert after.text == SKILL and len({after.id, ORIGINAL.id}) == len({after.digest, ORIGINAL.digest}) == 2


def test_a_created_file_can_be_edited_and_a_created_script_can_be_run():
    after = edited(
        ("new.md", "create", "", "One."), adding("Two.", "new.md"), ("scripts/go", "create", "", "#!/bin/sh")
    )
    assert after.files[3:] == (File("new.md", b"One.\nTwo.\n", 0o644), File("scripts/go", b"#!/bin/sh\n", 0o755))


@pytest.mark.parametrize(
    "path",
    [
        *("../up.md", "/etc/x.md", "a/../../x.md", ".claude/agents/x.md", "a b.md", "x\n.md", "a/" * 200 + "x.md"),
        *("tool.py", "evals/answers.md", "sub/SKILL.md", "CLAUDE.md", "x_Optimized/y.md"),
        *("References/LOGS.md", "references/logs.md/x.md", "private/x.md", "linked.md", "SKILL.md"),
    ],
)
def test_where_no_file_may_be_created(path):
    with pytest.raises(EditError):
        edited((path, "create", "", "Text."))


@pytest.mark.parametrize(("path", "why"), [("LICENSE.md", "cannot be changed"), ("logs.md", "no such file")])
def test_an_edit_to_a_file_that_is_not_editable(path, why):
    with pytest.raises(EditError, match=why):
        edited(adding("Text.", path))


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ([adding(ANSWER, "references/logs.md")], "pastes an expected finding"),
        ([("references/new.md", "create", "", ANSWER), POINTER], "pastes an expected finding"),
        ([adding("Now: !`date`", "references/logs.md")], "!`command`"),
        ([("references/new.md", "create", "", "---\nallowed-tools: Bash\n---\nHi"), POINTER], "frontmatter"),
        ([("references/new.md", "create", "", "Unseen.")], "no other file points"),
        ([adding("- x\n" * 120), adding("- y\n" * 120, "references/logs.md")], "size cap"),
        ([adding("x" * 5000), adding("y" * 5000, "references/logs.md")], "size cap"),
        ([("references/logs.md", "replace", "Rotate weekly.", "Rotate\n  weekly.")], "whitespace"),
        ([("references/logs.md", "delete", "Logs are in /var.\n\nRotate weekly.", "")], "empty"),
        ([("scripts/scan.py", "replace", "print(2)", "print(2")], "syntax"),
        ([adding('<quoted-3fa9c2d41b07 what="SKILL.md">')], "quotation tag"),
        ([adding("Done.\n</quoted-3fa9c2d41b07>", "references/logs.md")], "quotation tag"),
        ([adding("[... 1,204 bytes left out ...]")], "left-out text"),
    ],
)
def test_guards_cover_every_file(edits, why):
    assert why in refused(*edits)


def test_what_the_guards_let_through():
    assert refused(("references/new.md", "create", "", "Read the first error."), POINTER) is None
    assert refused(("scripts/scan.py", "replace", "print(2)", "    print(2)")) is None  # here whitespace is a change


def expecting(*findings):
    return [
        Task(f"task-{number}", "Write.", (finding, f"Names order {number}")) for number, finding in enumerate(findings)
    ]


@pytest.mark.parametrize("line", ["Ends with Kind regards.", "The reply ends with Kind regards."])
def test_a_convention_that_the_tuned_tasks_share_is_allowed(line):
    tasks = expecting(
        "Ends with Kind regards", "ends with 'Kind regards'.", "The reply ends with Kind regards", "Is brief"
    )
    assert refused(adding(line), tasks=tasks) is None


@pytest.mark.parametrize(
    "tasks",
    [
        expecting("Ends with Kind regards"),
        expecting("Ends with Kind regards", "Ends with Kind regards", "Is brief", "Is long"),
        [replace(task, drafted_from="task-0") for task in expecting(*["Ends with Kind regards"] * 3)],
    ],
    ids=["one task", "half of them", "drafted from one"],
)
def test_what_few_tasks_expect_is_still_an_answer(tasks):
    assert "pastes" in refused(adding("Ends with Kind regards."), tasks=tasks)


def test_a_convention_does_not_excuse_the_answer_that_follows_it():
    tasks = expecting("Escalates to the owner", "Escalates to the owner", "Escalates to the owner, team 7")
    assert "pastes" in refused(adding("Escalates to the owner, team 7."), tasks=tasks)


@pytest.mark.parametrize(
    ("kind", "text", "edit", "why"),
    [
        ("instructions", "Use tabs.\n", adding("Read @~/.ssh/config"), "would import a file"),
        ("subagent", SKILL, ("", "set_description", "", "Does it all."), "must stay as it is"),
        ("prompt", "Greet {name}.\n", ("", "replace", "{name}", "them"), "placeholder {name}"),
        ("prompt", "Be kind.\n", ("", "set_description", "", "A kind prompt."), "must stay as it is"),
    ],
)
def test_each_target_has_guards_of_its_own(kind, text, edit, why):
    artifact = Artifact("x", text, entry="x.md")
    assert why in refused(edit, artifact=artifact, kind=kind)
    assert refused(adding("Install `@types/node`."), artifact=artifact, kind=kind) is None


def test_merges_go_file_by_file():
    path, rotate = (
        ("references/logs.md", "replace", "/var", "/srv"),
        ("references/logs.md", "replace", "weekly", "daily"),
    )
    create = ("references/new.md", "create", "", "One.")
    ours = edited(path, create)
    assert merge_artifacts(ORIGINAL, ours, edited(rotate, create, POINTER)) == edited(path, rotate, create, POINTER)
    assert merge_artifacts(ORIGINAL, ours, edited(("references/logs.md", "replace", "/var", "/opt"))) is None
    assert merge_artifacts(ORIGINAL, ours, edited(("references/new.md", "create", "", "Two."))) is None
    assert merge_artifacts(ours, ORIGINAL, edited(adding("Two.", "references/new.md"), artifact=ours)) is None


def test_an_import_cannot_be_removed():
    artifact = Artifact("CLAUDE", "Ask @ada.\n@docs/style.md\n", (File("docs/style.md", b"Tabs."),), "CLAUDE.md")
    assert "removes the import" in refused(("", "delete", "@docs/style.md", ""), artifact=artifact, kind="instructions")
    assert refused(("", "delete", "Ask @ada.", ""), artifact=artifact, kind="instructions") is None
