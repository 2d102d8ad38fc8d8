"""Shortens sections: one that opens with a condition may move, and any other keeps its first sentences and its code."""

import re

from skillopt.demo.scripted.reading import quotes
from skillopt.demo.wire import Json, Request


def rewrite(request: Request) -> Json:
    answers = []
    for number, (label, section) in enumerate(quotes(request.text), 1):
        body = re.sub(r"\A(?:\(Under: .*\n)?(?:#.*\s*)?", "", section)
        condition = re.match(r"(When [^,.]+),", body)
        if condition and f"Sections in {label.partition(' in ')[2]} may move." in request.text:
            action, text = "move", condition[1]
        else:
            action, text = "condense", "\n\n".join(map(_gist, body.split("\n\n")))
        answers.append({"section": number, "action": action, "text": text, "guidance_forbids_deleting": False})
    return {"rewritten_sections": answers}


def _gist(paragraph: str) -> str:
    if not paragraph[:1].isalpha():  # a list, a table or code
        return paragraph
    first, *others = re.split(r"(?<=[.!?])\s+", paragraph)
    return " ".join([first, *(sentence for sentence in others if "`" in sentence)])
