"""What a run will take, worked out before anything is spent."""

import math

from skillopt.core.errors import InputError
from skillopt.core.forecast import Forecast
from skillopt.measure.ledger import Ledger, estimate
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.request import Kind
from skillopt.workflows.session import price_warnings, roles_needed


def unspent_ledger(kind: Kind, inputs: Inputs) -> Ledger:
    return Ledger(inputs.config, estimate(inputs.config, roles_needed(kind, inputs), inputs.other_runner))


def require_budget(inputs: Inputs, ledger: Ledger, trials: int, needed_for: str) -> None:
    budget = inputs.config.budget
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
    if ledger.affordable() < trials:
        raise InputError(
            f"The cap of ${budget.max_usd:.2f} covers about {ledger.affordable()} trials at an estimated "
            f"${ledger.expected.trial:.3f} each, but {needed_for} take {trials}. Nothing was spent. Raise it with "
            f"--set budget.max_usd={_smallest_cap(inputs, ledger, trials)} or more."
        )


def _smallest_cap(inputs: Inputs, ledger: Ledger, trials: int) -> int:
    """In whole dollars. The allowance, and with it the estimate, may grow with the cap."""
    config = inputs.config
    roles = tuple(role for role, usd in ledger.expected.usd.items() if usd)

    def covers(cap: int) -> bool:
        raised = config.model_copy(update={"budget": config.budget.model_copy(update={"max_usd": cap})})
        return Ledger(raised, estimate(raised, roles, inputs.other_runner)).affordable() >= trials

    too_low = math.floor(config.budget.max_usd)
    enough = too_low + 1
    while not covers(enough):
        too_low, enough = enough, 2 * enough
    while enough - too_low > 1:
        middle = (too_low + enough) // 2
        too_low, enough = (too_low, middle) if covers(middle) else (middle, enough)
    return enough


def forecast(inputs: Inputs, ledger: Ledger, trials: dict[str, int], reflections: int = 0) -> Forecast:
    expected, cap = ledger.expected, inputs.config.budget.max_usd
    cost = sum(trials.values()) * expected.trial + reflections * expected.usd["reflection"]
    splits = [task.split for task in inputs.tasks]
    return Forecast(
        tasks={split: splits.count(split) for split in ("train", "val", "test") if split in splits},
        trials=trials,
        usd_per_trial=None if expected.unpriced else round(expected.trial, 4),
        estimated_cost_usd=None if expected.unpriced else round(min(cost, cap), 2),
        max_usd=cap,
        warnings=[*inputs.warnings, *price_warnings(ledger)],
    )
