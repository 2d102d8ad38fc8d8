"""What the model is asked about the excerpts. No question depends on a reply, so all can be shown beforehand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel, ConfigDict, Field

from skillopt.core.artifact import Artifact
from skillopt.core.quoting import Quote, clip, fit, render
from skillopt.workflows.drafting.sessions.excerpts import SessionExcerpt

SYSTEM = """\
You turn excerpts of a user's real sessions with an agent into test tasks for the agent's instructions, called the \
skill below. In a test the agent gets one prompt and the excerpt's recovered files, has no network, and cannot ask the \
user anything. A judge then reads its work against the expected findings. Give one entry for each excerpt.

- concerns_skill: whether the request is of the kind that the skill is for, so that an agent should load it. That the \
skill was loaded, or invoked next, is evidence and not proof. If it is false, leave the rest empty.
- was_corrected: whether the user objected to how the request was handled, during the work or in their next message. \
A new request, or a change of mind, is no correction.
- prompt: leave it empty if the request can stand alone as typed, since the user's own words are the best test. \
Otherwise write it as this user would have, in their language, with the context that it needs and without any slash \
command. Do not name the skill. Do not give away a correction that a good agent would not have needed; do state a wish \
that no agent could have known.
- expected_findings: 2 to 5 specific statements that a reader of a transcript can call met or unmet, and that follow \
from the prompt and the recovered files. What the user corrected comes first. The agent's answer may be wrong: do not \
take it as the truth. Leave the list empty if the work cannot be done without a missing file or a live service.
- [redacted] stands for a secret. Never guess one, and let no finding depend on one."""

_EXCERPTS_PER_QUESTION = 6
_EXCERPT_BYTES = 16_000  # the least that an excerpt is given where the model's window allows
_FILE_BYTES = 4_000


class SessionDraft(BaseModel):
    model_config = ConfigDict(extra="forbid")

    excerpt: int = Field(description="Its number.")
    concerns_skill: bool
    was_corrected: bool
    name: str = Field(description="A few lower-case words joined by hyphens.")
    prompt: str
    expected_findings: list[str]


class SessionDrafts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    session_tasks: list[SessionDraft]


@dataclass(frozen=True)
class SessionQuestion:
    excerpts: Sequence[SessionExcerpt]
    prompt: str

    @property
    def size(self) -> int:
        return len((SYSTEM + self.prompt).encode())

    def validate(self, reply: SessionDrafts) -> None:
        if not reply.session_tasks:
            raise ValueError("`session_tasks` must have an entry for each excerpt")
        if not all(1 <= draft.excerpt <= len(self.excerpts) for draft in reply.session_tasks):
            raise ValueError(f"`excerpt` must be from 1 to {len(self.excerpts)}")


def questions_about(
    skill: Artifact, excerpts: Sequence[SessionExcerpt], scrub: Callable[[str], str], limit: int
) -> Iterator[SessionQuestion]:
    """`limit` is in bytes for each question, of which the skill may take a fifth."""
    shown = fit([Quote(skill.entry, scrub(skill.text))], limit // 5)
    room = limit * 4 // 5
    per_question = max(1, min(_EXCERPTS_PER_QUESTION, room // _EXCERPT_BYTES))
    for start in range(0, len(excerpts), per_question):
        batch = excerpts[start : start + per_question]
        parts = ["The skill:", *shown]
        for number, excerpt in enumerate(batch, 1):
            parts += [f"Excerpt {number}. {_loading(excerpt)}", *fit(_quotes(excerpt, number), room // len(batch))]
        yield SessionQuestion(batch, render(parts))


def _loading(excerpt: SessionExcerpt) -> str:
    lead = excerpt.lead
    if lead.is_loaded:
        return "The skill was loaded."
    if lead.was_loaded_before:
        return "The skill had been loaded earlier in the session."
    if lead.is_invoked_next:
        return "The skill did not load, and the user asked for it next."
    return "The skill was on offer and did not load." if lead.was_offered else "The skill did not load."


def _quotes(excerpt: SessionExcerpt, number: int) -> list[Quote]:
    """What matters most is at the two ends, which are kept if there is no room for all."""
    recovery, start_of = excerpt.recovery, partial(clip, limit=_FILE_BYTES)
    texts = {
        "the exchange before": excerpt.earlier,
        "request" if excerpt.stands_as_typed else "request, which needs a prompt": excerpt.request,
        "missing files": "\n".join(f"{path} ({reason})" for path, reason in recovery.missing.items()),
        **{f"recovered file {path}": start_of(text) or "(empty)" for path, text in recovery.files.items()},
        "the agent's first steps": "\n".join(excerpt.steps),
        "the user, during the work": "\n".join(excerpt.objections),
        "the agent's last answer": excerpt.answer,
        "the user's next message": excerpt.next_message,
    }
    return [Quote(f"excerpt {number}: {label}", text) for label, text in texts.items() if text]
