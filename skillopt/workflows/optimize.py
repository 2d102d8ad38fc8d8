"""Improve a skill: search for a better SKILL.md, test it on fresh runs, and write the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillopt.config.settings import Config
from skillopt.core.digest import candidate_id, digest
from skillopt.core.figures import EvaluationStats, IterationStats
from skillopt.core.results import Forecast, OptimizeResult, Usage
from skillopt.farm.ray_job import announce_result, durable_paths
from skillopt.measure.ledger import Ledger
from skillopt.reflect.proposer import ModelProposer
from skillopt.search.improve import Improvement, Plan, default_width, improve, plan
from skillopt.store.records import SpendEntry
from skillopt.store.store import DEFAULT_STORE, Store
from skillopt.workflows.arguments import as_path, read_inputs
from skillopt.workflows.forecast import forecast, require_budget, unspent_ledger
from skillopt.workflows.identity import verdict_attempt
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.output import choose_out_dir, write_output
from skillopt.workflows.session import Request, Session, open_session
from skillopt.workflows.usage import usage

_LOCAL_SLOTS = 8


def optimize(
    skill_dir: Path | str | None = None,
    *,
    config: Path | str | Config | None = None,
    evals: Path | str | None = None,
    project_root: Path | str | None = None,
    out: Path | str | None = None,
    store: Path | str | None = None,
    overrides: Sequence[str] = (),
    fresh: bool = False,
    progress: bool = True,
) -> OptimizeResult:
    """Does what `skillopt-run` does. Calling it again with the same inputs resumes from the store."""
    inputs = read_inputs(skill_dir, config, evals, project_root, overrides)
    store_dir, out_dir = durable_paths(as_path(store), as_path(out))
    store_dir = store_dir or DEFAULT_STORE
    out_dir, why_there = choose_out_dir(inputs, out_dir, store_dir)
    first_plan = _plan_within_budget(inputs, unspent_ledger("optimize", inputs))
    on_trial = digest(sorted(task.digest for task in inputs.tasks if task.name in first_plan.verdict_tasks))

    def at_first_start(opened: Store, slots: int) -> dict[str, Any]:
        return {
            "width": inputs.config.search.width or default_width(slots),
            "verdict_tasks": on_trial,
            "attempt": verdict_attempt(opened, inputs.skill.name, on_trial),
        }

    request = Request(
        "optimize",
        inputs,
        store_dir,
        skill_of=inputs.skill.with_text,
        fresh=fresh,
        progress=progress,
        also_hidden=[out_dir],
        at_first_start=at_first_start,
    )
    with open_session(request) as session:
        session.progress.say(f"Output: {out_dir}{why_there}")
        session.progress.expected_trials = first_plan.search_trials + first_plan.verdict_trials
        found = _improve(session, inputs)
        session.progress.say(f"The search ended because {found.ended_because}.")
        result = _result(session, inputs, found, out_dir)
        session.store.put(result.run_id, result)
        if kept := write_output(inputs, result, session.store):
            session.progress.say(f"Files that this output replaced are kept in {kept}")
    announce_result(out_dir)
    return result


def forecast_optimize(inputs: Inputs, out: Path | None, store: Path | None) -> Forecast:
    choose_out_dir(inputs, out, store or DEFAULT_STORE)  # refuses what the run would
    ledger = unspent_ledger("optimize", inputs)
    found = _plan_within_budget(inputs, ledger)
    trials = {"search": found.search_trials, "verdict": found.verdict_trials}
    expected = forecast(inputs, ledger, trials, reflections=found.search_trials // 8)
    return expected.model_copy(update={"detectable_gain": found.detectable_gain, "scope": found.scope})


def _plan_within_budget(inputs: Inputs, ledger: Ledger) -> Plan:
    config = inputs.config
    width = config.search.width or default_width(config.farm.slots or _LOCAL_SLOTS)
    found = plan(inputs.tasks, config, width=width, affordable=ledger.affordable())
    require_budget(inputs, ledger, found.minimum_trials, "a baseline, one proposal and the verdict")
    return found


def _improve(session: Session, inputs: Inputs) -> Improvement:
    def charge(usd: float | None, reused: bool) -> None:
        session.ledger.charge_reflection(usd, reused)
        session.progress.add_cost(session.ledger.countable("reflection", usd))

    proposer = ModelProposer(
        inputs.config,
        inputs.skill,
        inputs.tasks,
        store=session.store,
        access=session.access["reflection"],
        epoch=session.epoch,
        charge=charge,
    )
    return improve(
        inputs.skill.text,
        inputs.tasks,
        inputs.config,
        width=session.run.width,
        attempt=session.run.attempt,
        trials=session.grid,
        proposer=proposer,
        observer=_Journal(session),
    )


def _result(session: Session, inputs: Inputs, found: Improvement, out_dir: Path) -> OptimizeResult:
    def side(purpose: str, text: str) -> Usage:
        scores = [score for cell, score in session.grid.scores.items() if cell.candidate == text]
        in_verdict = [score for score in scores if score.cell.purpose == purpose]
        return usage(in_verdict or scores, text, inputs.tasks, session.store)

    search, original = inputs.config.search, inputs.skill.text
    return OptimizeResult(
        **session.summary(),
        verdict=found.verdict,
        before=side("original", original),
        after=side("finalist", found.finalist),
        policy=search.policy,
        seed=search.seed,
        width=session.run.width,
        original=candidate_id(original),
        finalist=candidate_id(found.finalist),
        adopted=found.finalist != original and (search.policy == "classic" or found.verdict.outcome == "improved"),
        candidates=found.candidates,
        hypotheses=found.hypotheses,
        out_dir=str(out_dir),
    )


@dataclass
class _Journal:
    """Keeps what the search reports, for MLflow and the report."""

    session: Session
    evaluations: int = 0

    def evaluated(self, stats: EvaluationStats) -> None:
        self.evaluations += 1
        self.session.store.append(self.session.run.run_id, str(self.evaluations), stats)

    def iterated(self, stats: IterationStats) -> None:
        session, ledger, key = self.session, self.session.ledger, str(stats.iteration)
        best = session.progress.best = stats.best_score_on_valset
        spend = SpendEntry(iteration=stats.iteration, cost_usd=ledger.counted, trials=ledger.trials, best_score=best)
        session.store.append(session.run.run_id, key, stats)
        session.store.append(session.run.run_id, key, spend)
