"""The findings that cannot tell the skill from none, for the terminal and the page."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillopt.core.results import EvalResult, FindingSides, RunResult
from skillopt.core.text import MISSING

_NOT_NEEDED_ADVICE = (
    "These do not show that the skill helps. Make each ask for what only the skill knows, or add tasks with "
    "`skillopt draft-tasks --harder`. If the model needs no telling, `skillopt-run --goal shorter` can test a cut."
)
_NEVER_MET_ADVICE = (
    "Read the judge's evidence in `skillopt report`. Correct a finding that is wrong, or that the task gives no way "
    "to meet. If it is right, the skill lacks something, and `skillopt-run` can work on it."
)


@dataclass(frozen=True)
class WeakFindings:
    anchor: str
    heading: str
    advice: str
    findings: list[FindingSides]


def weak_findings(result: RunResult | None) -> list[WeakFindings]:
    """Both groups of an `eval --vs-no-skill`, even if empty. Nothing for any other result."""
    if not isinstance(result, EvalResult) or result.met_without_skill is None or result.never_met is None:
        return []
    return [
        WeakFindings("met-without-skill", "Met without the skill too", _NOT_NEEDED_ADVICE, result.met_without_skill),
        WeakFindings("never-met", "Never met", _NEVER_MET_ADVICE, result.never_met),
    ]


def weak_finding_lines(result: EvalResult) -> Iterator[str]:
    """Every finding in full, since each is one to go and edit."""
    total = len({(rate.task, rate.text) for rate in result.findings})
    for group in weak_findings(result) if total else ():
        yield f"{group.heading}: {len(group.findings)} of {total} findings."
        for each in group.findings:
            without = f"{each.met_without} of {each.runs_without}" if each.runs_without else MISSING
            yield f"  met in {without} -> {each.met} of {each.runs}  {each.task}: {' '.join(each.text.split())}"
        if group.findings:
            yield group.advice
