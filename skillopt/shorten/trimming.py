"""The search for a shorter version: each trial runs many cuts at once, and the findings that fail show which matter."""

import random
from collections.abc import Collection, Sequence

import numpy as np

from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Score, Stage
from skillopt.search.fit import DIGITS
from skillopt.search.runs import Runs
from skillopt.shorten.blame import THE_REST, Blame, Cuts, Sighting, indicator_rows
from skillopt.shorten.options import Editor, Option
from skillopt.targets.cuts import with_cuts

BATCH = 6  # trials that run at once
MIXTURES = 48  # drawn for each batch, to choose from
BOLDNESS = (0.5, 0.8, 1.5, 2.5)  # of a draw; a cut that is sure to be harmless is in it with this chance
LEAST_PROMISE = 0.01  # of a run, in findings cleared; under it the search has nothing left to learn
MOST_RISK = 0.15  # of one cut, in findings that it is expected to lose in a run of every task
MOST_TOTAL_RISK = 0.4
STYLE_DROP = 0.1  # beside a run of the original that meets the same findings and checks


class Trimming:
    def __init__(
        self,
        original: Artifact,
        options: Sequence[Option],
        tasks: Sequence[Task],
        baseline: Sequence[Score],
        *,
        runs: Runs,
        editor: Editor,
        seed: int,
    ) -> None:
        self.cuts = [cut for option in options for cut in option.cuts]
        self.tried: dict[Cuts, Artifact] = {}
        self.rounds = 0
        self.has_failures = False  # of the agent, with some cut
        self._original, self._runs, self._editor = original, runs, editor
        self._random = random.Random(f"cuts {seed}")
        self._exercised_by = [option.tasks for option in options for _ in option.cuts]
        self._given_up = [option.is_given_up for option in options for _ in option.cuts]
        self._read: dict[str, set[str]] = {}  # by task, the files that any of its runs read
        scored = [score for score in baseline if score.quality is not None]
        self._first_runs = {score.cell.task: score for score in scored if score.status == "scored"}
        flawless = [score.quality or 0.0 for score in self._first_runs.values() if all(score.criteria)]
        self._usual = mean(flawless) if flawless else 0.0
        outcomes = [met for score in scored for met in score.criteria]
        coverage = [option.coverage for option in options for _ in option.cuts if option.coverage]
        self.blame = Blame(tasks, self.cuts, coverage, missed=outcomes.count(False) / (len(outcomes) + 4))
        self._observe([(frozenset(), score) for score in baseline])

    def search(self, most_trials: int) -> None:
        while (left := min(self._runs.replan(), most_trials - self._runs.spent)) > 0:
            if not (batch := self._batch(min(BATCH, left))):
                return
            self.rounds += 1
            for cuts, _ in batch:
                self.tried.setdefault(cuts, self.version(cuts))
            scores = self._runs.add([(self.tried[cuts], task) for cuts, task in batch], Stage(self.rounds, "mutant"))
            self._observe([(cuts, score) for (cuts, _), score in zip(batch, scores, strict=True)])
            if self._runs.out_of_budget:
                return

    def version(self, cuts: Cuts) -> Artifact:
        return with_cuts(self._original, [self.cuts[number] for number in sorted(cuts)])

    def leader(self) -> Cuts:
        """Cuts are taken in the order of text saved for risk added. A rewrite stands in where a deletion is refused."""
        chosen, risk = frozenset[int](), 0.0
        waiting = [number for number in range(len(self.cuts)) if self.runs_of(number)]
        while waiting:
            versions = [self._with(chosen, number) for number in waiting]
            risks = self.blame.risks(indicator_rows(versions, len(self.cuts)))
            savings = np.array([self._saving(version) - self._saving(chosen) for version in versions])
            is_fit = (risks - risk <= MOST_RISK) & (risks <= MOST_TOTAL_RISK) & (savings > 0)
            if not is_fit.any():
                break
            best = int(np.where(is_fit, savings / (np.maximum(risks - risk, 0) + 0.01), 0).round(DIGITS).argmax())
            chosen, risk = versions[best], float(risks[best])
            waiting.pop(best)
        return chosen

    def runs_of(self, number: int) -> int:
        """In which the cut counted, on a task that exercises it; on any, if the user gave up untested text."""
        tasks = self._exercised_by[number] or self.blame.tasks
        return sum(number in run.cuts for task in tasks for run in self.blame.tasks[task].runs)

    def is_unread(self, number: int) -> bool:
        """Tasks that should exercise it have run, and none got as far as its file."""
        ran = [self._read[task] for task in self._exercised_by[number] if task in self._read]
        return bool(ran) and not any(self._counts(number, paths) for paths in ran)

    def was_opened(self, path: str) -> bool:
        return any(path in paths for paths in self._read.values())

    def _counts(self, number: int, read: Collection[str]) -> bool:
        """Whether a run that read those files speaks of the cut. Text that the user gave up need not be read."""
        return self.cuts[number].section.path in read or (self._given_up[number] and bool(read))

    def _observe(self, runs: Sequence[tuple[Cuts, Score]]) -> None:
        paths = list(dict.fromkeys(path for cut in self.cuts for path in (cut.section.path, cut.new_file) if path))
        for cuts, score in runs:
            if score.quality is None:
                continue
            self.has_failures |= bool(cuts) and score.status == "agent_failed"
            read = self._editor.files_read(score, paths)
            self._read.setdefault(score.cell.task, set()).update(read)
            met = score.named_criteria
            if (usual := self._usual_for(score)) is not None:
                met[THE_REST] = score.status == "scored" and score.quality >= usual - STYLE_DROP
            seen = frozenset(number for number in cuts if self._counts(number, read))
            self.blame.tasks[score.cell.task].runs.append(Sighting(seen, met))
        self.blame.update()

    def _usual_for(self, score: Score) -> float | None:
        """The original's quality where it met just the same findings and checks, if that is known."""
        if all(score.criteria):
            return self._usual
        first = self._first_runs.get(score.cell.task)
        return first.quality if first and first.named_criteria == score.named_criteria else None

    def _batch(self, size: int) -> list[tuple[Cuts, str]]:
        """One by one, the run that is expected to clear most of the cuts that may yet be taken."""
        leader, savings = self.leader(), np.array([cut.saving for cut in self.cuts])
        stakes = (1 - self.blame.harmful) * np.sqrt(savings / savings.mean())
        mixtures = list(dict.fromkeys([leader, *(self._draw(leader) for _ in range(MIXTURES))]))
        rows = {task: indicator_rows(mixtures, len(self.cuts)) * self._readable(task) for task in self.blame.tasks}
        promises = {task: blame.promise(rows[task], stakes).round(DIGITS) for task, blame in self.blame.tasks.items()}
        batch = []
        for _ in range(size):
            task = max(promises, key=lambda name: promises[name].max())
            best, blame = int(promises[task].argmax()), self.blame.tasks[task]
            if promises[task][best] < LEAST_PROMISE:
                break
            batch.append((mixtures[best], task))
            blame.assume_run(rows[task][best])
            promises[task] = blame.promise(rows[task], stakes).round(DIGITS)
        return batch

    def _readable(self, task: str) -> list[bool]:
        """By cut. A task that has never opened a file is not run again for that file's sake."""
        return [task not in self._read or self._counts(n, self._read[task]) for n in range(len(self.cuts))]

    def _draw(self, leader: Cuts) -> Cuts:
        """The likelier a cut is to be harmless, the more mixtures hold it. A deletion goes before a rewrite."""
        boldness, drawn = self._random.choice(BOLDNESS), frozenset[int]()
        for number, harmful in reversed(list(enumerate(self.blame.harmful.tolist()))):
            if self._random.random() < (0.9 if number in leader else boldness * (1 - harmful)):
                drawn = self._with(drawn, number)
        return drawn

    def _with(self, cuts: Cuts, number: int) -> Cuts:
        """In place of any other cut of its section."""
        section = self.cuts[number].section
        return frozenset(other for other in cuts if self.cuts[other].section is not section) | {number}

    def _saving(self, cuts: Cuts) -> int:
        return sum(self.cuts[number].saving for number in cuts)
