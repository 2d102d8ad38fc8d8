"""A trace as a model reads it. It holds no ids, times or costs, and nothing that names the candidate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillopt.core.pictures import Picture
from skillopt.core.quoting import Part, Quote, fit, shares, shortened, size, with_gaps_noted
from skillopt.core.trace import TraceStep, is_told
from skillopt.judge.produced import ProducedFiles

# How a trace marks a cut in any step, and how earlier releases marked a file that they did not show.
_CUT_IN_TRACE = re.compile(r"\n\[[\d,]+ characters left out\]\n|\A\[binary, [\d,]+ bytes\]\Z")


@dataclass(frozen=True)
class Exhibit:
    parts: list[Part]
    pictures: list[Picture]
    is_partial: bool  # something of the run is cut, left out or in a form that the model cannot see


def transcript(steps: Sequence[TraceStep], limit: int) -> list[Part]:
    return exhibit(steps, limit).parts


def exhibit(steps: Sequence[TraceStep], limit: int, *, criteria: str = "", most_pictures: int = 0) -> Exhibit:
    """The work, the files and what was said are each sure of a third of `limit` bytes.

    Files come first if the conversation or `criteria` names them.
    """
    answer = next((step.output for step in reversed(steps) if step.kind == "answer"), "")
    final = [Quote("final answer", answer)] if answer else []
    course = list(_course(steps, answer))
    work, said = ([quote for quote, is_said in course if is_said == wanted] for wanted in (False, True))
    prompts = [step.input for step in steps if step.kind == "prompt"]
    naming = "\n".join([criteria, *prompts, answer, *(quote.text for quote in said)])
    files = ProducedFiles(steps, naming, most_pictures)

    for_work, for_files, for_words = shares([size(work), files.size, size([*said, *final])], limit)
    for_said, for_final = shares([size(said), size(final)], for_words)
    cut = {False: iter(shortened(work, for_work)), True: iter(shortened(said, for_said))}
    in_order = with_gaps_noted([next(cut[is_said]) for _, is_said in course])
    parts = [*in_order, *files.parts(for_files), *(fit(final, for_final) or ["The agent gave no final answer."])]

    quotes = {*work, *said, *files.quotes, *final}
    is_cut = not quotes.issubset(parts) or any(_CUT_IN_TRACE.search(quote.text) for quote in quotes)
    return Exhibit(parts, files.pictures, is_cut or files.is_partial)


def _course(steps: Sequence[TraceStep], answer: str) -> Iterator[tuple[Quote, bool]]:
    """All that led to the final answer, and whether it passed between the user and the agent."""
    is_conversation = any(step.kind in ("history", "user") for step in steps)
    last_turn = max((place for place, step in enumerate(steps) if step.kind == "user"), default=0)
    for place, step in enumerate(steps):
        if step.kind == "tool":
            yield Quote(f"tool call: {step.name[:200]}", step.input), False
            yield Quote("tool error" if step.is_error else "tool result", step.output), False
        elif step.kind == "thinking" and step.output:
            yield Quote("agent's reasoning", step.output), False
        elif step.kind == "text" and (step.output != answer or place < last_turn):
            yield Quote("agent's remark" if is_told(step) else "subagent's remark", step.output), is_told(step)
        elif step.kind == "history":
            yield Quote(f"before the task, the {step.name} said", step.output), True
        elif step.kind == "prompt" and is_conversation:
            yield Quote("user's message: the task", step.input), True
        elif step.kind == "user":
            yield Quote("user's message", step.output), True
