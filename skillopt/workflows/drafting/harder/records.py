"""What a selection keeps in the store. It has no RunRecord, so no command that looks for a run can find it."""

from pydantic import BaseModel

from skillopt.core.stored import Stored


class TriedTask(BaseModel):
    prompt: str
    aim: str
    result: str


class MissedFinding(BaseModel):
    task: str
    finding: str
    missed: int
    runs: int


class SelectionRecord(Stored):
    stored_as = "SelectionRecord"

    skill_digest: str
    scripted: bool
    # These four are settled at its first start, so that a resume asks the same questions and needs the same trials.
    epoch: str
    programs: list[tuple[str, str]]  # the agent's version and path
    stored_misses: list[MissedFinding]
    tried_before: list[TriedTask]  # by earlier selections on this version of the skill
    tried: list[TriedTask] = []  # by this one, once it has ended


class BatchBrief(Stored):
    """What the model was asked for in one batch. Neither a higher count nor a skip that is made up changes it."""

    stored_as = "BatchBrief"

    size: int
    tried: list[TriedTask]
    misses: list[MissedFinding]
