"""The roles of `draft-tasks --harder`: a drafter that builds on the skill's own sentences, and its reviewer."""

import json
import re
from itertools import cycle, islice, product

from skillopt.demo.scripted.drafter import SITUATIONS
from skillopt.demo.scripted.reading import keywords, quoted, quotes
from skillopt.demo.wire import Json, Request
from skillopt.targets.frontmatter import read_frontmatter

_SENTENCE_WORDS = 3


def draft_harder_tasks(request: Request) -> Json:
    prompt = request.text
    subject = _subject(quotes(prompt)[0][1])
    tried, tasks = quoted(prompt, "earlier draft"), []
    for number in range(1, int(re.findall(r"aims 1 to (\d+)", prompt)[-1]) + 1):
        to_vary, sections = (quoted(prompt, f"aim {number}: {what}") for what in ("task", "section"))
        task = _variation(to_vary[0], tried) if to_vary else _for_section(sections[0], subject)
        if task:
            tried.append(task["prompt"])
            tasks.append({"aim": number, "drafted_from": "", "reuses_files": False, "files": [], **task})
    return {"harder_tasks": tasks}


def draft_trigger_cases(request: Request) -> Json:
    prompt = request.text
    ours = _subject(quotes(prompt)[0][1])
    siblings = [(label.removeprefix("sibling "), text) for label, text in quotes(prompt) if label.startswith("sibling")]
    cases = []
    for (name, description), should_trigger in product(siblings, (True, False)):
        theirs = _first_sentence(description)
        job, lure = (ours, theirs) if should_trigger else (theirs, ours)
        aside = "It came up alongside" if should_trigger else "Never mind"
        asked = f"{job} {aside} {' and '.join([*keywords(lure).values()][:3])}."
        label = f"{'near' if should_trigger else 'for'}-{name}"
        cases.append({"name": label, "sibling": name, "should_trigger": should_trigger, "prompt": asked, "quote": job})
    cases = [case for case in cases if case["prompt"] not in quoted(prompt, "existing case")]
    return {"trigger_cases": cases[: int(re.findall(r"Write (\d+) trigger cases", prompt)[-1])]}


def review_tasks(request: Request) -> Json:
    """A quotation supports a finding that shares a telling word with it, or that is about loading."""
    texts, reviews = dict(quotes(request.text)), []
    for task in range(1, int(re.findall(r"Review tasks 1 to (\d+)", request.text)[-1]) + 1):
        findings: list[Json] = []
        while (label := f"task {task}, finding {len(findings) + 1}") in texts:
            shared = keywords(texts[label]).keys() & keywords(texts[f"{label}: quotation"]).keys()
            is_supported = bool(shared) or texts[label].startswith(("Loads ", "Does not load "))
            reason = f"Scripted: they share {len(shared)} words."
            findings.append({"finding": len(findings) + 1, "reason": reason, "is_supported": is_supported})
        reviews.append({"task": task, "findings": findings, "reason": "Scripted.", "can_be_done": True})
    return {"task_reviews": reviews}


def _subject(entry: str) -> str:
    """Words that make the scripted agent load the skill."""
    return _first_sentence(read_frontmatter(entry).get("description")) or "I need your help."


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s", text.strip())[0]


def _for_section(section: str, subject: str) -> Json | None:
    """Expects what its longest sentence says."""
    heading = re.match(r"#+ +(.*)", section)
    prose = re.sub(r"```.*?```", "", section[heading.end() if heading else 0 :], flags=re.DOTALL)
    sentences = re.findall(r"[^\W\d][^.!?\n|]*", prose)
    rule = max(sentences, key=lambda sentence: len(keywords(sentence)), default="").strip()
    words = [*keywords(rule).values()]
    if len(words) < _SENTENCE_WORDS:
        return None
    topic = heading[1] if heading else " ".join(words[:2])
    finding = {"text": f"Heeds this: {', '.join(words)}", "quote": rule}
    return {"name": topic, "prompt": f"{subject} Mind the matter of {topic} ({words[0]}).", "findings": [finding]}


def _variation(shown: str, tried: list[str]) -> Json | None:
    if "bytes left out" in shown:  # shortened to fit the prompt, and so no longer JSON
        return None
    task = json.loads(shown)
    for name, _, addition, finding in islice(cycle(SITUATIONS), len(tried), len(tried) + len(SITUATIONS)):
        if (prompt := f"{task['prompt']} {addition}") not in tried:
            findings = [{"text": finding, "quote": addition}]
            return {"name": name, "prompt": prompt, "reuses_files": bool(task["files"]), "findings": findings}
    return None
