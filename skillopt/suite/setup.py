"""A task's setup as bash scripts, with the files that they need from among the evals."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.folders import FileReader, walk
from skillopt.core.problems import Problem
from skillopt.core.structured import read_text
from skillopt.core.tasks import SETUP_FOLDER
from skillopt.suite import shapes
from skillopt.suite.cases import Case
from skillopt.suite.commands import is_script, named_files, neighbours, runnable
from skillopt.suite.places import Places

MAX_STEPS = 50
MAX_SCRIPT_BYTES = 100_000

_OWN_LOCATION = re.compile(r"\$\{?0|BASH_SOURCE")
_SHELL = re.compile(r"(?!#!)|#![^\n]*\b(?:ba)?sh[ \t]*\n")  # no first line, or one that asks for no more than bash
# The files leave the workspace first, so that neither the script's `git add` nor the agent finds them.
_WITH_FILES = """\
SKILLOPT_SETUP=$(mktemp -d) && mv {folder} "$SKILLOPT_SETUP/files" || exit
rmdir {parent} 2>/dev/null || true
trap 'rm -rf "$SKILLOPT_SETUP"' EXIT
{script}"""


@dataclass
class TaskSetup:
    scripts: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)  # under SETUP_FOLDER
    problems: list[Problem] = field(default_factory=list)


def read_setup(case: Case, given: Sequence[File], places: Places, reader: FileReader) -> TaskSetup:
    if len(case.setup) > MAX_STEPS:
        raise InputError(f"{case.place} has more setup commands than the limit of {MAX_STEPS}; put them in a script")
    setup, inputs = TaskSetup(), {file.path for file in given}
    for written in case.setup:
        if len(written.encode()) > MAX_SCRIPT_BYTES or "\0" in written:
            raise InputError(f"{case.place}: a setup command must be text of at most {MAX_SCRIPT_BYTES:,} bytes")
        is_path = re.fullmatch(r"[\w./\\-]+", written) and (is_script(written) or written == case.scaffold)
        if is_path:
            script, sources = _script_file(written, case, places, setup)
        else:
            script, sources = written, _named_by(written, case, inputs, places, setup)
        if sources:
            script = _with_files(script, sources, places, reader, setup)
        setup.scripts += [script] if script else []
    return setup


def _script_file(written: str, case: Case, places: Places, setup: TaskSetup) -> tuple[str, dict[str, Path]]:
    """Its text, if that is all that it takes to run it. Otherwise a command that runs the file."""
    source = places.find_quietly(posixpath.normpath(written.replace("\\", "/")), case.source)
    if source is None or not source.is_file():
        setup.problems.append(_missing(written, case, places))
        return "", {}
    text = read_text(source, MAX_SCRIPT_BYTES).removeprefix("\ufeff").replace("\r\n", "\n")
    if "\0" in text:
        raise InputError(f"{case.place}: the setup script {source} is not text")
    program = shapes.SCRIPT_PROGRAMS.get(source.suffix.lower(), "bash")
    if program == "bash" and _SHELL.match(text) and not _OWN_LOCATION.search(text):
        return text, {}
    first_line = text.partition("\n")[0]
    return f"{first_line[2:].strip() if first_line.startswith('#!') else program} {written}", {written: source}


def _named_by(command: str, case: Case, inputs: set[str], places: Places, setup: TaskSetup) -> dict[str, Path]:
    """What the command runs or copies that the workspace lacks, by the words that it has for them."""
    sources = {}
    for named in named_files(command):
        if any(path == named.path or path.startswith(f"{named.path}/") for path in inputs):
            continue
        source = places.find_quietly(named.path, case.source)
        if source is None:
            is_made_here = "\n".join(case.setup).count(posixpath.basename(named.path)) > 1
            if named.is_run and named.path.split("/")[0].lower() in shapes.EVAL_FOLDERS and not is_made_here:
                setup.problems.append(_missing(named.word, case, places))
        elif places.is_private(source):
            if named.is_run or "/" in named.word:
                sources[named.word] = source
        elif named.is_run and (places.in_skill(source) or not places.in_project(source)):
            sources[named.word] = source
    return sources


def _with_files(script: str, sources: dict[str, Path], places: Places, reader: FileReader, setup: TaskSetup) -> str:
    files = [file for source in sources.values() for file in walk(source, places.may_share)]
    for source in filter(Path.is_file, sources.values()):
        files += neighbours(source, places.may_share) if is_script(source.name) or not source.suffix else []
    top = Path(os.path.commonpath([each.parent for each in (*sources.values(), *files)]))
    folder = f"{SETUP_FOLDER}/{len(setup.scripts)}"
    for source in dict.fromkeys(files):
        setup.files.append(runnable(reader.read(source, f"{folder}/{source.relative_to(top).as_posix()}")))

    def moved(match: re.Match[str]) -> str:
        ending = "/." if match[2].endswith("/.") else ""
        return '"$SKILLOPT_SETUP"/files/' + shlex.quote(sources[match[2]].relative_to(top).as_posix() + ending)

    words = "|".join(map(re.escape, sources))
    script = re.sub(rf"""(?<![^\s=<(;&|])(["']?)({words})\1(?![^\s);&|>])""", moved, script)
    return _WITH_FILES.format(folder=folder, parent=SETUP_FOLDER, script=script) if files else script


def _missing(written: str, case: Case, places: Places) -> Problem:
    cause = f"{case.place}: the setup script {written} is not in {places.searched}"
    return Problem(cause, "add the script, or correct its path", stops=True)
