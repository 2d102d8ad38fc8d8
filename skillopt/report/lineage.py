"""Which edits made a version."""

from skillopt.core.figures import Hypothesis
from skillopt.core.results import OptimizeResult


def edits_behind(result: OptimizeResult, candidate: str) -> list[Hypothesis]:
    """Those that the candidate holds, oldest first."""
    by_id = {each.id: each for each in result.candidates}
    held, waiting = set(), [candidate]
    while waiting:
        if (current := by_id.get(waiting.pop())) and current.id not in held:
            held.update([current.id, *current.edits])
            waiting += [] if current.edits else current.parents  # a combination may leave its parts' ancestors out
    return [each for each in result.hypotheses if each.candidate in held]


def edits_in_mixtures(result: OptimizeResult) -> dict[str, list[str]]:
    """By mixture, a line for each candidate whose own edits it holds."""

    def described(candidate: str) -> str:
        summaries = ", ".join(each.edit.summary for each in result.hypotheses if each.candidate == candidate)
        return f"{summaries} ({candidate})" if summaries else candidate

    return {mixture.id: [described(candidate) for candidate in mixture.edits] for mixture in result.mixtures}
