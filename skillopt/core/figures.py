"""What the search and the verdict report. These are stored, and are part of `benchmark.json`."""

from typing import Literal

from pydantic import BaseModel

from skillopt.core.stored import Stored


class StaticScore(BaseModel):
    static: float
    overfit: float


class TaskStats(BaseModel):
    name: str
    n: int
    mean: float | None  # all None when no run was scored
    std: float | None
    ci95: float | None
    lcb: float | None
    blended: float | None


class DimensionStats(BaseModel):
    name: str
    mean: float
    std: float


class EvaluationStats(Stored):
    """One candidate on one grid."""

    stored_as = "EvaluationStats"

    cycle: int
    role: str
    candidate: str  # its id
    tasks: list[TaskStats]
    dimensions: list[DimensionStats]
    quality_lcb_mean: float | None
    blended_mean: float | None
    static_score: float
    overfit_penalty: float
    trials_skipped: int


class IterationStats(Stored):
    """The search after one iteration; iteration 0 is the baseline."""

    stored_as = "IterationStats"

    iteration: int
    base_program_full_valset_score: float
    best_score_on_valset: float
    total_metric_calls: int
    valset_pareto_front_agg: float
    linear_pareto_front_program_idx: int
    subsample_score: float | None = None
    new_subsample_score: float | None = None
    selected_program_candidate: int | None = None


class EditNote(BaseModel):
    summary: str  # what the edit does, in a line
    hypothesis: str  # this change lifts that dimension by removing that error
    dimension: str = ""
    evidence: str = ""  # what in the feedback led to it
    file: str = ""  # empty: the entry file
    diff: str = ""  # the hunks of this edit alone; empty for a cut, and from a release that kept none


class Hypothesis(BaseModel):
    edit: EditNote
    cycle: int
    parent: str  # candidate ids
    candidate: str | None  # None: refused before any trial
    status: Literal["pending", "testing", "supported", "rejected", "refused", "untested"]
    detail: str = ""
    gain: float | None = None  # as the search saw it: over its parent, or beside the leader's other edits
    runs: int = 0
    diagnosis: str = ""  # reflection's account of where score was lost, shared by the edits of one proposal
    evidence_trials: list[str] = []  # the ids of those that reflection was told of, the lowest score first


class Candidate(BaseModel):
    id: str
    text: str  # of the entry file
    files: dict[str, str] = {}  # the other files that differ from the original's, from path to text
    parents: list[str]  # none for the original; several for a combination
    edits: list[str] = []  # of a combination: the ids of the candidates whose own edits it holds
    cycle: int
    status: Literal["original", "accepted", "rejected"]
    on_frontier: bool = False
    score: float | None = None  # what the search ranked it by; selection makes it optimistic
    task_means: dict[str, float] = {}
    runs: int = 0


class Mixture(BaseModel):
    """A version that the search ran only to test several edits at once."""

    id: str
    edits: list[str]  # the ids of the candidates whose own edits it holds


class Change(BaseModel):
    """One task or finding (0 to 1), or dimension (1 to 5) in the verdict."""

    name: str
    before: float | None
    after: float | None
    n_before: int
    n_after: int
    gain: float | None
    ci_low: float | None
    ci_high: float | None
    status: Literal["improved", "unchanged", "regressed", "suspect", "unscored"]
    in_scope: bool = True  # False: a tuned task that only the regression gate looked at


class Look(BaseModel):
    """One test of all the runs that a verdict had by then."""

    pairs: int  # each is a run of the earlier version and one of the later, or two if that is to be `shorter`
    test: int  # its number among all the tests on these tasks


class Saved(BaseModel):
    """Per use, over a verdict's runs, with its 95% interval. Below 0, the later version takes more."""

    mean: float
    ci_low: float | None
    ci_high: float | None


class Saving(BaseModel):
    entry_characters: tuple[int, int]  # before and after
    all_characters: tuple[int, int]  # of the entry and the other files that may be edited
    entry_tokens: int  # saved in each request that holds the entry; estimated from its characters
    tokens: Saved | None  # None: no task has a figure on both sides
    usd: Saved | None


class SectionOutcome(BaseModel):
    """What a search for a shorter version did with one section, and why."""

    name: str  # "file: heading"
    characters: int
    tasks: list[str]  # that exercise it
    is_gap: bool  # nothing in the suite tests it
    outcome: Literal["deleted", "condensed", "moved", "needed", "unsure", "untested", "safety", "kept"]
    detail: str

    @property
    def is_cut(self) -> bool:
        return self.outcome in ("deleted", "condensed", "moved")


class Verdict(BaseModel):
    claim: Literal["better", "shorter", "no_regression"] = "better"
    margin: float | None = None  # the loss that `shorter` must rule out
    saving: Saving | None = None  # of a version that is to be `shorter`
    slip: float | None = None  # the share of its score that `shorter` takes a run to lose in a fault not yet seen
    outcome: Literal["improved", "regressed", "inconclusive"]
    scope: Literal["held_out", "these_tasks"]
    gain: float | None  # None: no task was scored on both sides
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    alpha: float  # two-sided; stricter for a repeat verdict
    attempt: int  # 1 for the first verdict on these tasks
    before: float | None
    after: float | None
    runs_per_task: int
    tasks: list[Change]
    dimensions: list[Change]
    findings: list[Change] = []  # those that were met less often, named "task: finding"
    looks: int = 1  # one more for each top-up
    look_sizes: list[Look] = []  # empty: it had no runs, or is from a release that had no top-ups
    generalizes: bool = False  # the gain is proven across tasks too, on tasks that no search saw
    style_only: bool = False  # the answers grew longer, and findings and checks show no gain
    model_written_tasks: int = 0
    source_tasks: int = 0  # a task and those drafted from it count as one
    across_tasks_p_value: float | None = None  # decides `generalizes`
    runs_needed: int | None = None  # per task and side, to settle an inconclusive verdict
    undecided: bool = False  # inconclusive because runs are missing that could change the outcome
    summary: str  # the claim, in one sentence
    notes: list[str] = []  # regressions, suspects, unscored tasks, caveats
    next_step: str
