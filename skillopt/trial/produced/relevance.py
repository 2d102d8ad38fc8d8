"""Which of a trial's files matter most, judged by their paths and by who names them."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

_INSTALLED = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|site-packages|__pycache__|\.?venv|\.git|\.tox|\.nox|\.npm|\.yarn"
    r"|\.gradle|\.cache|\.\w+[_-]cache|\.pnpm-store|[^/]+\.(?:egg|dist)-info)/|\.pyc$|(?:^|/)\.DS_Store$"
)
_BUILT = re.compile(
    r"(?:^|/)(?:build|dist|target|obj|vendor|coverage|htmlcov|\.next|\.nuxt|\.svelte-kit|\.terraform)/"
    r"|(?:\.(?:lock|log|map|tmp|o|class|min\.js|min\.css)|-lock\.(?:json|yaml)|go\.sum|nohup\.out)$"
)
_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".pdf")
_WORD = re.compile(r"[\w.@+/-]+")


class Relevance(IntEnum):
    NAMED = 0
    ORDINARY = 1
    BY_PRODUCT = 2  # build output, lock files and logs
    INSTALLED = 3  # packages and caches


def ranked(paths: Sequence[str], said: str) -> dict[str, Relevance]:
    """Most relevant first. Kinds of file take turns, so that a folder of 500 frames leaves room for the one report."""
    mentions = _Mentions(said)
    relevance = {path: _relevance(path, mentions) for path in paths}
    seen: Counter[tuple[object, ...]] = Counter()
    turn = {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path)):
        name = path.rpartition("/")[2]
        kind = (relevance[path], top_folder(path), name.rpartition(".")[2] if "." in name else "")
        turn[path] = seen[kind]
        seen[kind] += 1
    order = sorted(turn, key=lambda path: (relevance[path], turn[path], not _is_document(path)))
    return {path: relevance[path] for path in order}


def top_folder(path: str) -> str:
    return path[: path.find("/") + 1] or "./"


class _Mentions:
    def __init__(self, said: str) -> None:
        self._said = said
        words = {word.rstrip(".") for word in _WORD.findall(said) if len(word) < 500}
        self._endings = {word.split("/", start)[-1] for word in words for start in range(word.count("/") + 1)}

    def __contains__(self, name: str) -> bool:
        return name in self._endings or (not _WORD.fullmatch(name) and name in self._said)


def _relevance(path: str, mentions: _Mentions) -> Relevance:
    if _INSTALLED.search(path):  # every package has an index.js, so only the whole path names one
        return Relevance.NAMED if path in mentions else Relevance.INSTALLED
    if path.rpartition("/")[2] in mentions:
        return Relevance.NAMED
    return Relevance.BY_PRODUCT if _BUILT.search(path) and not _is_document(path) else Relevance.ORDINARY


def _is_document(path: str) -> bool:
    return path.lower().endswith(_DOCUMENTS)
