"""Makes tasks of session excerpts, going by the words that a request shares with the skill."""

import re

from skillopt.demo.scripted.reading import keywords, quoted, quotes
from skillopt.demo.wire import Json, Request

_SHARED_WORDS = 2
_CORRECTS = re.compile(r"\b(no|not|wrong|instead|forgot)\b", re.IGNORECASE)


def recall(request: Request) -> Json:
    skill = keywords(quotes(request.text)[0][1]).keys()
    drafts = []
    for number, loading in re.findall(r"^Excerpt (\d+)\. (The skill .*)$", request.text, re.MULTILINE):
        asked = _part(request, number, "request")
        words = re.sub(r"^/\S+ ?", "", asked)
        follow_up = _part(request, number, "the user's next message")
        during = _part(request, number, "the user, during the work")
        correction = during.rpartition("aid: ")[2] or (follow_up if _CORRECTS.search(follow_up) else "")
        is_linked = "was loaded" in loading or "asked for it" in loading
        findings = [f"Heeds this without being told: {correction}"] if correction else []
        drafts.append(
            {
                "excerpt": int(number),
                "concerns_skill": is_linked or len(keywords(words).keys() & skill) >= _SHARED_WORDS,
                "was_corrected": bool(correction),
                "name": "-".join(list(keywords(words).values())[:4]),
                "prompt": "" if words == asked else words,
                "expected_findings": [*findings, "Does what the request asks"],
            }
        )
    return {"session_tasks": drafts}


def _part(request: Request, number: str, label: str) -> str:
    return "".join(quoted(request.text, f"excerpt {number}: {label}"))
