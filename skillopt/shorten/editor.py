"""The reflection model and the stored traces, as the search for a shorter version asks for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.core.tasks import Task
from skillopt.core.trace import to_steps
from skillopt.measure.cells import Score
from skillopt.reflect.coverage import Coverage, map_sections
from skillopt.reflect.opened import opened_files
from skillopt.reflect.questions import Questions
from skillopt.reflect.rewrites import Rewrite, rewrite_sections
from skillopt.store.store import Store
from skillopt.targets.sections import FileSection


@dataclass(frozen=True)
class ModelEditor:
    questions: Questions
    store: Store
    entry: str
    reads_on_demand: bool
    guidance: str

    def map(self, sections: Sequence[FileSection], tasks: Sequence[Task]) -> list[Coverage]:
        return map_sections(sections, tasks, self.questions)

    def rewrite(self, sections: Sequence[FileSection], movable_from: str | None) -> list[Rewrite]:
        return rewrite_sections(sections, self.questions, movable_from=movable_from, guidance=self.guidance)

    def files_read(self, score: Score, paths: Sequence[str]) -> Sequence[str]:
        """A run in which the skill did not load does as well with any of its text deleted."""
        if not (score.record and score.record.skill_loaded):
            return []
        others = [path for path in paths if path != self.entry]
        trial = self.store.trial(score.trial_id) if self.reads_on_demand and others else None
        return [self.entry, *(opened_files(to_steps(trial.trace), others) if trial else others)]
