"""What earlier trials show of a skill's price, time, noise and quality. Typical figures fill the gaps."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean, stdev
from typing import Self

from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.forecast import Evidence
from skillopt.core.judgment import Judgment, Weights
from skillopt.core.trials import TrialRecord
from skillopt.measure.cells import Score
from skillopt.measure.keys import judgment_key, runner_settings
from skillopt.measure.ledger import Prices, Role, estimate
from skillopt.measure.paired import ASSUMED_NOISE, pooled_variance, t_quantile
from skillopt.report.stored import trial_entries
from skillopt.store.records import RunRecord, Spending, TrialEntry, without_secrets
from skillopt.store.store import Store
from skillopt.workflows.inputs import Inputs

_TYPICAL_SECONDS = 60.0
_TYPICAL_ERROR = 5.0  # a typical trial of the default model is priced at about $0.10, and real ones cost up to $0.50
_NEWEST_TRIALS = 200  # more would not change a forecast, and `check` makes hundreds


@dataclass(frozen=True)
class Sample:
    task: str
    candidate: str  # its id
    record: TrialRecord
    judge_usd: float | None  # None: this judge has not seen it, or has no known price
    quality: float | None  # None: it has not been scored by today's criteria

    def agent_usd(self, allowance: float) -> float | None:
        """One that ran out of a smaller allowance may use up this one too."""
        usd, ran_out = self.record.cost_usd, self.record.reason == "trial_budget"
        if usd is None or self.record.allowance_usd in (None, allowance):
            return usd
        return allowance if ran_out else min(usd, allowance)


@dataclass(frozen=True)
class Measured:
    original: str = ""  # the id of the user's artifact
    samples: Sequence[Sample] = ()
    of_other_agent: Sequence[Sample] = ()  # that of a comparison's B
    reflections: int = 0
    reflection_usd: float = 0.0  # of them all

    @classmethod
    def by_scores(cls, original: str, scores: Iterable[Score]) -> Self:
        """A run's own, which are the same in every replay."""
        samples = [
            Sample(score.cell.task, artifact.id, score.record, _judge_usd(score.judgment), score.quality)
            for score in scores
            if score.record and (artifact := score.cell.arm.artifact)
        ]
        return cls(original, samples)

    @property
    def evidence(self) -> Evidence:
        trials = len(self.samples) + len(self.of_other_agent)
        return Evidence(trials=trials, repeats=self._variance()[1], reflections=self.reflections)

    @property
    def seconds(self) -> float:
        durations = [sample.record.duration_s for sample in (*self.samples, *self.of_other_agent)]
        return fmean(durations) if durations else _TYPICAL_SECONDS

    @property
    def noise(self) -> float:
        """The assumed noise counts as one repeat, since a few runs can agree by chance."""
        variance, repeats = self._variance()
        return math.sqrt((variance * repeats + ASSUMED_NOISE**2) / (repeats + 1))

    def qualities(self) -> dict[str, float]:
        """The original's mean on each task that it has runs of."""
        own = (sample for sample in self.samples if sample.candidate == self.original)
        return _task_means((sample.task, sample.quality) for sample in own)

    def prices(self, config: Config, roles: tuple[Role, ...], other_runner: RunnerConfig | None = None) -> Prices:
        ours = self._prices(self.samples, config, roles)
        if other_runner is None:
            return ours
        theirs = self._prices(self.of_other_agent, config.model_copy(update={"runner": other_runner}), roles)
        usd = {role: (ours.usd[role] + theirs.usd[role]) / 2 for role in ours.usd}
        return Prices(usd, tuple(dict.fromkeys(ours.unpriced + theirs.unpriced)))

    def price_range(self, prices: Prices, allowance: float) -> tuple[float, float]:
        """Where a trial's mean price lies: with 95% confidence, or else as far off as a typical one can be."""
        paid = self._trial_prices(self.samples, allowance, prices.usd["judge"])
        if len(paid) < 2:
            return prices.trial / _TYPICAL_ERROR, min(prices.trial * _TYPICAL_ERROR, allowance + prices.trial)
        half = t_quantile(len(paid) - 1, 0.975) * stdev(paid) / math.sqrt(len(paid))
        return max(0.0, prices.trial - half), prices.trial + half

    def _prices(self, samples: Sequence[Sample], config: Config, roles: tuple[Role, ...]) -> Prices:
        allowance, typical = config.budget.trial_allowance, estimate(config, roles)
        by_task: dict[Role, dict[str, float]] = {
            "agent": _task_means((sample.task, sample.agent_usd(allowance)) for sample in samples),
            "judge": _task_means((sample.task, sample.judge_usd) for sample in samples),
        }
        known = {role: fmean(means.values()) for role, means in by_task.items() if means and role in roles}
        if self.reflections and "reflection" in roles:
            known["reflection"] = self.reflection_usd / self.reflections
        usd = typical.usd | known
        if "reflection" not in known and known.get("judge") and typical.usd["judge"]:
            usd["reflection"] *= known["judge"] / typical.usd["judge"]  # both read the same traces
        unpriced = estimate(config, tuple(role for role in roles if role not in known)).unpriced
        return Prices(usd, unpriced, max(self._trial_prices(samples, allowance, usd["judge"]), default=None))

    @staticmethod
    def _trial_prices(samples: Sequence[Sample], allowance: float, usual_judge_usd: float) -> list[float]:
        return [
            usd + (usual_judge_usd if sample.judge_usd is None else sample.judge_usd)
            for sample in samples
            if (usd := sample.agent_usd(allowance)) is not None
        ]

    def _variance(self) -> tuple[float, int]:
        cells = defaultdict(list)
        for agent, samples in enumerate((self.samples, self.of_other_agent)):
            for sample in samples:
                if sample.quality is not None:
                    cells[agent, sample.candidate, sample.task].append(sample.quality)
        return pooled_variance(cells.values())


def measured_in(store: Store, runs: Sequence[RunRecord], inputs: Inputs) -> Measured:
    """`runs` are this skill's, newest first."""
    config, other = inputs.config, inputs.other_runner
    samples = _samples(store, runs, inputs, config)
    theirs = _samples(store, runs, inputs, config.model_copy(update={"runner": other})) if other else ()
    spent = [
        spending.roles["reflection"]
        for run in runs
        if run.config.skillopt.model == config.skillopt.model
        and (spending := store.get(Spending, run.run_id))
        and "reflection" in spending.roles
    ]
    reflections, usd = sum(each.attempts for each in spent), sum(each.usd for each in spent)
    return Measured(inputs.artifact.id, samples, theirs, reflections, usd)


def epoch_of(run: RunRecord) -> str:
    return run.origin.epoch if run.origin else "0"


def with_agent_of(config: Config, runs: Sequence[RunRecord]) -> list[RunRecord]:
    settings = runner_settings(without_secrets(config).runner)
    return [run for run in runs if runner_settings(run.config.runner) == settings]


def own_entries(store: Store, run: RunRecord) -> Iterator[TrialEntry]:
    """The trials that have a result from `run.config.runner`, with some version of the artifact."""
    has_two_agents = run.origin is not None and len(run.origin.programs) > 1
    for entry in trial_entries(store, run.run_id):
        is_others = has_two_agents and entry.purpose == "finalist"
        if entry.status != "skipped" and entry.candidate != "no-skill" and not is_others:
            yield entry


def _samples(store: Store, runs: Sequence[RunRecord], inputs: Inputs, config: Config) -> list[Sample]:
    """Runs of an earlier version serve only until this one has its own, and those before a --fresh not at all."""
    tasks, runs = {task.name: task for task in inputs.tasks}, with_agent_of(config, runs)
    weights = Weights(config.findings_weight, config.scoring.checks_weight)

    def newest(runs: Iterable[RunRecord]) -> Iterator[Sample]:
        seen, epoch = set[str](), None
        for run in runs:
            if seen and epoch_of(run) != epoch:
                continue
            epoch = epoch_of(run)
            for entry in own_entries(store, run):
                is_new = entry.task in tasks and entry.trial_id not in seen
                if is_new and (record := store.trial_record(entry.trial_id)):
                    seen.add(entry.trial_id)
                    yield sample_of(run, entry, record)

    def sample_of(run: RunRecord, entry: TrialEntry, record: TrialRecord) -> Sample:
        found = Sample(entry.task, entry.candidate, record, None, None)
        if record.status == "agent_failed":
            return replace(found, judge_usd=0.0, quality=0.0)
        if judgment := store.get(Judgment, judgment_key(config, tasks[entry.task], entry.trial_id)):
            return replace(found, judge_usd=judgment.cost_usd, quality=judgment.rescored(weights).quality)
        same_judge = run.config.judge.model == config.judge.model
        earlier = store.get(Judgment, entry.judgment_key) if same_judge and entry.judgment_key else None
        return replace(found, judge_usd=earlier.cost_usd) if earlier else found

    of_this_version = (run for run in runs if run.skill_digest == inputs.artifact.digest)
    return list(islice(newest(of_this_version), _NEWEST_TRIALS)) or list(islice(newest(runs), _NEWEST_TRIALS))


def _judge_usd(judgment: Judgment | None) -> float | None:
    return judgment.cost_usd if judgment else 0.0


def _task_means(values: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """By task, so that those which a search ran most often do not count most."""
    by_task = defaultdict(list)
    for task, value in values:
        if value is not None:
            by_task[task].append(value)
    return {task: fmean(known) for task, known in by_task.items()}
