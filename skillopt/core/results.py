"""What the workflows return. `OptimizeResult` is `benchmark.json`."""

from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel

from skillopt.core.artifact import SKILL_ENTRY
from skillopt.core.failures import OVER_BUDGET
from skillopt.core.figures import Candidate, DimensionStats, Hypothesis, Mixture, SectionOutcome, TaskStats, Verdict
from skillopt.core.stored import Stored

FORMAT_VERSION = 1


class TrialCounts(BaseModel):
    total: int = 0
    executed: int = 0
    reused: int = 0
    skipped: int = 0

    @property
    def with_result(self) -> int:
        return self.total - self.skipped


class Costs(BaseModel):
    """Dollars by role; None where a price is unknown."""

    agent: float | None = 0.0
    judge: float | None = 0.0
    reflection: float | None = 0.0


class Failures(BaseModel):
    """The trials of one side that ended without a judgment for one reason."""

    side: Literal["before", "after", "search", "skill"]  # skill: an eval's trials outside any comparison
    status: Literal["agent_failed", "skipped"]  # the first scores 0, the second nothing
    reason: str
    trials: int
    detail: str  # the cause and, where there is one, the fix


class FindingRate(BaseModel):
    """How often one side met an expected finding."""

    task: str
    text: str
    met: int
    runs: int  # in which it was scored; a run whose agent failed is in `failures` instead
    side: Literal["before", "after", "skill"]  # skill: the user's own, on a task that no verdict ran


class Routing(BaseModel):
    """Which skills took the prompt of a task that says whether this one should load."""

    task: str
    prompt: str
    skill: str
    should_load: bool
    side: Literal["before", "after", "skill"]
    runs: int
    loaded: int  # runs in which this skill loaded
    others: dict[str, int]  # the same for each other skill that did
    untaken: int  # runs in which none did


class SkippedTask(BaseModel):
    """A task that could not run, and that --skip-broken left out."""

    task: str
    cause: str
    fix: str


class Usage(BaseModel):
    """One side of a comparison. Tokens, seconds and dollars are means per run."""

    runs: int
    tokens: float | None
    seconds: float | None
    cost_usd: float | None
    load_rate: float | None  # of the runs in which the skill should load
    skill_lines: int
    skill_characters: int


class RunResult(Stored):
    format_version: int = FORMAT_VERSION
    run_id: str
    skill_name: str
    target: str = "skill"
    models: dict[str, str]  # by role
    resolved_models: dict[str, list[str]] = {}  # by role, those that really answered
    cli_version: str | None = None  # of the Claude CLI that ran the trials
    scripted: bool = False  # the model was a script: no figure here says anything about a real one
    trials: TrialCounts
    failures: list[Failures] = []
    findings: list[FindingRate] = []
    routing: list[Routing] = []
    skipped_tasks: list[SkippedTask] = []
    cost_usd: float | None  # of all that the result rests on, reused or not, and of failed attempts; None: unknown
    costs: Costs
    lost_usd: float = 0.0  # on attempts that gave no result, with an estimate for those that were killed
    spent_now_usd: float | None  # by this invocation alone
    seconds: float
    warnings: list[str] = []

    @property
    def has_gaps(self) -> bool:
        """Whether repeating its command may fill in trials. What the search skipped stays skipped."""
        return any(each.status == "skipped" and each.side != "search" for each in self.failures)


class FindingSides(BaseModel):
    """How often a finding was met with the skill, and without it."""

    task: str
    text: str
    met: int
    runs: int
    met_without: int
    runs_without: int  # 0: no run without the skill was judged on it


class EvalResult(RunResult):
    stored_as = "EvalResult"

    quality: float | None
    lowest_quality: float | None = None  # if every skipped run had scored 0
    tasks: list[TaskStats]
    dimensions: list[DimensionStats]
    usage: Usage
    triggers: dict[str, float] = {}  # the load rate of each task that says whether the skill should load
    vs_no_skill: Verdict | None = None
    # These two are None without --vs-no-skill, and in the results of releases that did not list them.
    met_without_skill: list[FindingSides] | None = None  # in every run without it, and in some with it
    never_met: list[FindingSides] | None = None  # in any run of either side


class Proof(BaseModel):
    """What a verdict is about. It says nothing of any other files, tasks or models."""

    before: str  # the digests of both whole artifacts
    after: str
    tasks: str  # their digest
    models: dict[str, str]  # before, after and judge
    retests: str | None = None  # the run whose original and finalist these are, on its tasks and with its models


class CompareResult(RunResult):
    stored_as = "CompareResult"

    verdict: Verdict
    before: Usage
    after: Usage
    side_names: list[str] = []  # A and B of a comparison, as they were typed
    proof: Proof | None = None  # None: stored by a release that recorded none

    @property
    def has_gaps(self) -> bool:
        """A second look that the budget cut short leaves none."""
        skips = (each for each in self.failures if each.status == "skipped" and each.side != "search")
        return self.verdict.undecided or any(each.reason != OVER_BUDGET for each in skips)


class OptimizeResult(CompareResult):
    stored_as = "OptimizeResult"

    policy: str
    seed: int
    width: int
    original: str  # candidate ids
    finalist: str
    adopted: bool  # whether the output holds the finalist
    candidates: list[Candidate]
    mixtures: list[Mixture] = []
    hypotheses: list[Hypothesis]
    out_dir: str
    entry: str = SKILL_ENTRY  # the name of the entry file in the output
    sections: list[SectionOutcome] = []  # where the goal is `shorter`
    at_ceiling: bool = False  # the original passed its tasks, so the run stopped after its baseline

    @property
    def unproven_finalist(self) -> str | None:
        """The path of its entry file in the output. If it changes other files too, it gets a whole folder."""
        if self.adopted or self.finalist == self.original:
            return None
        stem, suffix = PurePosixPath(self.entry).stem, PurePosixPath(self.entry).suffix
        return f"{stem}.candidate/{self.entry}" if self.candidate(self.finalist).files else f"{stem}.candidate{suffix}"

    def candidate(self, candidate_id: str) -> Candidate:
        return next(each for each in self.candidates if each.id == candidate_id)
