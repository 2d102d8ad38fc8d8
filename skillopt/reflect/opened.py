"""Which of an artifact's files a run read. A fault in a file can only have misled the runs that opened it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch

from skillopt.core.trace import TraceStep

_PATH = re.compile(r"[\w./*-]+")
_LISTING_TOOLS = ("Glob",)


def opened_files(steps: Sequence[TraceStep], paths: Sequence[str]) -> list[str]:
    """Those that a tool call names, by path, name or pattern, or that a search quotes a line from."""
    calls = [step for step in steps if step.kind == "tool" and step.name not in _LISTING_TOOLS]
    # Arguments are JSON, in which a line break would otherwise put an `n` before the next word.
    arguments = "\n".join(re.sub(r"\\[nt]", " ", call.input) for call in calls)
    matches = (line.partition(":")[0] for call in calls for line in call.output.splitlines() if ":" in line)
    words = {word.removeprefix("./") for word in (*_PATH.findall(arguments), *matches)}
    patterns = [word for word in words if "*" in word and "/" in word]
    endings = {"/".join(word.split("/")[start:]) for word in words for start in range(word.count("/") + 1)}
    return [
        path
        for path in paths
        if path in endings
        or path.rpartition("/")[2] in words
        or (" " in path and path in arguments)
        or any(_fits(path, pattern) for pattern in patterns)
    ]


def _fits(path: str, pattern: str) -> bool:
    tail = pattern.split("/")[-path.count("/") - 1 :]
    return "/" in path and fnmatch(path, "/".join(tail))
