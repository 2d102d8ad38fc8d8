"""Has the reflection model condense sections, or say when they are needed so that they can move to a file."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from skillopt.core.quoting import Part, render
from skillopt.reflect.coverage import in_batches, quoted_sections
from skillopt.reflect.questions import Questions
from skillopt.targets.sections import FileSection

REWRITE_SYSTEM = """\
You shorten an agent's instructions, one section at a time, without changing what the agent does. Every line costs \
tokens and attention in every use. Each of your versions will be tried in real runs, beside any mix of the other \
sections, so none may lean on another section or take over its text.

For each section, choose one:
- condense: say the same in at most three quarters of the words. Drop repetition, filler and what any capable agent \
knows. Keep every rule, condition, exception and fact, also those that seem minor, since few of them are tested. Copy \
code, commands, paths, links and placeholders exactly. Keep the owner's language. Leave out the heading, and any \
"Under:" line.
- move: only where the request allows it, for a long section that most uses do not need. It goes whole into a file \
that the agent opens on demand. Write the condition for opening it, as in "When the input is a scanned PDF".
- keep: it is tight already.

Answer for every section."""

_BATCH_BYTES = 12_000  # the reply is nearly as long, and must not be cut off


class Rewrite(BaseModel):
    section: int = Field(description="Its number.")
    action: Literal["condense", "move", "keep"]
    text: str = Field(description="condense: the new text. move: the condition. keep: empty.")
    guidance_forbids_deleting: bool = Field(description="Whether the owner's guidance, if any, says that it must stay.")


class Rewrites(BaseModel):
    rewritten_sections: list[Rewrite]


def rewrite_sections(
    sections: Sequence[FileSection], questions: Questions, *, movable_from: str | None, guidance: str
) -> list[Rewrite]:
    """In the order of `sections`. The model sees no task, so it cannot keep just what the tasks ask for."""
    found = []
    for batch in in_batches(sections, _BATCH_BYTES):
        parts: list[Part] = [
            *quoted_sections(batch),
            f"Sections in {movable_from} may move." if movable_from else "No section may move.",
            *(["# The owner's guidance, which every edit must follow", guidance] if guidance else []),
            f"Shorten sections 1 to {len(batch)}.",
        ]
        reply = questions.ask(REWRITE_SYSTEM, render(parts), Rewrites, partial(_require_all, len(batch)))
        found += sorted(reply.rewritten_sections, key=lambda rewrite: rewrite.section)
    return found


def _require_all(count: int, reply: Rewrites) -> None:
    if sorted(rewrite.section for rewrite in reply.rewritten_sections) != list(range(1, count + 1)):
        raise ValueError(f"give one answer for each of the sections 1 to {count}")
