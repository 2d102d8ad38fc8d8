"""Tells a user what the run's budget can prove as soon as that is known, while stopping still saves money."""

from dataclasses import replace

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
        session, inputs, progress = self._session, self._by_store.inputs, self._session.progress
        measured = Measured.by_scores(inputs.artifact.id, session.grid.scores.values())
        found = prospect(replace(inputs, config=session.planned), measured, session.run.width, session.run.attempt)
        if self._by_store.room is None and found.room is not None:
            progress.expected_trials = found.trials
            progress.say(found.summary)
        if warning := found.warning:
            progress.warnings.append(warning)
            if not self._has_warned:
                progress.show_warning(warning)
