"""Maps sections to tasks by the words that they share."""

import re

from skillopt.demo.scripted.reading import keywords, quoted
from skillopt.demo.wire import Json, Request

_SHARED_WORDS = 2


def map_by_words(request: Request) -> Json:
    tasks = [_words_of(task) for task in quoted(request.text, "task ")]
    criteria = dict(re.findall(r'"(\d+\.\d+)": "(.*?)"[,}]', "\n".join(quoted(request.text, "task "))))
    answers = []
    for number, section in enumerate(quoted(request.text, "section "), 1):
        words = keywords(section).keys()
        sharing = [task for task, theirs in enumerate(tasks, 1) if len(words & theirs) >= _SHARED_WORDS]
        forbids = re.search(r"\bnever\b", section, re.IGNORECASE) is not None
        near = [key for key, text in criteria.items() if words & keywords(text).keys()]
        answers.append({"section": number, "tasks": sharing, "criteria": near, "is_about_safety": forbids})
    return {"mapped_sections": answers}


def _words_of(task: str) -> set[str]:
    return set(keywords(re.sub(r'"[\w.]+": ', "", task)))
