"""Keeps a broken environment from being taken for a bad skill: what trials lacked, and whether it has been supplied."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from skillopt.core.errors import InfrastructureError
from skillopt.core.tasks import Task
from skillopt.core.text import one_line
from skillopt.core.trace import TraceStep
from skillopt.core.trials import TrialRecord
from skillopt.measure.keys import supplied_key
from skillopt.measure.lack_signs import Kind
from skillopt.measure.lacks import Lack, LackFinder
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store

_FIXES: dict[Kind, str] = {
    "Python module": "Install it in your active virtualenv, or with runner.setup (`pip install ...`)",
    "Node module": "Install it in the project or with `npm install -g`, or with runner.setup (`npm install -g ...`)",
    "program": "Add its folder to runner.env.PATH (`~/.local/bin:$PATH`), or install it with runner.setup",
    "library": "Name its folder in runner.mounts and in runner.env.LD_LIBRARY_PATH, or install it on this machine",
    "file": "Supply it with --project-root or runner.mounts, or make it with runner.setup",
    "variable": "Name it in runner.env",
    "network": "Allow the domains that it needs, or all, in runner.network",
}
_COLUMNS = ["kind", "name", "input", "output", "is_error"]


class Supplies:
    def __init__(
        self,
        store: Store,
        finder: LackFinder,
        tasks: Sequence[Task],
        is_there: Callable[[Lack, int], bool],
        may_lack: Sequence[str] = (),
    ) -> None:
        """`is_there` says whether a trial of that agent of the run would now find it."""
        self._store = store
        self._finder = finder
        self._tasks = {task.name: task for task in tasks}
        self._is_there = is_there
        self._may_lack = may_lack
        self._found: dict[str, list[Lack]] = {}  # by trial
        self._there: dict[tuple[Kind, str, int], bool] = {}

    def add_task(self, task: Task) -> None:
        self._tasks[task.name] = task

    def unexpected(self, record: TrialRecord, task: str) -> list[Lack]:
        lacks = self._lacks(record, task)
        return [lack for lack in lacks if not any(fnmatchcase(lack.name, glob) for glob in self._may_lack)]

    def current_trial(self, trial_id: str, task: str, agent: int, run_id: str) -> str:
        """A stored trial that lacked what is now there gives way to a new one, unless this run has used it."""
        replaced_for: set[str] = set()  # once for each, in case a trial does not find what the driver does
        while (record := self._store.trial_record(trial_id)) and not self._store.entry(run_id, TrialEntry, trial_id):
            lacks = [lack for lack in self._lacks(record, task) if lack.name not in replaced_for]
            done = (lack for lack in lacks if self._store.trial_record(supplied_key(trial_id, lack.name)))
            lack = next(done, None) or next((lack for lack in lacks if self._is_supplied(lack, agent)), None)
            if lack is None:
                break
            replaced_for.add(lack.name)
            trial_id = supplied_key(trial_id, lack.name)
        return trial_id

    def supplied_since(self, run_id: str, agents: int) -> set[str]:
        """What the user's own artifacts lacked in that run, and would now find."""
        run = self._store.get(RunRecord, run_id)
        if run is None:
            return set()
        entries = self._store.entries(run_id, TrialEntry)
        own = [entry for entry in entries if run.kind != "optimize" or entry.candidate == run.original_id]
        return {
            lack.name
            for entry in own
            if entry.candidate != "no-skill" and (record := self._store.trial_record(entry.trial_id))
            for lack in self._lacks(record, entry.task)
            if self._is_supplied(lack, agents - 1 if entry.purpose == "finalist" else 0)
        }

    def _is_supplied(self, lack: Lack, agent: int) -> bool:
        if (key := (lack.kind, lack.name, agent)) not in self._there:
            self._there[key] = self._is_there(lack, agent)
        return self._there[key]

    def _lacks(self, record: TrialRecord, task: str) -> list[Lack]:
        if task not in self._tasks or not (record.tool_calls or _has_commands(self._tasks[task])):
            return []
        if record.trial_id not in self._found:
            result = self._store.trial(record.trial_id)
            steps = [TraceStep(**row) for row in result.trace.select(_COLUMNS).to_pylist()] if result else []
            self._found[record.trial_id] = self._finder.lacks(steps, self._tasks[task])
        return self._found[record.trial_id]


def _has_commands(task: Task) -> bool:
    return any(check.type == "command" for check in task.checks)


def lack_error(lacks: Sequence[Lack], task: str, *, is_stored: bool) -> InfrastructureError:
    # Not all that is supplied can be seen from outside a trial.
    stored = " That trial was stored earlier: if you have supplied this since, pass --fresh." * is_stored
    return InfrastructureError(
        "Stopped before searching on: the skill's own commands or its checks fail here, and no edit can supply this.\n"
        + "".join(f"{_described(lack, task)}\n" for lack in lacks)
        + f"Then repeat the command.{stored} {_on_purpose(lacks)}"
    )


def lack_warning(lack: Lack, task: str) -> str:
    return (
        f"THE ENVIRONMENT IS INCOMPLETE, so these scores do not show how good the skill is. {_described(lack, task)} "
        + _on_purpose([lack])
    )


def _described(lack: Lack, task: str) -> str:
    what = "the network" if lack.kind == "network" else f"the {lack.kind} {lack.name}"
    command, said = one_line(lack.command, 120), one_line(lack.said, 200)
    return f"Task {task} lacks {what}: `{command}` gave `{said}`. {_FIXES[lack.kind]}."


def _on_purpose(lacks: Iterable[Lack]) -> str:
    names = ",".join(lack.name for lack in lacks)
    return f"If the skill is meant to do without, pass --set runner.may_lack={names}."
