import difflib

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillopt.targets.document import parse, split_lines
from skillopt.targets.edits import Edit, EditError
from skillopt.targets.merge import merge
from tests.support.user_files import SKILL, refusal
from tests.support.user_files import edited as after_edits

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)

DESCRIPTION = "description: Finds the cause of an incident. Use when a service is failing.\n"
FORMS = {
    "clean": SKILL,
    "bom": "\ufeff" + SKILL,
    "crlf": SKILL.replace("\n", "\r\n"),
    "bom and crlf": "\ufeff" + SKILL.replace("\n", "\r\n"),
    "mixed line ends": SKILL.replace("Keep it short.\n", "Keep it short.\r\n"),
    "unquoted colon": SKILL.replace("Use when", "Triggers: when"),
    "extra keys": SKILL.replace("name:", "# mine\nallowed-tools:\n  - Bash\nmetadata: {a: 1}\nname:"),
    "folded": SKILL.replace(DESCRIPTION, "description: >-\n  Finds the cause\n  of an incident.\nmodel: haiku\n"),
    "no final newline": SKILL.rstrip(),
}


def edit(text, op, target="", new=""):
    return after_edits(text, [Edit(op=op, target=target, text=new)])


def changed_lines(before, after):
    return [line for line in difflib.ndiff(split_lines(before), split_lines(after)) if line[0] in "+-"]


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_one_line_edit_is_a_one_line_diff(text):
    edited = edit(text, "replace", "Read the logs.", "Read every log.")
    assert edited == text.replace("Read the logs.", "Read every log.")
    assert refusal(text, text, edited, []) is None


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_new_description_changes_nothing_else(text):
    edited = edit(text, "set_description", new="Explains outages.")
    assert parse(edited).description == "Explains outages."
    assert parse(edited).body == parse(text).body
    added = [line for line in changed_lines(text, edited) if line[0] == "+"]
    assert len(added) == 1 and added[0].endswith("\r\n") == ("---\r\n" in text)
    assert refusal(text, text, edited, []) is None


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("description: Use for: logs, alerts\n", "Use for: logs, alerts"),
        ("description: 'It''s for logs'\n", "It's for logs"),
        ("description: >\n  One\n  two.\n", "One two."),
        ("description: |\n  One\n\n  ---\n  two.\n", "One\n\n---\ntwo."),
        ("description: One\n  two.\n", "One two."),
        ('description: "One\nExamples: two."\n', "One Examples: two."),
        ("description: >\n  One\nargument-hint: [a] [b]\n", "One"),
        ("description: 한국어 설명\n", "한국어 설명"),
        ("description: no\n", "no"),
        ("", ""),
    ],
)
def test_descriptions_are_read_and_replaced_in_every_style(written, description):
    text = SKILL.replace(DESCRIPTION, written)
    assert parse(text).description == description
    edited = edit(text, "set_description", new="New: # text")
    assert parse(edited).description == "New: # text"
    assert refusal(text, text, edited, []) is None


def test_rules_near_the_top_are_not_frontmatter_and_a_description_can_be_added():
    text = "# Title\n\n---\nname: x\n---\n\nBody.\n"
    assert (parse(text).frontmatter, parse(text).body) == ("", text)
    edited = edit("\ufeff" + text, "set_description", new="Does things.")
    assert edited == "\ufeff---\ndescription: Does things.\n---\n" + text
    assert refusal("\ufeff" + text, "\ufeff" + text, edited, []) is None


@pytest.mark.parametrize(
    ("block", "code"),
    [
        ("```sh\n# not a heading\n```\n", ["# not a heading\n"]),
        ("````md\n```\n# inner\n```\n````\n", ["```\n# inner\n```\n"]),
        ("~~~\n# tilde\n~~~\n", ["# tilde\n"]),
        ("1. Run:\n   ```\n   # listed\n   ```\n", ["# listed\n"]),
        ("```\nnever closed\n", []),
        ("<example>\n", []),
    ],
)
def test_headings_and_fences(block, code):
    document = parse(f"Intro.\n\n# A\n{block}## B\ntext\n")
    assert [(each.heading, each.level) for each in document.sections] == [("", 0), ("A", 1), ("B", 2)]
    assert document.fenced_blocks == code


def test_each_operation():
    assert edit(SKILL, "delete", "- Read the logs.") == SKILL.replace("- Read the logs.\n", "")
    assert edit(SKILL, "insert_after", "Read the", "- Sort them.") == SKILL.replace("logs.\n", "logs.\n- Sort them.\n")
    assert edit(SKILL, "add_section", "## steps", "## New\nx") == SKILL.replace("## Report", "## New\nx\n\n## Report")
    assert edit(SKILL, "add_section", "Triage", "## New\nx") == SKILL + "\n## New\nx\n"
    assert edit(SKILL.rstrip(), "add_section", "", "## New\nx") == SKILL + "\n## New\nx"


def test_a_target_matches_across_line_ends_and_rewrapping():
    expected = FORMS["crlf"].replace("- Read the logs.\r\n- Name the cause.", "- A\r\n- B")
    assert edit(FORMS["crlf"], "replace", "- Read the logs.\n- Name the cause.", "- A\n- B") == expected
    assert edit(FORMS["crlf"], "replace", " - Read the\n logs. - Name the cause.\n", "- A\n- B\n") == expected


@pytest.mark.parametrize(
    ("op", "target", "new", "message"),
    [
        ("replace", "the cause", "x", "occurs 2 times"),
        ("replace", "absent", "x", "is not in that file"),
        ("delete", " ", "", "target is empty"),
        ("insert_after", "Read the logs.", "", "text is empty"),
        ("add_section", "Nowhere", "## X", "no sections have the heading"),
    ],
)
def test_an_edit_that_does_not_apply_says_why(op, target, new, message):
    with pytest.raises(EditError, match=message):
        edit(SKILL, op, target, new)


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_insertions_at_one_place_merge(text):
    for op, target, first, second in [
        ("add_section", "", "## One\n\nA.", "## Two\n\nB."),
        ("add_section", "Steps", "## One\n\nA.", "## Two\n\nB."),
        ("insert_after", "- Name the cause.", "- One.", "- Two."),
    ]:
        merged = merge(text, edit(text, op, target, first), edit(text, op, target, second))
        assert merged == edit(text, op, target, first + ("\n\n" if op == "add_section" else "\n") + second)


def test_merge_keeps_shared_changes_once_and_refuses_a_conflict():
    shared = edit(SKILL, "insert_after", "- Read the logs.", "- Sort them.")
    more = edit(shared, "insert_after", "- Sort them.", "- Count them.")
    assert merge(SKILL, shared, more) == more
    ours, theirs = edit(SKILL, "replace", "Read the", "Skim the"), edit(SKILL, "replace", "the logs", "the traces")
    assert merge(SKILL, ours, theirs) is None
    assert merge(SKILL, edit(SKILL, "delete", "- Read the logs.\n- Name the cause."), shared) is None
    neighbour = edit(SKILL, "replace", "Name the", "Prove the")
    assert merge(SKILL, ours, neighbour) == ours.replace("Name the", "Prove the")


fragments = st.sampled_from(
    ["---", "```", "````", "~~~", "# H", "## I", "===", "description: a: b", "description: >", "  more", "k: [", "- x"]
)
messy = st.builds(
    lambda bom, lines: bom + "".join(line + end for line, end in lines),
    st.sampled_from(["", "\ufeff", "---\n", "\ufeff---\r\n"]),
    st.lists(st.tuples(fragments | st.text(max_size=5), st.sampled_from(["\n", "\n", "\r\n", "\r", ""])), max_size=12),
)


@seeded
@given(messy)
def test_any_text_parses_and_its_parts_are_its_bytes(text):
    document = parse(text)
    assert document.frontmatter + document.body == text
    sections = "".join(section.text for section in document.sections)
    assert document.body.endswith(sections) and not document.body.removesuffix(sections).strip()


@seeded
@given(st.sampled_from(list(FORMS.values())), (st.text(min_size=1) | messy).filter(str.strip))
def test_any_description_reads_back_as_valid_yaml(text, description):
    wanted = description.replace("\r\n", "\n").strip()
    document = parse(edit(text, "set_description", new=description))
    assert document.description == wanted
    assert next(yaml.safe_load_all(document.frontmatter))["description"] == wanted
    assert document.header.without_description == parse(text).header.without_description
    assert document.body == parse(text).body


@seeded
@given(messy, messy, st.sampled_from(["replace", "delete", "insert_after"]))
def test_an_edit_leaves_the_bytes_around_it(before, after, op):
    edited = edit(f"{before}\nTARGET\n{after}", op, "TARGET", "NEW")
    middle = edited.removeprefix(before + "\n").removesuffix(after).replace("\r", "")
    assert middle == {"replace": "NEW\n", "delete": "", "insert_after": "TARGET\nNEW\n"}[op]


@seeded
@given(
    st.dictionaries(
        st.integers(0, 9), st.tuples(st.booleans(), st.sampled_from(["replace", "delete", "insert_after"]))
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_merging_edits_of_different_lines_is_applying_them_all(plan, newline):
    base = "".join(f"line {n}.{newline}kept {n}{newline}" for n in range(10))
    edits = {side: [] for side in (True, False)}
    for n, (side, op) in plan.items():
        edits[side].append(Edit(op=op, target=f"line {n}.", text=f"new {n}\nand {n}"))
    ours, theirs = after_edits(base, edits[True]), after_edits(base, edits[False])
    assert merge(base, ours, theirs) == merge(base, theirs, ours) == after_edits(ours, edits[False])


def test_lines_that_both_sides_add_at_one_place_appear_once_unless_they_are_code():
    base = "# Notes\n"
    assert merge(base, base + "- a\n- b\n", base + "- b\n- c\n") == base + "- a\n- b\n- c\n"
    first, second = "```\nls\n```\n", "```\nls\npwd\n```\n"
    assert merge(base, base + first, base + second) == base + first + second
