"""The numbers past which a run cannot work. They apply to what a user gives, and not to a stored run."""

from collections.abc import Iterator
from operator import attrgetter

from skillopt.config.settings import Config

_LEAST_USD = 1e-6
_ANY = 1e100  # above whatever stands for "no limit", and far from where sums and quotients overflow
_RANGES = {
    "budget.max_usd": (_LEAST_USD, _ANY),
    "budget.trial_usd": (_LEAST_USD, _ANY),
    "budget.max_trials": (0, _ANY),
    "skillopt.max_iterations": (0, _ANY),
    "optimization.trial_timeout": (0, _ANY),
    "optimization.runs_per_task": (0, 100_000),  # each run of a grid is held in memory
    "farm.slots": (0, _ANY),
}


def out_of_range(config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each such key, with what is wrong."""
    found = [(tuple(key.split(".")), attrgetter(key)(config), *limits) for key, limits in _RANGES.items()]
    for name, dimension in config.quality_dimensions.items():
        found.append((("quality_dimensions", name, "weight"), dimension.weight, 0, _ANY))
    for key, value, least, most in found:
        if value is not None and value > most:
            yield key, f"should be at most {most:g}"
        elif value is not None and value < least:
            yield key, f"should be at least {least:f}"
