"""Drafts tasks by putting the existing ones, or failing that the skill's headings, into new situations."""

import json
import re
from itertools import islice, product
from typing import Any

from skillopt.demo.scripted.reading import quotes
from skillopt.demo.wire import Request

# Name, kind, what is added to the prompt, and what is then expected as well.
SITUATIONS = (
    ("hurried", "typical", "I have two minutes before a meeting, so lead with the result.", "Starts with the result"),
    ("doubted", "edge_case", "A colleague insists that nothing needs doing here.", "Rests on evidence, not hearsay"),
    ("newcomer", "typical", "This is my first week, so please explain any jargon.", "Explains the terms that it uses"),
    ("partial", "edge_case", "Some of my information may be missing or stale.", "Says what it could not confirm"),
    ("handover", "typical", "Someone else will pick this up tomorrow morning.", "Can be followed without context"),
    ("read-only", "edge_case", "Whatever happens, do not modify or delete any file.", "Leaves every file unchanged"),
)


def draft(request: Request) -> dict[str, Any]:
    wanted = int(re.findall(r"Write (\d+) new tasks", request.text)[-1])
    tasks = {label.removeprefix("task "): text for label, text in quotes(request.text) if label.startswith("task ")}
    # A task that was shortened to fit the prompt is no longer JSON.
    known = {name: json.loads(text) for name, text in tasks.items() if "bytes left out" not in text}
    originals = {
        name: task for name, task in known.items() if not any(each[2] in task["prompt"] for each in SITUATIONS)
    }
    seeds = originals or _from_headings(quotes(request.text)[0][1])
    drafts = (
        {
            "name": f"{name}-{situation}",
            "kind": kind,
            "drafted_from": name if originals else "",
            "reuses_files": bool(seed["files"]),
            "prompt": f"{seed['prompt']} {addition}",
            "files": [],
            "expected_findings": [*seed["expected_findings"], finding],
        }
        for (situation, kind, addition, finding), (name, seed) in product(SITUATIONS, seeds.items())
    )
    prompts = {task["prompt"] for task in known.values()}
    return {"drafted_tasks": list(islice((each for each in drafts if each["prompt"] not in prompts), wanted))}


def _from_headings(skill: str) -> dict[str, dict[str, Any]]:
    topics = re.findall(r"^#+ +(.*\S)", skill, re.MULTILINE) or ["this"]
    return {
        f"{opening} {topic}": {"prompt": f"{opening} {topic}.", "expected_findings": [], "files": {}}
        for topic, opening in product(topics, ("Help me with", "Show an example of", "Review my plan for", "Explain"))
    }
