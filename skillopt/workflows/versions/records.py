"""What `history` lists, and what `apply` and `rollback` leave in the store."""

from typing import Literal

from pydantic import BaseModel, Field

from skillopt.core.figures import Hypothesis, Verdict
from skillopt.core.stored import Stored


class KeptText(Stored):
    """A SKILL.md as it was just before we replaced it."""

    stored_as = "KeptText"

    path: str  # a TrackedSkill.key
    text: str
    kept_at: float


class Replacement(Stored):
    stored_as = "Replacement"

    path: str
    before: str  # version ids
    after: str
    is_undo: bool


class Version(BaseModel):
    id: str
    text: str = Field(exclude=True)
    status: Literal["original", "accepted", "rejected", "finalist", "own_edit"]
    run_id: str | None = None  # None: it was in no run
    created_at: float
    parents: list[str] = []
    score: float | None = None  # as the search or an eval saw it
    runs: int = 0
    task_means: dict[str, float] = {}
    hypotheses: list[Hypothesis] = []
    verdict: Verdict | None = None
    scripted: bool = False


class History(BaseModel):
    skill_name: str
    path: str | None  # of SKILL.md; None when it is not on this machine
    current: str | None  # the id of what that file holds now
    versions: list[Version]  # by run, oldest first; a text that was in two runs is listed in both
