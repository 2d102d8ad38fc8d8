"""What can be said of an artifact without running it."""

import re
from collections import Counter
from collections.abc import Sequence

from skillopt.core.artifact import Artifact
from skillopt.core.figures import StaticScore
from skillopt.core.formulas import clamp, mean
from skillopt.core.tasks import Task
from skillopt.targets.document import parse

CONCISE_LINES = 500
PENALTY_PER_TERM = 0.01
MAX_PENALTY = 0.15

_WORD = re.compile(r"[A-Za-z0-9]+(?:[-_./:][A-Za-z0-9]+)*")
_IDENTIFIER_MARK = re.compile(r"[0-9_./:-]|[a-z][A-Z]")
_SHORTEST_TERM = 4


def static_score(original: Artifact, candidate: Artifact, tasks: Sequence[Task]) -> StaticScore:
    """Conciseness is the entry's alone, since only that is read in every use."""
    before, after = original.whole_text, candidate.whole_text
    conciseness = min(1.0, CONCISE_LINES / max(1, len(candidate.text.splitlines())))
    reduction = clamp(0.5 + (1 - len(after) / max(1, len(before))))
    terms = (_task_terms(tasks) & _words(after)) - _words(before)
    return StaticScore(
        static=mean([conciseness, reduction, _code_preserved(before, after)]),
        overfit=min(MAX_PENALTY, PENALTY_PER_TERM * len(terms)),
    )


def _code_preserved(original: str, candidate: str) -> float:
    before = Counter(parse(original).fenced_blocks)
    return (before & Counter(parse(candidate).fenced_blocks)).total() / before.total() if before else 1.0


def _task_terms(tasks: Sequence[Task]) -> set[str]:
    """Words of the tasks that look like names of things: `orders-db`, `app.log`, `INC4821`, `PoolTimeout`."""
    texts = (text for task in tasks for text in (task.prompt, *task.expected_findings))
    words = (word for text in texts for word in _WORD.findall(text))
    return {word.lower() for word in words if len(word) >= _SHORTEST_TERM and _IDENTIFIER_MARK.search(word)}


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)}
