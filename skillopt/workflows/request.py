"""What a command asks of a session."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.measure.keys import places_that_differ
from skillopt.reflect.coverage import MAP_SYSTEM
from skillopt.reflect.prompt import reflection_system
from skillopt.reflect.rewrites import REWRITE_SYSTEM
from skillopt.search.improve import SEARCH_VERSION
from skillopt.shorten.shorten import SHORTENING_VERSION
from skillopt.workflows.inputs import Inputs

Kind = Literal["optimize", "eval", "compare", "gate"]


@dataclass(frozen=True)
class RunRequest:
    kind: Kind
    inputs: Inputs
    store: Path
    fresh: bool
    progress: bool
    hidden: Sequence[Path] = ()  # from trials, beside the store and the answer key: `sides`, then `out`
    after: Artifact | None = None  # a comparison's B
    vs_no_skill: bool = False
    wait: bool = False  # for a usage limit to end
    side_names: Sequence[str] = ()  # A and B, as the user knows them

    @property
    def sides(self) -> Sequence[Path]:
        """A and B of a comparison."""
        return self.hidden[:2] if self.after else ()

    @property
    def out(self) -> Path | None:
        return next(iter(self.hidden[len(self.sides) :]), None)

    @property
    def variant(self) -> object:
        if self.after is None:
            return self.vs_no_skill if self.kind == "eval" else None
        other = self.inputs.other_runner
        return (self.after.digest, places_that_differ(self.inputs.config.runner, other)) if other else self.after.digest

    @property
    def method(self) -> str:
        if self.kind != "optimize":
            return ""
        if self.inputs.config.search.goal == "shorter":
            return digest(SHORTENING_VERSION, MAP_SYSTEM, REWRITE_SYSTEM)
        return digest(SEARCH_VERSION, reflection_system(self.inputs.target))
