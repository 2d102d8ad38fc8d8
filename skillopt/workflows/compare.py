"""A paired A/B test of two skills, with the verdict's regression gate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.artifact import Skill
from skillopt.core.results import CompareResult, Forecast, Usage
from skillopt.farm.ray_job import announce_result, durable_paths
from skillopt.store.store import DEFAULT_STORE
from skillopt.targets.skill import load_skill
from skillopt.verdict.verdict import compare_arms, comparison_runs
from skillopt.workflows.arguments import as_path, read_inputs
from skillopt.workflows.forecast import forecast, require_budget, unspent_ledger
from skillopt.workflows.identity import comparison_attempt
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.output import CANDIDATE, require_writable, write_measurement
from skillopt.workflows.session import Request, open_session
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
    fresh: bool = False,
    progress: bool = True,
) -> CompareResult:
    """Does what `skillopt compare` does. Each skill is a folder or a SKILL.md file."""
    inputs, second = read_pair(before, after, config, evals, project_root, overrides)
    store_dir, out_dir = durable_paths(as_path(store), as_path(out))
    require_writable(out_dir)
    runs, arms = _runs(inputs), {"before": inputs.skill, "after": second}

    request = Request(
        "compare",
        inputs,
        store_dir or DEFAULT_STORE,
        skill_of=arms.get,
        fresh=fresh,
        progress=progress,
        also_identified_by=second.digest,
        at_first_start=lambda opened, _slots: {
            "compared_text": second.text,
            "attempt": comparison_attempt(opened, inputs.skill.text, second.text),
        },
        also_hidden=[Path(before), Path(after), *([out_dir] if out_dir else [])],
    )
    with open_session(request) as session:

        def side(arm: str) -> Usage:
            scores = (score for cell, score in session.grid.scores.items() if cell.candidate == arm)
            return usage(scores, arms[arm].text, inputs.tasks, session.store)

        session.progress.expected_trials = 2 * runs * len(inputs.tasks)
        verdict = compare_arms(
            "before", "after", inputs.tasks, runs=runs, trials=session.grid, attempt=session.run.attempt
        )
        result = CompareResult(**session.summary(), verdict=verdict, before=side("before"), after=side("after"))
        session.store.put(result.run_id, result)
        if out_dir:
            write_measurement(result, out_dir, session.store)
            announce_result(out_dir)
    return result


def read_pair(
    before: Path | str,
    after: Path | str,
    config: Path | str | Config | None,
    evals: Path | str | None,
    project_root: Path | str | None,
    overrides: Sequence[str],
) -> tuple[Inputs, Skill]:
    inputs = read_inputs(before, config, evals, project_root, overrides)
    second = load_skill(Path(after).expanduser(), inputs.answer_key)
    # Both run under one name, so that the name is no part of what is compared.
    second = replace(second, name=inputs.skill.name)
    if second.digest == inputs.skill.digest:
        unproven = Path(after).expanduser() / CANDIDATE
        hint = f" The unproven finalist is {unproven}." if unproven.is_file() else ""
        warning = f"The two skills are identical, so any difference between them is noise.{hint}"
        inputs = replace(inputs, warnings=(*inputs.warnings, warning))
    return inputs, second


def forecast_compare(inputs: Inputs) -> Forecast:
    per_side = _runs(inputs) * len(inputs.tasks)
    return forecast(inputs, unspent_ledger("compare", inputs), {"before": per_side, "after": per_side})


def _runs(inputs: Inputs) -> int:
    ledger, tasks = unspent_ledger("compare", inputs), len(inputs.tasks)
    runs = max(inputs.config.optimization.runs_per_task or comparison_runs(tasks, ledger.affordable()), _FEWEST_RUNS)
    require_budget(inputs, ledger, 2 * runs * tasks, f"{runs} runs of each task on both sides")
    return runs
