"""How programs say that something they need is not there."""

import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["Python module", "Node module", "program", "library", "file", "variable", "network"]

_MOST_LINE_CHARS = 400
_NO_FILE = "No such file or directory"
_VARIABLE = r"\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b"
_UNSET = "(?i:not set|n't set|unset|required|missing|not defined|not found|must be set|unbound variable|null or not)"
_HINT = re.compile(
    r"(?i)no module|not found|cannot find|no such file|ENOENT|unreachable|resol[uv]|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
    r"|network allowlist|name or service|KeyError|install|\bset\b|unset|required|missing|not defined|unbound"
    r"|optional dep"
)
_SIGNS: list[tuple[Kind, str]] = [
    ("Python module", r"(?:Error|python[\d.]*): No module named '?(\w[\w.]*)"),
    ("Python module", r"Missing optional dependency '(\w+)"),
    ("Node module", r"Cannot find (?:module|package) '([\w@][^']*)'"),
    ("library", r"([\w+-]+\.so[\d.]*): cannot open shared object file"),
    ("file", r"Cannot find module '([./][^']*)'"),
    ("program", r"([\w.+-]+): (?:command )?not found$"),
    ("program", r"command not found: ([\w.+-]+)"),
    ("program", rf"env: ['‘]?([\w.+-]+)['’]?: {_NO_FILE}"),
    ("program", r"spawn(?:Sync)? ([\w.+-]+) ENOENT"),
    ("file", rf"(?i:{_NO_FILE})[:,](?: \w+)? '([^']+)'"),
    ("file", rf"""([^\s'"‘’:]+)['’"]?: (?:\[Errno 2\] )?{_NO_FILE}$"""),
    ("variable", r"KeyError: '([A-Z][A-Z0-9_]+)'"),
    ("variable", r"\b([A-Z][A-Z0-9_]+): (?:unbound variable|parameter (?:null or )?not set)"),
    ("variable", rf"{_VARIABLE}.{{0,40}}{_UNSET}"),
    ("variable", rf"(?i:missing|\bset)\b.{{0,40}}?{_VARIABLE}"),
    (
        "network",
        r"(Network is unreachable|ENETUNREACH|Could not resolve host|EAI_AGAIN|ENOTFOUND|Name or service not known"
        r"|failure in name resolution|blocked by network allowlist)",
    ),
]
# How a script says it in its own words. These count only if the script then fails.
_OWN_WORDS: list[tuple[Kind, str]] = [
    ("Python module", r"\bpip3? install (?:-\S+ )*([A-Za-z][\w-]*)(?![\w.-]*\.txt)"),
    ("Node module", r"\bnpm (?:install|i) (?:-\S+ )*([\w@][\w/-]*)"),
    ("program", r"([a-z][\w+-]+)['`\"]? (?:is )?(?:required but )?not (?:installed|found (?:in|on) (?:your )?PATH)"),
]


def signs_in(output: str, *, in_own_words: bool = False) -> Iterator[tuple[Kind, str, str]]:
    """The kind and the name of each thing, and the line that tells of it."""
    signs = [*_SIGNS, *(_OWN_WORDS if in_own_words else ())]
    lines = (line.strip()[:_MOST_LINE_CHARS] for line in output.splitlines() if _HINT.search(line))
    for line in dict.fromkeys(lines):
        matches = ((kind, match[1]) for kind, sign in signs if (match := re.search(sign, line)))
        if found := next(matches, None):
            kind, name = found
            is_program = kind == "file" and re.fullmatch(r"[\w+-]+", name) and "subprocess.py" in output
            yield "program" if is_program else kind, name, line
