import pytest

from skillopt.core.tasks import Task
from tests.support.user_files import SKILL, refusal

FINDINGS = (
    "Identifies that the root cause is an exhausted connection pool on db-3",
    "States the root cause",
    "Uses a table",
    "The answer cites the log lines that support its claim",
    "A short report. It says that the certificate for api.example.com expired at midnight. No blame is assigned.",
    "指出根本原因是数据库连接池耗尽",
    "磁盘空间不足",
    "ERR-4471",
)
TASKS = [Task("outage", "Why is checkout down?", FINDINGS)]
LONG_SKILL = SKILL + "".join(
    f"- Rule {n}: look at one more part of the system before you decide.\n" for n in range(900)
)


def refused(candidate, original=SKILL, parent=None):
    return refusal(original, parent or original, candidate, TASKS)


@pytest.mark.parametrize(
    "candidate",
    [SKILL, SKILL + "\n\n", SKILL.replace("\n", "\r\n"), SKILL.replace("Keep it short.", "Keep  it\nshort. ")],
)
def test_a_change_of_whitespace_is_no_change(candidate):
    assert "changes nothing" in refused(candidate)


@pytest.mark.parametrize(
    "pasted",
    [
        FINDINGS[0],
        "Say that the **root cause** is an exhausted\n  connection pool on `DB-3`.",
        "Remember that the certificate for api.example.com expired at midnight.",
        "注意：指出根本原因是数据库连接池耗尽。",
        "通常，根本原因是数据库连接池耗尽",
        "答案是磁盘空间不足。",
        "Always mention err-4471.",
    ],
)
def test_a_pasted_finding_is_refused_without_being_quoted(pasted):
    reason = refused(f"{SKILL}\n{pasted}\n")
    assert "pastes an expected finding" in reason
    assert not any(finding in reason for finding in FINDINGS)


@pytest.mark.parametrize(
    "guidance",
    [
        "Name the root cause, not the symptom.",
        "A good report uses a table for the timeline.",
        "Quote the log lines behind each claim.",
        "Check for exhausted resources: a connection pool, disk, memory, or an expired certificate.",
        "先找出根本原因，再检查数据库和磁盘的状态。",
    ],
)
def test_general_guidance_is_allowed(guidance):
    assert refused(f"{SKILL}\n{guidance}\n") is None


def test_a_finding_that_the_original_states_may_stay_and_move():
    original = f"{SKILL}\n{FINDINGS[3]}.\n"
    assert refused(SKILL.replace("## Report", f"## Report\n\n{FINDINGS[3]}, with times."), original) is None


@pytest.mark.parametrize("original", [SKILL, LONG_SKILL], ids=["short", "900 lines"])
def test_the_size_cap_refuses_600_lines_and_allows_40(original):
    assert "size cap" in refused(original + "- x\n" * 600, original)
    assert "size cap" in refused(original + "word " * 12_000, original)
    assert refused(original + "- One more thing to look at.\n" * 40, original) is None


def test_small_steps_cannot_add_up_past_the_cap():
    parent = SKILL + "- A rule of some length, to fill the allowance.\n" * 160
    assert refused(parent) is None
    assert "size cap" in refused(parent + "- One more rule.\n" * 30, parent=parent)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: triage", "name: other", "only `description`"),
        ("name: triage", "name: triage\nallowed-tools: Bash", "only `description`"),
        ("failing.", "failing.\nhooks: {}", "only `description`"),
        ("failing.", "failing.\n? hooks\n: {}", "only `description`"),
        ("failing.\n---", "failing.", "only `description`"),
        ("---\nname", "Note.\n---\nname", "only `description`"),
        ("Use when", "Use: when", "invalid YAML"),
        ("failing.", "failing." + " More." * 200, "over the limit of 1,024"),
        ("Use when", "--- use when", "holds `---`"),
        ("Keep it short.", "Today: $0!`date`.", "!`command`"),
        ("Keep it short.", "Today is !`date`.", "!`command`"),
        ("Keep it short.", "```!\ndate\n```", "!`command`"),
    ],
)
def test_a_candidate_cannot_gain_powers_or_break_its_frontmatter(old, new, message):
    assert message in refused(SKILL.replace(old, new))


def test_frontmatter_cannot_be_added_with_more_than_a_description():
    assert "only `description`" in refused("---\ndescription: x\nallowed-tools: Bash\n---\n# A\n", "# A\n")
    assert "only `description`" in refused("---\nallowed-tools: Bash\n--- x\n# A\n", "# A\n")


def test_what_the_original_already_does_is_allowed():
    original = SKILL.replace("failing.", "failing." + " More." * 200) + "Branch: !`git branch`\n"
    assert refused(original.replace(" More.", " Less.") + "Use `!`, `println!` or `not`.\n", original) is None
