"""The paths that a text mentions. Nothing here looks at the disk."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

# What a path starts from: the file that mentions it, a folder that the CLI fills in, or the agent's own folders.
Start = Literal["file", "skill", "plugin", "project", "home"]

_VARIABLES: dict[str, Start] = {
    "CLAUDE_PLUGIN_ROOT": "plugin",
    "CLAUDE_SKILL_DIR": "skill",
    "SKILL_DIR": "skill",
    "CLAUDE_PROJECT_DIR": "project",
    "HOME": "home",
}
_VARIABLE = re.compile(r"""\$\{?(?P<name>\w{1,40})(?::-[^}\s]{0,80})?\}?["']?(?=/)""")
_LINK = re.compile(r"\]\(\s{0,9}(?:<(?P<spaced>[^<>\n]{1,400})>|(?P<plain>[^\s()]{1,400})(?=[\s)]))")
_QUOTED = re.compile(r"""(?<=[`"'])[\w.$~][^`"'\n]{1,400}(?=[`"'])""")
_ESCAPED = re.compile(r"""(?<![^\s`])(?:[^\s`"'\\]{1,200}\\ ){1,10}[^\s`"'\\]{1,200}""")
_WORD = re.compile(r"""(?:["'](?=/)|[^\s`"'()\[\],;|=&])+""")
_CODE = re.compile(r"`[^`\n]*`")
_FENCE = re.compile(r"[\s>]{0,20}(?P<mark>`{3,}|~{3,})\s*(?P<language>\S*)")
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "powershell", "pwsh", "text")
_PLACEHOLDER = re.compile(r"[<>{}$*?…]|\.\.\.")
_MAX_PATH = 400


@dataclass(frozen=True)
class Mention:
    written: str
    start: Start
    path: str
    is_firm: bool = False  # plainly meant to be opened, so it is a fault if it is not there
    is_sample: bool = False  # in a block of some program's source, where it means the reader's own files


@lru_cache(maxsize=1024)  # the skills of one repository lead to the same files
def mentions_in(text: str) -> tuple[Mention, ...]:
    return tuple(dict.fromkeys(_mentions(text)))


def _mentions(text: str) -> Iterator[Mention]:
    for line, in_prose, is_sample in _lines(text):
        yield from _in_line(line, in_prose=in_prose, is_sample=is_sample)


def without_blocks(text: str) -> str:
    """The prose and the shell commands."""
    return "\n".join(line for line, _, is_sample in _lines(text) if not is_sample)


def _lines(text: str) -> Iterator[tuple[str, bool, bool]]:
    """Each but the fences, with whether it is prose, and whether it is a sample of some program's source."""
    fence, language = "", ""
    for line in text.splitlines():
        if (mark := _FENCE.match(line)) and (not fence or (mark["mark"].startswith(fence) and not mark["language"])):
            fence, language = ("", "") if fence else (mark["mark"], mark["language"].lower())
        else:
            yield line, not fence, language not in _SHELLS


def _in_line(line: str, *, in_prose: bool, is_sample: bool) -> Iterator[Mention]:
    for link in _LINK.finditer(_CODE.sub("", line)):
        target = unquote((link["spaced"] or link["plain"]).partition("#")[0])
        is_placeholder = link["spaced"] and not re.search(r"[./]", target)  # as in [text](<url>)
        if (
            target
            and ":" not in target
            and not is_placeholder
            and (found := _mention(target, "file", in_prose, is_sample))
        ):
            yield found
    spans = (*_QUOTED.findall(line), *(word.replace("\\ ", " ") for word in _ESCAPED.findall(line)))
    spaced = [span for span in spans if " " in span and re.search(r"/|\.\w+$", span)]
    for span in spaced:  # either a name with a space, or a command with arguments
        if found := _mention(span, "project", False, is_sample):
            yield Mention(found.written, found.start, found.path, is_sample=is_sample)
    for word in _WORD.findall(_LINK.sub(" ", line)):
        word = word.strip("*").lstrip("@!<").partition("#")[0].rstrip(":!?>")
        word = word if word.endswith("..") else word.rstrip(".")
        if ("/" in word or "." in word) and "://" not in word and len(word) <= _MAX_PATH:
            is_whole = not any(span.startswith(word) and "." not in word.rpartition("/")[2] for span in spaced)
            is_firm = is_whole and (word.startswith("${CLAUDE_") or (word.startswith("../") and not is_sample))
            if found := _mention(word, "project", is_firm, is_sample):
                yield found


def _mention(written: str, start: Start, is_firm: bool, is_sample: bool) -> Mention | None:
    path = written
    if variable := _VARIABLE.match(path):
        path = path[variable.end() + 1 :]
        if variable["name"] in _VARIABLES:
            start = _VARIABLES[variable["name"]]
        elif path.startswith("../"):  # such as $SCRIPT_DIR
            start, is_firm = "file", False
        else:
            return None
    elif path.startswith("~/"):
        start, path = "home", path[2:]
    elif "/../" in path and path.startswith(("/", '"/', "'/", "{", "<")):  # after $(dirname "$0") or {baseDir}
        start, path, is_firm = "file", path[path.index("/../") + 1 :], False
    elif path.startswith(("../", "./../")):
        start = "file"
    if placeholder := _PLACEHOLDER.search(path):
        path, is_firm = path[: placeholder.start()].rpartition("/")[0], False
    path = re.sub(r":[\d-]+$", "", path)  # a line's number
    is_usable = path and not path.startswith("/") and path.isprintable()
    fits = all(len(part.encode()) < 256 for part in path.split("/")) if is_usable else False
    return Mention(written, start, path, is_firm, is_sample) if fits else None
