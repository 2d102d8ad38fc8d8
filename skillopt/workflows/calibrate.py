"""Judge a sample of a stored run's trials again with a second judge, and compare the two."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, JudgeConfig
from skillopt.core.costs import add_costs
from skillopt.core.errors import InputError
from skillopt.core.judgment import Judgment
from skillopt.core.scripted import is_scripted
from skillopt.core.tasks import Task
from skillopt.judge.agreement import Calibration, Pair, by_dimension, on_findings, worst_disagreements
from skillopt.judge.judge import Judge
from skillopt.measure.keys import second_opinion_key
from skillopt.measure.ledger import estimate
from skillopt.models.model import run_calls
from skillopt.models.route import ModelError
from skillopt.report.stored import find_run, trial_entries
from skillopt.store.records import RunRecord, TaskRecord
from skillopt.store.store import Store

_AT_ONCE = 8


@dataclass(frozen=True)
class _Judged:
    task: Task
    trial_id: str
    judgment: Judgment


def calibrate(
    store_dir: Path, run_id: str | None, judge: JudgeConfig, *, sample: int, max_usd: float | None = None
) -> Calibration:
    """`max_usd` is by default the run's own cap. Judgments are stored, so asking again costs nothing."""
    if not judge.enabled or not judge.model.strip():
        raise InputError("--judge must name a model, such as claude-cli/opus or openai/gpt-4o.")
    with Store.existing(store_dir) as store:
        run = find_run(store, run_id)
        chosen = _sample(store, run, sample)
        second = _SecondJudge(store, run.config.model_copy(update={"judge": judge}))
        pairs = run_calls(second.judge_all(chosen, run.config.budget.max_usd if max_usd is None else max_usd))
    return Calibration(
        run_id=run.run_id,
        first_judge=run.config.judge.model,
        second_judge=judge.model,
        trials=len(pairs),
        dimensions=by_dimension(pairs),
        findings_agreement=on_findings(pairs),
        disagreements=worst_disagreements(pairs),
        cost_usd=add_costs(*second.costs),
        scripted=run.scripted or is_scripted(),
        warnings=second.warnings,
    )


def _sample(store: Store, run: RunRecord, count: int) -> list[_Judged]:
    """Every task's first trial, then every task's second, and so on. Trial ids are hashes, so their order is fair."""
    tasks = {record.name: record.as_task() for record in store.entries(run.run_id, TaskRecord)}
    taken: Counter[str] = Counter()
    ranked = []
    for entry in sorted(trial_entries(store, run.run_id), key=lambda entry: entry.trial_id):
        judgment = store.get(Judgment, entry.judgment_key) if entry.judgment_key else None
        if judgment and judgment.dimensions:
            taken[entry.task] += 1
            ranked.append((taken[entry.task], _Judged(tasks[entry.task], entry.trial_id, judgment)))
    if not ranked:
        raise InputError(f"No trial of run {run.run_id} was judged by a model. Name a run that had a judge.")
    return [judged for _, judged in sorted(ranked, key=lambda item: item[0])[:count]]


class _SecondJudge:
    def __init__(self, store: Store, config: Config) -> None:
        self.costs: list[float | None] = []
        self.warnings: list[str] = []
        self._store = store
        self._config = config
        self._judge = Judge(config, route_to(config.judge, config.runner))
        self._typical_usd = estimate(config, ("judge",)).usd["judge"]
        self._errors: list[ModelError] = []

    async def judge_all(self, chosen: Sequence[_Judged], max_usd: float) -> list[Pair]:
        due = [each for each in chosen if self._stored(each) is None]
        while due and (count := self._affordable(max_usd)):
            batch, due = due[:count], due[count:]
            errors = [error for error in await asyncio.gather(*map(self._judge_one, batch)) if error]
            for error in errors:
                if error.fatal or (error.transient and len(errors) == len(batch)):
                    raise error
            self._errors += errors
        pairs = [
            Pair(each.task.name, each.trial_id, each.judgment, second)
            for each in chosen
            if (second := self._stored(each))
        ]
        if not pairs:
            too_low = InputError(f"A cap of ${max_usd:g} does not cover one judgment. Raise --max-usd.")
            raise self._errors[0] if self._errors else too_low
        if due:
            self.warnings.append(f"The cap of ${max_usd:g} left {len(due)} trials out. Repeat the command to go on.")
        if self._errors:
            self.warnings.append(f"{len(self._errors)} trials could not be judged and are left out. {self._errors[0]}")
        return pairs

    def _affordable(self, max_usd: float) -> int:
        """The first call goes alone: it shows the real price, and whether the model answers at all."""
        counted = [self._typical_usd if cost is None else cost for cost in self.costs]
        price = max(self._typical_usd, *counted, 1e-6)
        return int(max(0, min(_AT_ONCE if counted else 1, (max_usd - sum(counted)) / price)))

    async def _judge_one(self, judged: _Judged) -> ModelError | None:
        result = self._store.trial(judged.trial_id)
        assert result is not None, "a trial is stored before its judgment"
        try:
            judgment = await self._judge.score(judged.task, result)
        except ModelError as error:
            self.costs.append(error.cost_usd)
            return error
        self._store.put(second_opinion_key(self._config, judged.task, judged.trial_id), judgment)
        self.costs.append(judgment.cost_usd)
        return None

    def _stored(self, judged: _Judged) -> Judgment | None:
        return self._store.get(Judgment, second_opinion_key(self._config, judged.task, judged.trial_id))
