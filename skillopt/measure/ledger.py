"""The plan for one cap over agent, judge and reflection.

It counts results alone, a reused one at its recorded cost, so a replay decides as the first run did and no failure
changes a decision. What is really paid is in the Account.
"""

import math
import sys
from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

from skillopt.agents.kinds import agent_model
from skillopt.config.settings import DEFAULT_MODEL, Config, RunnerConfig
from skillopt.core.costs import add_costs
from skillopt.models.prices import estimate_usd
from skillopt.models.route import CLI_PREFIX

Role = Literal["agent", "judge", "reflection"]

# Input and output tokens, with cache reads at their discount. They serve until a run has costs of its own.
_TYPICAL_TOKENS: dict[Role, tuple[int, int]] = {
    "agent": (25_000, 2_500),
    "judge": (8_000, 700),
    "reflection": (20_000, 1_500),
}
_LONGEST_JUDGMENT = 4  # times a typical one
_TELLING_TRIALS = 4  # with fewer, the dearest so far says little about the next
_DEAREST_MARGIN = 1.1
_FOR_FAILURES = 0.03  # of the cap: the account also pays for failed attempts, which no plan counts
# Standard deviations of a grid's price. A skipped run can leave a verdict undecided, and only ends a search.
_VERDICT_MARGIN, _SEARCH_MARGIN = 2.0, 1.0
_NO_VARIANCE = 1e-12  # up to this, it comes from floating point


@dataclass(frozen=True)
class Prices:
    """Dollars per call. A model with no known price counts against the cap at the default model's."""

    usd: dict[Role, float]
    unpriced: tuple[str, ...]
    dearest_trial: float | None = None  # for a forecast, of those that were measured

    @property
    def trial(self) -> float:
        return self.usd["agent"] + self.usd["judge"]


def models_by_role(config: Config) -> dict[Role, str]:
    return {"agent": config.runner.model, "judge": config.judge.model, "reflection": config.skillopt.model}


def estimate(config: Config, roles: tuple[Role, ...], other_runner: RunnerConfig | None = None) -> Prices:
    """With two agents, as in a comparison of models, half of the trials are each one's."""
    usd: dict[Role, float] = dict.fromkeys(_TYPICAL_TOKENS, 0.0)
    unpriced = []
    agents = [agent_model(runner).model for runner in (config.runner, other_runner) if runner]
    for role in roles:
        models = agents if role == "agent" else [models_by_role(config)[role]]
        for model in models:
            price = estimate_usd(model, *_TYPICAL_TOKENS[role])
            if price is None:
                unpriced.append(model.removeprefix(CLI_PREFIX) if role == "agent" else model)
                price = estimate_usd(DEFAULT_MODEL, *_TYPICAL_TOKENS[role])
            usd[role] += min(math.inf if price is None else price, config.budget.trial_allowance) / len(models)
    return Prices(usd, tuple(dict.fromkeys(unpriced)))


class Ledger:
    def __init__(self, config: Config, expected: Prices, raised_usd: float = 0.0) -> None:
        """`raised_usd` is a higher cap that the run was given after it had started."""
        self._budget = config.budget
        self.planned_usd = config.budget.max_usd
        self._raised_usd = raised_usd
        self.expected = expected
        self.trials = 0
        self.counted = 0.0
        self.by_role: dict[Role, float | None] = dict.fromkeys(_TYPICAL_TOKENS, 0.0)
        self._on_trials = self._squares = 0.0
        self._dearest_trial = 0.0
        self._held_trials = 0

    @property
    def reservation(self) -> float:
        """Set aside before a trial starts: the agent's allowance and a long judgment."""
        judgment = min(_LONGEST_JUDGMENT * self.expected.usd["judge"], self._budget.trial_allowance)
        return max(self._budget.trial_allowance + judgment, self._dearest_trial)

    def room_usd(self, *, with_raise: bool = False) -> float:
        """What a grid may reserve. A raise lets more of the planned trials run, and changes no plan.

        The trial that starts last needs less than a reservation, so the difference is lent. Those in flight
        keep their whole one, or else the order of their arrival could decide where the grid ends.
        """
        cap = max(self.planned_usd, self._raised_usd) if with_raise else self.planned_usd
        return self._free_usd(cap) + (self.reservation - self._start_usd)

    @property
    def trial_limit(self) -> float:
        return (self._budget.max_trials or math.inf) - self._held_trials

    def hold_back(self, trials: int) -> None:
        self._held_trials = trials

    def affordable(self) -> int:
        """So many that a grid of them all is rarely cut short, given how prices have varied."""
        spare = self._free_usd(self.planned_usd) - self._start_usd  # for the trials before the last
        if spare < 0:
            return 0
        margin = _SEARCH_MARGIN if self._held_trials else _VERDICT_MARGIN
        by_price = math.floor(spare / self._trial_price) + 1
        if self._spread:
            counts = range(min(by_price, sys.maxsize))
            by_price = bisect_right(counts, spare, key=lambda trials: self._price_of(trials, margin))
        return max(0, int(min(by_price, self.trial_limit - self.trials)))

    def countable(self, role: Role, usd: float | None) -> float:
        return self.expected.usd[role] if usd is None else usd

    def charge_trial(self, agent_usd: float | None, judge_usd: float | None) -> None:
        usd = self.countable("agent", agent_usd) + self.countable("judge", judge_usd)
        self.trials += 1
        self.counted += usd
        self._on_trials += usd
        self._squares += usd * usd
        self._dearest_trial = max(self._dearest_trial, usd)
        self.report("agent", agent_usd)
        self.report("judge", judge_usd)

    def charge_reflection(self, usd: float | None) -> None:
        self.counted += self.countable("reflection", usd)
        self.report("reflection", usd)

    def report(self, role: Role, usd: float | None) -> None:
        """Shows a cost in the result without letting it steer the run."""
        self.by_role[role] = add_costs(self.by_role[role], usd)

    @property
    def _trial_price(self) -> float:
        price = self._on_trials / self.trials if self.trials else self.expected.trial
        return max(price, 1e-6)  # a free model still needs a finite count

    @property
    def _spread(self) -> float:
        """The standard deviation of a trial's price."""
        if self.trials < 2:
            return 0.0
        variance = (self._squares - self._on_trials**2 / self.trials) / (self.trials - 1)
        return math.sqrt(variance) if variance > _NO_VARIANCE else 0.0

    def _price_of(self, trials: int, margin: float) -> float:
        """The mean price is itself an estimate. Its error counts as far as one grid can outrun it."""
        variances = trials * (1 + min(1.0, trials / max(self.trials, 1)))
        return trials * self._trial_price + margin * self._spread * math.sqrt(variances)

    @property
    def _last_trial_usd(self) -> float:
        """What must be left for a run's last trial, so that the account can pay for it and its judgment."""
        dearest = self._dearest_trial if self.trials >= _TELLING_TRIALS else self.expected.dearest_trial
        if dearest is None:
            return self.reservation
        return min(self.reservation, max(_DEAREST_MARGIN * dearest, _FOR_FAILURES * self.planned_usd))

    @property
    def _start_usd(self) -> float:
        """What must be free for a trial to start. A dear one of the search is covered by the verdict's margin."""
        return min(self._trial_price, self.reservation) if self._held_trials else self._last_trial_usd

    def _free_usd(self, cap_usd: float) -> float:
        held = self._held_trials
        held_usd = self._price_of(held - 1, _VERDICT_MARGIN) + self._last_trial_usd if held else 0.0
        return cap_usd - self.counted - held_usd
