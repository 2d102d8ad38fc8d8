"""Finds what a skill needs beyond its own folder."""

from collections.abc import Sequence
from pathlib import Path

from skillopt.core.surroundings import Surroundings
from skillopt.workflows.inputs import Inputs


def surroundings_of(inputs: Inputs, hidden: Sequence[Path]) -> Surroundings:
    """Nothing at or under `hidden` is part of them."""
    return Surroundings()
