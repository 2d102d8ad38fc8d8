"""Reads from a trace what the skill's commands and the task's checks lacked. The agent's own mistakes do not count."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from skillopt.core.files import File, is_markdown
from skillopt.core.tasks import Task
from skillopt.core.trace import TraceStep
from skillopt.measure.lack_signs import Kind, signs_in
from skillopt.targets.shell import Call, calls_in

_MOST_SOURCE_BYTES = 500_000
_CANNOT_START = "Exit code 127"
_INSTALLED = ("Python module", "Node module", "program")
_STANDS_IN = {"python": "python3", "pip": "pip3", "nodejs": "node"}
_INSTALLS = re.compile(r"\b(pip3?|npm|pnpm|yarn|uv) (install|i|ci|add|sync|run)\b")
_CODE = re.compile(r"^ *(?:```|~~~).*?\n(.*?)^ *(?:```|~~~)|`([^`\n]+)`|^(?: {4}|\t)([^\n]+)", re.DOTALL | re.MULTILINE)
_IMPORTS_ALONE = re.compile(r"\s*(?:(?:import |from \S+ import |print\(|require\(|console\.log\()[^;\n]*[;\n]?\s*)+")
_LOOKS_AROUND = ("ls", "find", "test", "[", "stat", "cd", "rm", "which", "command", "type", "echo", "grep", "git")


@dataclass(frozen=True)
class Lack:
    kind: Kind
    name: str
    command: str
    said: str  # the line of output


@dataclass(frozen=True)
class _Shell:
    """One use of the shell tool."""

    command: str
    output: str
    failed: bool

    @cached_property
    def calls(self) -> list[Call]:
        return list(calls_in(self.command))


class LackFinder:
    def __init__(self, files: Iterable[File]) -> None:
        """`files` are the artifact's, its entry included, and those of its surroundings."""
        self._files = list(files)

    def lacks(self, steps: Sequence[TraceStep], task: Task) -> list[Lack]:
        tools = [step for step in steps if step.kind == "tool"]
        found: dict[tuple[Kind, str], Lack] = {}
        for at, step in enumerate(tools):
            if step.name == "Bash":
                shell = _shell(step)
                for lack in self._in(shell):
                    if not _is_the_tasks(lack, task) and not self._is_cured(lack, shell, tools[at + 1 :]):
                        found.setdefault((lack.kind, lack.name), lack)
        for step in steps:
            if (step.kind, step.name, step.is_error) == ("check", "command", True):
                found |= {(lack.kind, lack.name): lack for lack in self._in_check(step, task)}
        return list(found.values())

    def _in_check(self, step: TraceStep, task: Task) -> Iterator[Lack]:
        """What the check itself names, unless the agent may have been meant to make it."""
        own = "\n".join([step.input, *(file.text or "" for file in task.verifiers)])
        told = "\n".join([task.prompt, *task.conversation.turns])
        for kind, name, line in signs_in(step.output):
            lack = Lack(kind, name, step.input, line)
            is_deliverable = _has_word(told, name) or self._names(f"{name}.py") or _is_the_tasks(lack, task)
            is_part = kind == "Python module" and "." in name  # of a package that is there, perhaps the project's
            if kind in _INSTALLED and _has_word(own, name) and not (is_deliverable or is_part):
                yield lack

    def _in(self, shell: _Shell) -> Iterator[Lack]:
        if not any(signs_in(shell.output, in_own_words=True)):  # most commands, which need no parsing
            return
        scripts = [call for call in shell.calls if self._is_own_script(call.script)]
        has_coped = bool(scripts) and not shell.failed and scripts[-1] is shell.calls[-1]
        for kind, name, line in signs_in(shell.output, in_own_words=bool(scripts) and shell.failed):
            # A shell script goes on after a command that it cannot find, so its success says nothing of that.
            if not (has_coped and kind != "program") and self._is_own(kind, name, shell, bool(scripts)):
                yield Lack(kind, "network" if kind == "network" else name, shell.command, line)

    def _is_own(self, kind: Kind, name: str, shell: _Shell, runs_script: bool) -> bool:
        meant = [call for call in shell.calls if not call.is_probe]
        given = [call for call in meant if call.program in self._programs and call.program not in _LOOKS_AROUND]
        match kind:
            case "Python module" | "Node module":
                top = name.partition(".")[0] if kind == "Python module" else name
                if top in self._path_words:  # the skill's own, run from the wrong folder
                    return False
                if runs_script:
                    return self._names(top) or "site-packages" in shell.output or "optional dep" in shell.output
                return self._tells_to_import(top) and any(map(_does_work, meant))
            case "program":
                if any(call.program == name for call in shell.calls):
                    interpreters = (call for call in meant if self._is_own_script(call.script))
                    return any(call.program == name for call in (*given, *interpreters))
                return runs_script and self._names(name) and (shell.failed or not self._provides_for(name))
            case "library":
                return runs_script or bool(given)
            case "file":
                if runs_script and shell.output.startswith(_CANNOT_START) and _base(name) not in self._file_names:
                    return name.startswith("/") and name not in shell.command  # a wrapper is there, and its program not
                is_tried = runs_script or any(name.endswith(_tail(word)) for call in given for word in call.words)
                return is_tried and self._names_missing_file(name)
            case "variable":
                return (runs_script or (shell.failed and bool(given))) and self._names(name)
            case "network":
                hosts = re.findall(r"https?://([\w.-]+)", shell.command)
                is_fetch = any(map(self._names, hosts)) or any(map(self._is_given_whole, given))
                return runs_script or (bool(given) and is_fetch)

    def _is_cured(self, lack: Lack, shell: _Shell, later: Sequence[TraceStep]) -> bool:
        """Whether the same thing then worked. Doing its work by hand, or changing the script, is no cure."""
        if lack.kind == "program" and lack.name in _STANDS_IN:
            tried = (call.program for step in later if step.name == "Bash" for call in _shell(step).calls)
            if any(program.startswith(_STANDS_IN[lack.name]) for program in tried):
                return True
        scripts = {_base(call.script) for call in shell.calls if self._is_own_script(call.script)}
        touched = (*scripts, f"{lack.name}.py", f"{lack.name}.js", f"{lack.name}/__init__.py")
        for step in later:
            if step.name in ("Edit", "Write") and _argument(step, "file_path").endswith(touched):
                return False
            if step.name != "Bash":
                continue
            again = _shell(step)
            written = re.findall(r"(?:>|\btee |\btouch |\bsed -i.* )\s*['\"]?([^\s'\";]+)", again.command)
            if any(path.endswith(touched) for path in written):
                return False
            ran = {_base(call.script) for call in again.calls if "--help" not in call.words}
            is_same = bool(scripts & ran) if scripts else _is_retry(lack, shell, again)
            if is_same and not again.failed and lack.said not in again.output:
                return True
        return False

    def _is_own_script(self, path: str) -> bool:
        """By the end of its path, or by its name alone after a `cd`."""
        tail = _tail(path)
        if not tail or ("/" not in path and "." not in path):
            return False
        return any(f"/{own}".endswith(f"/{tail}") or f"/{tail}".endswith(f"/{own}") for own in self._paths)

    def _names_missing_file(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        if not parts or parts[-1] in self._file_names:  # the agent looked in the wrong place
            return False
        # A bare name such as input.pdf is an example, or the user's file.
        return len(parts) > 1 and self._names("/".join(parts[-2:]))

    def _names(self, word: str) -> bool:
        return _has_word(self._text, word)

    def _tells_to_import(self, module: str) -> bool:
        before = r"""(?:import |from |require\(|-m |(?:pip3?|npm) install [^\n]{0,100}?|`|\*\*)['"]?"""
        return re.search(rf"{before}(?<![\w-]){re.escape(module)}(?![\w-])", self._prose) is not None

    def _provides_for(self, program: str) -> bool:
        return re.search(rf"(?:if |if ! ){re.escape(program)}\b|\b{re.escape(program)}\b.*\|\|", self._text) is not None

    def _is_given_whole(self, call: Call) -> bool:
        return len(call.words) > 1 and " ".join(call.words[:3]) in self._prose

    @cached_property
    def _paths(self) -> list[str]:
        return [file.path for file in self._files]

    @cached_property
    def _file_names(self) -> set[str]:
        return set(map(_base, self._paths))

    @cached_property
    def _path_words(self) -> set[str]:
        """The names that the skill's code can be imported by."""
        code = (PurePosixPath(path) for path in self._paths if path.endswith((".py", ".js", ".mjs", ".cjs")))
        return {word for path in code for word in (*path.parent.parts[-2:], path.stem)} - self._named_after

    @cached_property
    def _named_after(self) -> set[str]:
        """A skill is often called after the package that it uses."""
        return {PurePosixPath(path).parent.name for path in self._paths if _base(path) == "SKILL.md"}

    @cached_property
    def _text(self) -> str:
        return "\n".join(file.text or "" for file in self._files if len(file.data) <= _MOST_SOURCE_BYTES)

    @cached_property
    def _prose(self) -> str:
        return "\n".join(file.text or "" for file in self._files if is_markdown(file.path) or file is self._files[0])

    @cached_property
    def _programs(self) -> set[str]:
        """Those that its text shows being run."""
        shown = ("".join(groups) for groups in _CODE.findall(self._prose))
        told = re.findall(r"(?i)\b(?:run|use|call|with) (?:the )?([\w.+-]*\w)", self._prose)
        return {call.program for code in shown for call in calls_in(code)} | set(told)


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text, re.IGNORECASE) is not None


def _shell(step: TraceStep) -> _Shell:
    return _Shell(_argument(step, "command"), step.output, step.is_error)


def _argument(step: TraceStep, name: str) -> str:
    try:
        return str(json.loads(step.input)[name])
    except (ValueError, KeyError, TypeError):  # a long one is cut
        return ""


def _does_work(call: Call) -> bool:
    """Not `python -c "import x"`, which only asks whether x is there."""
    is_question = len(call.words) > 2 and call.words[1] in ("-c", "-e") and _IMPORTS_ALONE.fullmatch(call.words[2])
    return not is_question and call.program not in (*_LOOKS_AROUND, "head", "tail")


def _is_retry(lack: Lack, shell: _Shell, again: _Shell) -> bool:
    if lack.kind in ("program", "library", "network", "variable"):
        wanted = {lack.name} if lack.kind == "program" else {call.program for call in shell.calls} - {*_LOOKS_AROUND}
        return any(call.program in wanted and not call.is_probe for call in again.calls)
    return again.command == shell.command or (
        lack.name in again.command and bool(lack.kind == "file" or _INSTALLS.search(again.command))
    )


def _is_the_tasks(lack: Lack, task: Task) -> bool:
    """The task's own code, or an input that is missing on purpose."""
    if lack.kind == "file":
        return _base(lack.name) in task.briefing
    own = {word for file in task.files for word in PurePosixPath(file.path).with_suffix("").parts}
    return lack.kind.endswith("module") and lack.name.partition(".")[0] in own


def _tail(path: str) -> str:
    """Without what depends on where it is run from."""
    return re.sub(r"^(?:\$\{?\w+\}?/|~/|\.\.?/|/)+", "", path)


def _base(path: str) -> str:
    return path.rpartition("/")[2]
