"""What an optimization's budget buys at the measured price and noise, and whether that can prove anything."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from skillopt.core.errors import InputError
from skillopt.core.forecast import Forecast
from skillopt.core.text import dollars, plural
from skillopt.farm.farm import DEFAULT_SLOTS
from skillopt.measure.ledger import Ledger
from skillopt.search.improve import POLICIES, Outlook, Plan, default_width, plan
from skillopt.search.roles import roles
from skillopt.store.store import DEFAULT_STORE
from skillopt.workflows.forecast import (
    DEFAULT_EVAL_RUNS,
    EVAL_COMMAND,
    cap_for,
    forecast,
    require_budget,
    smallest_above,
    unspent_ledger,
)
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured
from skillopt.workflows.output import choose_out_dir
from skillopt.workflows.precedent import Precedent, precedent
from skillopt.workflows.request import RunRequest

_MOST_TRIALS_ADVISED = 2000
_PRICE_MARGIN = 1.1  # the price may rest on a few trials
_NEARLY_PERFECT = 0.99


@dataclass(frozen=True)
class Prospect:
    inputs: Inputs  # with the cap that the run is planned for
    measured: Measured
    width: int
    ledger: Ledger
    outlook: Outlook
    room: float | None  # for a gain; None until the original has been scored
    plan: Plan

    @property
    def trials(self) -> int:
        return self.plan.search_trials + self.plan.verdict_trials

    @property
    def summary(self) -> str:
        found, price = self.plan, "an unknown price" if self.ledger.expected.unpriced else dollars(self._price)
        proof = (
            f"a verdict that 4 times in 5 finds a gain of {found.detectable_gain:.2f} on every task"
            if found.verdict_trials and found.detectable_gain < 1
            else "no verdict that could prove a gain"
        )
        return (
            f"Plan, from {plural(len(self.measured.samples), 'trial')} at {price} each, whose scores vary by "
            f"{self.outlook.noise:.2f}: about {plural(self.trials, 'trial')}, "
            f"{plural(found.edits, 'edit')} and {proof}."
        )

    @property
    def warning(self) -> str:
        """Empty if the budget can prove a gain that there is room for."""
        affordable, found, room = self.ledger.affordable(), self.plan, self.room
        if room is None or self._can_prove(affordable):
            return ""
        if self._can_prove(self._most_trials):
            advice = self._larger_budget(smallest_above(affordable, self._can_prove))
        else:
            return (
                f"The original scores {1 - room:.2f}, which leaves no room for a gain that could be proven. Add harder "
                "tasks, for example with `skillopt draft-tasks`. Trying one with `skillopt eval` costs about "
                f"{dollars(DEFAULT_EVAL_RUNS * self._price)}. A run goes on all the same, until Ctrl-C or its cap."
            )
        if affordable < found.minimum_trials or not found.verdict_trials:
            return f"The budget covers about {plural(affordable, 'trial')}, too few for an edit and a verdict. {advice}"
        return (
            f"The budget is unlikely to prove anything: its verdict needs a gain of about {found.detectable_gain:.2f}, "
            f"and the original's score of {1 - room:.2f} leaves room for {room:.2f}. {advice}"
        )

    @property
    def _price(self) -> float:
        return self.ledger.expected.trial

    @property
    def _most_trials(self) -> int:
        return max(_MOST_TRIALS_ADVISED, 4 * self.plan.minimum_trials)

    def _can_prove(self, affordable: int) -> bool:
        inputs, trials = self.inputs, min(affordable, self._most_trials)
        found = plan(inputs.tasks, inputs.config, width=self.width, affordable=trials, outlook=self.outlook)
        fits = affordable >= found.minimum_trials and found.verdict_trials > 0
        return fits and found.detectable_gain <= (self.room or 0.0)

    def _larger_budget(self, trials: int) -> str:
        budget = self.inputs.config.budget
        cap = cap_for("optimize", self.inputs, self.measured, math.ceil(trials * _PRICE_MARGIN))
        settings = [f"--set budget.max_usd={cap}"] * (cap > budget.max_usd)
        settings += [f"--set budget.max_trials={trials}"] * ((budget.max_trials or trials) < trials)
        return (
            f"Proving a gain that fills the room takes {plural(trials, 'trial')}, for about "
            f"{dollars(trials * self._price)}: pass {' '.join(settings)}, or more for a smaller gain. Trials are kept."
        )


def prospect(inputs: Inputs, measured: Measured, width: int, attempt: int) -> Prospect:
    ledger = unspent_ledger("optimize", inputs, measured)
    prices, searched, qualities = ledger.expected, roles(inputs.tasks, inputs.config).searched, measured.qualities()
    reflection_trials = prices.usd["reflection"] / prices.trial if prices.trial else 0.0
    outlook, room = Outlook(noise=measured.noise, reflection_trials=reflection_trials, attempt=attempt), None
    if seen := [qualities[task] for task in searched if task in qualities]:
        # Full marks end a search at once, but only if no task that has not run yet falls short.
        quality = round(fmean(seen), 9)
        outlook = replace(outlook, quality=quality if len(seen) == len(searched) else min(quality, _NEARLY_PERFECT))
        room = 1 - quality
    found = plan(inputs.tasks, inputs.config, width=width, affordable=ledger.affordable(), outlook=outlook)
    return Prospect(inputs, measured, width, ledger, outlook, room, found)


def prospect_within_budget(inputs: Inputs, known: Precedent) -> Prospect:
    """Before a run starts. Raises if it must not."""
    config = inputs.config
    if not inputs.scope.editable_in(inputs.artifact):
        raise InputError(
            f"skillopt.edit matches no text file, so nothing could be changed. Add {inputs.artifact.entry}."
        )
    width = known.run.width if known.run else config.search.width or default_width(config.farm.slots or DEFAULT_SLOTS)
    found = prospect(known.planned(inputs), known.measured, width, known.attempt)
    require_budget("optimize", inputs, known, found.plan.minimum_trials, "a baseline, one proposal and the verdict")
    return found


def require_startable(inputs: Inputs, store: Path | None) -> None:
    """Refuses what a run would, as cheaply as it can."""
    prospect_within_budget(inputs, precedent(_request(inputs, None, store, fresh=False)))


def forecast_optimize(
    inputs: Inputs, out: Path | None, store: Path | None, *, fresh: bool = False, eval_command: str = EVAL_COMMAND
) -> Forecast:
    runs = range(POLICIES[inputs.config.search.policy].runs_per_task(inputs.config))
    baseline = [(task, run) for task in roles(inputs.tasks, inputs.config).searched for run in runs]
    known = precedent(_request(inputs, out, store, fresh=fresh), baseline, confirm=True)
    found = prospect_within_budget(inputs, known)
    planned = found.plan
    trials = {"search": planned.search_trials, "verdict": planned.verdict_trials}
    shown = forecast(
        "optimize", inputs, known, trials, eval_command=eval_command, edits=planned.edits, width=found.width
    )
    shown.detectable_gain, shown.scope = (
        min(1.0, planned.detectable_gain) if planned.verdict_trials else None,
        planned.scope,
    )
    if not known.reuse.finished and (warning := found.warning):
        shown.warnings.append(warning)
    return shown


def _request(inputs: Inputs, out: Path | None, store: Path | None, *, fresh: bool) -> RunRequest:
    store = store or DEFAULT_STORE
    out_dir, _ = choose_out_dir(inputs.target, inputs.source, inputs.config, inputs.answer_key, out, store)
    return RunRequest("optimize", inputs, store, fresh, progress=False, hidden=[out_dir])
