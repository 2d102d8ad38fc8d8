"""What GEPA does under each policy."""

import pytest
from gepa.core.state import GEPAState
from gepa.strategies.candidate_selector import ParetoCandidateSelector

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.measure.cells import Score
from skillopt.search import gepa_loop
from skillopt.search.improve import improve
from skillopt.search.protocols import Proposal
from skillopt.targets.merge import merge_artifacts
from tests.support.search import ORIGINAL, Script, suite

SKILL = Artifact("skill", ORIGINAL, (File("a.md", b"a"), File("logo.png", b"\0")), editable=frozenset({"a.md"}))


class CreatingFiles(Script):
    """Each proposal creates a file, which helps every task."""

    def run(self, cells, stage):
        return [Score(cell, "scored", 0.1 + 0.1 * len(cell.arm.artifact.files)) for cell in cells]

    def propose(self, requests):
        return [Proposal(request.parent.edited({f"{next(self.ideas)}.md": "new"})) for request in requests]

    def combine(self, base, ours, theirs):
        return merge_artifacts(base, ours, theirs)


def test_it_holds_candidates_by_file_with_their_lineage(monkeypatch):
    results, real = [], gepa_loop.optimize
    monkeypatch.setattr(gepa_loop, "optimize", lambda **given: results.append(real(**given)))
    world = CreatingFiles(None, "pqrs")
    config = Config.model_validate({"skillopt": {"max_iterations": 2}})
    found = improve(SKILL, suite("abcd"), config, width=2, attempt=1, trials=world, proposer=world, observer=world)

    (result,) = results
    held = [{path: text for path, text in candidate.items() if text} for candidate in result.candidates]
    assert held[0] == {"SKILL.md": ORIGINAL, "a.md": "a"}
    assert held[-1] == found.finalist.components == held[0] | {f"{name}.md": "new" for name in "pqrs"}
    assert result.parents == [[None], [0], [1]]
    assert found.candidates[-1].files == {f"{name}.md": "new" for name in "pqrs"}


def parents_of(policy, **options):
    def specialists(cell):
        """Each word helps one task, and two words clash."""
        return 0.4 + 0.4 * (cell.task in cell.candidate.split()[1:2])

    script = Script(specialists, "ab" + "uvwxyz" * 9, clash=True)
    script.improve(suite("ab"), search={"policy": policy}, skillopt={"max_iterations": 8}, **options)
    return {request.parent for requests in script.rounds[1:] for request in requests}


def test_under_race_its_frontier_supplies_the_parents(monkeypatch):
    assert {"original a", "original b"} <= parents_of("race", width=2)
    monkeypatch.setattr(GEPAState, "get_pareto_front_mapping", lambda _: {})
    assert len(parents_of("race", width=2)) == 1  # the leader alone


@pytest.mark.parametrize(("policy", "selector"), [("classic", ParetoCandidateSelector), ("race", gepa_loop._Draws)])
def test_the_parent_is_the_one_that_its_selector_picks(monkeypatch, policy, selector):
    assert parents_of(policy) != {ORIGINAL}
    monkeypatch.setattr(selector, "select_candidate_idx", lambda *_: 0)
    assert parents_of(policy) == {ORIGINAL}
