"""Measure one artifact on its tasks, and if asked, against having none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.forecast import Forecast
from skillopt.core.results import EvalResult
from skillopt.core.tasks import Task
from skillopt.farm.ray_job import announce_result, durable_paths
from skillopt.measure.cells import Arm, Cell, Score, Stage
from skillopt.measure.statistics import evaluation_stats
from skillopt.search.static import static_score
from skillopt.store.store import DEFAULT_STORE
from skillopt.verdict.verdict import compare_arms
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.findings import met_without_skill, never_met
from skillopt.workflows.forecast import DEFAULT_EVAL_RUNS, EVAL_COMMAND, forecast, require_budget
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.output import require_writable, write_measurement
from skillopt.workflows.precedent import Precedent, precedent
from skillopt.workflows.request import RunRequest
from skillopt.workflows.session import open_session
from skillopt.workflows.staging import without_failing_setups
from skillopt.workflows.usage import usage

_STAGE = Stage(0, "baseline")


def evaluate(
    skill_dir: Path | str | None = None,
    *,
    config: Path | str | Config | None = None,
    evals: Path | str | None = None,
    project_root: Path | str | None = None,
    out: Path | str | None = None,
    store: Path | str | None = None,
    overrides: Sequence[str] = (),
    vs_no_skill: bool = False,
    fresh: bool = False,
    progress: bool = True,
    wait: bool = False,
    cases: Sequence[str] = (),
    skip_broken: bool = False,
) -> EvalResult:
    """Does what `skillopt eval` does. Its trials are shared with the search of a later `optimize`."""
    inputs = Arguments(config, evals, project_root, overrides, store, cases, skip_broken).read(skill_dir)
    store_dir, out_dir = durable_paths(as_path(store), as_path(out))
    require_writable(out_dir)
    hidden = [out_dir] if out_dir else []
    inputs = without_failing_setups(inputs, store_dir or DEFAULT_STORE, hidden, progress=progress)
    asked, paired = inputs.tasks, _paired_tasks(inputs) if vs_no_skill else {}
    request = _request(inputs, out_dir, store_dir, vs_no_skill=vs_no_skill, fresh=fresh)
    expected_trials = sum(_trials_within_budget(inputs, vs_no_skill, precedent(request)).values())
    request, inputs = replace(request, progress=progress, wait=wait), request.inputs
    artifact, arm, runs = inputs.artifact, Arm(inputs.artifact), _runs(inputs)

    with open_session(request) as session:
        session.progress.expected_trials = expected_trials
        grid = session.grid
        alone = [task.name for task in asked if task.name not in paired]
        grid.run([Cell(arm, name, run) for run in range(runs) for name in alone], _STAGE)
        verdict = compare_arms(Arm(None), arm, [*paired.values()], runs=runs, trials=grid) if paired else None

        scores = [score for cell, score in grid.scores.items() if cell.arm == arm]
        static = static_score(artifact, artifact, inputs.tasks)
        stats = evaluation_stats(scores, stage=_STAGE, candidate=artifact, static=static, config=inputs.config)
        # A repeat that makes up for skips has other figures.
        session.store.append(session.run.run_id, f"1/{stats.trials_skipped}" if stats.trials_skipped else "1", stats)
        means = [task.mean for task in stats.tasks if task.mean is not None]
        result = EvalResult(
            **session.summary(),
            skipped_tasks=inputs.skipped_tasks,
            quality=fmean(means) if means else None,
            lowest_quality=_lowest_quality(scores),
            tasks=stats.tasks,
            dimensions=stats.dimensions,
            usage=usage(scores, artifact, asked),
            triggers=_load_rates(scores, asked),
            vs_no_skill=verdict,
        )
        if verdict:
            result.met_without_skill, result.never_met = met_without_skill(result.findings), never_met(result.findings)
        session.store.put(result.run_id, result)
        if out_dir:
            session.progress.say(write_measurement(result, out_dir, session.store))
            announce_result(out_dir)
    return result


def forecast_evaluate(
    inputs: Inputs,
    vs_no_skill: bool,
    out: Path | None = None,
    store: Path | None = None,
    *,
    fresh: bool = False,
    eval_command: str = EVAL_COMMAND,
) -> Forecast:
    paired = _paired_tasks(inputs) if vs_no_skill else {}
    shared = [(task.name, run) for task in inputs.tasks if task.name not in paired for run in range(_runs(inputs))]
    known = precedent(_request(inputs, out, store, vs_no_skill=vs_no_skill, fresh=fresh), shared, confirm=True)
    trials = _trials_within_budget(inputs, vs_no_skill, known)
    return forecast("eval", inputs, known, trials, eval_command=eval_command)


def _request(inputs: Inputs, out: Path | None, store: Path | None, *, vs_no_skill: bool, fresh: bool) -> RunRequest:
    paired = _paired_tasks(inputs) if vs_no_skill else {}
    inputs = replace(inputs, tasks=tuple(paired.get(task.name, task) for task in inputs.tasks))
    hidden = [out] if out else []
    return RunRequest("eval", inputs, store or DEFAULT_STORE, fresh, False, hidden, vs_no_skill=vs_no_skill)


def _trials_within_budget(inputs: Inputs, vs_no_skill: bool, known: Precedent) -> dict[str, int]:
    runs = _runs(inputs)
    trials = {"skill": len(inputs.tasks) * runs}
    if vs_no_skill:
        trials["no skill"] = len(_paired_tasks(inputs)) * runs
    require_budget("eval", inputs, known, sum(trials.values()), f"{runs} runs of each task")
    return trials


def _runs(inputs: Inputs) -> int:
    return inputs.config.optimization.runs_per_task or DEFAULT_EVAL_RUNS


def _paired_tasks(inputs: Inputs) -> dict[str, Task]:
    """Loading is not graded in these: a skill that is not there would lose that check for nothing."""
    tasks = [task for task in inputs.tasks if not task.is_trigger_case and task.should_trigger is not False]
    if not tasks:
        raise InputError("--vs-no-skill needs a task that grades the agent's work; these only test loading.")
    return {task.name: replace(task, should_trigger=None) for task in tasks}


def _lowest_quality(scores: Sequence[Score]) -> float:
    by_task = defaultdict(list)
    for score in scores:
        by_task[score.cell.task].append(score.quality or 0.0)
    return fmean(map(fmean, by_task.values()))


def _load_rates(scores: Sequence[Score], tasks: Sequence[Task]) -> dict[str, float]:
    loads = defaultdict(list)
    for score in scores:
        if score.record:
            loads[score.cell.task].append(score.record.skill_loaded)
    return {
        task.name: fmean(loads[task.name]) for task in tasks if task.should_trigger is not None and loads[task.name]
    }
