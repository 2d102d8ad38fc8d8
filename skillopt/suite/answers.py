"""Recognises a file that quotes the answer key: a saved grading, a report, or the evals in another format."""

import codecs
import html
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillopt.core.tasks import Task

MAX_BYTES_READ = 4_000_000
_SENTENCE_BYTES = 20  # anything shorter turns up by chance
_SNIFFED_BYTES = 4096
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".xml")
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|[nrt])")
_ASCII_WORDS = bytes(byte if chr(byte).isalnum() or byte > 127 else 32 for byte in range(256))
_GRADE = re.compile(r"""\b(?:passed|met)\\*["']?\s*[:=]\s*(?:[Tt]rue|[Ff]alse)|\b(?:PASS|FAIL)(?:ED)?\b""")
_LOADING_LABEL = re.compile(r"should[_-]?(?:not[_-]?)?(?:trigger|activate)|expected_skill|trigger_rate", re.IGNORECASE)


class SavedResults:
    """Tells of any file whether it gives the tasks' answers away. One shared sentence alone does not."""

    def __init__(self, tasks: Sequence[Task] = (), entry: Path | None = None) -> None:
        self._tasks = tasks
        self._entry = entry

    def __call__(self, path: Path) -> bool:
        text = _head(path) if self._tasks else ""
        words = _words(text)
        quoted = self._quoted(words)
        if not quoted:
            return False
        keys = [key for sentence in quoted for key in self._keys[sentence]]
        asked = [key for key in keys if key.prompt in quoted]
        findings = {finding for key in keys for finding in key.findings if finding in quoted}
        is_data = path.suffix.lower() in _DATA_SUFFIXES
        # An author may well take findings word for word from a file that the agent is told to read.
        is_reference = re.search(rf"(?<![\w.-]){re.escape(path.name)}", self._instructions) is not None
        if any(key.is_answered(words, quoted, is_data=is_data and not is_reference) for key in asked):
            return True
        if any(key.tests_loading for key in asked) and _LOADING_LABEL.search(text):
            return True
        is_graded = bool(findings and _GRADE.search(text))
        if is_reference:
            return is_graded and is_data
        return len(findings) > 1 or (is_graded and (is_data or _has_graded_line(text, findings)))

    def _quoted(self, words: bytes) -> set[bytes]:
        present = set(words.split())
        likely = (sentence for anchor in self._anchors.keys() & present for sentence in self._anchors[anchor])
        return {sentence for sentence in likely if present.issuperset(sentence.split()) and sentence in words}

    @cached_property
    def _instructions(self) -> str:
        return "\n".join((_head(self._entry) if self._entry else "", *(task.prompt for task in self._tasks)))

    @cached_property
    def _keys(self) -> dict[bytes, list["_Key"]]:
        """By each sentence that is long enough to be told from chance."""
        keys = defaultdict(list)
        for key in map(_Key.of, self._tasks):
            for sentence in {key.prompt, *key.findings}:
                if len(sentence) >= _SENTENCE_BYTES:
                    keys[sentence].append(key)
        return keys

    @cached_property
    def _anchors(self) -> dict[bytes, list[bytes]]:
        """Each sentence under its longest word, so that a file is searched for few of them."""
        anchors = defaultdict(list)
        for sentence in self._keys:
            anchors[max(sentence.split(), key=len)].append(sentence)
        return anchors


@dataclass(frozen=True)
class _Key:
    """A task's prompt and answers, as `_words` gives them."""

    prompt: bytes
    findings: tuple[bytes, ...]
    check_values: tuple[bytes, ...]
    tests_loading: bool

    @classmethod
    def of(cls, task: Task) -> "_Key":
        prompt = _words(task.prompt)
        findings = (words for each in task.expected_findings if (words := _words(each)) not in prompt)
        values = (words for check in task.checks if (words := _words(check.value)) not in prompt)
        return cls(prompt, tuple(findings), tuple(values), task.should_trigger is not None)

    def is_answered(self, words: bytes, quoted: set[bytes], *, is_data: bool) -> bool:
        """In a file that has the prompt. Prose may use the prompt as an example, and a short answer by chance."""
        short = (each for each in (*self.findings, *self.check_values) if each.strip())
        return not quoted.isdisjoint(self.findings) or (is_data and any(each in words for each in short))


def _has_graded_line(text: str, findings: set[bytes]) -> bool:
    graded = _words(" ".join(line for line in text.splitlines() if _GRADE.search(line)))
    return any(finding in graded for finding in findings)


def _head(path: Path) -> str:
    """Empty for what is no readable text."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
            is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if b"\0" in start and not is_wide:
                return ""
            return (start + file.read(MAX_BYTES_READ)).decode("utf-16" if is_wide else "utf-8", errors="replace")
    except OSError:
        return ""


def _words(text: str) -> bytes:
    """Lower-case words between single spaces, so that escapes, markup and line breaks hide no quote."""
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    text = re.sub(r"&#?\w{1,8};", lambda match: html.unescape(match[0]), text).casefold()
    if not text.isascii():
        text = re.sub(r"[^\x00-\x7f\w]+", " ", text)
    return b" %b " % b" ".join(text.encode().translate(_ASCII_WORDS).split())
