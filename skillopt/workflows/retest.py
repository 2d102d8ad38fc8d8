"""A comparison of a run's original with its finalist repeats that run's verdict, and `apply` accepts the outcome."""

from dataclasses import dataclass

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.scripted import is_scripted
from skillopt.measure.keys import grading, runner_settings, suite_key
from skillopt.measure.weighting import findings_weight_of, weighs_findings
from skillopt.search.roles import roles
from skillopt.store.records import RunRecord, TaskRecord, without_secrets
from skillopt.store.store import Store
from skillopt.workflows.inputs import Inputs


@dataclass(frozen=True)
class Retest:
    attempt: int = 1
    run_id: str | None = None  # the run whose verdict it stands in for
    warning: str = ""  # why it stands in for none, though it has a run's two artifacts


def find_retest(store: Store, inputs: Inputs, after: Artifact, project: str) -> Retest:
    """`project` is the digest of the comparison's project root, if it has one."""
    before = inputs.artifact
    runs = [run for run in store.all(RunRecord) if (run.skill_digest, run.scripted) == (before.digest, is_scripted())]
    searches = [run for run in runs if before != after and _finalist(store, run, before) == after]
    if not searches:
        return Retest()
    # A comparison in format 1 recorded only B's entry file.
    compared = [run for run in runs if run.compared_digest in ("", after.digest) and run.compared_text == after.text]
    finished = [run for run in compared if store.get(CompareResult, run.run_id)]
    attempt = 1 + max(run.attempt for run in (*searches, *finished))
    if alike := [run for run in searches if not _difference(store, run, inputs, project)]:
        return Retest(attempt, alike[-1].run_id)
    latest = searches[-1]
    warning = (
        f"B is the finalist of run {latest.run_id}, but {_difference(store, latest, inputs, project)} not that run's, "
        "so `skillopt apply` will not take this comparison as proof."
    )
    return Retest(attempt, warning=warning)


def _finalist(store: Store, run: RunRecord, original: Artifact) -> Artifact | None:
    """A comparison looks for a gain, so it repeats no verdict on a shorter version."""
    result = store.get(OptimizeResult, run.run_id)
    return finalist_of(result, original) if result and result.verdict.claim == "better" else None


def finalist_of(result: OptimizeResult, original: Artifact) -> Artifact:
    finalist = result.candidate(result.finalist)
    return original.edited({original.entry: finalist.text, **finalist.files})


def _difference(store: Store, run: RunRecord, inputs: Inputs, project: str) -> str:
    """More tasks than the run's verdict had do no harm."""
    config = without_secrets(inputs.config)
    if inputs.other_runner or _agent(config) != _agent(run.config):
        return "the agent's model or settings are"
    if run.project not in (None, project):
        return "the project's files are"
    if grading(config) != grading(run.config):
        return "the judge or rubric is"
    stored = [record.as_task() for record in store.entries(run.run_id, TaskRecord)]
    names = set(roles(stored, run.config).verdict)
    if suite_key(task for task in inputs.tasks if task.name in names) != run.verdict_tasks:
        return "the tasks are"
    weight = findings_weight_of(store, run.run_id)
    if config.findings_weight != weight and weighs_findings(config, inputs.tasks):
        return f"scoring.findings_weight ({config.findings_weight:g}, against {weight:g}) is"
    return ""


def _agent(config: Config) -> object:
    """Without the CLI's version: a comparison on a newer one is no less of a proof."""
    runner = config.runner
    reaches = sorted(path.name for path in (*runner.mounts, runner.mcp_config) if path)
    return runner_settings(runner), reaches, config.optimization.trial_timeout
