"""The word beside a figure. It says no more than the figure does, and the page explains each that it uses."""

from skillopt.core.figures import Change, TaskStats, Verdict
from skillopt.measure.paired import ROUNDING
from skillopt.verdict.gate import TASK_THRESHOLD

# Worst first, which is also the order of a table's rows.
MEANINGS = {
    "regressed": "A drop in its score or in a finding, which the verdict confirmed, allowing for how many it tested.",
    "lower": "The interval lies below 0, but the drop is too small, or among so many too uncertain, to count as a "
    "regression.",
    "maybe lower": "It fell, but these runs cannot tell that from chance.",
    "in doubt": "It was missed, and the runs neither confirm nor clear a regression.",
    "unscored": "One side or both have no scored run.",
    "not finished": "It did not get the runs that would settle it.",
    "not followed up": "B missed a finding. A did not run it, since another task had confirmed a regression.",
    "failing": "B misses a finding that A misses too, or that could not be tried on A.",
    "cleared": "It fell at first, and did not in further runs.",
    "improved": "The interval lies above 0.",
    "higher": "The interval lies above 0, but the verdict claims no gain here: it did not test for one, or skipped "
    "runs could overturn it.",
    "maybe higher": "It rose, but these runs cannot tell that from chance.",
    "no clear change": "It moved little, and by no more than chance could explain.",
    "passed": "B met every finding and check, so A did not have to run it.",
    "not compared": "Only one side ran it.",
}
FINDING_BADGES = {"regressed": "regressed", "suspect": "in doubt"}  # by status


def change_badge(change: Change, threshold: float = TASK_THRESHOLD) -> str:
    """`threshold` is the move that is worth a mention though it is not proven."""
    if change.status in ("regressed", "unscored"):
        return change.status
    if change.gain is None:
        return "maybe lower" if change.status == "suspect" else "not compared"
    if change.status != "suspect" and change.gain < -threshold - ROUNDING:
        return "cleared"
    if change.ci_high is not None and change.ci_high < 0:
        return "lower"
    if change.status == "suspect":
        return "maybe lower"
    if change.ci_low is not None and change.ci_low > 0:
        return "improved" if change.status == "improved" else "higher"
    return "maybe higher" if change.gain > threshold + ROUNDING else "no clear change"


def verdict_badge(verdict: Verdict) -> str:
    """Only a claim of `better` is about a gain."""
    if verdict.claim == "better" or verdict.outcome == "regressed" or verdict.undecided:
        return verdict.outcome
    if verdict.claim == "shorter":
        return "shorter and no worse" if verdict.outcome == "improved" else verdict.outcome
    return "no regression found"


def interval_end(value: float) -> str:
    """Rounding must not hide on which side of 0 it lies."""
    digits = next((digits for digits in (2, 3, 4) if round(value, digits)), 2)
    return f"{value:+z.{digits}f}"


def lower_bound(task: TaskStats) -> float | None:
    """The formula can give less than 0, which no score is."""
    return None if task.lcb is None else max(0.0, task.lcb)
