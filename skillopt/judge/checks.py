"""The checks that need no model."""

from collections.abc import Sequence

import regex

from skillopt.core.judgment import CheckResult
from skillopt.core.tasks import Check, Task
from skillopt.core.trace import TraceStep
from skillopt.judge.transcript import final_answer

REGEX_TIMEOUT_S = 2.0


def run_checks(task: Task, steps: Sequence[TraceStep], skill_loaded: bool) -> list[CheckResult]:
    answer = final_answer(steps)
    results = []
    for check in task.checks:
        passed, detail = _outcome(check, steps, answer)
        results.append(CheckResult(type=check.type, value=check.value, passed=passed, detail=detail))
    if task.should_trigger is not None:
        results.append(
            CheckResult(
                type="should_trigger",
                value=str(task.should_trigger).lower(),
                passed=skill_loaded == task.should_trigger,
                detail="the skill loaded" if skill_loaded else "the skill did not load",
            )
        )
    return results


def _outcome(check: Check, steps: Sequence[TraceStep], answer: str) -> tuple[bool, str]:
    if check.needs_workspace:
        rows = [step for step in steps if (step.kind, step.name, step.input) == ("check", check.type, check.value)]
        return (not rows[-1].is_error, rows[-1].output) if rows else (False, "the check did not run")
    if check.type == "tool_used":
        used = sorted({step.name for step in steps if step.kind == "tool"})
        return check.value.casefold() in map(str.casefold, used), f"tools used: {', '.join(used) or 'none'}"
    if check.type in ("contains", "not_contains"):
        found = check.value in answer
    else:
        try:
            found = regex.search(check.value, answer, timeout=REGEX_TIMEOUT_S, concurrent=True) is not None
        except TimeoutError:
            return False, f"the pattern did not finish in {REGEX_TIMEOUT_S:g} s; simplify its nested repeats"
    return found != check.type.startswith("not_"), f"{'found' if found else 'not found'} in the final answer"
