"""Every candidate of a search and every hypothesis, each carried to its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.core.artifact import Artifact
from skillopt.core.figures import Candidate, EditNote, Hypothesis
from skillopt.search.protocols import Proposal, ProposalRequest

Outcome = Literal["testing", "supported", "rejected", "untested"]


@dataclass(frozen=True)
class Child:
    """A candidate that one proposal made."""

    candidate: Artifact
    parent: Artifact
    tasks: tuple[str, ...]  # its minibatch


class Logbook:
    def __init__(self, original: Artifact) -> None:
        self.candidates = {
            original: Candidate(id=original.id, text=original.text, parents=[], cycle=0, status="original")
        }
        self.hypotheses: list[Hypothesis] = []
        self._original = original
        self._by_candidate: dict[Artifact, list[Hypothesis]] = {}
        self._held: dict[Artifact, tuple[Artifact, ...]] = {original: ()}  # the children whose edits each one holds

    def combined(self, candidate: Artifact, parts: Sequence[Child], cycle: int) -> None:
        """It holds the own edit of each part, and no other."""
        self._held[candidate] = tuple(part.candidate for part in parts)
        self._add(candidate, self._held[candidate], cycle)
        self.candidates[candidate].edits = [part.candidate.id for part in parts]

    def proposed(self, request: ProposalRequest, proposal: Proposal) -> None:
        candidate = proposal.candidate
        if candidate and candidate not in self.candidates:
            self._add(candidate, [request.parent], request.cycle)
            self._held[candidate] = (*self._held[request.parent], candidate)
        evidence = sorted((score.quality, score.trial_id) for score in request.evidence if score.quality is not None)
        hypotheses = [
            Hypothesis(
                edit=edit,
                cycle=request.cycle,
                parent=request.parent.id,
                candidate=candidate.id if candidate else None,
                status="testing" if candidate else "refused",
                detail=proposal.refusal,
                diagnosis=proposal.diagnosis,
                evidence_trials=[trial_id for _, trial_id in evidence],
            )
            for edit in proposal.edits or [EditNote(summary="No edit was described.", hypothesis="")]
        ]
        self.hypotheses += hypotheses
        if candidate:
            self._by_candidate[candidate] = hypotheses

    def settle(self, candidate: Artifact, outcome: Outcome, detail: str, gain: float | None, runs: int) -> None:
        for hypothesis in self._by_candidate[candidate]:
            hypothesis.status, hypothesis.detail, hypothesis.gain, hypothesis.runs = outcome, detail, gain, runs

    def accept(self, candidate: Artifact) -> None:
        if candidate != self._original:
            self.candidates[candidate].status = "accepted"

    def rejected_edits(self) -> tuple[EditNote, ...]:
        return tuple(item.edit for item in self.hypotheses if item.status == "rejected")

    def open_edits(self, parent: Artifact) -> tuple[EditNote, ...]:
        """Those that may yet be kept, and that the parent lacks."""
        lacked = (items for child, items in self._by_candidate.items() if child not in self._held[parent])
        return tuple(item.edit for items in lacked for item in items if item.status in ("testing", "supported"))

    def conclude(self, finalist: Artifact, outcome: str) -> None:
        """The search's evidence is weak by design, so the finalist's hypotheses also get the verdict's word."""
        for child in dict.fromkeys(self._held[finalist]):
            for hypothesis in self._by_candidate[child]:
                hypothesis.detail += f" It is part of the finalist, whose verdict is: {outcome}."

    def _add(self, candidate: Artifact, parents: Sequence[Artifact], cycle: int) -> None:
        files = candidate.changes_from(self._original)
        files.pop(candidate.entry, None)
        self.candidates[candidate] = Candidate(
            id=candidate.id,
            text=candidate.text,
            files=files,
            parents=[parent.id for parent in parents],
            cycle=cycle,
            status="rejected",
        )
