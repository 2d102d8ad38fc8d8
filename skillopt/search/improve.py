"""A search, then its verdict."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import Candidate, Hypothesis, Mixture, Verdict
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Trials
from skillopt.measure.paired import ASSUMED_NOISE
from skillopt.measure.statistics import qualities
from skillopt.search.ceiling import Ceiling
from skillopt.search.classic import Classic
from skillopt.search.gepa_loop import run_gepa
from skillopt.search.policy import Policy, Setup, Stop
from skillopt.search.protocols import Observer, Proposer
from skillopt.search.race import Race
from skillopt.search.roles import roles
from skillopt.search.runs import Reserve, Runs
from skillopt.verdict.advice import at_an_end, price
from skillopt.verdict.gate import task_subject
from skillopt.verdict.sizing import TYPICAL_QUALITY, Scope, smallest_verdict, verdict_reserve, verdict_size
from skillopt.verdict.verdict import reach_verdict, unchanged, whole_budget

MOST_WIDTH = 16
POLICIES: dict[str, type[Policy]] = {"race": Race, "classic": Classic}
SEARCH_VERSION = 4  # raise it when the same results would lead to other trials or other questions to reflection

_ADVISED_EDITS = 8
_ENDINGS: dict[Stop, str] = {
    "budget": "its share of the budget could not cover another round",
    "ceiling": "the original already passes its tasks",
    "iterations": "it had used its rounds",
    "perfect": "the leader scores full marks on every training task",
    "refusals": "no more usable edits were proposed",
    "stalled": "many edits in a row brought no gain",
    "unscored": "none of its first trials was scored",
}
# Why the search ended with the original in front, and what to do about it.
_NOTHING_FOUND: dict[Stop | None, tuple[str, str]] = {
    "budget": ("no edit beat it before the budget ran out", "Raise the budget, `budget.max_usd`, to try more edits"),
    "ceiling": ("it already passes its tasks", "To search all the same, pass `--set search.stop_at_ceiling=false`."),
    "iterations": ("no edit beat it in the rounds allowed", "Raise `skillopt.max_iterations` to try more edits"),
    "perfect": (
        "it scores full marks on every training task",
        "Add harder tasks, for example with `skillopt draft-tasks --harder`.",
    ),
    "refusals": ("no usable edit was proposed", "See why the proposals were refused, or try another `skillopt.model`."),
    "stalled": ("none of many edits beat it", "Add tasks that show where it falls short."),
    "unscored": ("none of its first trials was scored", "See why those trials failed or were skipped, and run again."),
}


@dataclass(frozen=True)
class Improvement:
    finalist: Artifact
    candidates: list[Candidate]
    hypotheses: list[Hypothesis]
    verdict: Verdict  # with no runs when the finalist is the original
    ended_because: str
    mixtures: list[Mixture]
    at_ceiling: bool


@dataclass(frozen=True)
class Plan:
    minimum_trials: int  # for a baseline, one proposal and a verdict
    search_trials: int  # at most
    verdict_trials: int
    scope: Scope
    verdict_tasks: tuple[str, ...]
    detectable_gain: float  # found 4 times in 5
    edits: int  # proposals, each at the price of a reflection


@dataclass(frozen=True)
class Outlook:
    """What is known of a suite's runs, or else assumed."""

    noise: float = ASSUMED_NOISE  # between runs of one task
    quality: float = TYPICAL_QUALITY  # the original's
    reflection_trials: float = 0.5  # the price of a reflection, in trials
    attempt: int = 1


def default_width(slots: int) -> int:
    """As many proposals a round as fill the slots in its first stage."""
    return max(2, min(MOST_WIDTH, slots // 2))


def plan(tasks: Sequence[Task], config: Config, *, width: int, affordable: int, outlook: Outlook) -> Plan:
    use = roles(tasks, config)
    appetite = POLICIES[config.search.policy].appetite(use, config, width)
    baseline, step = appetite.baseline, math.ceil(appetite.proposal)
    count = len(use.verdict)
    minimum = baseline + step
    while not smallest_verdict(count) <= verdict_reserve(count, minimum) <= minimum - baseline - step:
        minimum += 1
    if outlook.quality >= 1 and appetite.when_perfect:
        return Plan(minimum, min(appetite.when_perfect, affordable), 0, use.scope, use.verdict, 0.0, 0)
    share = affordable - verdict_reserve(count, affordable, outlook.noise)
    baseline = max(baseline, min(len(use.searched), int(share * appetite.baseline_share)))
    edits = appetite.proposals_in(share - baseline, outlook.reflection_trials)
    reflections = math.ceil(edits * outlook.reflection_trials)
    search_trials = min(share - reflections, baseline + appetite.proposals * step)
    size = verdict_size(count, affordable - search_trials - reflections, outlook.noise)
    detectable = size.detectable_gain(outlook.noise, outlook.quality, outlook.attempt)
    return Plan(minimum, search_trials, 2 * size.pairs, use.scope, use.verdict, detectable, edits)


def improve(
    original: Artifact,
    tasks: Sequence[Task],
    config: Config,
    *,
    width: int,
    attempt: int,
    trials: Trials,
    proposer: Proposer,
    observer: Observer,
) -> Improvement:
    reserve = partial(verdict_reserve, len(roles(tasks, config).verdict))
    policy = search(
        original, tasks, config, width=width, trials=trials, proposer=proposer, observer=observer, reserve=reserve
    )
    trials.hold_back(0)
    verdict = _verdict(policy, tasks, trials, attempt)
    policy.logbook.conclude(policy.leader(), verdict.outcome)
    candidates, hypotheses = list(policy.logbook.candidates.values()), policy.logbook.hypotheses
    ending = _ENDINGS[policy.stopped_because or "budget"]
    at_ceiling = policy.stopped_because == "ceiling"
    return Improvement(policy.leader(), candidates, hypotheses, verdict, ending, policy.mixtures(), at_ceiling)


def search(
    original: Artifact,
    tasks: Sequence[Task],
    config: Config,
    *,
    width: int,
    trials: Trials,
    proposer: Proposer,
    observer: Observer,
    reserve: Reserve,
) -> Policy:
    """The search alone. Returns the policy at its end, with the finalist as its leader."""
    kind = POLICIES[config.search.policy]
    policy = kind(Setup(original, roles(tasks, config), config, width, Runs(trials, reserve), proposer, observer))
    run_gepa(policy)
    policy.finish()
    for candidate, entry in policy.logbook.candidates.items():
        by_task = qualities(policy.runs_behind(candidate))
        entry.on_frontier = candidate in policy.frontier
        entry.score = policy.score(candidate) if by_task else None
        entry.task_means = {task: mean(values) for task, values in by_task.items()}
        entry.runs = sum(map(len, by_task.values()))
    return policy


def _verdict(policy: Policy, tasks: Sequence[Task], trials: Trials, attempt: int) -> Verdict:
    original, finalist, use = policy.original, policy.leader(), policy.roles
    if finalist == original:
        reason, next_step = _NOTHING_FOUND[policy.stopped_because]
        if policy.stopped_because == "budget" and not any(item.runs for item in policy.logbook.hypotheses):
            reason = "the budget ran out before any edit could be tried"
        scores = policy.runs.asked(original, use.searched)
        if policy.stopped_because == "ceiling":
            reason += f". Since {Ceiling(scores).figures}, the run stopped before any edit"
        if policy.stopped_because in ("budget", "iterations"):
            step = policy.appetite(use, policy.config, 1).proposal
            more = math.ceil(_ADVISED_EDITS * step) + smallest_verdict(len(use.verdict))
            next_step += price(scores, more, f"{_ADVISED_EDITS} more, and a small verdict,")
        advice = next_step if policy.stopped_because in ("unscored", "ceiling") else at_an_end(scores) or next_step
        return unchanged(use.scope, attempt, f"The original stands: {reason}.", advice)
    size = verdict_size(len(use.verdict), trials.affordable(), policy.noise())
    chosen = set(random.Random(policy.config.search.seed).sample(use.verdict, size.tasks))
    behind = policy.runs_behind(finalist)
    before, after = policy.runs.qualities(original), qualities(behind)
    tuned = [name for name in use.searched if name not in chosen and name in before and name in after]
    on_trial = [task for task in tasks if task.name in chosen]
    design = replace(
        whole_budget((Arm(original), Arm(finalist)), on_trial, size, trials, test=attempt),
        tuned=[task_subject(name, (before[name], after[name])) for name in tuned],
        steady_runs=0 if policy.runs.has_failures else len(behind),
        cycle=policy.cycle,
    )
    verdict = reach_verdict(design, trials, "search", use.scope, left_out=len(use.verdict) - size.tasks)
    if use.scope == "held_out" and len(tuned) < len(use.searched):
        verdict.notes.append(
            f"Only {len(tuned)} of the {len(use.searched)} search tasks had runs of both versions to check for a drop."
        )
    return verdict
