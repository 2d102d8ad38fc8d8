"""A search for a shorter version, then its verdict."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from skillopt.config.settings import Config
from skillopt.core.figures import SectionOutcome
from skillopt.core.tasks import Task
from skillopt.measure.cells import Score, Stage, Trials
from skillopt.search.improve import Improvement
from skillopt.search.roles import verdict_tasks
from skillopt.search.runs import Runs
from skillopt.shorten.options import Editor, Option, list_options
from skillopt.shorten.outcomes import logbook_of, mixtures_of, section_outcomes, why_nothing_was_cut
from skillopt.shorten.sizing import BASELINE_TASKS, Burden, most_search_trials
from skillopt.shorten.trimming import Trimming
from skillopt.targets.guard import Guard
from skillopt.targets.scope import EditScope
from skillopt.verdict.verdict import reach_verdict, unchanged

SHORTENING_VERSION = 1  # raise it when the same results would lead to other trials or other questions


@dataclass(frozen=True)
class Shortening(Improvement):
    sections: list[SectionOutcome]


def shorten(
    guard: Guard,
    scope: EditScope,
    tasks: Sequence[Task],
    config: Config,
    *,
    attempt: int,
    trials: Trials,
    editor: Editor,
    after_baseline: Callable[[Sequence[Score]], None],
) -> Shortening:
    """`guard` has the original, and those of the `tasks` that the search may read."""
    original, margin, seed = guard.original, config.verdict.margin, config.search.seed
    on_trial = verdict_tasks(tasks, config)
    burden = Burden.of(tasks, config, attempt)
    runs = Runs(trials, burden.reserve)
    options = list_options(guard, scope, config.shorter, editor)
    exercising = {name for option in options if option.cuts for name in option.tasks}

    baseline = []
    if any(option.cuts for option in options):
        runs.replan()
        first = _first(guard.tasks, exercising, seed)[:BASELINE_TASKS]
        baseline = runs.add([(original, task.name) for task in first], Stage(0, "baseline"))
        after_baseline(baseline)
    trimming = Trimming(original, options, guard.tasks, baseline, runs=runs, editor=editor, seed=seed)
    if any(score.quality is not None for score in baseline):
        trimming.search(most_search_trials(sum(bool(option.cuts) for option in options), len(guard.tasks)))
    ending = "its share of the budget was spent" if runs.out_of_budget or not runs.left() else "it had tried the cuts"
    trials.hold_back(0)

    chosen = trimming.leader()
    finalist = trimming.version(chosen)
    held_out = [task for task in on_trial if task not in guard.tasks]
    sections = section_outcomes(options, trimming, chosen, _held_out_map(options, held_out, editor))
    if chosen:
        cut_for = {name for section in sections if section.is_cut for name in section.tasks}
        ordered = _first(on_trial, cut_for, seed)
        burden = replace(burden, slip=1.0) if trimming.has_failures else burden
        design = replace(burden.design(original, finalist, ordered, trials, runs.noise()), cycle=trimming.rounds)
        verdict = reach_verdict(design, trials, "search", "these_tasks", left_out=len(ordered) - len(design.tasks))
    else:
        verdict = unchanged("these_tasks", attempt, *why_nothing_was_cut(sections, baseline))
        verdict.claim, verdict.margin = "shorter", margin
    logbook = logbook_of(original, trimming, chosen, sections, verdict)
    candidates, mixtures = list(logbook.candidates.values()), mixtures_of(trimming, logbook)
    return Shortening(finalist, candidates, logbook.hypotheses, verdict, ending, mixtures, False, sections)


def _first(tasks: Sequence[Task], preferred: set[str], seed: int) -> list[Task]:
    """In a random order, with the preferred ones in front."""
    return sorted(random.Random(seed).sample(tasks, len(tasks)), key=lambda task: task.name not in preferred)


def _held_out_map(options: Sequence[Option], held_out: Sequence[Task], editor: Editor) -> dict[str, tuple[str, ...]]:
    """Asked once the search is over, so that only true gaps are listed as such."""
    sections = [option.section for option in options if option.coverage and not option.tasks]
    return {each.section.name: each.tasks for each in editor.map(sections, held_out)} if held_out else {}
