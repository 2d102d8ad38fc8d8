"""A stored result, as a command that only repeats it reports it."""

from typing import TypeVar

from skillopt.core.results import RunResult

Result = TypeVar("Result", bound=RunResult)


def repeated(stored: Result) -> Result:
    trials = stored.trials.model_copy(update={"executed": 0, "reused": stored.trials.with_result})
    return stored.model_copy(update={"trials": trials, "spent_now_usd": 0.0})
