"""Roughly what a shell script runs. It serves to attribute failures, so it may miss a command but never raises."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

_HEREDOC = re.compile(r"""(<<-?\s*['"]?(\w+)['"]?[^\n]*)\n.*?^\s*\2\s*$""", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"""\d*[<>]+&?[\d-]*|\|\||&&|[;|&()\n`]|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s;|&()<>`])+""", re.S)
_ENDS = ("||", "&&", ";", "|", "&", "(", ")", "\n", "`")
_BEFORE_PROGRAM = re.compile(r"\w+=.*|env|time|timeout|exec|sudo|xvfb-run|then|else|do|\{|\$|\\\n|\d+[smh]?", re.S)
_TESTS = ("if", "elif", "while", "until", "!")
_INTERPRETERS = re.compile(r"python[\d.]*|node|bash|sh|zsh|ruby|perl|deno|bun|tsx|npx|uv|poetry|pwsh|Rscript|source|\.")


@dataclass(frozen=True)
class Call:
    words: tuple[str, ...]
    is_tested: bool  # its failure is provided for, by `||` or `if`

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def is_probe(self) -> bool:
        return self.is_tested or (len(self.words) == 2 and self.words[1] in ("--version", "-version", "-v", "-V"))

    @property
    def script(self) -> str:
        """The file that it runs: the program itself, or what its interpreter is given."""
        if not _INTERPRETERS.fullmatch(self.program):
            return self.words[0]
        if "-m" in self.words[1:-1] and self.program.startswith(("python", "uv")):
            return self.words[self.words.index("-m") + 1].replace(".", "/") + ".py"
        if {"-c", "-e", "-"}.intersection(self.words[1:2]):
            return ""
        files = (word for word in self.words[1:] if not word.startswith("-") and re.search(r"/|\.\w+$", word))
        return next(files, "")


def calls_in(script: str) -> Iterator[Call]:
    words: list[str] = []
    for token in (*_TOKEN.findall(_HEREDOC.sub(r"\1", script)), ";"):
        if token not in _ENDS:
            words.append(re.sub("[\"']", "", token))
            continue
        is_tested = token == "||" or any(word in _TESTS for word in words[:1])
        own = tuple(dropwhile(lambda word: word in _TESTS or _BEFORE_PROGRAM.fullmatch(word), words))
        if own and not own[0].startswith("#"):
            yield Call(own, is_tested)
        words = []
