"""Text from users and models stays text in the Markdown and the XML."""

from xml.etree.ElementTree import fromstring

import pytest
from markdown_it import MarkdownIt

from skillopt.core.gate_results import GatedTask, Miss, Weakening
from skillopt.core.results import Routing
from skillopt.report.gate.junit import error_xml, result_xml
from skillopt.report.gate.markdown import MAX_CHARACTERS, error_markdown, result_markdown
from skillopt.report.tables import routing_table
from skillopt.workflows.gate.command import gate
from skillopt.workflows.gate.plan import Choices
from tests.support.repository import make_repository

TRICKS = [
    "<img src=x onerror=alert(1)> </details> <!-- hidden",
    "a | b `code` **bold** _it_ ~~gone~~ $x$ &amp; \\",
    "![image](https://example.org/a.png) [link](javascript:alert(1))",
    "# heading",
    "1. item",
    "- item",
    "---",
    "> quote ]]> \"'",
]


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """The result of a change that only removes a task."""
    repository = make_repository(tmp_path_factory.mktemp("outputs") / "desk", skills=1)
    repository.set_cases("topic00", repository.cases("topic00")[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(repository.root)
        return gate("main", Choices((), None, (), repository.store, (), False, ()), None, fresh=False, wait=False)


def routed(task, side="after", **counts):
    given = {"prompt": task, "skill": "mine", "should_load": True, "loaded": 0, "others": {}, "untaken": 0}
    return Routing(task=task, side=side, runs=2, **given | counts)


def filled_with(result, text, tasks=1):
    miss = Miss(text=text, met_before=3, runs_before=3, met_after=0, runs_after=4, reason=text)
    skill = result.skills[0].model_copy(
        update={
            "name": text,
            "files": [text],
            "change": "edited",
            "weakened_tasks": [Weakening(task=text, lost=[text])],
        }
    )
    changes = {
        "status": "regressed",
        "verdict": result.verdict.model_copy(update={"summary": text, "notes": [text], "next_step": text}),
        "skills": [skill],
        "tasks": [GatedTask(skill=text, name=text, standing="regressed", misses=[miss])] * tasks,
        "routing": [routed(text, others={text: 2})],
        "warnings": [text],
    }
    return result.model_copy(update=changes)


def parsed(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [each for token in tokens for each in (token.children or [token])]


@pytest.mark.parametrize("text", TRICKS)
def test_markdown_has_the_same_structure_whatever_the_text_and_shows_it(empty, text):
    plain, tricky = (parsed(result_markdown(filled_with(empty, each))) for each in ("PLAIN", text))
    assert [token.type for token in tricky] == [token.type for token in plain]
    shown = [token.content.replace("\u2060", "") for token in tricky]
    assert shown == [token.content.replace("PLAIN", text) for token in plain]


def test_markdown_mentions_nobody_and_links_nowhere():
    page = error_markdown("@team fixes #12 and GH-3 :tada: at https://example.org, www.example.org, a@example.org")
    assert not [each for each in ("@team", "#12", "GH-3", ":tada", "://", "www.", "@example") if each in page]


def test_markdown_fits_a_comment_and_keeps_its_outcome(empty):
    page = result_markdown(filled_with(empty, "word " * 40, tasks=500))
    assert MAX_CHARACTERS / 2 < len(page) < 65_536
    assert page.startswith("## Skill gate: failed") and "does not fit" in page


@pytest.mark.parametrize("text", TRICKS)
def test_xml_keeps_the_text(empty, text):
    suite = fromstring(result_xml(filled_with(empty, text)))[0]
    assert (suite.get("name"), suite[0].get("name"), suite.get("failures")) == (text, text, "1")
    assert suite[0].find("failure").text.count(text) == 3


def test_xml_is_well_formed_with_characters_that_it_forbids():
    root = fromstring(error_xml("bell\x07 escape\x1b[31m null\x00 \ufffe \udc80").encode())
    assert (root.get("errors"), "bell" in root.find(".//error").text) == ("1", True)


def test_a_removed_task_is_named_in_both(empty):
    assert empty.status == "passed"
    assert "Removes tasks of topic00: second." in result_markdown(empty)
    assert fromstring(result_xml(empty)).find(".//testcase[skipped]").get("name") == "second (removed)"


def test_the_trigger_table_leads_with_the_prompts_that_went_astray():
    routing = [
        routed("kept", loaded=2),
        routed("unwanted", should_load=False, untaken=1, others={"desk:other": 1}),
        routed("stolen", others={"desk:other": 2}),
        routed("stolen", "before", loaded=2),
    ]
    assert routing_table(routing).rows == [
        ("stolen", "mine", "mine 2/2", "desk:other 2/2"),
        ("kept", "mine", "not run", "mine 2/2"),
        ("unwanted", "not mine", "not run", "desk:other 1/2, no skill 1/2"),
    ]
