"""Which edits made a version."""

from skillopt.core.figures import Hypothesis
from skillopt.core.results import OptimizeResult


def edits_behind(result: OptimizeResult, candidate: str) -> list[Hypothesis]:
    """Those of the candidate and of all its ancestors, oldest first."""
    parents = {each.id: each.parents for each in result.candidates}
    ancestors, waiting = set(), [candidate]
    while waiting:
        if (current := waiting.pop()) not in ancestors and current != result.original:
            ancestors.add(current)
            waiting += parents.get(current, [])
    return [each for each in result.hypotheses if each.candidate in ancestors]


def edits_in_mixtures(result: OptimizeResult) -> dict[str, list[str]]:
    """By mixture, a line for each candidate whose own edits it holds."""

    def described(candidate: str) -> str:
        summaries = ", ".join(each.edit.summary for each in result.hypotheses if each.candidate == candidate)
        return f"{summaries} ({candidate})" if summaries else candidate

    return {mixture.id: [described(candidate) for candidate in mixture.edits] for mixture in result.mixtures}
