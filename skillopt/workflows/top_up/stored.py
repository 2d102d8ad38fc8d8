"""A verdict as the store has it, and whether it may be topped up."""

from typing import TypeVar

from skillopt.core.errors import InputError
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.report.stored import find_run, result_of
from skillopt.store.records import RunRecord
from skillopt.store.store import Store

Tested = TypeVar("Tested", bound=CompareResult)


def find_verdict(store: Store, prefix: str | None) -> tuple[RunRecord, CompareResult]:
    """By default that of the latest run that has one."""
    run = find_run(store, prefix)
    if prefix is None:
        run = next((each for each in store.all(RunRecord)[::-1] if _has_verdict(store, each)), run)
    if run.kind == "eval":
        raise InputError(
            f"Run {run.run_id} is an eval. `skillopt verdict` takes a run of `skillopt-run` or `skillopt compare`."
        )
    result = result_of(store, run)
    if not isinstance(result, CompareResult):
        raise InputError(f"Run {run.run_id} has not finished, so it has no verdict. Repeat its command to resume it.")
    return run, result


def require_open(result: CompareResult) -> None:
    verdict, run = result.verdict, f"run {result.run_id}"
    if verdict.claim == "no_regression":
        raise InputError(
            f"Run {result.run_id} is a gate, which takes no top-up. To look for smaller regressions, repeat it with "
            "--set optimization.runs_per_task=3."
        )
    if isinstance(result, OptimizeResult) and result.finalist == result.original:
        raise InputError(
            f"The finalist of {run} is the original, so there is no change to test. For another search, set another "
            "search.seed."
        )
    if verdict.outcome != "inconclusive":
        raise InputError(
            f"The verdict of {run} is already {verdict.outcome}, and only an inconclusive one takes more runs. "
            f"{verdict.summary}"
        )
    if verdict.undecided:
        raise InputError(
            f"The verdict of {run} is undecided, because some of its own runs are missing. Repeat its command first, "
            "which makes them up."
        )


def _has_verdict(store: Store, run: RunRecord) -> bool:
    return isinstance(result_of(store, run), CompareResult)
