"""One cell on its way to a score."""

from dataclasses import dataclass

from skillopt.core.costs import add_costs
from skillopt.core.judgment import Judgment, Weights
from skillopt.core.trials import TrialRecord
from skillopt.measure.cells import Cell, Score, Stage
from skillopt.store.records import TrialEntry


@dataclass(eq=False)
class Work:
    cell: Cell
    id: str
    judgment_key: str
    weights: Weights
    record: TrialRecord | None = None
    judgment: Judgment | None = None
    skip: str = ""
    skip_detail: str = ""  # empty when the skip is replayed
    may_pass: bool = False  # trying it again may cure the skip
    executed: bool = False  # by this invocation
    answer_chars: int | None = None

    @property
    def settled(self) -> bool:
        return bool(self.skip or self.judgment or (self.record and self.record.status == "agent_failed"))

    @property
    def agent_usd(self) -> float | None:
        return self.record.cost_usd if self.record else 0.0

    @property
    def judge_usd(self) -> float | None:
        return self.judgment.cost_usd if self.judgment else 0.0

    @property
    def score(self) -> Score:
        if self.skip:
            return Score(self.cell, "skipped", None, reason=self.skip, trial_id=self.id, may_pass=self.may_pass)
        if self.judgment:
            judgment = self.judgment.rescored(self.weights)
            return Score(
                self.cell,
                "scored",
                judgment.quality,
                {name: found.score for name, found in judgment.dimensions.items()},
                trial_id=self.id,
                record=self.record,
                judgment=judgment,
                findings=judgment.scored_findings,
                finding_worth=judgment.finding_worth(self.weights),
                answer_chars=self.answer_chars,
            )
        assert self.record
        return Score(self.cell, "agent_failed", 0.0, reason=self.record.reason, trial_id=self.id, record=self.record)

    def entry(self, stage: Stage) -> TrialEntry:
        score, artifact = self.score, self.cell.arm.artifact
        return TrialEntry(
            trial_id=self.id,
            judgment_key=self.judgment_key if score.status == "scored" else None,
            cycle=stage.cycle,
            role=stage.role,
            purpose=self.cell.purpose,
            candidate=artifact.id if artifact else "no-skill",
            task=self.cell.task,
            run=self.cell.run,
            status=score.status,
            reason=score.reason,
            quality=score.quality,
            cost_usd=add_costs(self.agent_usd, self.judge_usd),
            ran=self.record is not None,
        )
