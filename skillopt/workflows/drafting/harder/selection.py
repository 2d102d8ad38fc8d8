"""Drafts tasks for the suite's gaps and near misses, runs them, and keeps the fair ones that the skill fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.core.results import TrialCounts
from skillopt.core.text import dollars, plural
from skillopt.measure.account import CapReachedError
from skillopt.models.route import ModelError
from skillopt.reflect.coverage import Coverage, map_sections
from skillopt.workflows.drafting.harder.aims import Aims
from skillopt.workflows.drafting.harder.bench import Bench, open_bench
from skillopt.workflows.drafting.harder.drafts import Fate, HardDraft, Outcome
from skillopt.workflows.drafting.harder.plan import SelectionPlan
from skillopt.workflows.drafting.harder.records import BatchBrief, MissedFinding, TriedTask
from skillopt.workflows.drafting.harder.review import drop_unfair
from skillopt.workflows.drafting.harder.triggers import write_trigger_cases
from skillopt.workflows.drafting.harder.writing import write_tasks
from skillopt.workflows.harder_size import TASKS_PER_CALL
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.session import price_warnings

Ending = Literal["complete", "cap", "bad_replies"]

_MOST_BAD_REPLIES = 2  # one may be about its aims, as when a safety rule draws a refusal; more are about the model


@dataclass
class Selection:
    key: str
    coverage: list[Coverage] = field(default_factory=list)
    drafts: list[HardDraft] = field(default_factory=list)
    bad_replies: list[ModelError] = field(default_factory=list)  # one for each batch that was given up
    ending: Ending = "complete"
    trials: TrialCounts = field(default_factory=TrialCounts)
    cost_usd: float | None = 0.0  # over all of its invocations
    spent_now_usd: float | None = 0.0

    def with_fate(self, *fates: Fate) -> list[HardDraft]:
        return [draft for draft in self.drafts if draft.has_fate(*fates)]


def select_tasks(plan: SelectionPlan) -> Selection:
    """Calling it again with the same inputs resumes from the store. At the cap it ends with what it has."""
    with open_bench(plan.request, plan.prices) as bench:
        books, selection = bench.books, Selection(bench.key)
        _announce(plan, bench)
        try:
            _fill(selection, plan, bench)
        except CapReachedError:
            selection.ending = "cap"
        for draft in selection.drafts:
            draft.outcome = draft.outcome or Outcome("over_budget", "the cap did not cover its runs")
        if selection.with_fate("over_budget"):
            selection.ending = "cap"
        if selection.bad_replies and not bench.grid.counts.total:
            raise InfrastructureError(
                f"No draft could be run. {selection.bad_replies[-1].detail} Repeat the command to ask again, "
                "or set another skillopt.model."
            )
        books.store.put(bench.key, bench.record.model_copy(update={"tried": _tried(selection.drafts)}))
        selection.trials, selection.spent_now_usd = bench.grid.counts, books.account.spent_now
        selection.cost_usd = None if None in books.ledger.by_role.values() else books.account.spending.usd
    return selection


def _fill(selection: Selection, plan: SelectionPlan, bench: Bench) -> None:
    """Batch by batch, so that each learns from the runs of those before it."""
    inputs, progress, drafts = plan.request.inputs, bench.books.progress, selection.drafts
    progress.say(f"Mapping {plural(len(plan.sections), 'section')} to the tasks, then drafting.")
    selection.coverage = map_sections(plan.sections, inputs.tasks, bench.questions)
    for write in _writers(selection, plan, bench):
        if len(selection.bad_replies) == _MOST_BAD_REPLIES:
            selection.ending = "bad_replies"
            return
        bench.try_out(_reviewed(write, selection, inputs, bench))
        progress.say(f"So far the skill fails {len(selection.with_fate('fails'))} of {plural(len(drafts), 'draft')}.")


def _writers(selection: Selection, plan: SelectionPlan, bench: Bench) -> Iterator[Callable[[], list[HardDraft]]]:
    """For each batch, the call that has the model write it."""
    inputs, drafts = plan.request.inputs, selection.drafts
    aims = Aims(selection.coverage, inputs.tasks, {each.aim for each in bench.record.tried_before})
    for brief in _batches(bench, "tasks", plan.count, drafts):
        earlier = [draft.task for draft in drafts]
        batch = aims.take(brief.size, brief.misses, [*earlier, *inputs.tasks])
        yield partial(write_tasks, batch, inputs, earlier, brief.tried, bench.questions)
    for brief in _batches(bench, "triggers", plan.trigger_cases, drafts):
        earlier = [draft.task for draft in drafts]
        yield partial(write_trigger_cases, brief.size, plan.rivals, inputs, earlier, bench.questions)


def _reviewed(
    write: Callable[[], list[HardDraft]], selection: Selection, inputs: Inputs, bench: Bench
) -> list[HardDraft]:
    """Adds a batch to the selection. A bad reply costs that batch alone, and not the hard tasks already paid for."""
    new: list[HardDraft] = []
    try:
        new = write()
        selection.drafts += new
        drop_unfair(new, inputs, bench.questions)
    except ModelError as error:
        if REASONS[error.reason].blame != "agent_failed":
            raise
        bench.books.ledger.charge_reflection(error.cost_usd)
        selection.bad_replies.append(error)
        for draft in new:
            draft.outcome = draft.outcome or Outcome("unusable", "its review for fairness gave no usable reply")
    return new


def _batches(bench: Bench, kind: str, total: int, drafts: Sequence[HardDraft]) -> Iterator[BatchBrief]:
    """`drafts` grows between one batch and the next."""
    done = 0
    while left := total - done:
        if not bench.affordable_drafts:
            raise CapReachedError("the cap covers no further draft")
        brief = bench.books.store.add(f"{bench.key}/{kind}/{done}", _brief(bench, min(TASKS_PER_CALL, left), drafts))
        size = min(brief.size, left)
        yield brief.model_copy(update={"size": size})
        done += size


def _brief(bench: Bench, size: int, drafts: Sequence[HardDraft]) -> BatchBrief:
    missed_once = [
        MissedFinding(task=draft.task.name, finding=next(iter(draft.outcome.missed)), missed=1, runs=draft.outcome.runs)
        for draft in drafts
        if draft.outcome and draft.has_fate("fails_once")
    ]
    tried, misses = [*bench.record.tried_before, *_tried(drafts)], [*missed_once, *bench.record.stored_misses]
    return BatchBrief(size=size, tried=tried, misses=misses)


def _tried(drafts: Sequence[HardDraft]) -> list[TriedTask]:
    results: dict[Fate, str] = {
        "fails": "which the skill fails",
        "passes": "which was too easy",
        "fails_once": "which the skill sometimes fails",
        "unfair": "which was unfair",
    }
    return [
        TriedTask(prompt=draft.task.prompt, aim=draft.aim, result=results[draft.outcome.fate])
        for draft in drafts
        if draft.outcome and draft.outcome.fate in results
    ]


def _announce(plan: SelectionPlan, bench: Bench) -> None:
    progress, inputs = bench.books.progress, plan.request.inputs
    progress.expected_trials = plan.usual_trials
    if plan.spent_usd:
        progress.say(f"Going on with {bench.key} from the store: nothing is paid for twice.")
    triggers = f" and {plural(plan.trigger_cases, 'trigger case')}" if plan.trigger_cases else ""
    progress.say(
        f"Trying {plural(plan.count, 'new task')} (--count){triggers}: about {plan.usual_trials} trials and "
        f"${plan.usd(plan.usual_trials):.2f}. Cap: ${inputs.config.budget.max_usd:.2f} (budget.max_usd)."
    )
    progress.say(f"A trial: {dollars(plan.prices.trial)}, {plan.price_source}.")
    for warning in (*inputs.warnings, *price_warnings(bench.books.ledger)):
        progress.warn(warning)
    if inputs.config.runner.network != "none":
        progress.warn("The agent may use the network, on model-written tasks that you have not yet read.")
