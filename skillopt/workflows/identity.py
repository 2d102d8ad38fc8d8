"""What makes two invocations the same run, so that the second resumes the first."""

from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
from skillopt.core.scripted import is_scripted
from skillopt.store.records import Epoch, RunRecord
from skillopt.store.store import Store


def current_epoch(store: Store, skill_name: str, *, fresh: bool) -> str:
    epoch = store.get(Epoch, skill_name) or Epoch()
    if fresh:
        epoch = Epoch(number=epoch.number + 1)
        store.put(skill_name, epoch)
    return str(epoch.number)


def measuring_run_id(store: Store, kind: type[EvalResult | CompareResult], content: str) -> str:
    """No decision of an eval or compare rests on a skip, so repeating one that had skips tries them again."""
    run_id, retry = content, 1
    while (result := store.get(kind, run_id)) and result.trials.skipped:
        retry += 1
        run_id = f"{content}-{retry}"
    return run_id


def optimizing_run_id(store: Store, content: str, method: str) -> str:
    """A finished run stands. One that another version of the search left unfinished cannot be replayed."""
    run_id, retry = content, 1
    while (run := store.get(RunRecord, run_id)) and run.method != method and not store.get(OptimizeResult, run_id):
        retry += 1
        run_id = f"{content}-{retry}"
    return run_id


def verdict_attempt(store: Store, skill_name: str, verdict_tasks: str) -> int:
    """One more than the number of verdicts that have already been given on these tasks. Rehearsals count apart."""
    earlier = (
        store.get(OptimizeResult, run.run_id)
        for run in store.all(RunRecord)
        if (run.skill_name, run.verdict_tasks, run.scripted) == (skill_name, verdict_tasks, is_scripted())
    )
    return 1 + sum(result is not None and result.finalist != result.original for result in earlier)
