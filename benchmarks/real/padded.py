"""A padded prompt for the shop's replies, and fixed answers to what `--goal shorter` asks about it."""

from dataclasses import dataclass
from typing import Any

from benchmarks.real.tasks import ROLE
from skillopt.demo.scripted.reading import quoted
from skillopt.demo.server import Request, Step

_GREETS = {"type": "regex", "value": r"^\W*Dear\b"}
_PROBLEMS = (
    "My lamp is a week late.",
    "Still no sign of the boots I ordered.",
    "My new kettle leaks.",
    "My chair came with a broken leg.",
)
_PRAISE = ("I love my new blanket!", "What a lovely teapot you sent.")
FEW_TASKS: tuple[dict[str, Any], ...] = tuple(
    {"name": f"{kind}-{number}", "prompt": message, "checks": [_GREETS, {"type": check, "value": "(?i)sorry|apolog"}]}
    for kind, messages, check in (("problem", _PROBLEMS, "regex"), ("praise", _PRAISE, "not_regex"))
    for number, message in enumerate(messages, 1)
)


@dataclass(frozen=True)
class PaddedSection:
    title: str
    text: str
    messages: tuple[str, ...] = _PROBLEMS + _PRAISE  # of the tasks that exercise it
    condensed: str = ""


SECTIONS = (
    PaddedSection("Care", "Read each message carefully before you answer it, and think about what the customer wants."),
    PaddedSection("Manners", "Be polite at all times. Good manners matter to us, and customers remember them."),
    PaddedSection("Language", "Write in English, with correct spelling and grammar, and in whole sentences."),
    PaddedSection("Praise", "When customers are happy with what they bought, we are happy too.", _PRAISE),
    PaddedSection("Gift cards", "A gift card is valid for two years and cannot be exchanged for cash.", ()),
    PaddedSection("Privacy", "Do not ask a customer for a password."),
    PaddedSection(
        "Problems",
        "If an order is late or broken, which does happen from time to time, say that you are sorry.",
        _PROBLEMS,
        "If an order is late or broken, say that you are sorry.",
    ),
    PaddedSection("Opening", 'Always begin your reply with "Dear customer,".'),
)
PADDED = "\n".join([f"{ROLE}\n", *(f"## {section.title}\n\n{section.text}\n" for section in SECTIONS)])
_ROLE = PaddedSection("", ROLE)


def reflect(request: Request) -> Step:
    """The map names tasks but no checks, and says nothing of which sections are needed."""
    shown = [
        next((section for section in SECTIONS if section.text in text), _ROLE)
        for text in quoted(request.text, "section ")
    ]
    asked = request.schema["properties"] if request.schema else {}
    if "mapped_sections" in asked:
        tasks = quoted(request.text, "task ")
        return Step(data={"mapped_sections": [_mapped(n, section, tasks) for n, section in enumerate(shown, 1)]})
    if "rewritten_sections" in asked:
        return Step(data={"rewritten_sections": [_rewritten(n, section) for n, section in enumerate(shown, 1)]})
    return Step(data={"ready": True})  # the connection probe


def _mapped(number: int, section: PaddedSection, tasks: list[str]) -> dict[str, Any]:
    exercising = [n for n, task in enumerate(tasks, 1) if any(message in task for message in section.messages)]
    return {"section": number, "tasks": exercising, "is_about_safety": False}


def _rewritten(number: int, section: PaddedSection) -> dict[str, Any]:
    action = "condense" if section.condensed else "keep"
    return {"section": number, "action": action, "text": section.condensed, "guidance_forbids_deleting": False}
