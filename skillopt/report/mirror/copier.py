"""Copies a run's journal to MLflow, each entry exactly once.

MLflow itself says what has been copied. A run is created with its entry's key as a tag and is ended last, so one
that is still RUNNING was cut short. It is written again, which adds nothing twice: MLflow drops a metric that it
already has, and spans have fixed ids. A score that has changed since, by a top-up or a rescoring, is logged again at
a later step.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from mlflow.entities import Metric, Param, RunTag, Span
from mlflow.tracing.client import TracingClient

from skillopt.core.digest import digest
from skillopt.core.figures import EvaluationStats, IterationStats
from skillopt.core.judgment import Judgment
from skillopt.core.results import EvalResult
from skillopt.core.stored import Stored
from skillopt.measure.statistics import over_tasks
from skillopt.measure.weighting import Weighting, findings_weight_of
from skillopt.report.mirror import runs
from skillopt.report.mirror.destination import connect, experiment_id
from skillopt.report.mirror.messages import MirrorRequest, Status
from skillopt.report.mirror.spans import trial_spans
from skillopt.report.stored import Result, find_run, result_of, verdict_of
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

TRIALS_PER_BATCH = 20
_PARENT = "parent"

Entry = TypeVar("Entry", bound=Stored)


class Copier:
    """Throw it away after any error."""

    def __init__(self, store: Store, run_id: str, request: MirrorRequest) -> None:
        self._store = store
        self._run = find_run(store, run_id)
        self._client = connect(request)
        self._tracing = TracingClient(request.uri)
        self._experiment = experiment_id(self._client, request, request.settings.experiment or self._run.skill_name)
        # The id alone will not do: two people who share a server get the same one from the same inputs.
        self._token = digest(run_id, self._run.started_at)
        self._started_ms = int(self._run.started_at * 1000)
        self._counts: Counter[type] = Counter()
        self._positions: dict[type, int] = {}
        self._ids: dict[str, str] = {}  # MLflow's run id by our key
        self._finished: set[str] = set()
        self._scored: dict[str, str] = {}  # by trial, the key of the entry that first gave it a score
        self._rescored: dict[str, TrialEntry] = {}  # by that key, the latest entry that replaces it
        self._last_evaluation: tuple[str, EvaluationStats] | None = None
        self._read_existing()
        self._parent = self._ids.get(_PARENT) or self._create_parent()
        self._client.log_batch(self._parent, params=[Param(*item) for item in runs.parameters(self._run).items()])

    def catch_up(self) -> None:
        for _, iteration in self._new(IterationStats):
            self._log(self._parent, iteration.model_dump(), self._started_ms, step=iteration.iteration)
        trials = self._new_trials()
        for first in range(0, len(trials), TRIALS_PER_BATCH):
            self._copy_trials(trials[first : first + TRIALS_PER_BATCH])
        for key, stats in self._new(EvaluationStats):
            self._last_evaluation = key, stats
            if key not in self._finished:
                self._client.set_terminated(self._open_child(key, runs.evaluation_run(self._run, stats), None))

    def finish(self, ending: str) -> Status:
        self.catch_up()
        result = result_of(self._store, self._run)
        content, verdict = runs.parent_run(self._run, result), verdict_of(result)
        content.tags["findings_weight"] = f"{findings_weight_of(self._store, self._run.run_id):g}"
        step = len(self._store.entries(self._run.run_id, Weighting)) if self._rescored else 0
        if self._rescored:
            self._log_rescored(result, step)
        self._log(self._parent, content.metrics, self._started_ms, step + (verdict.looks - 1 if verdict else 0))
        self._client.log_batch(self._parent, tags=[RunTag(*item) for item in content.tags.items()])
        self._client.set_terminated(self._parent, ending)
        return Status(done=True, experiment_id=self._experiment, parent_run_id=self._parent)

    def _read_existing(self) -> None:
        page_token = None
        while True:
            query = f"tags.skillopt_mirror = '{self._token}'"
            page = self._client.search_runs([self._experiment], query, max_results=500, page_token=page_token)
            for run in page:
                key = run.data.tags["skillopt_entry"]
                self._ids[key] = run.info.run_id
                if run.info.status != "RUNNING":
                    self._finished.add(key)
            if not (page_token := page.token):
                return

    def _new(self, kind: type[Entry]) -> list[tuple[str, Entry]]:
        """Keyed by count rather than by position, which changes when a run is fetched into another store."""
        new = []
        for position, entry in self._store.entries_after(self._run.run_id, kind, self._positions.get(kind, 0)):
            self._positions[kind] = position
            self._counts[kind] += 1
            new.append((f"{kind.__name__}-{self._counts[kind]}", entry))
        return new

    def _new_trials(self) -> list[tuple[str, TrialEntry]]:
        """Those that MLflow lacks. An entry that only rescores a trial gets no run of its own."""
        new = []
        for key, entry in self._new(TrialEntry):
            if entry.status == "scored" and (first := self._scored.setdefault(entry.trial_id, key)) != key:
                self._rescored[first] = entry
            elif key not in self._finished:
                new.append((key, entry))
        return [(key, self._rescored.get(key, entry)) for key, entry in new]

    def _log_rescored(self, result: Result | None, step: int) -> None:
        for key, entry in self._rescored.items():
            self._log(self._ids[key], {"quality_composite": entry.quality}, self._started_ms, step)
        if isinstance(result, EvalResult) and self._last_evaluation:
            key, stats = self._last_evaluation
            content = runs.evaluation_run(self._run, stats.model_copy(update=over_tasks(result.tasks)))
            self._log(self._ids[key], content.metrics, self._started_ms, step)

    def _copy_trials(self, entries: Sequence[tuple[str, TrialEntry]]) -> None:
        copies = list(self._open_trials(entries))
        if spans := [span for _, trace in copies for span in trace]:
            self._tracing.log_spans(self._experiment, spans)
        for run_id, trace in copies:
            if trace:
                self._client.link_traces_to_run([trace[0].trace_id], run_id)
            self._client.set_terminated(run_id, end_time=(trace[0].end_time_ns or 0) // 10**6 if trace else None)

    def _open_trials(self, entries: Sequence[tuple[str, TrialEntry]]) -> Iterator[tuple[str, list[Span]]]:
        for key, entry in entries:
            trial = self._store.trial(entry.trial_id)
            judgment = self._store.get(Judgment, entry.judgment_key) if entry.judgment_key else None
            if judgment:  # the stored quality may be another run's
                judgment = judgment.model_copy(update={"quality": entry.quality})
            content = runs.trial_run(self._run, entry, trial.record if trial else None, judgment)
            run_id = self._open_child(key, content, int(trial.record.started_at * 1000) if trial else None)
            tags = {"task_name": entry.task, "candidate": entry.candidate, "trial_id": entry.trial_id}
            yield run_id, trial_spans(digest(run_id), content.name, trial, judgment, tags) if trial else []

    def _create_parent(self) -> str:
        return self._create(_PARENT, runs.parent_run(self._run, None), self._started_ms)

    def _open_child(self, key: str, content: runs.RunContent, start_ms: int | None) -> str:
        content.tags["mlflow.parentRunId"] = self._parent
        run_id = self._ids.get(key) or self._create(key, content, start_ms)
        self._log(run_id, content.metrics, start_ms or self._started_ms)
        return run_id

    def _create(self, key: str, content: runs.RunContent, start_ms: int | None) -> str:
        tags = {**content.tags, "skillopt_run": self._run.run_id, "skillopt_mirror": self._token, "skillopt_entry": key}
        if self._run.scripted:
            tags["scripted_model"] = "true"
        self._ids[key] = self._client.create_run(self._experiment, start_ms, tags, content.name).info.run_id
        return self._ids[key]

    def _log(self, run_id: str, metrics: Mapping[str, float | None], time_ms: int, step: int = 0) -> None:
        known = [Metric(name, float(value), time_ms, step) for name, value in metrics.items() if value is not None]
        self._client.log_batch(run_id, known, synchronous=True)
