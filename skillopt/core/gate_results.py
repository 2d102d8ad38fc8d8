"""What `skillopt gate` returns."""

from typing import Literal

from pydantic import BaseModel

from skillopt.core.results import CompareResult

# cleared: a miss of the screening did not hold up. failing: a miss that the base has too, or cannot be asked about.
# unexamined: a miss that got no further runs, since another task had shown the skill to have regressed.
Standing = Literal["passed", "cleared", "failing", "unexamined", "suspect", "regressed", "not_run"]
# tasks: only those have changed. neighbour: another skill may now take its trigger prompts.
SkillChange = Literal["edited", "renamed", "new", "removed", "tasks", "neighbour"]


class Weakening(BaseModel):
    task: str
    lost: list[str]  # the findings and checks that it no longer has, word for word


class TouchedSkill(BaseModel):
    name: str
    path: str  # from the repository's root
    change: SkillChange
    files: list[str]  # the changed ones that touch it
    renamed_from: str | None = None
    tasks_to_run: int
    added_tasks: list[str] = []
    removed_tasks: list[str] = []
    weakened_tasks: list[Weakening] = []
    changed_tasks: list[str] = []  # in any other way


class Miss(BaseModel):
    """A finding or check, with how often each side met it."""

    text: str
    met_before: int
    runs_before: int
    met_after: int
    runs_after: int
    reason: str  # the judge's or the check's, for a run of the change


class GatedTask(BaseModel):
    skill: str
    name: str
    standing: Standing
    runs_before: int = 0
    runs_after: int = 0
    seconds: float = 0.0
    misses: list[Miss] = []  # those that its standing rests on
    detail: str = ""  # why it did not finish, or that the skill did not load

    @property
    def full_name(self) -> str:
        """As the run's other records have it."""
        return f"{self.skill}/{self.name}"


class Sensitivity(BaseModel):
    """For a finding that the base always meets: in what share of runs the change must miss it to be caught."""

    screening_runs: int
    caught_4_in_5: float
    caught_half: float


class GatePlan(BaseModel):
    base: str
    base_commit: str  # the merge base
    summary: str
    skills: list[TouchedSkill]
    screening_trials: int
    usd_per_trial: float | None = None  # the last gate's, or a typical one; None: it is unknown
    max_usd: float
    sensitivity: Sensitivity | None = None  # with one suspect; None if nothing is compared
    notes: list[str]
    warnings: list[str]


class GateResult(CompareResult):
    stored_as = "GateResult"

    status: Literal["passed", "regressed", "incomplete"]
    base: str
    base_commit: str
    skills: list[TouchedSkill]
    tasks: list[GatedTask]
    sensitivity: Sensitivity | None

    @property
    def has_gaps(self) -> bool:
        return any(task.standing == "not_run" for task in self.tasks)
