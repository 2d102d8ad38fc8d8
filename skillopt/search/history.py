"""Every candidate of a search and every hypothesis, each carried to its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.digest import candidate_id
from skillopt.scoring.values import Candidate, EditNote, Hypothesis
from skillopt.search.protocols import Proposal, ProposalRequest

Outcome = Literal["supported", "rejected", "untested"]
REJECTED_SHOWN = 24


@dataclass(frozen=True)
class Mutant:
    text: str
    parent: str
    tasks: tuple[str, ...]  # its minibatch


class History:
    def __init__(self, original: str) -> None:
        self.candidates = {
            original: Candidate(id=candidate_id(original), text=original, parents=[], cycle=0, status="original")
        }
        self.hypotheses: list[Hypothesis] = []
        self._by_candidate: dict[str, list[Hypothesis]] = {}

    def add(self, text: str, parents: Sequence[str], cycle: int) -> None:
        if text not in self.candidates:
            ids = [self.candidates[parent].id for parent in parents]
            self.candidates[text] = Candidate(
                id=candidate_id(text), text=text, parents=ids, cycle=cycle, status="rejected"
            )

    def proposed(self, request: ProposalRequest, proposal: Proposal) -> None:
        if proposal.text is not None:
            self.add(proposal.text, [request.parent], request.cycle)
        hypotheses = [
            Hypothesis(
                edit=edit,
                cycle=request.cycle,
                parent=self.candidates[request.parent].id,
                candidate=None if proposal.text is None else self.candidates[proposal.text].id,
                status="refused" if proposal.text is None else "testing",
                detail=proposal.refusal,
            )
            for edit in proposal.edits or [EditNote(summary="No edit was described.", hypothesis="")]
        ]
        self.hypotheses += hypotheses
        if proposal.text is not None:
            self._by_candidate[proposal.text] = hypotheses

    def settle(self, text: str, outcome: Outcome, detail: str, gain: float | None, runs: int) -> None:
        for hypothesis in self._by_candidate[text]:
            hypothesis.status, hypothesis.detail, hypothesis.gain, hypothesis.runs = outcome, detail, gain, runs

    def accept(self, text: str) -> None:
        if self.candidates[text].status != "original":
            self.candidates[text].status = "accepted"

    def rejected_edits(self) -> tuple[EditNote, ...]:
        return tuple(item.edit for item in self.hypotheses if item.status == "rejected")[-REJECTED_SHOWN:]
