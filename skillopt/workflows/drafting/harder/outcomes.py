"""Whether a draft's runs show a failure of the skill, and of nothing else."""

from collections.abc import Sequence

from skillopt.core.failures import OVER_BUDGET, REASONS
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.measure.cells import Score
from skillopt.measure.supplies import Supplies
from skillopt.workflows.drafting.harder.drafts import Outcome

_LOADING = {"true": "Loads the skill", "false": "Does not load the skill"}


def outcome_of(task: Task, runs: Sequence[Score], supplies: Supplies) -> Outcome | None:
    """None: the one run so far failed, and a repeat must show whether that was bad luck."""
    if doubt := next(filter(None, (_doubt(task, run, supplies) for run in runs)), None):
        return doubt
    first, *repeats = map(_missed, runs)
    if not first:
        return Outcome("passes", "the skill passed it", runs=1)
    if not repeats:
        return None
    confirmed = {finding: evidence for finding, evidence in first.items() if finding in repeats[0]}
    if not confirmed:
        return Outcome("fails_once", "what one run missed, the other met", first | repeats[0], runs=2)
    has_loaded = task.is_trigger_case or any(run.record and run.record.skill_loaded for run in runs)
    return Outcome("fails", "failed in both runs" + ", with the skill not loaded" * (not has_loaded), confirmed, 2)


def _missed(run: Score) -> dict[str, str]:
    assert run.judgment
    findings = {each.finding: each.evidence for each in run.judgment.findings if each.missed}
    # A draft's only check is whether the skill loads.
    return findings | {_LOADING[each.value]: each.detail for each in run.judgment.checks if not each.passed}


def _doubt(task: Task, run: Score, supplies: Supplies) -> Outcome | None:
    """Why the run counts neither as a pass nor as a failure."""
    if run.reason == OVER_BUDGET:
        return Outcome("over_budget", "the cap did not cover its runs")
    if run.status == "skipped":
        return Outcome("not_shown", f"a run was skipped ({run.reason})")
    if not (run.record and run.judgment):  # the task may simply be too large for a trial's limits
        fix = REASONS[run.reason].fix
        return Outcome("not_shown", f"the agent did not finish ({run.reason}), so nothing was judged. {fix}".strip())
    if task.is_trigger_case:  # whether the skill loads is settled before any command runs
        return None
    if not _missed(run):
        is_blind = any(finding.unscored for finding in run.judgment.findings)
        return Outcome("not_shown", "the judge could not see enough to score a finding") if is_blind else None
    if run.record.denials:
        return Outcome("not_shown", "the sandbox or the tool list refused some of the agent's calls")
    if lacks := supplies.unexpected(run.record, task.name):
        return Outcome("not_shown", f"the trial lacked {some(lack.name for lack in lacks)}")
    return None
