"""One script for every role. The form of the reply that a request wants tells who is asking."""

import json
from dataclasses import replace

from skillopt.demo.scripted.agent import act
from skillopt.demo.scripted.drafter import draft
from skillopt.demo.scripted.harder import draft_harder_tasks, draft_trigger_cases, review_tasks
from skillopt.demo.scripted.judge import grade
from skillopt.demo.scripted.mapper import map_by_words
from skillopt.demo.scripted.recaller import recall
from skillopt.demo.scripted.reflector import reflect
from skillopt.demo.scripted.rewriter import rewrite
from skillopt.demo.wire import Json, Request, Step


def scripted_model(request: Request, obeys: float | None = None) -> Step:
    step = act(request, obeys) if request.schema is None else _reply(request, request.schema["properties"])
    # Made-up but repeatable counts: the size of a request varies with the paths in it.
    skill = sum(len(text.partition("\n")[2]) for text in request.user_texts if text.startswith("Base directory"))
    return replace(
        step, input_tokens=3000 + 500 * request.turn + skill // 4, output_tokens=50 + len(json.dumps(step.data)) // 4
    )


def _reply(request: Request, fields: Json) -> Step:
    if "dimensions" in fields:
        return Step(data=grade(request))
    if "drafted_tasks" in fields:
        return Step(data=draft(request))
    if "harder_tasks" in fields:
        return Step(data=draft_harder_tasks(request))
    if "trigger_cases" in fields:
        return Step(data=draft_trigger_cases(request))
    if "task_reviews" in fields:
        return Step(data=review_tasks(request))
    if "session_tasks" in fields:
        return Step(data=recall(request))
    if "mapped_sections" in fields:
        return Step(data=map_by_words(request))
    if "rewritten_sections" in fields:
        return Step(data=rewrite(request))
    if "changes" in fields:
        return Step(data=reflect(request))
    if "message" in fields:  # the simulated user, who has nothing to add
        return Step(data={"message": ""})
    return Step(data={"ready": True})
