"""Every candidate of a search and every hypothesis, each carried to its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.core.digest import candidate_id
from skillopt.core.figures import Candidate, EditNote, Hypothesis
from skillopt.search.protocols import Proposal, ProposalRequest

Outcome = Literal["testing", "supported", "rejected", "untested"]
REJECTED_SHOWN = 24


@dataclass(frozen=True)
class Mutant:
    text: str
    parent: str
    tasks: tuple[str, ...]  # its minibatch


class Logbook:
    def __init__(self, original: str) -> None:
        self.candidates = {
            original: Candidate(id=candidate_id(original), text=original, parents=[], cycle=0, status="original")
        }
        self.hypotheses: list[Hypothesis] = []
        self._by_candidate: dict[str, list[Hypothesis]] = {}
        self._held: dict[str, tuple[str, ...]] = {original: ()}  # the mutants whose edits each candidate holds

    def combined(self, text: str, base: str, parts: Sequence[Mutant], cycle: int) -> None:
        texts = [part.text for part in parts]
        self._add(text, texts if any(part.parent == base for part in parts) else [base, *texts], cycle)
        self._held[text] = (*self._held[base], *texts)

    def proposed(self, request: ProposalRequest, proposal: Proposal) -> None:
        if proposal.text is not None and proposal.text not in self.candidates:
            self._add(proposal.text, [request.parent], request.cycle)
            self._held[proposal.text] = (*self._held[request.parent], proposal.text)
        hypotheses = [
            Hypothesis(
                edit=edit,
                cycle=request.cycle,
                parent=self.candidates[request.parent].id,
                candidate=None if proposal.text is None else self.candidates[proposal.text].id,
                status="refused" if proposal.text is None else "pending",
                detail=proposal.refusal,
            )
            for edit in proposal.edits or [EditNote(summary="No edit was described.", hypothesis="")]
        ]
        self.hypotheses += hypotheses
        if proposal.text is not None:
            self._by_candidate[proposal.text] = hypotheses

    def testing(self, mutants: Sequence[Mutant]) -> None:
        for mutant in mutants:
            self.settle(mutant.text, "testing", "", None, 0)

    def settle(self, text: str, outcome: Outcome, detail: str, gain: float | None, runs: int) -> None:
        for hypothesis in self._by_candidate[text]:
            hypothesis.status, hypothesis.detail, hypothesis.gain, hypothesis.runs = outcome, detail, gain, runs

    def accept(self, text: str) -> None:
        if self.candidates[text].status != "original":
            self.candidates[text].status = "accepted"

    def rejected_edits(self) -> tuple[EditNote, ...]:
        return tuple(item.edit for item in self.hypotheses if item.status == "rejected")[-REJECTED_SHOWN:]

    def conclude(self, finalist: str, outcome: str) -> None:
        """The search's evidence is weak by design, so the finalist's hypotheses also get the verdict's word."""
        for text in dict.fromkeys(self._held[finalist]):
            for hypothesis in self._by_candidate[text]:
                hypothesis.detail += f" It is part of the finalist, whose verdict is: {outcome}."

    def _add(self, text: str, parents: Sequence[str], cycle: int) -> None:
        ids = [self.candidates[parent].id for parent in parents]
        self.candidates[text] = Candidate(id=candidate_id(text), text=text, parents=ids, cycle=cycle, status="rejected")
