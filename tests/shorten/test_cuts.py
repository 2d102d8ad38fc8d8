"""Sections, and what a cut does to the text around it."""

import random

import pytest

from skillopt.core.artifact import Artifact
from skillopt.targets.cuts import Cut, with_cuts
from skillopt.targets.sections import sections_of

HEAD = "---\nname: notes\ndescription: Writes notes.\n---\n\n"
STEPS = "## Steps\n\n### Draft\n\nWrite it.\n\n```sh\n# no heading\n```\n\n### Send\n\nPost it.\n\n"
TEXT = f"{HEAD}# Notes\n\nAn opening.\n\n{STEPS}## Tips\n\nBe brief.\n"
AS_SAVED = {"plain": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


def sections(text):
    return {section.title: section for section in sections_of(Artifact("notes", text), ["SKILL.md"])}


def without(text, *titles):
    return with_cuts(Artifact("notes", text), [Cut(sections(text)[title], "deleted") for title in titles]).text


@pytest.fixture(params=AS_SAVED.values(), ids=AS_SAVED)
def saved(request):
    return request.param


def test_frontmatter_bare_headings_and_comments_in_code_are_no_sections(saved):
    assert list(sections(saved(TEXT))) == ["Notes", "Draft", "Send", "Tips"]


def test_a_file_without_headings_is_divided_by_paragraph_and_equal_titles_are_told_apart():
    assert list(sections("Be kind.\n\nBe brief.\n\nBe kind.\n")) == ["Be kind.", "Be brief.", "Be kind. (2)"]


@pytest.mark.parametrize(
    ("titles", "gone"),
    [
        (["Send"], "### Send\n\nPost it.\n\n"),
        (["Draft", "Send"], STEPS),
        (["Tips"], "\n## Tips\n\nBe brief.\n"),
        (["Notes"], "An opening.\n\n"),
    ],
)
def test_a_deletion_takes_the_headings_that_it_empties_and_no_other_byte(saved, titles, gone):
    assert without(saved(TEXT), *titles) == saved(TEXT.replace(gone, ""))


def test_new_text_takes_the_line_ends_of_its_file(saved):
    cut = Cut(sections(saved(TEXT))["Send"], "condensed", "One.\nTwo.")
    assert with_cuts(Artifact("notes", saved(TEXT)), [cut]).text == saved(TEXT.replace("Post it.", "One.\nTwo."))


def test_a_moved_section_goes_whole_into_its_file():
    cut = Cut(sections(TEXT)["Send"], "moved", "To send, read `references/send.md`.", "references/send.md")
    assert with_cuts(Artifact("notes", TEXT), [cut]).components == {
        "SKILL.md": TEXT.replace("Post it.", cut.text),
        "references/send.md": "### Send\n\nPost it.\n",
    }


@pytest.mark.parametrize("seed", range(20))
def test_any_deletions_leave_the_other_sections_as_they_were(seed):
    luck = random.Random(seed)
    text = HEAD + "".join(f"{'#' * luck.randint(1, 4)} Part {n}\n\n" + f"Text {n}.\n\n" for n in range(8))
    gone = luck.sample(list(sections(text)), luck.randint(1, 6))
    shorter = without(text, *gone)
    assert shorter.startswith(HEAD)
    assert {title: each.text.strip() for title, each in sections(shorter).items()} == {
        title: each.text.strip() for title, each in sections(text).items() if title not in gone
    }
