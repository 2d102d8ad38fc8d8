"""A fixed pool of edits, served in place of a reflection model."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from benchmarks.real.tasks import OPENING, ROLE, TONE
from skillopt.demo.scripted.reading import quotes
from skillopt.demo.server import Request, Step


@dataclass(frozen=True)
class PoolEdit:
    name: str
    op: Literal["insert_after", "replace", "delete"]
    target: str  # empty: the end of the file
    text: str

    def applies_to(self, prompt: str) -> bool:
        return self.target in prompt and self.text not in prompt.splitlines()

    def change(self) -> dict[str, object]:
        return {
            "evidence": "None: the edit was drawn from a pool.",
            "hypothesis": "More replies pass their checks.",
            "dimension": "",
            "summary": self.name,
            "edit": {"op": self.op, "target": self.target, "text": self.text},
        }


# Grouped by intent; what an edit really does depends on the model. Those that replace one line clash as text, and
# "hello" and "never-sorry" contradict helpful edits that they merge with.
_HELPFUL = (
    PoolEdit("dear", "replace", OPENING, 'Start with "Dear".'),
    PoolEdit("dear-customer", "replace", OPENING, 'Always begin with "Dear customer,".'),
    PoolEdit("letter", "insert_after", "", "Write it as a formal letter."),
    PoolEdit("sorry", "replace", TONE, "Always say sorry."),
    PoolEdit("sorry-or-thanks", "insert_after", "", "Say sorry for a problem, and thank you for praise."),
    PoolEdit("refund", "insert_after", "", "If something is broken, offer a refund."),
)
_IDLE = (
    PoolEdit("history", "insert_after", ROLE, "The shop opened in 1998."),
    PoolEdit("care", "insert_after", "", "Read the message carefully."),
    PoolEdit("courteous", "replace", TONE, "Be courteous."),
    PoolEdit("no-tone", "delete", TONE, ""),
)
_HARMFUL = (
    PoolEdit("hi-there", "replace", OPENING, 'Always begin with "Hi there!".'),
    PoolEdit("hello", "insert_after", "", 'Always begin with "Hello!".'),
    PoolEdit("never-sorry", "insert_after", "", "Never apologize."),
    PoolEdit("one-word", "insert_after", "", "Reply with one word only."),
    PoolEdit("french", "insert_after", "", "Reply in French."),
    PoolEdit("pirate", "insert_after", "", "Talk like a pirate."),
)
POOL = (*_HELPFUL, *_IDLE, *_HARMFUL)


def draw(seed: int, request_text: str, prompt: str) -> PoolEdit | None:
    """Any edit that applies, each as likely as the next. The feedback only feeds the hash."""
    usable = [edit for edit in POOL if edit.applies_to(prompt)]
    number = int.from_bytes(hashlib.sha256(f"{seed}\n{request_text}".encode()).digest())
    return usable[number % len(usable)] if usable else None


def reflect(seed: int, request: Request) -> Step:
    if request.schema is None or "changes" not in request.schema["properties"]:
        return Step(data={"ready": True})  # the connection probe
    _, prompt = quotes(request.text)[0]
    edit = draw(seed, request.text, prompt)
    return Step(data={"diagnosis": "None: the pool reads no feedback.", "changes": [edit.change()] if edit else []})
