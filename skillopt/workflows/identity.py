"""What makes two invocations the same run, so that the second resumes the first."""

from typing import Any

from skillopt.config.settings import Config
from skillopt.core.digest import candidate_id
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
from skillopt.core.scripted import is_scripted
from skillopt.store.records import Epoch, RunRecord
from skillopt.store.store import Store

# These say where and how fast a run happens. Paths and the runner count through their content instead.
NOT_IN_RUN_ID: dict[str, Any] = {
    "skill": True,
    "evals": True,
    "project_root": True,
    "task_suite": True,
    "runner": True,
    "farm": True,
    "mlflow": True,
    "judge": {"api_base"},
    "skillopt": {"api_base"},
}


def deciding_settings(config: Config) -> dict[str, Any]:
    """Without those at their default, so that a setting added later leaves every run's id as it is."""
    sections = config.model_dump(mode="json", exclude=NOT_IN_RUN_ID, exclude_defaults=True)
    return {name: settings for name, settings in sections.items() if settings}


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


def verdict_attempt(store: Store, skill_name: str, verdict_tasks: str) -> int:
    """One more than the number of verdicts that have already been given on these tasks. Rehearsals count apart."""
    earlier = (
        store.get(OptimizeResult, run.run_id)
        for run in store.all(RunRecord)
        if (run.skill_name, run.verdict_tasks, run.scripted) == (skill_name, verdict_tasks, is_scripted())
    )
    return 1 + sum(result is not None and result.finalist != result.original for result in earlier)


def comparison_attempt(store: Store, before: str, after: str) -> int:
    """Comparing a run's finalist with its original repeats that run's verdict, and `apply` accepts the outcome."""
    runs = [run for run in store.all(RunRecord) if run.original_text == before and run.scripted == is_scripted()]
    results = [(run, store.get(OptimizeResult, run.run_id)) for run in runs]
    attempts = [run.attempt for run, result in results if result and result.finalist == candidate_id(after)]
    if not attempts or before == after:
        return 1
    attempts += [run.attempt for run in runs if run.compared_text == after and store.get(CompareResult, run.run_id)]
    return max(attempts) + 1
