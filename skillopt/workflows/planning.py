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
    EVAL_COMMAND,
    cap_for,
    forecast,
    require_budget,
    smallest_above,
    unspent_ledger,
)
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured
from skillopt.workflows.offers import offers
from skillopt.workflows.output import choose_out_dir
from skillopt.workflows.precedent import Precedent, precedent
from skillopt.workflows.request import RunRequest
from skillopt.workflows.shortening import planned_shortening, require_shortenable

_MOST_TRIALS_ADVISED = 2000
_PRICE_MARGIN = 1.1  # the price may rest on a few trials
_NEARLY_PERFECT = 0.99
_TELLING_REPEATS = 4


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
        found, price = self.plan, self._known_price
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
                f"The original scores {1 - room:.2f}, which leaves no room for a gain that could be proven. "
                f"{offers(self.inputs, self.measured, self.outlook)} {self._at_the_ceiling}"
            )
        if affordable < found.minimum_trials or not found.verdict_trials:
            return f"The budget covers about {plural(affordable, 'trial')}, too few for an edit and a verdict. {advice}"
        return (
            f"The budget is unlikely to prove anything: its verdict needs a gain of about {found.detectable_gain:.2f}, "
            f"and the original's score of {1 - room:.2f} leaves room for {room:.2f}. {advice}"
        )

    @property
    def _at_the_ceiling(self) -> str:
        if self.inputs.config.search.stops_at_ceiling:
            return "A run stops after its baseline, unless that finds something to mend."
        return "A run goes on all the same, until Ctrl-C or its cap."

    @property
    def _price(self) -> float:
        return self.ledger.expected.trial

    @property
    def _known_price(self) -> str:
        return "an unknown price" if self.ledger.expected.unpriced else dollars(self._price)

    @property
    def _most_trials(self) -> int:
        return max(_MOST_TRIALS_ADVISED, 4 * self.plan.minimum_trials)

    def _can_prove(self, affordable: int) -> bool:
        inputs, trials = self.inputs, min(affordable, self._most_trials)
        found = plan(inputs.tasks, inputs.config, width=self.width, affordable=trials, outlook=self.outlook)
        fits = affordable >= found.minimum_trials and found.verdict_trials > 0
        return fits and found.detectable_gain <= (self.room or 0.0)

    def _larger_budget(self, trials: int) -> str:
        return (
            f"Proving a gain that fills the room takes {plural(trials, 'trial')}, for about "
            f"{dollars(trials * self._price)}: pass {self._settings_for(trials)}, or more for a smaller gain. "
            "Trials are kept."
        )

    def _settings_for(self, trials: int) -> str:
        budget = self.inputs.config.budget
        cap = cap_for("optimize", self.inputs, self.measured, math.ceil(trials * _PRICE_MARGIN))
        settings = [f"--set budget.max_usd={cap}"] * (cap > budget.max_usd)
        settings += [f"--set budget.max_trials={trials}"] * ((budget.max_trials or trials) < trials)
        return " ".join(settings)


class ShorterProspect(Prospect):
    """Its plan's detectable gain is the margin that the verdict can prove."""

    @property
    def summary(self) -> str:
        return (
            f"Plan, at {self._known_price} a trial: about {plural(self.plan.search_trials, 'trial')} to find what can "
            f"go, and {self.plan.verdict_trials} for the verdict."
        )

    @property
    def warning(self) -> str:
        """Until runs have been repeated, only if even steady ones could not rule out the margin."""
        margin = self.inputs.config.verdict.margin
        outlook = self.outlook if self.measured.evidence.repeats >= _TELLING_REPEATS else replace(self.outlook, noise=0)

        def provable(affordable: int) -> float:
            return planned_shortening(self.inputs, affordable, outlook).detectable_gain

        affordable = self.ledger.affordable()
        if provable(affordable) < margin:
            return ""
        trials = smallest_above(affordable, lambda more: more >= self._most_trials or provable(more) < margin)
        larger = f"{self._settings_for(trials)}, for about {dollars(trials * self._price)} in all, or "
        return (
            f"The budget covers about {plural(affordable, 'trial')}, which are unlikely to rule out a loss of "
            f"{margin:g}. Pass {larger * (trials < self._most_trials)}--set verdict.margin="
            f"{min(0.5, math.floor(100 * provable(affordable) + 1) / 100):g}. Or go on, and add runs to the verdict "
            "later with `skillopt verdict --more`."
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
    if inputs.config.search.goal == "shorter":
        found = planned_shortening(inputs, ledger.affordable(), outlook)
        return ShorterProspect(inputs, measured, width, ledger, outlook, room, found)
    found = plan(inputs.tasks, inputs.config, width=width, affordable=ledger.affordable(), outlook=outlook)
    return Prospect(inputs, measured, width, ledger, outlook, room, found)


def prospect_within_budget(inputs: Inputs, known: Precedent) -> Prospect:
    """Before a run starts. Raises if it must not."""
    config = inputs.config
    if not inputs.scope.editable_in(inputs.artifact):
        raise InputError(
            f"skillopt.edit matches no text file, so nothing could be changed. Add {inputs.artifact.entry}."
        )
    if config.search.goal == "shorter":
        require_shortenable(inputs)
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
    if inputs.config.search.goal == "shorter":
        shown.provable_margin, shown.detectable_gain, shown.edits = shown.detectable_gain, None, None
    if not known.reuse.finished and (warning := found.warning):
        shown.warnings.append(warning)
    return shown


def _request(inputs: Inputs, out: Path | None, store: Path | None, *, fresh: bool) -> RunRequest:
    store = store or DEFAULT_STORE
    out_dir, _ = choose_out_dir(inputs.target, inputs.source, inputs.config, inputs.answer_key, out, store)
    return RunRequest("optimize", inputs, store, fresh, progress=False, hidden=[out_dir])
