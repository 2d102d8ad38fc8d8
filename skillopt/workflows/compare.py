"""A paired A/B test of two artifacts, two models or both, with the verdict's regression gate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.forecast import Forecast
from skillopt.core.results import CompareResult, Usage
from skillopt.farm.ray_job import announce_result, durable_paths
from skillopt.measure.cells import Arm
from skillopt.store.store import DEFAULT_STORE
from skillopt.verdict.sizing import VerdictSize
from skillopt.verdict.verdict import compare_arms, comparison_runs
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.comparison_size import AT_TYPICAL_PRICES, ComparisonSize, kept_runs
from skillopt.workflows.forecast import EVAL_COMMAND, forecast, require_budget, unspent_ledger
from skillopt.workflows.identity import is_topped_up
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured
from skillopt.workflows.output import require_writable, write_measurement
from skillopt.workflows.pairing import read_pair
from skillopt.workflows.precedent import Precedent, precedent
from skillopt.workflows.repeats import repeated
from skillopt.workflows.request import RunRequest
from skillopt.workflows.retest import find_retest
from skillopt.workflows.session import Session, open_session
from skillopt.workflows.staging import without_failing_setups
from skillopt.workflows.usage import usage

_FEWEST_RUNS = 2  # with fewer, no variance can be measured


def compare(
    before: Path | str,
    after: Path | str,
    *,
    config: Path | str | Config | None = None,
    evals: Path | str | None = None,
    project_root: Path | str | None = None,
    out: Path | str | None = None,
    store: Path | str | None = None,
    overrides: Sequence[str] = (),
    set_a: Sequence[str] = (),
    set_b: Sequence[str] = (),
    fresh: bool = False,
    progress: bool = True,
    wait: bool = False,
    cases: Sequence[str] = (),
    skip_broken: bool = False,
) -> CompareResult:
    """Does what `skillopt compare` does. `set_a` and `set_b` override `runner` settings for one side."""
    paths = Path(before).expanduser(), Path(after).expanduser()
    arguments = Arguments(config, evals, project_root, overrides, store, cases, skip_broken)
    inputs, second = read_pair(*paths, arguments, set_a, set_b)
    store_dir, out_dir = durable_paths(as_path(store), as_path(out))
    require_writable(out_dir)
    hidden = [*paths, *([out_dir] if out_dir else [])]
    inputs = without_failing_setups(inputs, store_dir or DEFAULT_STORE, hidden, progress=progress)

    request = RunRequest("compare", inputs, store_dir or DEFAULT_STORE, fresh, progress, hidden, second, wait=wait)
    request = replace(request, side_names=(str(before), str(after)))
    known = precedent(request)
    _runs_within_budget(inputs, known)  # refuses a cap that is too low
    with open_session(request) as session:
        stored = session.store.get(CompareResult, session.run.run_id)
        if stored and is_topped_up(session.store, session.run):
            result = repeated(stored)
        else:
            result = _compared(session, inputs, second, known.measured)
            session.store.put(result.run_id, result)
        if out_dir:
            session.progress.say(write_measurement(result, out_dir, session.store))
            announce_result(out_dir)
    return result


def _compared(session: Session, inputs: Inputs, second: Artifact, measured: Measured) -> CompareResult:
    def used(purpose: str, artifact: Artifact) -> Usage:
        scores = (score for cell, score in session.grid.scores.items() if cell.purpose == purpose)
        return usage(scores, artifact, inputs.tasks)

    retest = find_retest(session.store, inputs, second, session.context.project or "")
    if retest.warning:
        session.progress.warn(retest.warning)
    runs = _settled_runs(session, inputs, measured)
    session.progress.expected_trials = 2 * runs * len(inputs.tasks)
    arms = Arm(inputs.artifact), Arm(second, agent=1 if inputs.other_runner else 0)
    verdict = compare_arms(*arms, inputs.tasks, runs=runs, trials=session.grid, attempt=session.run.attempt)
    result = CompareResult(
        **session.summary(),
        skipped_tasks=inputs.skipped_tasks,
        verdict=verdict,
        side_names=session.run.side_names,
        before=used("original", inputs.artifact),
        after=used("finalist", second),
        proof=session.proof(inputs, second, inputs.tasks).model_copy(update={"retests": retest.run_id}),
    )
    if inputs.other_runner:
        result.models["agent_b"] = inputs.other_runner.model
    return result


def forecast_compare(
    inputs: Inputs,
    paths: tuple[Path, Path],
    second: Artifact,
    out: Path | None,
    store: Path | None,
    *,
    fresh: bool = False,
    eval_command: str = EVAL_COMMAND,
) -> Forecast:
    hidden = [*paths, *([out] if out else [])]
    known = precedent(RunRequest("compare", inputs, store or DEFAULT_STORE, fresh, False, hidden, second), confirm=True)
    tasks, runs = len(inputs.tasks), _runs_within_budget(inputs, known)
    trials = {"before": tasks * runs, "after": tasks * runs}
    shown = forecast("compare", inputs, known, trials, eval_command=eval_command)
    return shown.model_copy(update={"detectable_gain": VerdictSize(tasks, runs).detectable_gain(known.measured.noise)})


def _runs_within_budget(inputs: Inputs, known: Precedent) -> int:
    runs = _runs(known.planned(inputs), known.comparison_runs, known.measured)
    require_budget("compare", inputs, known, 2 * runs * len(inputs.tasks), f"{runs} runs of each task on both sides")
    return runs


def _settled_runs(session: Session, inputs: Inputs, measured: Measured) -> int:
    store, run_id = session.store, session.run.run_id
    runs = _runs(replace(inputs, config=session.planned), kept_runs(store, run_id), measured)
    return store.add(run_id, ComparisonSize(runs=runs)).runs


def _runs(inputs: Inputs, kept: int | None, measured: Measured) -> int:
    if kept:
        return kept
    ledger = unspent_ledger("compare", inputs, None if kept == AT_TYPICAL_PRICES else measured)
    runs = inputs.config.optimization.runs_per_task or comparison_runs(len(inputs.tasks), ledger.affordable())
    return max(runs, _FEWEST_RUNS)
