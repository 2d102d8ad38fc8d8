"""What a sheet shows: all that is needed to decide a finding, and nothing of the judge's."""

from collections.abc import Iterator, Sequence

from skillopt.core.quoting import Part, Quote, clip, fit
from skillopt.core.text import xml_safe
from skillopt.core.trace import TraceStep, is_told
from skillopt.judge.produced import ProducedFiles
from skillopt.store.records import TaskRecord
from skillopt.workflows.marking.findings import ScoredFinding

ID, MARK = "id", "met? (yes/no)"
COLUMNS = (ID, MARK, "finding", "task", "prompt", "answer", "files", "tool calls")
GUIDE_TITLE = "how to mark"
GUIDE = (
    f'In the column "{MARK}", type yes if the run meets the finding, and no if it does not.',
    "A finding about the result must be met by the answer or the files; one about how to work, by the tool calls.",
    "Judge the meaning, not the wording. Contradicted, partly there, or one of several guesses is no.",
    "If you cannot tell, leave the cell empty or type unsure. Such a row is left out, and never counts as no.",
    "You may sort, delete rows, and move or add columns. Keep the headings and the ids.",
    "Save the file as .xlsx or CSV, and give it to `skillopt calibrate --labels`.",
)

# Excel's cell holds 32,767 characters and 253 line feeds.
_CELL_BYTES = 30_000
_LESSER_CELL_BYTES = 15_000
_LINE_FEEDS = 253


def row_of(finding: ScoredFinding, task: TaskRecord, steps: Sequence[TraceStep]) -> list[str]:
    """In the order of COLUMNS."""
    said = list(_said(steps))
    naming = "\n".join([finding.result.finding, task.prompt, *(quote.text for quote in said)])
    texts = (
        finding.result.finding,
        task.name,
        _joined(fit(list(_asked(task)), _LESSER_CELL_BYTES), alone="task"),
        _joined(fit(said, _CELL_BYTES), alone="agent"),
        _joined(ProducedFiles(steps, naming, most_pictures=0).parts(_CELL_BYTES)),
        _joined(fit(list(_work(steps)), _LESSER_CELL_BYTES)),
    )
    return [finding.id, "", *map(_cell, texts)]


def _asked(task: TaskRecord) -> Iterator[Quote]:
    yield from (Quote(f"earlier, the {message.role}", message.text) for message in task.conversation.history)
    yield Quote("task", task.prompt)


def _said(steps: Sequence[TraceStep]) -> Iterator[Quote]:
    last = None
    for step in steps:
        if step.output and (is_told(step) or step.kind == "user"):
            quote = Quote("user" if step.kind == "user" else "agent", step.output)
            if quote != last:  # a trace may hold the final answer as a remark too
                yield quote
            last = quote


def _work(steps: Sequence[TraceStep]) -> Iterator[Quote]:
    for step in steps:
        if step.kind == "tool":
            yield Quote(step.name[:200], step.input)
            yield Quote("error" if step.is_error else "result", step.output)


def _joined(parts: Sequence[Part], alone: str | None = None) -> str:
    """A part that is labelled `alone` needs no label if there is no other."""
    if len(parts) == 1 and isinstance(parts[0], Quote) and parts[0].label == alone:
        return parts[0].text
    return "\n\n".join(part if isinstance(part, str) else f"[{part.label}]\n{part.text}" for part in parts)


def _cell(text: str) -> str:
    legal = xml_safe(text.replace("\r\n", "\n"))
    *lines, rest = clip(legal, _CELL_BYTES).split("\n", _LINE_FEEDS)
    return "\n".join([*lines, rest.replace("\n", "¶")])
