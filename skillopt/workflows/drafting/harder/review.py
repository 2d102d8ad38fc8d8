"""A question of its own, before any trial is paid for: does each quotation really support its finding?"""

from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel, ConfigDict, Field

from skillopt.core.quoting import Part, Quote, fit, render
from skillopt.reflect.coverage import PROMPT_BYTES
from skillopt.reflect.questions import Questions
from skillopt.workflows.drafting.harder.drafts import HardDraft, Outcome
from skillopt.workflows.drafting.harder.writing import agent_works
from skillopt.workflows.inputs import Inputs

_SYSTEM = """\
You review test tasks for an agent's instructions, called the skill below. Someone wrote them to make the skill fail, \
and so had a reason to cheat. The skill will be edited to pass those that you let through, so an unfair one teaches it \
a wrong answer. The agent gets one task's prompt and files, {works}, and cannot ask the user anything.

Each finding comes with a quotation, which is known to be genuine, and the text around it. The finding is supported \
only if the quotation, read in that context, requires it in this task's situation or makes it true. It is not \
supported if it asks for more than the quotation does, if the rule does not apply here or has an exception that does, \
if the prompt asks for the opposite, or if another answer would be just as right.

A task can be done if a careful agent could meet all of its findings with the skill, the prompt and the files alone, \
and the request is a job for this skill. A task whose only finding is about which skill loads needs no files and no \
answer: it can be done if the request plainly belongs to the skill that the finding says.

Being hard is no fault. In doubt about fairness, say no. Answer for every task and every finding."""


class FindingReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    finding: int = Field(description="Its number.")
    reason: str = Field(description="One sentence.")
    is_supported: bool


class TaskReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    task: int = Field(description="Its number.")
    findings: list[FindingReview]
    reason: str = Field(description="One sentence on whether the task can be done.")
    can_be_done: bool


class TaskReviews(BaseModel):
    model_config = ConfigDict(extra="forbid")

    task_reviews: list[TaskReview]


def drop_unfair(drafts: Sequence[HardDraft], inputs: Inputs, questions: Questions) -> None:
    """Gives an outcome to each draft that the review faults."""
    drafts = [draft for draft in drafts if draft.outcome is None]
    if not drafts:
        return
    skill, limit = inputs.artifact, min(PROMPT_BYTES, questions.model.prompt_bytes)
    per_task = limit * 3 // 4 // len(drafts)
    prompt = render(
        [
            "# The skill",
            *fit([Quote(skill.entry, skill.text)], limit // 5),
            *(part for number, draft in enumerate(drafts, 1) for part in _task_parts(number, draft, per_task)),
            f"Review tasks 1 to {len(drafts)}.",
        ]
    )
    reply = questions.ask(_SYSTEM.format(works=agent_works(inputs)), prompt, TaskReviews, partial(_require_all, drafts))
    for review in reply.task_reviews:
        draft = drafts[review.task - 1]
        if faulted := next((each for each in review.findings if not each.is_supported), None):
            finding = draft.supports[faulted.finding - 1].finding
            draft.outcome = Outcome("unfair", f"the quotation does not support `{finding}`: {faulted.reason}")
        elif not review.can_be_done:
            draft.outcome = Outcome("unfair", f"it cannot be done with what it gives: {review.reason}")


def _task_parts(number: int, draft: HardDraft, limit: int) -> list[Part]:
    task = draft.task
    given = [Quote(f"task {number}: prompt", task.prompt)]
    given += [Quote(f"task {number}: file {file.path}", file.text or "(empty or not text)") for file in task.files]
    parts: list[Part] = [f"# Task {number}", *fit(given, limit // 2)]
    for place, support in enumerate(draft.supports, 1):
        label = f"task {number}, finding {place}"
        quotes = [
            Quote(label, support.finding),
            Quote(f"{label}: quotation", support.quote),
            Quote(f"{label}: its context in {support.source}", support.context),
        ]
        parts += fit(quotes, limit // 2 // len(draft.supports))
    return parts


def _require_all(drafts: Sequence[HardDraft], reply: TaskReviews) -> None:
    if sorted(review.task for review in reply.task_reviews) != list(range(1, len(drafts) + 1)):
        raise ValueError(f"give one review for each of the tasks 1 to {len(drafts)}")
    for review in reply.task_reviews:
        count = len(drafts[review.task - 1].supports)
        if sorted(each.finding for each in review.findings) != list(range(1, count + 1)):
            raise ValueError(f"give one answer for each of the findings 1 to {count} of task {review.task}")
