"""Paths of the repository that a prompt or a skill relies on, and that only a project root would bring."""

import os
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillopt.core.folders import real
from skillopt.core.problems import Problem
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.surroundings.gate import Gate
from skillopt.surroundings.home import Home
from skillopt.surroundings.mentions import mentions_in

# Nearly every repository has these, so a prompt that names one seldom means the repository of a published skill.
_EVERYWHERE = (
    *("readme.md", "claude.md", "agents.md", "changelog.md", "contributing.md", "architecture.md", "security.md"),
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "pyproject.toml", "requirements.txt", "global.json"),
    *(".gitignore", ".editorconfig", ".github", ".github/workflows", ".claude", "docs", "src", "tests", "scripts"),
)


def prompt_problems(tasks: Sequence[Task], home: Home, gate: Gate, given: Sequence[str]) -> Iterator[Problem]:
    """`given`: the workspace's paths that every trial has."""
    root = home.boundary
    for task in tasks:
        if task.is_trigger_case:
            continue
        has = [*given, *(file.path for file in task.files)]
        named = [path for path in _paths_in(task, home) if not _is_among(path, has)]
        named = [path for path in named if not any(path in script for script in task.setup)]
        if lacking := [path for path in named if gate.refusal(root / path) is None]:
            cause = f"task {task.name} names {some(lacking)}, which is in the repository but not in its trials"
            yield Problem(cause, project_root_fix(root), task.name)
        if withheld := [path for path in named if gate.refusal(root / path) in ("answers", "ignored")]:
            cause = f"task {task.name} names {some(withheld)}, which even a project root keeps from trials"
            yield Problem(cause, "if it is an input, list it under the task's `files`", task.name)


def text_problems(paths: Sequence[Path], home: Home, given: Sequence[str]) -> Iterator[Problem]:
    named = [path.relative_to(home.boundary).as_posix() for path in paths]
    if lacking := [path for path in named if not _is_among(path, given) and not _is_generic(path, home)]:
        cause = f"the skill names {some(lacking)}, which is in the repository but not in its trials"
        yield Problem(cause, project_root_fix(home.boundary))


def project_root_fix(root: Path) -> str:
    here = real(Path())
    return f"pass --project-root {shlex.quote(os.path.relpath(root, here) if here.is_relative_to(root) else str(root))}"


def _paths_in(task: Task, home: Home) -> list[str]:
    said = "\n".join([task.prompt, *task.conversation.turns, *(each.text for each in task.conversation.history)])
    paths = (
        posixpath.normpath(each.path) for each in mentions_in(said) if each.start == "project" and not each.is_sample
    )
    return [
        path
        for path in dict.fromkeys(paths)
        if not path.startswith("..")
        and os.path.exists(home.boundary / path)  # noqa: PTH110
        and home.boundary / path not in home.folder.parents
        and not os.path.lexists(home.folder / path)
        and not _is_generic(path, home)
    ]


def _is_generic(path: str, home: Home) -> bool:
    return home.project is None and (path.lower() in _EVERYWHERE or path.startswith((".github/", ".claude-plugin")))


def _is_among(path: str, given: Sequence[str]) -> bool:
    """Also as the end of a longer path, since the agent is told where a task's files are."""
    return any(f"/{path}/" in f"/{each}/" or path.startswith(f"{each}/") for each in given)
