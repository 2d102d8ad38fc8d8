"""How many trials a sum of money adds to a verdict, at the price of those that it has."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean, pvariance

from skillopt.config.settings import BudgetConfig
from skillopt.core.errors import InputError
from skillopt.core.figures import Verdict
from skillopt.core.text import dollars
from skillopt.measure.ledger import Ledger, estimate
from skillopt.store.records import TrialEntry
from skillopt.verdict.shorter import pair_trials
from skillopt.verdict.top_up import advised_top_up, smallest_top_up
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.session import roles_needed

MOST_TRIALS = 1000  # of one top-up, however cheap they are
_MARGIN = 2.0  # standard deviations of the bill; a top-up that its cap cuts short may end undecided
_MOST_CENTS = 10**9


def parse_usd(text: str) -> float:
    try:
        usd = float(text.strip().removeprefix("$"))
    except ValueError:
        usd = math.nan
    if not 0 < usd < math.inf:
        shell = " In a shell, leave out the $ or put single quotes around it." * (not text.strip())
        raise InputError(f"--more {text!r}: give the dollars to spend as a number above 0, as in --more 5.{shell}")
    return usd


class Pricing:
    """Of further trials, from a verdict's own."""

    def __init__(self, inputs: Inputs, earlier: Iterable[TrialEntry]) -> None:
        self._config = inputs.config
        expected = estimate(inputs.config, roles_needed("compare", inputs), inputs.other_runner)
        by_side: dict[str, list[float]] = {}  # two models may differ tenfold
        for entry in earlier:
            if entry.status != "skipped":
                usd = expected.trial if entry.cost_usd is None else entry.cost_usd
                by_side.setdefault(entry.purpose, []).append(usd)
        self._paid = [usd for side in by_side.values() for usd in side]
        self._mean = fmean(map(fmean, by_side.values()))
        self._deviation = math.sqrt(fmean(map(pvariance, by_side.values())))
        # The top-up's account starts without prices of its own, and a list price may be more than the whole amount.
        scale = self._mean / expected.trial if expected.trial else 1.0
        measured = {role: usd * scale for role, usd in expected.usd.items()}
        self._expected = replace(expected, usd=measured, dearest_trial=max(self._paid))

    def ledger(self, usd: float) -> Ledger:
        """It counts the earlier trials too. An agent keeps the allowance that it had in the run."""
        budget = BudgetConfig(max_usd=usd + sum(self._paid), trial_usd=self._config.budget.trial_allowance)
        return Ledger(self._config.model_copy(update={"budget": budget}), self._expected)

    def trials_for(self, usd: float, verdict: Verdict) -> int:
        """Trials that cost nothing are added in the advised number."""
        smallest, advised = smallest_top_up(verdict), advised_top_up(verdict)
        most = max(smallest, MOST_TRIALS if self._mean else min(advised, MOST_TRIALS))
        if (trials := self._affordable(usd, most)) >= smallest:
            return trials - trials % pair_trials(verdict.margin)
        better = f" The advised {advised} take --more {self.usd_for(advised):.2f}." if advised > smallest else ""
        raise InputError(
            f"--more {usd:g} is too little. The smallest top-up of this verdict is {smallest} trials, at about "
            f"{dollars(self._mean)} each and a margin: pass --more {self.usd_for(smallest):.2f} or more.{better}"
        )

    def _affordable(self, usd: float, most: int) -> int:
        ledger = self.ledger(min(usd, _MOST_CENTS / 100))
        for paid in self._paid:
            ledger.charge_trial(paid, 0.0)
        return bisect_right(range(1, min(most, ledger.affordable()) + 1), usd, key=self._high_bill)

    def _high_bill(self, trials: int) -> float:
        """A top-up can be many times its verdict, and the error of the measured mean repeats in every trial."""
        return trials * self._mean + _MARGIN * self._deviation * math.sqrt(trials + trials**2 / len(self._paid))

    def usd_for(self, trials: int) -> float:
        """In whole cents."""
        return (
            bisect_left(range(_MOST_CENTS), trials, lo=1, key=lambda cents: self._affordable(cents / 100, trials)) / 100
        )
