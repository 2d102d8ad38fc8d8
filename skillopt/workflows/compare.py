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
from skillopt.verdict.verdict import compare_arms, comparison_runs
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.forecast import forecast, require_budget, unspent_ledger
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.output import require_writable, write_measurement
from skillopt.workflows.pairing import read_pair
from skillopt.workflows.request import RunRequest
from skillopt.workflows.retest import find_retest
from skillopt.workflows.session import open_session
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
    forecast_compare(inputs)  # refuses a cap that is too low
    arms = Arm(inputs.artifact), Arm(second, agent=1 if inputs.other_runner else 0)

    request = RunRequest("compare", inputs, store_dir or DEFAULT_STORE, fresh, progress, hidden, second, wait=wait)
    with open_session(request) as session:

        def used(purpose: str, artifact: Artifact) -> Usage:
            scores = (score for cell, score in session.grid.scores.items() if cell.purpose == purpose)
            return usage(scores, artifact, inputs.tasks)

        retest = find_retest(session.store, inputs, second, session.context.project or "")
        if retest.warning:
            session.progress.warn(retest.warning)
        runs = _runs(replace(inputs, config=session.planned))
        session.progress.expected_trials = 2 * runs * len(inputs.tasks)
        verdict = compare_arms(*arms, inputs.tasks, runs=runs, trials=session.grid, attempt=session.run.attempt)
        result = CompareResult(
            **session.summary(),
            skipped_tasks=inputs.skipped_tasks,
            verdict=verdict,
            before=used("original", inputs.artifact),
            after=used("finalist", second),
            proof=session.proof(inputs, second, inputs.tasks).model_copy(update={"retests": retest.run_id}),
        )
        if inputs.other_runner:
            result.models["agent_b"] = inputs.other_runner.model
        session.store.put(result.run_id, result)
        if out_dir:
            session.progress.say(write_measurement(result, out_dir, session.store))
            announce_result(out_dir)
    return result


def forecast_compare(inputs: Inputs) -> Forecast:
    per_side = _runs(inputs) * len(inputs.tasks)
    expected = forecast(inputs, unspent_ledger("compare", inputs), {"before": per_side, "after": per_side})
    return expected.model_copy(update={"skipped_tasks": inputs.skipped_tasks})


def _runs(inputs: Inputs) -> int:
    ledger, tasks = unspent_ledger("compare", inputs), len(inputs.tasks)
    runs = max(inputs.config.optimization.runs_per_task or comparison_runs(tasks, ledger.affordable()), _FEWEST_RUNS)
    require_budget(inputs, ledger, 2 * runs * tasks, f"{runs} runs of each task on both sides")
    return runs
