"""The commands in a shell script or an example of one, read without running it."""

import re
from collections.abc import Iterator

_HEREDOC = re.compile(r"""<<-? ?["']?(\w+)""")
_QUOTED = re.compile(r""""[^"]{0,5000}"|'[^']{0,5000}'|(?<!\S)#.*|<[^<>\n]{1,200}>|\$\{[^}\n]{0,200}\}|\\\n""")
_SEPARATORS = re.compile(r"&&|\$\(|; |[|\n`]")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_NAME = re.compile(r"[a-z][a-z0-9_+-]{1,40}(?:\.\d+)?")
_LEADS = frozenset({"$", "!", "{", "if", "then", "else", "elif", "do", "while", "until", "time", "exec", "env"})
_BUILT_IN = re.compile(
    "alias|break|case|cd|command|continue|declare|done|echo|esac|eval|exit|export|false|fi|for|function|getopts|hash|in"
    "|let|local|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|select|set|shift|shopt|source|test|trap"
    "|true|type|ulimit|umask|unset|wait"
)


def commands(script: str) -> Iterator[list[str]]:
    """The words of each that starts or looks for a program by its bare name. What follows `||` is only a fallback."""
    code = _QUOTED.sub(" _ ", "\n".join(_without_heredocs(script)))
    functions = set(re.findall(r"^ *(?:function +)?([\w-]+) *(?:\(\)|\{)", code, re.MULTILINE))
    for part in _SEPARATORS.split(re.sub(r"\|\|.*", "", code)):
        words = part.split()
        start = next((at for at, word in enumerate(words) if word not in _LEADS and not _ASSIGNMENT.match(word)), None)
        if start is None or words[start] in functions or words[start + 1 : start + 2] == ["="]:
            continue
        words = words[start + 2 :] if words[start : start + 2] == ["command", "-v"] else words[start:]
        if words and _NAME.fullmatch(words[0]) and not _BUILT_IN.fullmatch(words[0]):
            yield words


def _without_heredocs(script: str) -> Iterator[str]:
    end = None
    for line in script.splitlines():
        if end is None:
            yield line
            end = opened[1] if (opened := _HEREDOC.search(line)) else None
        elif line.strip() == end:
            end = None
