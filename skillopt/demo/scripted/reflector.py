"""The scripted reflection model. It knows some remedies, and picks one only when the feedback shows its symptom."""

import re
from dataclasses import dataclass
from typing import Literal

from skillopt.demo.example import SKILL_NAME
from skillopt.demo.scripted.reading import keywords, quoted, quotes
from skillopt.demo.wire import Json, Request
from skillopt.reflect.assignments import LENSES, LOADING
from skillopt.targets.document import parse


@dataclass(frozen=True)
class _Remedy:
    symptom: str  # a pattern for lines of the feedback; empty for a hunch that needs none
    summary: str
    hypothesis: str
    dimension: str
    op: Literal["replace", "insert_after", "set_description"]
    target: str
    text: str


_TRIAGE_REMEDIES = (
    _Remedy(
        r"UNMET.*root cause",
        "Blame the service that failed first, not the loudest",
        "Following the first error lifts correctness by ending the blame on callers that only relay a failure.",
        "correctness",
        "replace",
        "- The service with the most errors is the root cause.",
        "- Start from the earliest error. Callers of a failing service often log more than it does.",
    ),
    _Remedy(
        r"UNMET.*change",
        "Check what changed just before the first error",
        "Reading the change record lifts task_completion by supplying the trigger and the way back.",
        "task_completion",
        "insert_after",
        "- Quote the message that best describes the fault.",
        "- Read `logs/changes.txt`. If the failing service changed in the hour before, name the change and\n"
        "  recommend rolling it back. If it did not, say so.",
    ),
    _Remedy(
        r"UNMET.*owner",
        "Name the team to page, from the service list",
        "Pointing at the service list lifts task_completion by ending summaries that nobody is asked to act on.",
        "task_completion",
        "insert_after",
        "- which services were affected",
        "- which team to page: look up the failing service in `references/services.md`",
    ),
    _Remedy(
        r"UNMET.*started at",
        "Search rotated logs too",
        "Including rotated logs lifts correctness by recovering the first errors, which the search now misses.",
        "correctness",
        "replace",
        "--include='*.log'",
        "--include='*.log*'",
    ),
    _Remedy(
        r"SKILL NOT LOADED|LOADED THOUGH UNWANTED",
        "Describe the symptoms that users report",
        "A description in users' words lifts task_completion by loading the skill when nobody says 'incident'.",
        "task_completion",
        "set_description",
        "",
        "Triage a production incident from service logs. Use for an outage, an alert or a page, or when something "
        "is down, slow, failing or throwing errors. Not for hiring, job adverts or essays.",
    ),
)
# A real model has bad ideas too: of these, the first does harm and the second does nothing.
_HUNCHES = (
    _Remedy(
        "",
        "Cut the answer to one line",
        "A shorter answer lifts communication by removing detail that a reader in a hurry skips.",
        "communication",
        "insert_after",
        "",
        "\nKeep the answer to a single line.",
    ),
    _Remedy(
        "",
        "Ask for more care",
        "A reminder lifts reasoning_quality by removing hasty conclusions.",
        "reasoning_quality",
        "insert_after",
        "",
        "\nThink carefully before you conclude.",
    ),
)


def reflect(request: Request) -> Json:
    prompt = request.text
    editable = quoted(prompt, "files that can change")[0].splitlines()
    files = {label: text for label, text in quotes(prompt) if label in editable}
    entry = quotes(prompt)[0][1]
    feedback = "\n".join(quoted(prompt, "feedback on task"))
    rejected = "\n".join([*quoted(prompt, "rejected edit"), *quoted(prompt, "edit under test")])
    known = _TRIAGE_REMEDIES if f"name: {SKILL_NAME}" in entry else _improvised(entry, feedback)
    untried = [remedy for remedy in (*known, *_HUNCHES) if _file_for(remedy, files)]
    called_for = [remedy for remedy in untried if remedy.symptom and re.search(remedy.symptom, feedback)]
    called_for.sort(key=lambda remedy: remedy.summary in rejected)
    hunches = [remedy for remedy in untried if not remedy.symptom and remedy.summary not in rejected]
    chosen = _choose(called_for, hunches, prompt.rpartition("# Your assignment")[2])
    return {
        "diagnosis": f"Scripted: the feedback shows {len(called_for)} known symptoms.",
        "changes": [_change(remedy, _file_for(remedy, files), feedback) for remedy in chosen],
    }


def _choose(called_for: list[_Remedy], hunches: list[_Remedy], assignment: str) -> list[_Remedy]:
    for_description = [remedy for remedy in called_for if remedy.op == "set_description"]
    for_body = [remedy for remedy in called_for if remedy.op != "set_description"]
    if LOADING in assignment:
        return for_description
    lens = next((number for number, lens in enumerate(LENSES) if lens in assignment), None)
    if lens is None:
        return (for_body or for_description or hunches)[:1]
    options = [*for_body[1:], *for_body[:1], *hunches]
    return [options[lens % len(options)]] if options else []


def _file_for(remedy: _Remedy, files: dict[str, str]) -> str:
    """The first that holds its target; none if the remedy is in place already."""
    if any(remedy.text in text for text in files.values()):
        return ""
    return next((path for path, text in files.items() if remedy.target in text), "")


def _change(remedy: _Remedy, file: str, feedback: str) -> Json:
    shown = remedy.symptom and re.search(f"^.*(?:{remedy.symptom}).*", feedback, re.MULTILINE)
    return {
        "evidence": shown[0] if shown else "None: this is a hunch.",
        "hypothesis": remedy.hypothesis,
        "dimension": remedy.dimension,
        "summary": remedy.summary,
        "edit": {"file": file, "op": remedy.op, "target": remedy.target, "text": remedy.text},
    }


def _improvised(skill: str, feedback: str) -> tuple[_Remedy, ...]:
    """For any other skill: the words of the findings that it missed, and of the requests that it sat out."""
    missed = re.findall(r"^UNMET in \d+ of \d+ runs: (.*)", feedback, re.MULTILINE)
    points = dict.fromkeys(f"- Cover: {', '.join(sorted(keywords(finding).values()))}" for finding in missed)
    ignored = re.findall(r"^Request: (.*)\n.*\nSKILL NOT LOADED", feedback, re.MULTILINE)
    topics = ", ".join(word for request in ignored for word in list(keywords(request).values())[:3])
    return (
        _Remedy(
            "UNMET",
            "List the points that answers missed",
            "A list of points lifts task_completion by removing omissions.",
            "task_completion",
            "insert_after",
            "",
            "\n".join(list(points)[:12]),
        ),
        _Remedy(
            "SKILL NOT LOADED",
            "Add the words of missed requests to the description",
            "A wider description lifts task_completion by getting the skill loaded.",
            "task_completion",
            "set_description",
            "",
            f"{parse(skill).description} Use for: {topics}."[:1024],
        ),
    )
