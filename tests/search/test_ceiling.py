"""A search stops after its baseline if the original already passes."""

import pytest

from tests.support.search import Script, suite

FINDINGS = ("one", "two", "three", "four", "five")


def missing(missed, quality=1.0):
    def score(cell):
        findings = {name: name not in missed(cell) for name in FINDINGS}
        return quality * sum(findings.values()) / len(findings), {}, findings

    return Script(score, ideas=["idea"] * 3, budget=60)


@pytest.mark.parametrize("missed", [lambda _: (), lambda cell: ["one"] * ((cell.task, cell.run) == ("a", 0))])
def test_a_skill_that_passes_but_for_a_slip_gets_no_edit(missed):
    script = missing(missed, quality=0.9)
    found = script.improve(suite("abcd"))
    assert found.at_ceiling and not script.rounds
    assert 8 <= len(script.scores) <= 12
    assert "already passes its tasks" in found.verdict.summary


@pytest.mark.parametrize(
    ("missed", "quality", "settings"),
    [
        (lambda cell: ["one"] * (cell.task == "d"), 0.95, {}),
        (lambda _: (), 0.7, {}),
        (lambda _: (), 0.9, {"search": {"stop_at_ceiling": False}}),
    ],
    ids=["one finding is always missed", "style leaves room", "the user says so"],
)
def test_the_search_goes_on_if(missed, quality, settings):
    script = missing(missed, quality)
    assert not script.improve(suite("abcd"), **settings).at_ceiling
    assert script.rounds
