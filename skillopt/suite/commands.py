"""The files that a shell command names, and those that a script needs beside it."""

import codecs
import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.files import File
from skillopt.core.folders import real, walk
from skillopt.suite import shapes

_SCRIPT_BYTES = 200_000  # of a script, searched for the names of other files
_MAX_NEIGHBOURS = 2000
_PATH_LIKE = re.compile(r"[\w.][\w./-]{0,200}")
_QUOTED_WITH_SPACE = re.compile(r"""(?<=["'])(?=[^"'\n]{0,200} )[^"'\n\0]{1,200}(?=["'])""")
_PYTEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_RESULT_FOLDERS = ("results", "baselines", "node_modules", "__pycache__")


@dataclass(frozen=True)
class NamedFile:
    word: str  # as the command has it
    path: str  # in the workspace
    is_run: bool


def named_files(command: str) -> Iterator[NamedFile]:
    """Every word that may be a path in the workspace. The shell's expansions are not followed."""
    folder = ""
    for words in _simple_commands(command):
        if words[0] == "cd":
            folder = posixpath.join(folder, *words[1:2])
            continue
        awaits_script = False
        for index, word in enumerate(words):
            before = words[index - 1] if index else ""
            if _is_interpreter(word, is_first=not index):
                awaits_script = True
            elif before == "-c" and awaits_script:
                yield from named_files(word)
            else:
                written = word.rpartition("=")[2].partition("::")[0]
                if before == "-m" and awaits_script and "." in written:
                    written = written.replace(".", "/") + ".py"
                is_run = (awaits_script and is_script(written)) or (index == 0 and "/" in word and "=" not in word)
                awaits_script &= not is_run
                path = posixpath.normpath(posixpath.join(folder, written)).removeprefix("/workspace/")
                if re.fullmatch(r"[^-/~$*?`\0][^$*?`\0\n]{0,200}", path) and path.split("/")[0] not in (".", ".."):
                    yield NamedFile(written, path, is_run)


def _is_interpreter(word: str, *, is_first: bool) -> bool:
    return (is_first and word in (".", "source")) or shapes.INTERPRETERS.fullmatch(posixpath.basename(word)) is not None


def is_script(path: str) -> bool:
    return path.lower().endswith(shapes.SCRIPT_SUFFIXES)


def _simple_commands(command: str) -> Iterator[list[str]]:
    for line in command.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quote that goes on in the next line
            tokens = line.split()
        words: list[str] = []
        for token in (*tokens, ";"):
            if token.strip("();&|"):
                words.append(token)
            elif words:
                yield words
                words = []


def neighbours(script: Path, may_take: Callable[[Path], bool]) -> list[Path]:
    """The files near a script that it names or imports, and those that these name in turn."""
    found = [script]
    seen = {script}
    for file in found:  # grows as it is read
        for named in _named_in(file) if file == script or is_script(file.name) else ():
            if named.name in _RESULT_FOLDERS or script.is_relative_to(named) or not may_take(named):
                continue
            for each in walk(named, lambda entry: entry.name not in _RESULT_FOLDERS and may_take(real(entry))):
                if each not in seen and len(found) <= _MAX_NEIGHBOURS:
                    seen.add(each)
                    found.append(each)
    return found[1:]


def _named_in(script: Path) -> Iterator[Path]:
    with script.open("rb") as file:
        text = file.read(_SCRIPT_BYTES).decode(errors="replace")
    if _PYTEST_FILE.fullmatch(script.name):  # pytest loads these unasked
        yield from filter(Path.is_file, (folder / "conftest.py" for folder in script.parents))
    beside = {"..", *(each.name for each in script.parent.iterdir())}
    for token in sorted({*_PATH_LIKE.findall(text), *_QUOTED_WITH_SPACE.findall(text)}):
        parts, module = token.split("/"), token.lstrip(".").partition(".")[0]
        # What comes first may be a variable, or the script's folder as the workspace has it.
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        for name in (*tails, *(tail + script.suffix for tail in tails), module, module + script.suffix):
            if name.removeprefix("./").split("/")[0] in beside and os.path.exists(script.parent / name):  # noqa: PTH110
                yield real(script.parent / name)


def runnable(file: File) -> File:
    """A script that was saved on Windows has neither the line ends nor the mode that a shell needs."""
    data = file.data.removeprefix(codecs.BOM_UTF8)
    if not (data.startswith(b"#!") or file.path.endswith((".sh", ".bash"))):
        return file
    return File(file.path, data.replace(b"\r\n", b"\n"), file.mode | 0o100)
