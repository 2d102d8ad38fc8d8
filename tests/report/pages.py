"""Stores for the report's browser tests. The runs are made up, and the real verdict reads them."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.figures import Change, TaskStats
from skillopt.core.formulas import ci95, mean
from skillopt.core.gate_results import GatedTask, GateResult
from skillopt.core.judgment import CheckResult, DimensionScore, FindingResult, Judgment
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult, TrialCounts
from skillopt.core.tasks import Task
from skillopt.core.trace import to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.measure.cells import Arm, Cell, Score, Stage
from skillopt.reflect.notes import edit_notes
from skillopt.reflect.prompt import ProposedChange
from skillopt.search.logbook import Logbook
from skillopt.search.protocols import Proposal, ProposalRequest
from skillopt.store.records import TaskRecord, TrialEntry
from skillopt.targets.edits import Edit, apply_edits
from skillopt.targets.scope import EditScope
from skillopt.verdict.verdict import compare_arms
from skillopt.workflows.findings import finding_rates, met_without_skill, never_met
from skillopt.workflows.usage import usage
from tests.support import stored_run
from tests.support.stored_run import DIMENSIONS, FINALIST, ORIGINAL, conversation, start_run, totals

OLD, NEW = Artifact("triage", ORIGINAL), Artifact("triage", FINALIST)
FINDINGS = CAUSE, TIME, OWNER = ("Names the cause", "Gives the time of the first error", "Pages the owner")
EDITS = {  # in the reverse order of their lines
    "Ask for the time": Edit(op="replace", target="2. Report.", text="2. Report, with the time."),
    "Name outages": Edit(op="set_description", target="", text="Triage an incident or an outage."),
}
DIAGNOSIS = "Both runs stopped at the loudest error."


@dataclass
class Made:
    """What one run did."""

    met: tuple = (True, True, True)
    loaded: bool = True
    others: tuple = ()
    usd: float = 0.01
    failure: str = ""  # rate_limit skips it; any other is the agent's
    steps: list = field(default_factory=conversation)


def graded(*names):
    return [Task(name, f"Why is {name} down?", FINDINGS) for name in names]


@dataclass
class Journal:
    """Answers a grid, and stores each trial as a real run would."""

    store: object
    tasks: list
    made: Callable[[Cell], Made]
    spare: int = 0  # trials for a second look
    scores: dict = field(default_factory=dict)

    def __post_init__(self):
        for task in self.tasks:
            self.store.append("run1", task.name, TaskRecord.of(task))

    def run(self, cells, stage=Stage(1, "parent")):  # noqa: B008
        return [self.scores.get(cell) or self.scores.setdefault(cell, self._score(cell, stage)) for cell in cells]

    def affordable(self):
        return self.spare

    def totals(self, original):
        skipped = sum(score.status == "skipped" for score in self.scores.values())
        counts = TrialCounts(total=len(self.scores), executed=len(self.scores) - skipped, skipped=skipped)
        return totals("run1") | {"trials": counts, "findings": finding_rates(self.scores.values(), original.digest)}

    def usage(self, purpose, artifact):
        return usage((score for cell, score in self.scores.items() if cell.purpose == purpose), artifact, self.tasks)

    def compared(self, before, after, runs, tasks=None):
        verdict = compare_arms(Arm(before), Arm(after), tasks or self.tasks, runs=runs, trials=self)
        sides = {"before": self.usage("original", before), "after": self.usage("finalist", after)}
        return self.totals(before) | sides | {"verdict": verdict}

    def _score(self, cell, stage):
        made, version = self.made(cell), cell.arm.artifact.id if cell.arm.artifact else "no-skill"
        score = Score(
            cell, "skipped", None, reason=made.failure, trial_id=digest(version, *list(vars(cell).values())[1:])
        )
        if made.failure != "rate_limit":
            used = {"cost_usd": made.usd, "duration_s": 8, "total_tokens": round(made.usd * 400_000)}
            loads = {"skill_loaded": made.loaded, "other_skills": made.others}
            record = TrialRecord(trial_id=score.trial_id, status="completed", **used, **loads)
            self.store.put_trial(TrialResult(record, to_table(made.steps)))
            score = replace(score, status="agent_failed", quality=0.0, record=record)
        if not made.failure:
            judgment = _judgment(next(task for task in self.tasks if task.name == cell.task), made)
            self.store.put(score.trial_id, judgment)
            grades = {name: each.score for name, each in judgment.dimensions.items()}
            judged = {"judgment": judgment, "findings": judgment.scored_findings, "dimensions": grades}
            score = replace(score, status="scored", quality=judgment.quality, **judged)
        place = {"purpose": cell.purpose, "task": cell.task, "run": cell.run, "candidate": version, **vars(stage)}
        outcome = {"status": score.status, "reason": score.reason, "quality": score.quality}
        key = score.trial_id if score.judgment else None
        self.store.append(
            "run1", score.trial_id, TrialEntry(trial_id=score.trial_id, judgment_key=key, **place, **outcome)
        )
        return score


def _judgment(task, made):
    if task.is_trigger_case:
        passed = made.loaded == task.should_trigger
        check = CheckResult(type="should_trigger", value=str(task.should_trigger).lower(), passed=passed)
        return Judgment(quality=passed, checks=[check])
    quality = 0.2 + 0.7 * mean(made.met)
    findings = [
        FindingResult(finding=text, met=met, evidence="The answer does." if met else "The answer leaves it out.")
        for text, met in zip(task.expected_findings, made.met, strict=True)
    ]
    grades = dict.fromkeys(DIMENSIONS, DimensionScore(score=round(quality * 5), reason="It follows the log."))
    return Judgment(quality=quality, composite=quality, dimensions=grades, findings=findings, cost_usd=0.004)


def _luck(cell):
    return random.Random(f"{cell.task} {cell.run} {cell.purpose}")


def improved(store):
    """Two edits of one proposal are kept, one is rejected and one refused. A use then costs 78% more."""

    def made(cell):
        if cell.purpose == "finalist":
            return Made((True, True, _luck(cell).random() < 0.5), usd=0.0178)
        return Made((_luck(cell).random() < 0.6, False, False))

    def propose(edits, diagnosis, refusal=""):
        reasons = {"evidence": "No answer gave a time.", "hypothesis": "It lifts correctness.", "dimension": ""}
        changes = [ProposedChange(**reasons, summary=summary, edit=edit) for summary, edit in edits.items()]
        candidate = None if refusal else apply_edits(OLD, edits.values(), EditScope())
        notes = edit_notes(OLD, changes, EditScope())
        logbook.proposed(ProposalRequest(OLD, evidence, 1, 0), Proposal(candidate, notes, refusal, diagnosis))
        return candidate

    start_run(store)
    held_out = graded(*(f"service-{number}" for number in range(9)))
    journal, logbook = Journal(store, [*graded("tuned"), *held_out], made), Logbook(OLD)
    evidence = tuple(journal.run([Cell(Arm(OLD), "tuned", run) for run in range(2)]))
    finalist = propose(EDITS, DIAGNOSIS)
    loser = propose({"Ask for brevity": Edit(op="insert_after", target="", text="Be brief.")}, "The answers ramble.")
    propose({"Drop a step": Edit(op="delete", target="3. Guess.", text="")}, "It guesses.", "that is not in the file")
    logbook.settle(finalist, "supported", "", 0.4, 6)
    logbook.settle(loser, "rejected", "", -0.1, 2)
    search = {"policy": "race", "seed": 0, "width": 1, "out_dir": "", "adopted": True}
    versions = {"original": OLD.id, "finalist": finalist.id, "candidates": [*logbook.candidates.values()]}
    verdict = journal.compared(OLD, finalist, 3, held_out)
    store.put("run1", OptimizeResult(**verdict, **search, **versions, hypotheses=logbook.hypotheses))


def regressed(store):
    """A is the newer. B loses a finding, gives a prompt to a sibling, and takes one that is not for it."""

    def made(cell):
        is_b = cell.purpose == "finalist"
        if cell.task == "poem":
            return Made(loaded=is_b)
        if cell.task == "refund" and is_b:
            return Made((True, True, False), loaded=False, others=("billing",))
        if cell.task == "search" and is_b and cell.run == 0:
            return Made(failure="timeout")
        return Made((True, not (is_b and cell.task == "checkout"), cell.task != "login"))

    start_run(store, kind="compare", original=FINALIST, compared_text=ORIGINAL, side_names=["skills/x", "v1:skills/x"])
    tasks = [*graded("search", "login", "checkout", "refund"), Task("poem", "Write a poem.", should_trigger=False)]
    store.put("run1", CompareResult(**Journal(store, tasks, made, spare=48).compared(NEW, OLD, 3)))


def inconclusive(store, tasks=24, runs=2, steps=None):
    """Noise, with some runs skipped."""

    def made(cell):
        luck = _luck(cell)
        met = tuple(luck.random() < 0.6 for _ in FINDINGS)
        return Made(met, failure="rate_limit" * (luck.random() < 0.06), steps=steps or conversation())

    start_run(store, kind="compare", compared_text=FINALIST)
    journal = Journal(store, graded(*(f"service-{number}" for number in range(tasks))), made)
    store.put("run1", CompareResult(**journal.compared(OLD, NEW, runs)))


def against_no_skill(store):
    """One task scores so unevenly that the formula of its lower bound gives less than 0."""

    def made(cell):
        if cell.purpose == "original":
            return Made((True, False, False), loaded=False, usd=0.005)
        return Made(failure="timeout") if (cell.task, cell.run) == ("login", 0) else Made((True, True, False))

    def stats(task):
        scores = [score.quality for cell, score in journal.scores.items() if (cell.task, cell.arm) == (task, Arm(NEW))]
        figures = {"mean": mean(scores), "ci95": ci95(scores), "lcb": mean(scores) - ci95(scores)}
        return TaskStats(name=task, n=len(scores), std=None, blended=None, **figures)

    start_run(store, kind="eval")
    journal = Journal(store, graded("checkout", "login"), made)
    verdict = compare_arms(Arm(None), Arm(NEW), journal.tasks, runs=2, trials=journal)
    scored = {"quality": verdict.after, "tasks": [stats(task.name) for task in journal.tasks], "dimensions": []}
    result = EvalResult(**journal.totals(NEW), **scored, usage=journal.usage("finalist", NEW), vs_no_skill=verdict)
    result.met_without_skill, result.never_met = met_without_skill(result.findings), never_met(result.findings)
    store.put("run1", result)


def unfinished(store):
    start_run(store)
    journal = Journal(store, graded("checkout", "login", "unreached"), lambda cell: Made((True, False, cell.run > 0)))
    journal.run([Cell(Arm(each), task, run) for each in (OLD, NEW) for task in ("checkout", "login") for run in (0, 1)])


def gate(store):
    """Every task that ran has a run of the change. One has more, on both sides, and loses a finding."""
    old, new = (store.put_blob(text.encode()) for text in (ORIGINAL, FINALIST))
    files = {"skill_files": {"skills/triage/SKILL.md": old}, "compared_files": {"skills/triage/SKILL.md": new}}
    start_run(store, kind="gate", entry="", original="", compared_text="", side_names=["main", "HEAD"], **files)
    names = ["triage/checkout", "triage/login", "billing/refund"]
    broken = (names[0], "finalist")
    journal = Journal(
        store, graded(*names, "billing/unrun"), lambda c: Made((True, (c.task, c.purpose) != broken, True))
    )
    journal.run([Cell(Arm(NEW), name, 0, "finalist") for name in names])
    journal.run([Cell(Arm(NEW), names[0], run + 1, "finalist") for run in range(4)])
    journal.run([Cell(Arm(OLD), names[0], run, "original") for run in range(4)])
    unknown = dict.fromkeys(("before", "gain", "ci_low", "ci_high"))
    verdict = stored_run.verdict(claim="no_regression", outcome="regressed", after=None, p_value=None, **unknown)
    verdict.summary, verdict.dimensions = "The change loses a finding of triage.", []
    verdict.tasks = [
        Change(name=name, after=0.9, n_before=0, n_after=1, status="unchanged", **unknown) for name in names
    ]
    verdict.tasks[0] = stored_run.change(names[0], 0.9, 0.67, "regressed").model_copy(
        update={"n_before": 4, "n_after": 5}
    )
    sides = {"before": journal.usage("original", OLD), "after": journal.usage("finalist", NEW)}
    own = {"status": "regressed", "base": "main", "base_commit": "", "skills": [], "sensitivity": None}
    standings = zip(names, ("regressed", "passed", "passed"), strict=True)
    own["tasks"] = [GatedTask(skill=n.split("/")[0], name=n.split("/")[1], standing=each) for n, each in standings]
    store.put("run1", GateResult(**journal.totals(OLD), **sides, **own, verdict=verdict))
