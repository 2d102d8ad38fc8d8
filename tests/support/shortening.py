"""Scripted trials and a scripted editor for the search for a shorter version."""

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Score
from skillopt.reflect.coverage import Coverage
from skillopt.reflect.rewrites import Rewrite
from skillopt.search.roles import searched_tasks
from skillopt.shorten.shorten import shorten
from skillopt.targets.guard import Guard
from skillopt.targets.prompt import PromptTarget
from skillopt.targets.scope import EditScope

FINDINGS = ("first", "second", "third", "fourth")
PADDING = " And so on." * 8


def tasks_of(train="abcd", test=""):
    """One for each letter."""
    splits = (("train", train), ("test", test))
    return [Task(name, f"Do {name}.", FINDINGS, split=split) for split, names in splits for name in names]


def skill_of(*titles):
    return Artifact("skill", "# Skill\n" + "".join(f"\n## {title}\n\nMind {title}.{PADDING}\n" for title in titles))


class Bench:
    """Is the Trials and the Editor. `misses(text, cell)` gives the findings that a run misses, "crash" or "skip".

    `mapped` and `rewrites` are by title. A section that `mapped` lacks is exercised by every task.
    """

    reads_on_demand = True

    def __init__(self, misses=lambda *_: (), *, mapped=None, rewrites=None, safety=(), budget=100):
        self.misses, self.mapped, self.rewrites, self.safety = misses, mapped or {}, rewrites or {}, safety
        self.budget, self.held, self.scores, self.grids = budget, 0, {}, []
        self.read, self.must_stay = lambda paths: paths, ()

    def shorten(self, original, tasks=None, **settings):
        tasks, config = tasks or tasks_of(), Config.model_validate({"search": {"goal": "shorter"}} | settings)
        guard = Guard(PromptTarget(), original, searched_tasks(tasks, config))
        world = {"trials": self, "editor": self, "after_baseline": lambda _: None}
        return shorten(guard, EditScope(), tasks, config, attempt=1, **world)

    def cells(self, *, in_verdict):
        return [cell for stage, cells in self.grids for cell in cells if (stage.role == "verdict") == in_verdict]

    def run(self, cells, stage):
        self.grids.append((stage, cells))
        return [self.scores.get(cell) or self._trial(cell) for cell in cells]

    def affordable(self):
        return max(0, self.budget - self.held - len(self.scores))

    def hold_back(self, trials):
        self.held = trials

    def map(self, sections, tasks):
        names = [task.name for task in tasks]
        return [
            Coverage(
                each, tuple(n for n in names if n in self.mapped.get(each.title, names)), each.title in self.safety
            )
            for each in sections
        ]

    def rewrite(self, sections, movable_from):
        answers = ((each.title, *self.rewrites.get(each.title, ("keep", ""))) for each in sections)
        return [
            Rewrite(section=number, action=action, text=text, guidance_forbids_deleting=title in self.must_stay)
            for number, (title, action, text) in enumerate(answers, 1)
        ]

    def files_read(self, score, paths):
        return self.read(paths)

    def _trial(self, cell):
        if not self.affordable():
            return Score(cell, "skipped", None, reason="budget")
        missed = self.misses(cell.arm.artifact.whole_text, cell)
        if missed == "skip":
            score = Score(cell, "skipped", None, reason="outage")
        elif missed == "crash":
            score = Score(cell, "agent_failed", 0.0, reason="timeout")
        else:
            findings = {name: name not in missed for name in FINDINGS}
            score = Score(cell, "scored", mean(list(findings.values())), findings=findings)
        self.scores[cell] = score
        return score


def outcomes(found):
    return {section.name.partition(": ")[2]: section.outcome for section in found.sections}
