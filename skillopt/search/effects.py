"""The edits and runs of a search, and the model of them as it stands."""

from collections.abc import Sequence

from skillopt.search.fit import Fit, Spreads
from skillopt.search.observations import Edits, Observation, Observations
from skillopt.search.terms import Aim

MOST_FITS = 3  # each rests on the noise that the one before it found


class Effects:
    def __init__(self, tasks: Sequence[str]) -> None:
        self.observed: dict[str, list[Observation]] = {task: [] for task in tasks}
        self._aims: list[Aim] = []
        self._centre: Edits = frozenset()
        self._fit: Fit | None = None
        self._spreads = Spreads()

    def add_edit(self, aim: Aim) -> None:
        self._aims.append(aim)
        self._fit = None

    def observe(self, observation: Observation) -> None:
        self.observed[observation.score.cell.task].append(observation)
        self._fit = None

    def centre_on(self, edits: Edits) -> None:
        """From the next fit on, an edit's gain is that beside these."""
        self._centre = edits

    @property
    def fit(self) -> Fit:
        if self._fit is None:
            seen = Observations(self.observed, len(self._aims))
            for _ in range(MOST_FITS):
                self._fit = Fit([*self.observed], seen, self._aims, self._centre, self._spreads)
                self._spreads = self._fit.spreads
                if self._fit.is_settled:
                    break
        assert self._fit
        return self._fit
