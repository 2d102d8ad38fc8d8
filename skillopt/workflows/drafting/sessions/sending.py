"""Asks the planned questions, and saves what each reply gives before the next is paid for."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skillopt.agents.routes import route_to
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.text import dollars, plural
from skillopt.models.model import Model, run_calls
from skillopt.workflows.drafting.saving import new_path, write_cases
from skillopt.workflows.drafting.sessions.plan import SessionPlan
from skillopt.workflows.drafting.sessions.questions import SYSTEM, SessionDrafts, SessionQuestion


@dataclass
class SentDraft:
    path: Path | None = None  # once there is a task
    cost_usd: float | None = 0.0
    excerpts: int = 0


def drafting_model(plan: SessionPlan) -> Model:
    """Raises what would stop the first call, so that the user is not asked in vain."""
    config = plan.inputs.config
    new_path(plan.inputs)
    model = Model(route_to(config.skillopt, config.runner))
    if (most := model.most_usd(plan.questions[0].size)) > config.budget.max_usd:
        raise InputError(f"the first call may cost {dollars(most)}, which is over budget.max_usd; raise that")
    return model


def send(plan: SessionPlan, model: Model, say: Callable[[str], None]) -> SentDraft:
    sent, counted_usd = SentDraft(), 0.0
    try:
        for question in plan.questions:
            if len(plan.cases.new) >= plan.wanted:
                break
            most_usd = model.most_usd(question.size)
            if counted_usd + most_usd > plan.inputs.config.budget.max_usd:
                raise InfrastructureError("another call might pass budget.max_usd; raise it to draft more")
            asking = model.ask(
                SYSTEM, question.prompt, SessionDrafts, key=digest(question.prompt), validate=question.validate
            )
            reply = run_calls(asking)
            counted_usd += most_usd if reply.cost_usd is None else reply.cost_usd
            sent.cost_usd = add_costs(sent.cost_usd, reply.cost_usd)
            sent.excerpts += len(question.excerpts)
            _keep(plan, question, reply.value, sent)
            say(f"  {plural(len(plan.cases.new), 'task')} from {sent.excerpts} of {len(plan.excerpts)} requests")
    except BaseException:
        if sent.path:
            say(f"What is drafted so far is in {sent.path}. Repeat the command for the rest.")
        raise
    return sent


def _keep(plan: SessionPlan, question: SessionQuestion, reply: SessionDrafts, sent: SentDraft) -> None:
    cases, before, turned_down = plan.cases, len(plan.cases.new), []
    answered = [(question.excerpts[each.excerpt - 1], each) for each in reply.session_tasks]
    # The model finds corrections that the ranking could not, and they too come before ordinary uses.
    answered.sort(
        key=lambda pair: (not (pair[1].was_corrected or pair[0].lead.is_unloaded_though_offered), pair[1].excerpt)
    )
    for excerpt, draft in answered:
        had_room = len(cases.new) < plan.wanted
        cases.add(excerpt, draft, plan.scrub, plan.wanted)
        if excerpt.lead.id not in cases.used_requests and (had_room or not draft.concerns_skill):
            turned_down.append(excerpt.lead.id)
    if len(cases.new) > before:
        sent.path = _save(plan, sent.path)
    plan.notes.add_turned_down(turned_down)


def _save(plan: SessionPlan, path: Path | None) -> Path:
    """A file that already holds paid work is replaced in one step."""
    written = path.with_name(f".skillopt-{uuid.uuid4().hex}") if path else new_path(plan.inputs)
    write_cases(written, plan.cases.new, plan.inputs)
    return written.replace(path) if path else written
