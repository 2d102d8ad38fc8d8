"""What a run will take, worked out before anything is spent."""

import math
import shlex
from collections.abc import Callable
from dataclasses import replace

from skillopt.core.errors import InputError
from skillopt.core.forecast import FirstTrials, Forecast
from skillopt.core.scripted import is_scripted
from skillopt.core.text import plural
from skillopt.farm.farm import DEFAULT_SLOTS
from skillopt.measure.ledger import Ledger, Prices
from skillopt.search.roles import searched_tasks
from skillopt.workflows.identity import with_cap
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured
from skillopt.workflows.precedent import Precedent
from skillopt.workflows.request import Kind
from skillopt.workflows.session import price_warnings, roles_needed

DEFAULT_EVAL_RUNS = 2
EVAL_COMMAND = "skillopt eval"
_FIRST_TASKS = 4
_REFLECTION_SECONDS = 30.0
_MOST_SLOTS_COUNTED = 1000


def unspent_ledger(kind: Kind, inputs: Inputs, measured: Measured | None = None) -> Ledger:
    prices = (measured or Measured()).prices(inputs.config, roles_needed(kind, inputs), inputs.other_runner)
    # Any other command is one grid, which starts before its own ledger has seen a trial.
    return Ledger(inputs.config, prices if kind == "optimize" else replace(prices, dearest_trial=None))


def require_budget(kind: Kind, inputs: Inputs, known: Precedent, trials: int, needed_for: str) -> None:
    """A stored run has passed this, and what it has measured since must not keep it from going on."""
    budget, measured = inputs.config.budget, known.measured
    if known.run:
        return
    if budget.max_trials and budget.max_trials < trials:
        raise InputError(
            f"budget.max_trials is {budget.max_trials}, but {needed_for} take {trials} trials. Nothing was spent. "
            f"Raise it with --set budget.max_trials={trials} or more."
        )
    if budget.trial_allowance > budget.max_usd:
        raise InputError(
            f"budget.trial_usd (${budget.trial_allowance:g}) is over the whole cap, budget.max_usd "
            f"(${budget.max_usd:g}), so no trial could start. Nothing was spent. Lower the one or raise the other."
        )
    ledger = unspent_ledger(kind, inputs, measured)
    if ledger.affordable() < trials:
        price, seen = f"${ledger.expected.trial:.3f} each", measured.evidence.trials
        price = f"{price}, as measured on {plural(seen, 'stored trial')}" if seen else f"an estimated {price}"
        raise InputError(
            f"The cap of ${budget.max_usd:.2f} covers about {ledger.affordable()} trials at {price}, but "
            f"{needed_for} take {trials}. Nothing was spent. Raise it with "
            f"--set budget.max_usd={cap_for(kind, inputs, measured, trials)} or more."
        )


def cap_for(kind: Kind, inputs: Inputs, measured: Measured, trials: int) -> int:
    """The smallest in whole dollars. The allowance, and with it the price, may grow with the cap."""
    budget = inputs.config.budget.model_copy(update={"max_trials": None})
    config = inputs.config.model_copy(update={"budget": budget})

    def covers(cap: int) -> bool:
        return unspent_ledger(kind, replace(inputs, config=with_cap(config, cap)), measured).affordable() >= trials

    return smallest_above(math.ceil(budget.max_usd) - 1, covers)


def smallest_above(too_low: int, is_enough: Callable[[int], bool]) -> int:
    """Some number must be enough."""
    enough = too_low + 1
    while not is_enough(enough):
        too_low, enough = enough, 2 * enough
    while enough - too_low > 1:
        middle = (too_low + enough) // 2
        too_low, enough = (too_low, middle) if is_enough(middle) else (middle, enough)
    return enough


def forecast(
    kind: Kind,
    inputs: Inputs,
    known: Precedent,
    trials: dict[str, int],
    *,
    eval_command: str,
    edits: int | None = None,
    width: int = 1,
) -> Forecast:
    """`edits` are those of a search, which asks for `width` of them at a time."""
    measured, stored, budget = known.measured, known.reuse, inputs.config.budget
    ledger = unspent_ledger(kind, inputs, measured)
    prices, is_priced = ledger.expected, not ledger.expected.unpriced
    left, reflections = max(0, sum(trials.values()) - stored.trials), max(0, (edits or 0) - stored.reflections)
    if known.gaps is not None:
        left, reflections = known.gaps, 0
    cost = left * prices.trial + reflections * prices.usd["reflection"] + stored.unjudged * prices.usd["judge"]
    waves = _waves(inputs, ledger, left, stored.trials, verdict_trials=trials.get("verdict", 0))
    low, high = measured.price_range(prices, budget.trial_allowance)
    splits, qualities = [task.split for task in inputs.tasks], measured.qualities().values()
    return Forecast(
        tasks={split: splits.count(split) for split in ("train", "val", "test") if split in splits},
        trials=trials,
        usd_per_trial=round(prices.trial, 4) if is_priced else None,
        estimated_cost_usd=round(min(cost, budget.max_usd), 2) if is_priced or stored.finished else None,
        max_usd=budget.max_usd,
        skipped_tasks=inputs.skipped_tasks,
        warnings=[*inputs.warnings, *price_warnings(ledger), *filter(None, [known.warning])],
        usd_per_trial_range=(round(low, 4), round(high, 4)) if is_priced else None,
        usd_per_reflection=round(prices.usd["reflection"], 4) if is_priced and edits is not None else None,
        seconds_per_trial=round(measured.seconds, 1),
        estimated_seconds=round(waves * measured.seconds + math.ceil(reflections / width) * _REFLECTION_SECONDS),
        edits=edits,
        noise=round(measured.noise, 4),
        quality=sum(qualities) / len(qualities) if qualities else None,
        scripted=is_scripted(),
        measured=measured.evidence,
        stored=stored,
        first_trials=None if measured.samples or stored.finished else _first_trials(kind, inputs, prices, eval_command),
    )


def _waves(inputs: Inputs, ledger: Ledger, trials: int, stored: int, verdict_trials: int) -> float:
    """How many trials run one after another. Near the end of its money, a step has fewer of them in flight."""
    budget, price = inputs.config.budget, max(ledger.expected.trial, 1e-6)
    slots = inputs.config.farm.slots or DEFAULT_SLOTS
    per_slot = ledger.reservation / price  # the trials that the money for one more slot would buy
    spare = max(0.0, budget.max_usd / price - stored - trials)
    most = min(slots, _MOST_SLOTS_COUNTED)

    def of_step(count: int) -> float:
        low, high, waves = spare, spare + count, 0.0
        for busy in range(1, most):
            waves += max(0.0, min(high, busy * per_slot) - max(low, (busy - 1) * per_slot)) / busy
        return math.ceil(waves + max(0.0, high - max(low, (most - 1) * per_slot)) / slots)

    in_verdict = min(trials, verdict_trials)
    return of_step(trials - in_verdict) + of_step(in_verdict)


def _first_trials(kind: Kind, inputs: Inputs, prices: Prices, eval_command: str) -> FirstTrials | None:
    """Of tasks that a search may use, so that it can reuse them. None for an eval that is no larger itself."""
    searched = searched_tasks(inputs.tasks, inputs.config)
    tasks = ([task for task in searched if not task.is_trigger_case] or searched)[:_FIRST_TASKS]
    if kind == "eval" and len(tasks) == len(inputs.tasks):
        return None
    trials = len(tasks) * (inputs.config.optimization.runs_per_task or DEFAULT_EVAL_RUNS)
    cases = shlex.join(part for task in tasks for part in ("--case", task.name))
    cost = None if prices.unpriced else round(trials * prices.trial, 2)
    return FirstTrials(trials=trials, estimated_cost_usd=cost, command=f"{eval_command} {cases}")
