"""Scripted trials and proposals for the search, with a record of what it asked for."""

from dataclasses import dataclass, replace

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, StaticScore
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Score
from skillopt.search.improve import improve
from skillopt.search.protocols import Proposal
from skillopt.verdict.verdict import compare_arms

ORIGINAL = "original"


@dataclass(frozen=True)
class TextCell:
    """A cell with the text of its artifact, which is all that these tests vary."""

    candidate: str
    task: str
    run: int
    purpose: str


def artifact(text):
    return Artifact("skill", text)


def compare_texts(before, after, tasks, **options):
    return compare_arms(Arm(artifact(before)), Arm(artifact(after)), tasks, **options)


def suite(train="", val="", test=""):
    """One task for each letter."""
    splits = (("train", train), ("val", val), ("test", test))
    return [Task(name, f"Do {name}.", split=split) for split, names in splits for name in names]


class Script:
    """`quality(cell)` gives None for a skip, "crash", or a number: alone, or with dimensions, findings and a length.

    A text is ORIGINAL and a list of words. Each proposal adds the next of `ideas`; None is a refusal.
    """

    def __init__(self, quality, ideas=(), budget=1000, static=None, clash=False):
        self.quality, self.ideas, self.budget, self.clash = quality, iter(ideas), budget, clash
        self.static = lambda candidate: static(candidate.text) if static else StaticScore(static=0.8, overfit=0.0)
        self.held, self.finding_worth = 0, 0.1
        self.scores, self.grids, self.rounds, self.evaluations, self.iterations = {}, [], [], [], []
        self.evaluated, self.iterated = self.evaluations.append, self.iterations.append

    def improve(self, tasks, *, width=1, attempt=1, **config):
        settings = Config.model_validate(config)
        world = {"trials": self, "proposer": self, "observer": self}
        found = improve(artifact(ORIGINAL), tasks, settings, width=width, attempt=attempt, **world)
        return replace(found, finalist=found.finalist.text)

    def cells(self, *roles):
        return [cell for stage, cells in self.grids for cell in cells if not roles or stage.role in roles]

    def run(self, cells, stage):
        self.grids.append(
            (stage, [TextCell(cell.arm.artifact.text, cell.task, cell.run, cell.purpose) for cell in cells])
        )
        return [replace(self._score(plain), cell=cell) for plain, cell in zip(self.grids[-1][1], cells, strict=True)]

    def affordable(self):
        return max(0, self.budget - self.held - len(self.scores))

    def hold_back(self, trials):
        self.held = trials

    def propose(self, requests):
        requests = [replace(request, parent=request.parent.text) for request in requests]
        self.rounds.append(requests)
        ideas = [next(self.ideas, None) for _ in requests]
        return [
            Proposal(None, refusal="no idea")
            if idea is None
            else Proposal(
                artifact(f"{request.parent} {idea}".strip()), (EditNote(summary=idea, hypothesis="It helps."),)
            )
            for request, idea in zip(requests, ideas, strict=True)
        ]

    def combine(self, base, ours, theirs):
        return None if self.clash else artifact(ours.text + theirs.text.removeprefix(base.text))

    def _score(self, cell):
        if cell not in self.scores:
            if not self.affordable():
                return Score(cell, "skipped", None, reason="budget")
            match self.quality(cell):
                case None:
                    self.scores[cell] = Score(cell, "skipped", None, reason="outage")
                case "crash":
                    self.scores[cell] = Score(cell, "agent_failed", 0.0, reason="timeout")
                case (quality, dimensions):
                    self.scores[cell] = Score(cell, "scored", quality, dimensions)
                case (quality, dimensions, findings, *length):
                    more = {"findings": findings, "answer_chars": length[0] if length else None}
                    self.scores[cell] = Score(
                        cell, "scored", quality, dimensions, finding_worth=self.finding_worth, **more
                    )
                case quality:
                    self.scores[cell] = Score(cell, "scored", quality)
        return self.scores[cell]
