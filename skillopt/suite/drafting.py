"""What the model is asked when it drafts tasks, and which of its drafts are kept."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.quoting import Quote, fit, render
from skillopt.core.tasks import SETUP_FOLDER, Task

_SYSTEM = """\
You write test tasks for an agent's instructions, called the skill below. The agent gets one task's prompt and files, \
{works}, and cannot ask the user anything. A judge then reads its work against the task's expected \
findings. The tasks are used to find the skill's faults, so they must be realistic, fair and hard enough to fail.

- Write each prompt as a real user would, in the language of the existing tasks. Vary length, tone and expertise. Do \
not name the skill or hint at the findings.
- Cover what the existing tasks do not. Rewording one of them is of no use.
- Make at least a third edge cases: missing or contradictory input, a false premise, a misleading clue, a boundary \
value, a request to decline.
- Each task stands alone. Whatever its prompt refers to is in the prompt or in its files. Keep files under 60 lines.
- Give 2 to 5 expected findings. Each is one specific statement that a reader of the transcript can call met or unmet, \
and that follows from the prompt and files. Say what is right for the user, even where the skill is silent or wrong."""

_EXAMPLE_FILE_BYTES = 1500
_SAME_PROMPT_SHARE = 0.9
_RELATED_PROMPT_SHARE = 0.6
_RESERVED_NAMES = frozenset(("..", ".git", ".claude", ".mcp.json", SETUP_FOLDER))
_PATH_BYTES = 255  # what a disk allows one name


class DraftedFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(description="Relative to the agent's working folder.")
    content: str


class DraftedTask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="A few lower-case words joined by hyphens.")
    kind: Literal["typical", "edge_case"]
    drafted_from: str = Field(
        description="The name of the task whose situation, files or answer this one shares; empty if it is wholly new."
    )
    reuses_files: bool = Field(description="Whether the agent also gets the files of the task in drafted_from.")
    prompt: str
    files: list[DraftedFile]
    expected_findings: list[str]


class DraftedTasks(BaseModel):
    model_config = ConfigDict(extra="forbid")

    drafted_tasks: list[DraftedTask]


def drafting_system(*, has_tools: bool) -> str:
    return _SYSTEM.format(works=how_it_works(has_tools=has_tools))


def how_it_works(*, has_tools: bool) -> str:
    return "works alone with file and shell tools and no network" if has_tools else "answers in one reply with no tools"


def quoted_task(task: Task) -> Quote:
    return Quote(f"task {task.name}", json.dumps(_example(task), ensure_ascii=False))


def drafting_prompt(skill: Artifact, tasks: Sequence[Task], count: int, limit: int) -> str:
    """`limit` is in bytes, of which the skill may take half."""
    references = [Quote(f"skill file {file.path}", _text(file)) for file in skill.files if file.path.endswith(".md")]
    examples = [quoted_task(task) for task in tasks]
    return render(
        [
            "The skill:",
            *fit([Quote(skill.entry, skill.text)], limit * 3 // 8),
            *fit(references, limit // 8),
            "The tasks so far:" if tasks else "There are no tasks so far.",
            *fit(examples, limit // 2),
            f"Write {count} new tasks.",
        ]
    )


def accept(draft: DraftedTask, tasks: Sequence[Task], *, is_variation: bool = False) -> Task | None:
    """The draft with a name of its own, or None if it repeats a task or could not be run or graded.

    A variation is meant to be close to a task, so one word makes it new.
    """
    findings = tuple(finding.strip() for finding in draft.expected_findings if finding.strip())
    source = next((task for task in tasks if task.name == draft.drafted_from), None)
    reused = _input_files(source) if source and draft.reuses_files else ()
    files = tuple(File(str(PurePosixPath(file.path)), file.content.encode()) for file in draft.files)
    if not findings or not draft.prompt.strip() or (draft.reuses_files and not source) or not _can_place(files, reused):
        return None
    same = 1.0 if is_variation else _SAME_PROMPT_SHARE
    if not files and any(
        _input_files(task) == reused and _overlap(draft.prompt, task.prompt) >= same for task in tasks
    ):
        return None
    return Task(
        name=_free_name(draft.name, tasks),
        prompt=draft.prompt.strip(),
        expected_findings=findings,
        files=reused + files,
        model_written=True,
        drafted_from=source.name if source else None,
    )


def accept_trigger_case(name: str, prompt: str, tasks: Sequence[Task], *, should_trigger: bool) -> Task | None:
    """None if it repeats a task."""
    if not prompt.strip() or any(_overlap(prompt, task.prompt) >= _SAME_PROMPT_SHARE for task in tasks):
        return None
    return Task(_free_name(name, tasks), prompt.strip(), should_trigger=should_trigger, model_written=True)


def related_task(prompt: str, tasks: Sequence[Task]) -> str | None:
    """The task that a prompt plainly comes from, for a model that does not say so."""
    closest = max(tasks, key=lambda task: _overlap(prompt, task.prompt), default=None)
    return closest.name if closest and _overlap(prompt, closest.prompt) >= _RELATED_PROMPT_SHARE else None


def as_case(task: Task, draft: DraftedTask) -> dict[str, Any]:
    """The entry in the file of drafted tasks."""
    case = {
        "name": task.name,
        "model_written": True,
        "kind": draft.kind,
        "drafted_from": task.drafted_from,
        "prompt": task.prompt,
        "expected_findings": list(task.expected_findings),
        "files_from": task.drafted_from if draft.reuses_files else None,
        "files": [file.model_dump() for file in draft.files],
    }
    return {key: value for key, value in case.items() if value}


def _input_files(task: Task) -> tuple[File, ...]:
    """What `files_from` gives another task, which does not get the setup."""
    return tuple(file for file in task.files if not file.path.startswith(f"{SETUP_FOLDER}/"))


def _example(task: Task) -> dict[str, Any]:
    checks = [f"{check.type}: {check.value}" for check in task.checks]
    files = {file.path: _text(file, _EXAMPLE_FILE_BYTES) for file in task.files[:5]}
    return {"prompt": task.prompt, "expected_findings": task.expected_findings, "checks": checks, "files": files}


def _text(file: File, limit: int | None = None) -> str:
    start = file.data[:limit]
    if b"\0" in start:
        return "(not text)"
    return start.decode(errors="replace") + ("\n(and more)" if len(start) < len(file.data) else "")


def _can_place(files: Sequence[File], reused: Sequence[File]) -> bool:
    """Inside the workspace, each at its own path, and not where the CLI or git would take them for settings."""
    paths = [PurePosixPath(file.path) for file in (*files, *reused)]
    if len(set(paths)) < len(paths) or {folder for path in paths for folder in path.parents} & set(paths):
        return False
    return all(_is_plain(file.path) for file in files)


def _is_plain(path: str) -> bool:
    """In any letter case, since some disks ignore it."""
    parts = PurePosixPath(path.casefold()).parts
    is_inside = bool(parts) and not path.startswith("/") and _RESERVED_NAMES.isdisjoint(parts)
    return is_inside and path.isprintable() and "\\" not in path and len(path.encode()) <= _PATH_BYTES


def _overlap(first: str, second: str) -> float:
    """The share of their words that both have."""
    ours, theirs = (set(re.findall(r"\w+", prompt.casefold())) for prompt in (first, second))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def _free_name(wanted: str, tasks: Sequence[Task]) -> str:
    stem = "-".join(re.findall(r"[^\W_]+", wanted.lower()))[:60] or "drafted"
    taken = {task.name.casefold() for task in tasks}
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)
