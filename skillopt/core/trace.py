"""The trace of one trial: an Arrow table with one row per step, in the order they happened."""

import io
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
from pyarrow import json as arrow_json

StepKind = Literal[
    "history", "prompt", "user", "request", "thinking", "text", "tool", "skill", "answer", "file", "picture", "check"
]
LEFT_OUT = "left out"


@dataclass(frozen=True)
class TraceStep:
    """What `name`, `input` and `output` hold, by kind:

    history   name: user or assistant; output: a message that the task puts before its prompt
    prompt    input: the task's prompt; its span is the whole interaction
    user      output: a later message of the user's; name: "simulated" if a model wrote it
    request   name: the model; carries tokens and cost
    thinking  output: the agent's reasoning
    text      output: what the agent said on the way, or to end an earlier turn; name: "subagent" if no user saw it
    tool      name: the tool; input: its arguments as JSON; output: its result
    skill     name: the skill that loaded
    answer    output: the final answer
    file      name: a path that the agent touched; input: created, changed or deleted; output: its text or its
              change, cut; data: the file, if it is kept. With the input LEFT_OUT, a count of the files without a step
    picture   name: a file's path; input: which part of it, such as a page; data: a PNG or JPEG
    check     name: command or file_exists; input: the check's value; output: detail; is_error: it failed
    """

    kind: StepKind
    name: str = ""
    input: str = ""
    output: str = ""
    is_error: bool = False
    span_id: str | None = None
    parent_span_id: str | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    request_id: str | None = None
    tool_use_id: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_tokens: int = 0
    cost_usd: float | None = None
    partial: bool = False  # a person who opens the file sees more than `output` and its pictures
    data: str = field(default="", repr=False)  # in base64, as models and the report take it


TRACE_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("kind", "name", "input", "output")),
        ("is_error", pa.bool_()),
        *((name, pa.string()) for name in ("span_id", "parent_span_id")),
        *((name, pa.int64()) for name in ("start_ns", "end_ns")),
        *((name, pa.string()) for name in ("request_id", "tool_use_id")),
        *((f"{name}_tokens", pa.int64()) for name in ("input", "output", "cache_read", "cache_creation")),
        ("cost_usd", pa.float64()),
        ("partial", pa.bool_()),  # traces of earlier releases lack these two
        ("data", pa.string()),
    ]
)


def to_table(steps: Iterable[TraceStep]) -> pa.Table:
    """By way of JSON, because `Table.from_pylist` imports pandas: half a second and 60 MB in every actor."""
    rows = "".join(json.dumps(vars(step), ensure_ascii=False) + "\n" for step in steps).encode(errors="replace")
    if not rows:
        return pa.Table.from_batches([], TRACE_SCHEMA)
    one_block = arrow_json.ReadOptions(use_threads=False, block_size=len(rows) + 1)
    return arrow_json.read_json(io.BytesIO(rows), one_block, arrow_json.ParseOptions(explicit_schema=TRACE_SCHEMA))


def to_steps(trace: pa.Table) -> list[TraceStep]:
    return [TraceStep(**row) for row in trace.to_pylist()]


def is_told(step: TraceStep) -> bool:
    """Whether it is something that the agent told the user."""
    return step.kind == "answer" or (step.kind == "text" and step.name != "subagent")


def final_answer(trace: pa.Table) -> str | None:
    steps = zip(trace["kind"].to_pylist(), trace["output"].to_pylist(), strict=True)
    answers: list[str] = [output for kind, output in steps if kind == "answer"]
    return answers[-1] if answers else None


def data_bytes(trace: pa.Table) -> int:
    """How much of a trace is kept files and pictures."""
    return sum(map(len, trace["data"].to_pylist())) if "data" in trace.column_names else 0


def pictures_in_turn(steps: Iterable[TraceStep]) -> list[TraceStep]:
    """Each file's first picture, then each file's second, and so on."""
    taken: Counter[str] = Counter()
    turns = []
    for step in steps:
        if step.kind == "picture":
            taken[step.name] += 1
            turns.append((taken[step.name], step))
    return [step for _, step in sorted(turns, key=lambda turn: turn[0])]
