"""Numbers the tests on one set of tasks. Each look at a verdict is one, and a higher number means a stricter level."""

from collections.abc import Iterable, Sequence

from skillopt.config.settings import Config
from skillopt.core.digest import digest
from skillopt.core.figures import Verdict
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.scripted import is_scripted
from skillopt.core.tasks import Task
from skillopt.measure.keys import suite_key
from skillopt.search.roles import roles
from skillopt.store.records import RunRecord, TopUp
from skillopt.store.store import Store

_Search = tuple[RunRecord, OptimizeResult]


def verdict_key(tasks: Sequence[Task], config: Config) -> str:
    """Verdicts share a count if they make the same claim about the same tasks."""
    on_trial = set(roles(tasks, config).verdict)
    key = suite_key(task for task in tasks if task.name in on_trial)
    return key if config.search.goal == "better" else digest(key, config.search.goal)


def verdict_attempt(store: Store, skill_name: str, verdict_tasks: str) -> int:
    """One more than the number of looks that verdicts on these tasks have had. Rehearsals count apart."""
    searches = [each for each in _searches(store) if _subject(each[0]) == (skill_name, verdict_tasks, is_scripted())]
    looks = sum(result.verdict.looks for _, result in searches)
    return 1 + max(looks, _latest_top_up(store, _with_retests(store, searches)))


def after_top_ups(store: Store, run: RunRecord) -> int:
    """The lowest number that the top-ups on its tasks leave for a new comparison."""
    return 1 + _latest_top_up(store, _family(store, run))


def next_test(store: Store, run: RunRecord) -> int:
    """The number of a new top-up of this run."""
    family = _family(store, run)
    numbers = [1 + each.attempt for each in (run, *family)]
    numbers += [verdict_attempt(store, each.skill_name, each.verdict_tasks) for each in family if each.verdict_tasks]
    return max(*numbers, 1 + _latest_top_up(store, [run, *family]))


def latest_test(verdict: Verdict) -> int:
    return max([verdict.attempt, *(look.test for look in verdict.look_sizes)])


def _searches(store: Store) -> list[_Search]:
    """Those that put a finalist to the test."""
    results = ((run, store.get(OptimizeResult, run.run_id)) for run in store.all(RunRecord))
    return [(run, result) for run, result in results if result and result.finalist != result.original]


def _subject(run: RunRecord) -> tuple[str, str, bool]:
    return run.skill_name, run.verdict_tasks, run.scripted


def _family(store: Store, run: RunRecord) -> list[RunRecord]:
    """The searches on the tasks of this search, or of the one that this comparison repeats, and their retests."""
    searches = _searches(store)
    subjects = {_subject(each[0]) for each in searches if each[0].run_id == run.run_id or _repeats(run, each)}
    return _with_retests(store, [each for each in searches if _subject(each[0]) in subjects])


def _with_retests(store: Store, searches: list[_Search]) -> list[RunRecord]:
    repeats = (run for run in store.all(RunRecord) if any(_repeats(run, search) for search in searches))
    return [*(run for run, _ in searches), *(run for run in repeats if store.get(CompareResult, run.run_id))]


def _repeats(run: RunRecord, search: _Search) -> bool:
    record, result = search
    is_from_original = (run.skill_digest, run.scripted) == (record.skill_digest, record.scripted)
    return is_from_original and run.compared == record.manifest_of(result.candidate(result.finalist))


def _latest_top_up(store: Store, runs: Iterable[RunRecord]) -> int:
    """An unfinished one has taken its number too."""
    return max((top_up.test for run in runs if (top_up := store.get(TopUp, run.run_id))), default=0)
