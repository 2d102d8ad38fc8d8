"""On which prompts the skill loaded, and whether it should have."""

from collections import Counter
from dataclasses import dataclass

from skillopt.report.page.trials import PageColumn, PageTrial, PageTrials, TaskTrials


@dataclass(frozen=True)
class LoadingRow:
    task: TaskTrials
    trials: list[PageTrial]  # in which the agent had the skill and ran

    @property
    def is_wanted(self) -> bool:
        """A task that does not say is one for the skill."""
        return self.task.record is None or self.task.record.should_trigger is not False

    def counts(self, side: PageColumn) -> tuple[int, int]:
        """The runs in which it loaded, and all of them."""
        loads = [_loaded(trial) for trial in self.trials if trial.side == side]
        return sum(loads), len(loads)

    def wrong(self, side: PageColumn | None = None) -> list[PageTrial]:
        return [trial for trial in self.trials if _loaded(trial) != self.is_wanted and side in (None, trial.side)]

    @property
    def taken_by(self) -> list[tuple[str, int]]:
        """The other skills that loaded where it did not, each with its number of runs."""
        records = (trial.record for trial in self.trials if trial.record and not trial.record.skill_loaded)
        return Counter(name for record in records for name in record.other_skills).most_common()


class Loading:
    def __init__(self, trials: PageTrials, *, has_skill_before: bool) -> None:
        self._sides = [side for side in trials.sides if has_skill_before or side != "before"]
        self.rows: dict[str, LoadingRow] = {}
        for task in trials.with_runs:
            columns = (column for column in task.columns if column.side in self._sides)
            if ran := [trial for column in columns for trial in column.trials if trial.record]:
                self.rows[task.name] = LoadingRow(task, ran)

    @property
    def listed(self) -> list[LoadingRow]:
        """Each task on which it ever stayed out or should have. Those that the later side gets wrong come first."""
        rows = (row for row in self.rows.values() if row.wrong() or not row.is_wanted)
        return sorted(rows, key=lambda row: (-len(row.wrong("after")), -len(row.wrong())))

    @property
    def listed_sides(self) -> list[PageColumn]:
        found = {trial.side for row in self.listed for trial in row.trials}
        return [side for side in self._sides if side in found]

    def unwanted(self, side: PageColumn) -> tuple[int, int]:
        """Of the runs in which it should stay out: those in which it loaded, and all of them."""
        counts = [row.counts(side) for row in self.rows.values() if not row.is_wanted]
        return sum(loaded for loaded, _ in counts), sum(runs for _, runs in counts)


def _loaded(trial: PageTrial) -> bool:
    return trial.record is not None and trial.record.skill_loaded
