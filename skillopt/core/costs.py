"""Dollars, of which some may be unknown."""


def add_costs(*costs: float | None) -> float | None:
    """A sum with an unknown part is unknown."""
    known = [cost for cost in costs if cost is not None]
    return sum(known, 0.0) if len(known) == len(costs) else None
