"""Mixtures of edits to real text, through the product's own merge."""

from itertools import permutations

import pytest

from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.search.logbook import Child
from skillopt.search.mixing import Mixer
from skillopt.targets.merge import merge_artifacts

TEXT = """\
---
name: triage
description: Find the cause of an incident.
---
# Triage

1. Read the log.
2. Name the cause.

Keep the answer short.
"""


class Merging:
    combine = staticmethod(merge_artifacts)


@pytest.fixture(params=["\n", "\r\n"])
def mixer(request):
    def edit(parent, old, new, path="SKILL.md"):
        old, new = (text.replace("\n", request.param) for text in (old, new))
        mixer.add(Child(parent.edited({path: parent.components[path].replace(old, new)}), parent, ("a",)))
        return mixer.children[-1].candidate

    notes = File("notes.md", b"Logs rotate.")
    original = Artifact("triage", TEXT.replace("\n", request.param), (notes,), editable=frozenset({"notes.md"}))
    mixer = Mixer(original, Merging())
    edit(original, "Read the log.", "Read every log.")
    edit(original, "Read the log.", "Read the newest log.")  # clashes with 0
    timed = edit(original, "short.\n", "short.\nGive the time.\n")
    edit(original, "short.\n", "short.\nGive the time.\nQuote a line.\n")  # overlaps 2
    edit(timed, "Give the time.", "Give the time in UTC.")  # builds on 2
    edit(timed, "rotate.", "rotate daily.", "notes.md")  # was made beside 2, and does not need it
    return mixer


def test_of_two_that_clash_the_first_wanted_stays(mixer):
    assert (mixer.mix([0, 1, 2]), mixer.mix([1, 2, 0])) == ({0, 2}, {1, 2})


def test_a_line_that_two_edits_add_is_there_once(mixer):
    text = mixer.version(mixer.mix([0, 2, 3])).text
    assert [text.count(line) for line in ("Read every log.", "Give the time.", "Quote a line.")] == [1, 1, 1]


def test_an_edit_brings_an_earlier_one_only_if_it_needs_it(mixer):
    assert (mixer.mix([4]), mixer.mix([5])) == ({2, 4}, {5})
    alone = mixer.version(frozenset({5})).components
    assert "Give the time" not in alone["SKILL.md"] and alone["notes.md"] == "Logs rotate daily."


def test_a_version_holds_just_the_edits_that_it_is_said_to(mixer):
    marks = ["every log", "newest log", "Give the time", "Quote a line", "in UTC", "daily"]
    for wanted in permutations(range(6), 3):
        held = mixer.mix(wanted)
        text = mixer.version(held).whole_text
        assert wanted[0] in held or wanted[0] == 2  # whose line 3 may already have added
        assert {edit for edit, mark in enumerate(marks) if mark in text} == held | ({2} if 3 in held else set())
        assert text.count("\r") in (0, mixer.version(held).text.count("\n"))
