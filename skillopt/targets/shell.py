"""Roughly what a shell script or an example of one runs, read without running it. It may miss a command."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

_HEREDOC = re.compile(r"""<<-? ?["']?(\w+)""")
# Quotes, a variable in braces, an example's <placeholder>, or an escaped character.
_WHOLE = r""""(?:[^"\\]|\\.){0,5000}"|'[^']{0,5000}'|\$\{[^}\n]{0,200}\}|<\w[^<>\n]{0,200}(?<! )>|\\."""
_TOKEN = re.compile(rf"(?<!\S)#[^\n]*|(?:{_WHOLE}|[^\s;|&()<>`])+|[<>]+&?[\d-]*|\|\||&&|; ?|[|&()\n`]", re.DOTALL)
_ENDS = ("||", "&&", "; ", ";", "|", "&", "(", ")", "\n", "`")
_TESTS = ("if", "elif", "while", "until", "!")
_BEFORE_PROGRAM = re.compile(r"\w+\+?=.*|env|time|timeout|exec|xvfb-run|then|else|do|\{|\$|\d+[smh]?", re.DOTALL)
_INTERPRETERS = re.compile(r"python[\d.]*|node|bash|sh|zsh|ruby|perl|deno|bun|tsx|npx|uv|poetry|pwsh|Rscript|source|\.")
_NAME = re.compile(r"[a-z][a-z0-9_+-]{1,40}(?:\.\d+)?")
_BUILT_IN = re.compile(
    "alias|break|case|cd|command|continue|declare|done|echo|esac|eval|exit|export|false|fi|for|function|getopts|hash|in"
    "|let|local|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|select|set|shift|shopt|source|test|trap"
    "|true|type|ulimit|umask|unset|wait"
)


@dataclass(frozen=True)
class Call:
    words: tuple[str, ...]
    is_tested: bool  # its failure is provided for, by `||` or `if`
    is_certain: bool  # it is no fallback after `||`, and no array, pattern or function that only looks like a command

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
    code = "\n".join(_without_heredocs(script)).replace("\\\n", " ")
    words: list[str] = []
    opened: list[bool] = []  # for each open parenthesis, whether it holds commands
    is_fallback = may_continue = False
    for token in (*_TOKEN.findall(code), "\n"):
        if token not in _ENDS:
            words += [] if token.startswith("#") else [token]
            continue
        is_tested = token == "||" or any(word in _TESTS for word in words[:1])
        own = tuple(dropwhile(lambda word: word in _TESTS or _BEFORE_PROGRAM.fullmatch(word), words))
        substitutes = bool(words) and words[-1].endswith("$")
        is_lookalike = (token == "(" and not substitutes) or (token == ")" and not opened) or opened[-1:] == [False]
        if own:
            is_certain = not (is_fallback or may_continue or is_lookalike or own[0][0] in "\"'")
            yield Call(tuple(re.sub("[\"']", "", word) for word in own), is_tested, is_certain)
        may_continue = token == ";" or (token == ")" and bool(opened))  # as in `-p:a;b` and `x $(y) z`
        if token == "(":
            opened.append(substitutes)
        elif token == ")" and opened:
            opened.pop()
        words, is_fallback = [], token == "||" or (is_fallback and token != "\n")


def commands(script: str) -> Iterator[list[str]]:
    """The words of each that surely starts or looks for a program by its bare name."""
    functions = set(re.findall(r"^ *(?:function +)?([\w-]+) *(?:\(\)|\{)", script, re.MULTILINE))
    for call in calls_in(script):
        words = list(call.words[2:] if call.words[:2] == ("command", "-v") else call.words)
        is_command = call.is_certain and words and words[0] not in functions and words[1:2] != ["="]
        if is_command and _NAME.fullmatch(words[0]) and not _BUILT_IN.fullmatch(words[0]):
            yield words


def _without_heredocs(script: str) -> Iterator[str]:
    end = None
    for line in script.splitlines():
        if end is None:
            yield line
            end = opened[1] if (opened := _HEREDOC.search(line)) else None
        elif line.strip() == end:
            end = None
