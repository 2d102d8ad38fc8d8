"""The checks that need no model."""

from collections.abc import Sequence

import regex

from skillopt.core import clock
from skillopt.core.judgment import CheckResult
from skillopt.core.tasks import Check, Task
from skillopt.core.trace import TraceStep, is_told

REGEX_TIMEOUT_S = 2.0


def run_checks(task: Task, steps: Sequence[TraceStep], skill_loaded: bool) -> list[CheckResult]:
    told = list(dict.fromkeys(step.output for step in steps if is_told(step))) or [""]
    results = []
    for check in task.checks:
        passed, detail = _outcome(check, steps, told)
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


def _outcome(check: Check, steps: Sequence[TraceStep], told: Sequence[str]) -> tuple[bool, str]:
    if check.needs_workspace:
        rows = [step for step in steps if (step.kind, step.name, step.input) == ("check", check.type, check.value)]
        return (not rows[-1].is_error, rows[-1].output) if rows else (False, "the check did not run")
    if check.type == "tool_used":
        used = sorted({step.name for step in steps if step.kind == "tool"})
        return check.value.casefold() in map(str.casefold, used), f"tools used: {', '.join(used) or 'none'}"
    if check.type in ("contains", "not_contains"):
        found = any(check.value in message for message in told)
    else:
        try:
            found = _matches_any(check.value, told)
        except TimeoutError:
            return False, f"the pattern did not finish in {REGEX_TIMEOUT_S:g} s; simplify its nested repeats"
    where = "the final answer" if len(told) == 1 else "what the agent told the user"
    return found != check.type.startswith("not_"), f"{'found' if found else 'not found'} in {where}"


def _matches_any(pattern: str, messages: Sequence[str]) -> bool:
    """One by one, so that ^ and $ mean the ends of a message."""
    deadline = clock.now() + REGEX_TIMEOUT_S
    return any(
        regex.search(pattern, message, timeout=max(deadline - clock.now(), 0.001), concurrent=True)
        for message in messages
    )
