"""A drafted task on its way through the selection, and what can become of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from skillopt.core.tasks import Task
from skillopt.suite.support import Support

Fate = Literal["fails", "passes", "fails_once", "unfair", "unusable", "not_shown", "over_budget"]


@dataclass(frozen=True)
class Outcome:
    fate: Fate
    reason: str = ""
    missed: dict[str, str] = field(default_factory=dict)  # findings, each with the judge's evidence
    runs: int = 0


@dataclass
class HardDraft:
    task: Task
    aim: str  # what it was drafted for
    case: dict[str, Any] = field(default_factory=dict)  # as a file of evals has it; empty if it is unusable
    supports: tuple[Support, ...] = ()
    outcome: Outcome | None = None  # None: it is still in the running

    def has_fate(self, *fates: Fate) -> bool:
        return self.outcome is not None and self.outcome.fate in fates

    @property
    def reviewable_case(self) -> dict[str, Any]:
        """With what the user needs to judge it. No agent or judge gets these fields."""
        assert self.outcome
        support = [{"finding": each.finding, "quote": each.quote, "source": each.source} for each in self.supports]
        missed = [{"finding": finding, "evidence": evidence} for finding, evidence in self.outcome.missed.items()]
        return {
            **self.case,
            **({"picked_for_failing": True} if self.has_fate("fails") else {}),
            "drafted_for": self.aim,
            "finding_support": support,
            "selection_runs": {"runs": self.outcome.runs, "result": self.outcome.reason, "missed": missed},
        }
