"""Which cuts are tried at all."""

from types import SimpleNamespace

import pytest

from skillopt.config.settings import ShorterConfig
from skillopt.core.artifact import Artifact
from skillopt.reflect.coverage import SECTIONS_PER_CALL, map_sections
from skillopt.shorten.options import LONGEST_SECTION, MOST_CUT, list_options
from skillopt.targets.guard import Guard
from skillopt.targets.prompt import PromptTarget
from skillopt.targets.scope import EditScope
from skillopt.targets.sections import sections_of
from tests.support.shortening import PADDING, Bench, skill_of, tasks_of

WORDS = ("`make all`", "https://example.com/how", "$HOME", "${ROOT}/bin/go", "<ticket-id>", "{{ user.name }}")
LINKS = ("[it](#dates)", "[that][guide]", "../shared/voice.md")
LONG = "Heading" * 10
CODE = "    make test\n\n```sh\nmake clean\n```"
EXACT = f"Use {' and '.join(WORDS + LINKS)} here.{PADDING}\n\n{CODE}"


def cuts(bench, original, scope=None, **config):
    guard = Guard(PromptTarget(), original, tasks_of())
    options = list_options(guard, scope or EditScope(), ShorterConfig(**config), bench)
    return {option.section.title: [cut.kind for cut in option.cuts] for option in options}


def with_body(body):
    return Artifact("skill", f"# Skill\n\n## Build\n\n{body}\n\n## Other\n\nText.\n")


@pytest.mark.parametrize("name", ["Gap", "gap", "## Gap", "SKILL.md: Gap", "G*"])
def test_untested_text_and_safety_rules_stay_unless_they_are_named(name):
    bench, original = Bench(mapped={"Gap": ""}, safety=["Care"]), skill_of("Idle", "Gap", "Care")
    assert cuts(bench, original) == {"Idle": ["deleted"], "Gap": [], "Care": []}
    assert cuts(bench, original, may_cut=[name], keep=["Idle"]) == {"Idle": [], "Gap": ["deleted"], "Care": []}
    assert cuts(bench, original, may_cut=["*"], keep=[name]) == {"Idle": ["deleted"], "Gap": [], "Care": ["deleted"]}


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("Examples", {"Small", "Small (2)"}),
        ("SKILL.md: examples", {"Small", "Small (2)"}),
        ("Small", {"Small", "Small (2)"}),
        ("Small (2)", {"Small (2)"}),
        (LONG, {LONG[:60] + "…"}),
        ("references/", {"One.", "Two."}),
        ("./references/more.md", {"One.", "Two."}),
        ("More", {"One.", "Two."}),
    ],
)
def test_a_name_covers_all_that_stands_under_it(name, kept):
    text = f"# Skill\n## Examples\n### Small\nA.\n### Small\nB.\n## {LONG}\nC.\n## Last\nD.\n"
    original = Artifact("skill", text).edited({"references/more.md": "# More\n\nOne.\n\nTwo.\n"})
    assert {title for title, kinds in cuts(Bench(), original, keep=[name]).items() if not kinds} == kept


@pytest.mark.parametrize("pointer", ["[voice](../../shared/voice.txt)", "docs/schema.md", "$PLUGIN/shared/a.md"])
def test_the_pointer_to_a_file_outside_the_skill_stays_unless_it_is_given_up(pointer):
    original = with_body(f"Follow {pointer}.")
    assert (cuts(Bench(), original)["Build"], cuts(Bench(), original, may_cut=["Build"])["Build"]) == ([], ["deleted"])


def test_a_section_that_the_guidance_keeps_may_still_be_condensed():
    bench = Bench(rewrites={"One": ("condense", "Mind One.")})
    bench.must_stay = ["One", "Two"]
    assert cuts(bench, skill_of("One", "Two")) == {"One": ["condensed"], "Two": []}


@pytest.mark.parametrize("lost", ["", *WORDS, *LINKS, "/bin/go", "make test", "make clean"])
def test_a_rewrite_must_keep_code_links_and_placeholders(lost):
    bench = Bench(rewrites={"Build": ("condense", EXACT.replace(PADDING, "").replace(lost, ""))})
    assert ("condensed" in cuts(bench, with_body(EXACT))["Build"]) == (not lost)


def test_text_moves_only_where_the_agent_can_open_it_and_nothing_in_it_is_filled_in():
    bench, long = Bench(rewrites={"Build": ("move", "When you build")}), f"Build it.{PADDING}"
    assert cuts(bench, with_body(long))["Build"] == ["deleted", "moved"]
    assert cuts(bench, with_body(f"{long} Use $ARGUMENTS."))["Build"] == ["deleted"]
    assert cuts(bench, with_body(f"{long} See [the dates](#dates)."))["Build"] == ["deleted"]
    assert cuts(bench, with_body(long), EditScope(creates=False))["Build"] == ["deleted"]
    bench.reads_on_demand = False
    assert cuts(bench, with_body(long))["Build"] == ["deleted"]


def test_no_file_is_orphaned_or_emptied():
    original = with_body(f"See `references/more.md`.{PADDING}").edited({"references/more.md": "More.\n"})
    assert cuts(Bench(), original) == {"Build": [], "Other": ["deleted"], "More.": []}


def test_sections_past_the_limits_are_left_alone():
    assert cuts(Bench(), with_body("word " * LONGEST_SECTION))["Build"] == []
    many = cuts(Bench(), skill_of(*(f"Part {n}" for n in range(MOST_CUT + 5))))
    assert sum(map(bool, many.values())) == MOST_CUT


def mapped(original, answer):
    """`answer(number)` is the model's for that section of a request."""

    def ask(system, prompt, form, validate):
        count = int(prompt.rpartition(" ")[2].strip(".\n"))
        reply = form.model_validate({"mapped_sections": [answer(number) for number in range(1, count + 1)]})
        validate(reply)
        return reply

    questions = SimpleNamespace(ask=ask, model=SimpleNamespace(prompt_bytes=100_000))
    return map_sections(sections_of(original, ["SKILL.md"]), tasks_of(), questions)


def test_a_long_map_is_asked_in_parts_and_a_safety_rule_is_found_though_the_model_missed_it():
    original = skill_of(*(f"Part {n}" for n in range(SECTIONS_PER_CALL)), "API keys")
    found = mapped(original, lambda n: {"section": n, "tasks": [2], "criteria": ["2.3", "x"], "is_about_safety": False})
    assert [each.is_safety_rule for each in found] == [False] * SECTIONS_PER_CALL + [True]
    assert {(each.tasks, each.criteria) for each in found} == {(("b",), frozenset({("b", "third")}))}


def test_what_stands_under_a_heading_about_safety_is_a_safety_rule_but_a_title_is_not_enough():
    original = Artifact("skill", "# Security\n## Steps\nRead.\n## Safety\n### Publishing\nAsk first.\n")
    found = mapped(original, lambda n: {"section": n, "tasks": [1], "is_about_safety": False})
    assert [each.is_safety_rule for each in found] == [False, True]


@pytest.mark.parametrize(("wrong", "told"), [({"section": 1}, "one answer for each"), ({"tasks": [0]}, "1 to 4")])
def test_a_map_that_skips_a_section_or_invents_a_task_is_sent_back(wrong, told):
    with pytest.raises(ValueError, match=told):
        mapped(skill_of("One", "Two"), lambda n: {"section": n, "tasks": [], "is_about_safety": False} | wrong)
