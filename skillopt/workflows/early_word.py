"""Tells a user what the run's budget can prove as soon as that is known, while stopping still saves money."""

from dataclasses import replace

from skillopt.search.ceiling import Ceiling
from skillopt.workflows.measured import Measured
from skillopt.workflows.planning import Prospect, prospect
from skillopt.workflows.session import Session


class EarlyWord:
    def __init__(self, session: Session, by_store: Prospect) -> None:
        self._session = session
        self._by_store = by_store
        self._has_warned = False

    def before_spending(self) -> None:
        """Its warning stays out of the result, which must not depend on what else the store holds."""
        progress, found = self._session.progress, self._by_store
        progress.expected_trials = found.trials
        if found.room is not None:
            progress.say(found.summary)
            if warning := found.warning:
                self._has_warned = True
                progress.show_warning(warning)

    def after_baseline(self) -> None:
        session, progress, found = self._session, self._session.progress, self.by_own_trials()
        if session.planned.search.stops_at_ceiling and Ceiling(session.grid.scores.values()).is_reached:
            return  # the run ends here, and says so itself
        if self._by_store.room is None and found.room is not None:
            progress.expected_trials = found.trials
            progress.say(found.summary)
        if warning := found.warning:
            progress.warnings.append(warning)
            if not self._has_warned:
                progress.show_warning(warning)

    def by_own_trials(self) -> Prospect:
        session, inputs = self._session, self._by_store.inputs
        measured = Measured.by_scores(inputs.artifact.id, session.grid.scores.values())
        return prospect(replace(inputs, config=session.planned), measured, session.run.width, session.run.attempt)
