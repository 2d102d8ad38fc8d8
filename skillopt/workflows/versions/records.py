"""What `history` lists, and what `apply` and `rollback` leave in the store."""

from typing import Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from skillopt.core.artifact import Manifest
from skillopt.core.figures import Hypothesis, Verdict
from skillopt.core.stored import Stored


class KeptText(Stored):
    """An artifact as it was just before we replaced it."""

    stored_as = "KeptText"

    path: str  # a Tracked.key
    text: str
    files: dict[str, str] | None = None  # from path to SHA-256; None in format 1
    kept_at: float


class Swap(BaseModel):
    """One file of a replacement. The store holds both of its contents."""

    path: str  # from the entry's folder
    old: str | None  # SHA-256; None: there is no such file
    new: str | None
    mode: int


class Replacement(Stored):
    stored_as = "Replacement"

    path: str
    before: str  # version ids
    after: str
    is_undo: bool
    key: str = ""  # this and the rest are empty in format 1, which replaced the entry alone
    swaps: list[Swap] = []
    made_folders: list[str] = []
    emptied_folders: list[str] = []  # those that it removes, if nothing is left in them
    done: bool = True  # False from before the first file is touched until after the last


class Version(BaseModel):
    id: str
    manifest: SkipJsonSchema[Manifest] = Field(exclude=True)
    files: list[str] = []  # those in which it differs from its run's original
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
    path: str | None  # of the entry file; None when it is not on this machine
    current: str | None  # the id of what is there now
    versions: list[Version]  # by run, oldest first; a version that was in two runs is listed in both
