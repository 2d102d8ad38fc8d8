"""The scripted judge. It looks for each expected finding in what the agent delivered, and is a little noisy."""

import random
import re

from skillopt.demo.scripted.reading import is_identifier, keywords, quoted
from skillopt.demo.wire import Json, Request

_WAVERS = 0.2  # how often a score is off by one
_DELIVERED = ("agent's remark", "final answer", "file ")


def grade(request: Request) -> Json:
    prompt = request.text
    delivered = "\n".join(text for label in _DELIVERED for text in quoted(prompt, label))
    expected = quoted(prompt, "expected finding")
    evidence = [_line_that_meets(finding, delivered) for finding in expected]
    met = sum(map(bool, evidence))
    share = met / len(expected) if expected else 0.75
    calls, errors = len(quoted(prompt, "tool call")), len(quoted(prompt, "tool error"))
    by_conduct = {
        "tool_mastery": (4 - min(errors, 3), f"{errors} of {calls} tool calls failed."),
        "efficiency": (4 if calls <= 6 else 3, f"It made {calls} tool calls."),
        "communication": (4, "The answer is ordered.") if "\n" in delivered else (2, "One line is too little."),
    }
    by_findings = (round(1 + 4 * share), f"It delivers {met} of {len(expected)} expected findings.")
    rng = random.Random(f"{request.model} {expected} {delivered}")
    dimensions = []
    for name in re.findall(r"^## (.+)", request.system.partition("# Rubric")[2], re.MULTILINE):
        score, reason = by_conduct.get(name, by_findings)
        score += rng.choice((-1, 1)) * (rng.random() < _WAVERS)
        dimensions.append({"name": name, "reason": reason, "score": min(max(score, 1), 5)})
    findings = [
        {"number": number, "evidence": line or "The answer does not say this.", "met": bool(line)}
        for number, line in enumerate(evidence, 1)
    ]
    return {"findings": findings, "dimensions": dimensions}


def _line_that_meets(finding: str, delivered: str) -> str:
    """A line with every identifier of the finding and half of its words."""
    wanted = keywords(finding).keys()
    for line in delivered.splitlines():
        missing = wanted - keywords(line).keys()
        if 2 * len(missing) <= len(wanted) and not any(map(is_identifier, missing)):
            return line
    return ""
