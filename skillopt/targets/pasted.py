"""Finds a task's expected answer copied into an artifact, in languages with or without spaces."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skillopt.core.tasks import Task

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each character is a token
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[。！？；\n]")

_WHOLE_COPY_WORDS = 3.5  # a shorter finding, such as "Uses a table", is also ordinary advice
_NEAR_COPY_WORDS = 5
_NEAR_COPY_SHARE = 0.75
_WORDS_AROUND_CONVENTION = 2  # as in "The reply ends with Kind regards"


def pastes_answer(original: str, candidate: str, tasks: Sequence[Task]) -> bool:
    """Whether the candidate holds a finding, whole or nearly, that the original did not. Conventions are allowed."""
    before, after = _tokens(original), _tokens(candidate)
    old_text, new_text = _joined(before), _joined(after)
    new_phrases = set(_phrases(after)) - set(_phrases(before))
    for answer in _answers(tasks):
        whole = _joined(answer)
        copied = _is_specific(answer) and whole in new_text and whole not in old_text
        shared = {at + step for at, phrase in enumerate(_phrases(answer)) if phrase in new_phrases for step in range(3)}
        nearly = _words([answer[at] for at in shared]) >= max(_NEAR_COPY_WORDS, _NEAR_COPY_SHARE * _words(answer))
        if (copied or nearly) and not _is_convention(answer, tasks):
            return True
    return False


def _is_convention(answer: list[str], tasks: Sequence[Task]) -> bool:
    """What most tasks expect is the owner's rule, not one task's answer, even with a word or two around it.

    Drafted tasks inherit findings, so they count with the task that they stem from.
    """
    expected: defaultdict[str, str] = defaultdict(str)
    for task in tasks:
        for finding in task.expected_findings:
            expected[task.drafted_from or task.name] += _joined(_tokens(finding))
    whole = _joined(answer)
    for part in {_joined(each) for each in _answers(tasks) if each}:
        rest = whole.replace(part, " ", 1).split()
        if part in whole and len(rest) <= _WORDS_AROUND_CONVENTION and not any(map(str.isdigit, "".join(rest))):
            sharing = sum(part in findings for findings in expected.values())
            if sharing > max(1, len(expected) / 2):
                return True
    return False


def _answers(tasks: Sequence[Task]) -> Iterator[list[str]]:
    for finding in {finding for task in tasks for finding in task.expected_findings}:
        yield _tokens(finding)
        sentences = map(_tokens, _SENTENCE_END.split(finding))
        yield from (sentence for sentence in sentences if _words(sentence) >= _NEAR_COPY_WORDS)


def _is_specific(answer: list[str]) -> bool:
    """Long enough not to be there by chance, or an identifier such as ERR-4471."""
    text = "".join(answer)
    return _words(answer) >= _WHOLE_COPY_WORDS or (len(text) >= 6 and any(map(str.isdigit, text)))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


def _joined(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "


def _phrases(tokens: list[str]) -> Iterator[tuple[str, str, str]]:
    return zip(tokens, tokens[1:], tokens[2:], strict=False)


def _words(tokens: list[str]) -> float:
    return sum(0.6 if _IS_UNSPACED.match(token) else 1 for token in tokens)
