"""A trace as a model reads it. It holds no ids, times or costs, and nothing that names the candidate."""

from collections.abc import Sequence

from skillopt.core.quoting import Part, Quote, fit, shares, size
from skillopt.core.trace import TraceStep


def final_answer(steps: Sequence[TraceStep]) -> str:
    return next((step.output for step in reversed(steps) if step.kind == "answer"), "")


def transcript(steps: Sequence[TraceStep], limit: int) -> list[Part]:
    """The work, the files written and the final answer. Each is sure of a third of `limit` bytes."""
    answer = final_answer(steps)
    work = [quote for step in steps for quote in _work(step, answer)]
    files = [Quote(f"file {step.input}: {step.name[:200]}", step.output) for step in steps if step.kind == "file"]
    groups = [work, files, [Quote("final answer", answer)] if answer else []]
    room = shares([size(group) for group in groups], limit)
    parts = [part for group, share in zip(groups, room, strict=True) for part in fit(group, share)]
    return parts if answer else [*parts, "The agent gave no final answer."]


def _work(step: TraceStep, answer: str) -> list[Quote]:
    if step.kind == "tool":
        outcome = "tool error" if step.is_error else "tool result"
        return [Quote(f"tool call: {step.name[:200]}", step.input), Quote(outcome, step.output)]
    if step.kind == "thinking" and step.output:
        return [Quote("agent's reasoning", step.output)]
    if step.kind == "text" and step.output != answer:
        return [Quote("agent's remark", step.output)]
    return []
