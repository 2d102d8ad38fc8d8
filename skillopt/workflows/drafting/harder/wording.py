"""A selection's plan and its result in plain words."""

import shlex
from collections.abc import Iterator, Sequence

from skillopt.core.scripted import is_scripted
from skillopt.core.text import dollars, one_line, plural, some
from skillopt.search.roles import roles
from skillopt.workflows.drafting.harder.aims import gaps_in
from skillopt.workflows.drafting.harder.drafts import Fate, HardDraft
from skillopt.workflows.drafting.harder.files import SelectionFiles
from skillopt.workflows.drafting.harder.plan import SelectionPlan
from skillopt.workflows.drafting.harder.selection import Ending, Selection
from skillopt.workflows.harder_size import MOST_COUNT
from skillopt.workflows.inputs import Inputs

_GAPS_SHOWN = 12
_LINE_CHARACTERS = 200
_DROPPED: dict[Fate, str] = {
    "unfair": "Dropped as unfair, before any trial",
    "unusable": "Dropped as unusable, before any trial",
    "not_shown": "Dropped, since the runs say nothing of the skill",
    "over_budget": "Not tried to the end",
}
_ENDED_BY: dict[Ending, str] = {
    "cap": "The cap (budget.max_usd or budget.max_trials)",
    "bad_replies": "Unusable replies from the drafting model (skillopt.model)",
}


def plan_lines(plan: SelectionPlan) -> Iterator[str]:
    inputs, prices = plan.request.inputs, plan.prices
    cap = inputs.config.budget.max_usd
    yield from (f"warning: {warning}" for warning in inputs.warnings)
    files = len({section.path for section in plan.sections})
    yield f"To map to the suite's tasks: {plural(len(plan.sections), 'section')} in {plural(files, 'file')}."
    yield f"New tasks to try: {plan.count} (--count), for the gaps and for near misses."
    if plan.rivals:
        yield f"Trigger cases to try: {plan.trigger_cases}, against {some(plan.rivals)}."
    else:
        yield "Trigger cases to try: none, since no sibling skill competes with this for a request."
    yield f"Trials: about {plan.usual_trials}, and at most {plan.most_trials}. Each draft that fails runs twice."
    yield f"Questions to {inputs.config.skillopt.model}: about {plan.questions}, to map, draft and review."
    if prices.unpriced:
        yield f"Estimated cost: unknown, since the price of {some(prices.unpriced)} is. Cap: {dollars(cap)}."
    else:
        usual, most = plan.usd(plan.usual_trials), plan.usd(plan.most_trials)
        yield f"Estimated cost: {dollars(usual)}, or {dollars(most)} if every draft fails. Cap: {dollars(cap)}."
        yield f"A trial: {dollars(prices.trial)}, {plan.price_source}."
        if usual > cap:
            yield "The cap may end it early, with what it has found by then."
    if plan.spent_usd:
        yield f"Of that, {dollars(plan.spent_usd)} is stored from an earlier start, and is not paid again."
    yield "Dry run: nothing was spent."


def result_lines(selection: Selection, plan: SelectionPlan, files: SelectionFiles) -> Iterator[str]:
    yield from _gaps(selection)
    yield from (f"A batch of drafts was given up. {error.detail}" for error in selection.bad_replies)
    if selection.ending == "complete" and (unwritten := plan.count + plan.trigger_cases - len(selection.drafts)):
        yield f"The model wrote {plural(unwritten, 'draft')} fewer than it was asked for."
    for fate, heading in _DROPPED.items():
        if dropped := selection.with_fate(fate):
            yield f"{heading}: {len(dropped)}"
            yield from (_line(draft, draft.outcome.reason) for draft in dropped if draft.outcome)
    yield from _spare(selection, files)
    yield f"Every gap and draft is in {files.account}"
    trials = selection.trials
    cost, spent_now = dollars(selection.cost_usd), dollars(selection.spent_now_usd)
    now = "" if spent_now == cost else f" ({spent_now} of it spent now)"
    yield (
        f"Trials: {trials.total} ({trials.executed} run, {trials.reused} reused, {trials.skipped} skipped), none of "
        f"which enters a score or a verdict. Cost: {cost}{now}."
    )
    if is_scripted():
        yield "These tasks and figures come from a scripted model, not a real one."
    yield ""
    yield from _kept(selection, plan, files)


def split_lines(kept: Sequence[HardDraft], grown: Inputs) -> Iterator[str]:
    """What a default run will make of the new tasks. `grown` has the suite with them."""
    names, use = {draft.task.name for draft in kept}, roles(grown.tasks, grown.config)
    searched, judged = len(names.intersection(use.searched)), len(names.intersection(use.verdict))
    if use.scope == "these_tasks":
        yield "No task is held out, so a run tunes on these tasks and gives its verdict on fresh runs of them."
        return
    yield f"Of these, a run tunes on {searched} and holds out {judged} for its verdict."
    if not (searched and judged):
        lacking = "the verdict has no hard task to show a gain on" if searched else "the search sees no hard task"
        yield f"warning: {lacking}. Repeat this command for more before you pay for a run."


def _gaps(selection: Selection) -> Iterator[str]:
    gaps, sections = gaps_in(selection.coverage), len(selection.coverage)
    if sections:
        part = f" (the first {_GAPS_SHOWN})" if len(gaps) > _GAPS_SHOWN else ""
        yield f"Gaps in the suite: no task exercises {len(gaps)} of {plural(sections, 'section')}{part}."
    yield from (f"  {section.name}" for section in gaps[:_GAPS_SHOWN])


def _spare(selection: Selection, files: SelectionFiles) -> Iterator[str]:
    if files.spare is None:
        return
    spare, once = selection.with_fate("passes", "fails_once"), len(selection.with_fate("fails_once"))
    yield f"Passed, and so not added: {len(spare)}" + f", of which {once} in only one of two runs" * bool(once)
    yield from (_line(draft, f"for {draft.aim}") for draft in spare)
    yield "They would guard against a regression, and let `--goal shorter` test their sections. To add them:"
    yield f"  {shlex.join(['cp', '-i', str(files.spare), str(files.spare_target)])}"


def _kept(selection: Selection, plan: SelectionPlan, files: SelectionFiles) -> Iterator[str]:
    kept = selection.with_fate("fails")
    if selection.ending != "complete":
        yield f"{_ENDED_BY[selection.ending]} ended this before all that was planned had been tried."
    if kept:
        yield f"Kept {plural(len(kept), 'model-written task')} for you to review, in {files.kept}"
        for draft in kept:
            assert draft.outcome
            yield _line(draft, f"{draft.outcome.reason}; missed {', '.join(map(repr, draft.outcome.missed))}")
        yield "They are now part of the suite, so repeating this command drafts and pays for others, under a new cap."
        return
    judged = len(selection.with_fate("passes", "fails_once"))
    found = f"none of the {judged} that were run and judged" if judged else "no draft was both fair and judged"
    yield f"Found no fair task that the skill fails ({found}), so the suite is unchanged."
    if selection.ending == "cap":
        yield "To go on without paying for these again, repeat the command with a higher cap."
    elif selection.bad_replies:
        yield "To ask again without paying for these again, repeat the command."
    elif plan.count < MOST_COUNT:
        yield f"To try more without paying for these again, pass --count {min(plan.count * 2, MOST_COUNT)}."


def _line(draft: HardDraft, text: str) -> str:
    return f"  {draft.task.name}: {one_line(text, _LINE_CHARACTERS)}"
