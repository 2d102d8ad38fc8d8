"""Which models really answered. An alias can move, and the Claude CLI can fall back to another model."""

from collections.abc import Iterable

from skillopt.measure.progress import Progress


class Answerers:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._models: dict[str, set[str]] = {}

    @property
    def by_role(self) -> dict[str, list[str]]:
        return {role: sorted(models) for role, models in sorted(self._models.items()) if models}

    def saw(self, role: str, models: Iterable[str]) -> None:
        """Stored results count too: the result rests on them."""
        seen = self._models.setdefault(role, set())
        seen.update(filter(None, models))
        if len(seen) > 1:
            self._progress.warn_once(
                f"models/{role}",
                f"More than one model answered as the {role}: {', '.join(sorted(seen))}. A fallback, or an alias that "
                "has moved, does that, and the scores then mix them. Name the model in full and pass --fresh.",
            )
