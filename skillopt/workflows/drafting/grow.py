"""Grows a small suite with model-written tasks, in a new file beside the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillopt.agents.kinds import AGENTS
from skillopt.agents.routes import route_to
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.models.model import Model, run_calls
from skillopt.suite.drafting import DraftedTasks, accept, as_case, drafting_prompt, drafting_system
from skillopt.workflows.drafting.saving import new_path, write_cases
from skillopt.workflows.inputs import Inputs

_TASKS_PER_CALL = 6  # with their files, more would risk a reply that is cut off
_PROMPT_BYTES = 120_000
_FRUITLESS_CALLS = 2


@dataclass
class Draft:
    cases: list[dict[str, Any]] = field(default_factory=list)
    cost_usd: float | None = 0.0
    path: Path | None = None


def tasks_wanted(inputs: Inputs, total: int) -> int:
    """Trigger cases say nothing of the quality of the work, so they do not count."""
    return max(0, total - sum(not task.is_trigger_case for task in inputs.tasks))


def draft_tasks(inputs: Inputs, wanted: int, say: Callable[[str], None]) -> Draft:
    """Whatever has been paid for is written, even if a later call fails or is interrupted."""
    config = inputs.config
    if not config.judge.enabled:
        raise InputError("drafted tasks are graded by a judge, and judge.model is none; name a judge first")
    path = new_path(inputs)
    model = Model(route_to(config.skillopt, config.runner))
    say(f"Drafting {wanted} tasks with {model.name}. Cap: ${config.budget.max_usd:.2f} (budget.max_usd).")
    draft = Draft()
    try:
        run_calls(_fill(draft, model, inputs, wanted, say))
    except BaseException:
        if draft.cases:
            write_cases(path, draft.cases, inputs)
            say(f"What is drafted so far is in {path}. Repeat the command for the rest.")
        raise
    write_cases(path, draft.cases, inputs)
    draft.path = path
    return draft


async def _fill(draft: Draft, model: Model, inputs: Inputs, wanted: int, say: Callable[[str], None]) -> None:
    """One call at a time, so that each sees what is covered already."""
    tasks, fruitless = list(inputs.tasks), 0
    system = drafting_system(has_tools=AGENTS[inputs.config.runner.agent].abilities.workspace)
    while (missing := wanted - len(draft.cases)) > 0:
        if (draft.cost_usd or 0) >= inputs.config.budget.max_usd:
            raise InfrastructureError("drafting has spent budget.max_usd; raise it to draft more")
        if fruitless == _FRUITLESS_CALLS:
            raise InfrastructureError(f"{model.name} drafts no more usable new tasks; try another skillopt.model")
        examples = [task for task in tasks if not task.is_trigger_case]
        limit = min(_PROMPT_BYTES, model.prompt_bytes)
        prompt = drafting_prompt(inputs.artifact, examples, min(missing, _TASKS_PER_CALL), limit)
        reply = await model.ask(system, prompt, DraftedTasks, key=digest(prompt, fruitless))
        draft.cost_usd = add_costs(draft.cost_usd, reply.cost_usd)
        before = len(draft.cases)
        for drafted in reply.value.drafted_tasks:
            if len(draft.cases) < wanted and (task := accept(drafted, tasks)):
                tasks.append(task)
                draft.cases.append(as_case(task, drafted))
        fruitless = 0 if len(draft.cases) > before else fruitless + 1
        say(f"  {len(draft.cases)} of {wanted}")
