"""What pairs of runs say of one finding, and when more of them are worth their price.

The evidence is an e-value: it starts at 1, and if both sides meet the finding equally often, whatever that rate is,
the chance that it ever reaches n is at most 1/n. So it may be looked at after every pair.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

FALSE_ALARMS = 0.05  # the most, for a whole change
FIRST_PAIRS = 2
_SPARE_PAIRS = 4  # for each screening run: what a suspect may take beyond the fewest pairs that could confirm it
_WORTH_PURSUING = 0.35  # by how much the share of runs that miss it must have risen
_MET_BEFORE, _MET_AFTER = 0.95, 0.2  # the regression that the evidence grows fastest for


def pair_evidence(met_before: bool, met_after: bool) -> float:
    """How much likelier these two runs are in that regression than with both sides at its mean rate."""

    def chance(met: bool, rate: float) -> float:
        return rate if met else 1 - rate

    alike = (_MET_BEFORE + _MET_AFTER) / 2
    regressed = chance(met_before, _MET_BEFORE) * chance(met_after, _MET_AFTER)
    return regressed / (chance(met_before, alike) * chance(met_after, alike))


def _pairs_to_reach(bar: float, evidence: float = 1.0) -> int:
    """If each goes against the change."""
    return max(0, math.ceil(math.log(bar / evidence, pair_evidence(True, False))))


@dataclass(frozen=True)
class Tally:
    """One finding that the screening missed. That chose it, so only the later pairs are evidence."""

    screened: int
    screen_misses: int
    pairs: int = 0
    misses_before: int = 0
    misses_after: int = 0
    evidence: float = 1.0

    def with_pair(self, met_before: bool, met_after: bool) -> Self:
        return replace(
            self,
            pairs=self.pairs + 1,
            misses_before=self.misses_before + (not met_before),
            misses_after=self.misses_after + (not met_after),
            evidence=self.evidence * pair_evidence(met_before, met_after),
        )

    @property
    def looks_worse(self) -> bool:
        if not self.pairs:
            return True
        after = (self.screen_misses + self.misses_after) / (self.screened + self.pairs)
        before = self.misses_before / self.pairs
        return after - before >= _WORTH_PURSUING


@dataclass(frozen=True)
class Rule:
    suspects: int  # the tasks that share the chance of a false alarm
    screening_runs: int

    @property
    def bar(self) -> float:
        """The evidence that confirms a task."""
        return max(1, self.suspects) / FALSE_ALARMS

    def pairs_to_confirm(self, evidence: float) -> int:
        return _pairs_to_reach(self.bar, evidence)

    def pairs_due(self, evidence: float, done: int, findings: int = 1) -> int:
        """As many as could confirm it, or none if that would take too many. `findings` dilute one that is lost."""
        most = _pairs_to_reach(self.bar * findings) + _SPARE_PAIRS * self.screening_runs
        due = self.pairs_to_confirm(evidence) if done else FIRST_PAIRS
        return due if done + due <= most else 0

    def chance_to_catch(self, miss_rate: float) -> float:
        """Of a finding that was always met, and is now the only one that its task misses."""

        def chances(runs: int) -> list[float]:
            return [math.comb(runs, n) * miss_rate**n * (1 - miss_rate) ** (runs - n) for n in range(runs + 1)]

        @cache
        def caught(screen_misses: int, pairs: int, misses: int) -> float:
            evidence = pair_evidence(True, False) ** misses * pair_evidence(True, True) ** (pairs - misses)
            if evidence >= self.bar:
                return 1.0
            tally = Tally(self.screening_runs, screen_misses, pairs, 0, misses, evidence)
            due = self.pairs_due(evidence, pairs) if tally.looks_worse else 0
            outcomes = enumerate(chances(due)) if due else ()
            return sum(chance * caught(screen_misses, pairs + due, misses + more) for more, chance in outcomes)

        return sum(
            chance * caught(misses, 0, 0) for misses, chance in enumerate(chances(self.screening_runs)) if misses
        )

    def miss_rate_caught(self, power: float) -> float:
        """The lowest, in steps of 5%, that is caught at least so often."""
        return next((step / 20 for step in range(1, 20) if self.chance_to_catch(step / 20) >= power), 1.0)
