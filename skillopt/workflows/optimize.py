"""Search for a better or a shorter artifact, test it on fresh runs, and write the result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.config.settings import Config, Goal
from skillopt.core.artifact import SKILL_ENTRY, Artifact
from skillopt.core.figures import EvaluationStats, IterationStats
from skillopt.core.results import OptimizeResult, Usage
from skillopt.core.text import some
from skillopt.farm.ray_job import announce_result, durable_paths
from skillopt.measure.cells import Score, Stage
from skillopt.measure.statistics import evaluation_stats
from skillopt.reflect.proposer import ModelProposer
from skillopt.search.improve import Improvement, improve
from skillopt.search.roles import searched_tasks
from skillopt.search.static import static_score
from skillopt.shorten.shorten import Shortening
from skillopt.store.records import SpendEntry
from skillopt.store.store import DEFAULT_STORE
from skillopt.targets.guard import Guard
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.early_word import EarlyWord
from skillopt.workflows.identity import standing_result
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.offers import offers
from skillopt.workflows.output import choose_out_dir, write_output
from skillopt.workflows.planning import prospect_within_budget
from skillopt.workflows.precedent import precedent
from skillopt.workflows.repeats import repeated
from skillopt.workflows.request import RunRequest
from skillopt.workflows.session import Session, open_session
from skillopt.workflows.shortening import shorten_in
from skillopt.workflows.staging import without_failing_setups
from skillopt.workflows.usage import usage


def optimize(
    skill_dir: Path | str | None = None,
    *,
    config: Path | str | Config | None = None,
    evals: Path | str | None = None,
    project_root: Path | str | None = None,
    out: Path | str | None = None,
    store: Path | str | None = None,
    overrides: Sequence[str] = (),
    goal: Goal | None = None,
    guidance: str | None = None,
    fresh: bool = False,
    progress: bool = True,
    wait: bool = False,
    cases: Sequence[str] = (),
    skip_broken: bool = False,
) -> OptimizeResult:
    """Does what `skillopt-run` does. Calling it again with the same inputs resumes from the store."""
    arguments = Arguments(config, evals, project_root, overrides, store, cases, skip_broken)
    inputs = arguments.read(skill_dir, as_overrides(goal, guidance))
    store_dir, out_dir = durable_paths(as_path(store), as_path(out))
    store_dir = store_dir or DEFAULT_STORE
    out_dir, why_there = choose_out_dir(
        inputs.target, inputs.source, inputs.config, inputs.answer_key, out_dir, store_dir
    )
    inputs = without_failing_setups(inputs, store_dir, [out_dir], progress=progress)
    request = RunRequest("optimize", inputs, store_dir, fresh, progress, hidden=[out_dir], wait=wait)
    by_store = prospect_within_budget(inputs, precedent(request))

    with open_session(request) as session:
        session.progress.say(f"Output: {out_dir}{why_there}")
        if stored := standing_result(request, session.store, session.run):
            result = repeated(stored).model_copy(update={"out_dir": str(out_dir)})
        else:
            session.progress.say(f"May edit: {some(inputs.scope.editable_in(inputs.artifact))} (skillopt.edit).")
            early_word = EarlyWord(session, by_store)
            early_word.before_spending()
            search = _shorten if inputs.config.search.goal == "shorter" else _improve
            found = search(session, inputs, _Journal(session, early_word))
            session.progress.say(f"The search ended because {found.ended_because}.")
            result = _result(session, inputs, found, out_dir)
            session.store.put(result.run_id, result)
        if kept := write_output(inputs.with_saved_results(), result, session.store):
            session.progress.say(f"Files that this output replaced are kept in {kept}")
    announce_result(out_dir)
    return result


def as_overrides(goal: str | None, guidance: str | None) -> list[str]:
    """Quoted, so that no text is taken for YAML."""
    given = {"search.goal": goal, "skillopt.guidance": guidance}
    return [f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in given.items() if text is not None]


def _shorten(session: Session, inputs: Inputs, journal: "_Journal") -> Improvement:
    original, config = inputs.artifact, inputs.config

    def after_baseline(scores: Sequence[Score]) -> None:
        static, stage = static_score(original, original, ()), Stage(0, "baseline")
        journal.evaluated(evaluation_stats(scores, stage=stage, candidate=original, static=static, config=config))
        journal.early_word.after_baseline()

    return shorten_in(session, inputs, after_baseline)


def _improve(session: Session, inputs: Inputs, journal: "_Journal") -> Improvement:
    proposer = ModelProposer(
        inputs.config,
        Guard(inputs.target, inputs.artifact, searched_tasks(inputs.tasks, inputs.config)),
        inputs.scope,
        books=session.books,
        route=session.routes["reflection"],
        epoch=session.context.epoch,
    )
    found = improve(
        inputs.artifact,
        inputs.tasks,
        inputs.config,
        width=session.run.width,
        attempt=session.run.attempt,
        trials=session.grid,
        proposer=proposer,
        observer=journal,
    )
    if found.at_ceiling:
        known = journal.early_word.by_own_trials()
        found.verdict.next_step = f"{offers(known.inputs, known.measured, known.outlook)} {found.verdict.next_step}"
    return found


def _result(session: Session, inputs: Inputs, found: Improvement, out_dir: Path) -> OptimizeResult:
    def used(purpose: str, artifact: Artifact) -> Usage:
        scores = [score for cell, score in session.grid.scores.items() if cell.arm.artifact == artifact]
        in_verdict = [score for score in scores if score.cell.purpose == purpose]
        return usage(in_verdict or scores, artifact, inputs.tasks)

    search, original, verdict = inputs.config.search, inputs.artifact, found.verdict
    on_trial = {task.name for task in verdict.tasks if task.in_scope}
    return OptimizeResult(
        **session.summary(),
        skipped_tasks=inputs.skipped_tasks,
        verdict=verdict,
        before=used("original", original),
        after=used("finalist", found.finalist),
        proof=session.proof(inputs, found.finalist, (task for task in inputs.tasks if task.name in on_trial)),
        policy=search.policy,
        seed=search.seed,
        width=session.run.width,
        original=original.id,
        finalist=found.finalist.id,
        adopted=found.finalist != original and (search.rules.adopts_unproven or verdict.outcome == "improved"),
        candidates=found.candidates,
        mixtures=found.mixtures,
        hypotheses=found.hypotheses,
        out_dir=str(out_dir),
        entry=SKILL_ENTRY if inputs.target.is_folder else original.entry,
        sections=found.sections if isinstance(found, Shortening) else [],
        at_ceiling=found.at_ceiling,
    )


@dataclass
class _Journal:
    """Keeps what the search reports, for MLflow and the report."""

    session: Session
    early_word: EarlyWord
    evaluations: int = 0

    def evaluated(self, stats: EvaluationStats) -> None:
        self.evaluations += 1
        self.session.store.append(self.session.run.run_id, str(self.evaluations), stats)

    def iterated(self, stats: IterationStats) -> None:
        session, ledger, key = self.session, self.session.books.ledger, str(stats.iteration)
        best = session.progress.best = stats.best_score_on_valset
        spend = SpendEntry(iteration=stats.iteration, cost_usd=ledger.counted, trials=ledger.trials, best_score=best)
        session.store.append(session.run.run_id, key, stats)
        session.store.append(session.run.run_id, key, spend)
        if stats.iteration == 0:
            self.early_word.after_baseline()
