"""What a run would read, as JSON and in words."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.suite.splits import MIN_TASKS_TO_SPLIT
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.workflows.inputs import Inputs, load_inputs, no_tasks_error
from skillopt.workflows.packing import require_packable

_LISTED_TASKS = 40


def check_inputs(
    skill_dir: Path | None,
    *,
    config: Path | None,
    evals: Path | None,
    project_root: Path | None,
    overrides: Sequence[str],
) -> Inputs:
    """As a run reads them, except that a missing fixture, or a skill with no evals yet, is only a warning."""
    inputs = load_inputs(
        skill_dir,
        config=config,
        evals=evals,
        project_root=project_root,
        overrides=overrides,
        allow_missing_fixtures=True,
        allow_no_tasks=True,
    )
    require_packable(inputs)
    if inputs.tasks:
        return inputs
    error = no_tasks_error(inputs.folder, inputs.evals)
    if inputs.evals:
        raise error
    return replace(inputs, warnings=(*inputs.warnings, str(error)))


def describe(inputs: Inputs) -> dict[str, Any]:
    skill = inputs.artifact
    return {
        "target": inputs.target.kind,
        "skill": {
            "name": skill.name,
            "description": read_frontmatter(skill.text).get("description"),
            "files": [file.path for file in skill.files],
            "editable": inputs.scope.editable_in(skill),
        },
        "tasks": [
            {
                "name": task.name,
                "prompt": task.prompt,
                "expected_findings": list(task.expected_findings),
                "checks": [{"type": check.type, "value": check.value} for check in task.checks],
                "files": [file.path for file in task.files],
                "split": task.split,
                "should_trigger": task.should_trigger,
                "model_written": task.model_written,
            }
            for task in inputs.tasks
        ],
        "config": inputs.config.model_dump(mode="json", exclude={"runner": {"env"}, "task_suite": True}),
        "warnings": list(inputs.warnings),
    }


def summarise(inputs: Inputs, draft_command: str) -> str:
    config, skill, tasks = inputs.config, inputs.artifact, inputs.tasks
    splits = Counter(task.split for task in tasks)
    counts = [f"{splits[split]} {split}" for split in ("train", "val", "test") if splits[split]]
    if drafted := sum(task.model_written for task in tasks):
        counts.append(f"{drafted} of them model-written")
    rubric = ", ".join(f"{name} {dimension.weight:g}" for name, dimension in config.quality_dimensions.items())
    size = f"{_count(len(skill.text.splitlines()), 'line')}, {_count(len(skill.files), 'other file')}"
    lines = [
        f"Skill   {skill.name}: {size}"
        if inputs.target.is_folder
        else f"File    {skill.entry} ({inputs.target.kind}): {size}",
        f"Edits   {some(inputs.scope.editable_in(skill)) or 'nothing'}",
        f"Config  {inputs.config_file or 'defaults'}",
        f"Models  agent {config.runner.model}, judge {config.judge.model}, reflection {config.skillopt.model}",
        *([f"Rubric  {rubric}"] if config.judge.enabled else []),
        f"Evals   {some(map(str, inputs.eval_sources)) or 'none'}",
        f"Tasks   {len(tasks)}" + (f": {', '.join(counts)}" if counts else ""),
    ]
    width = min(40, max((len(task.name) for task in tasks), default=0))
    lines += [f"  {task.name:<{width}}  {task.split:<5}  {_grading(task)}" for task in tasks[:_LISTED_TASKS]]
    if len(tasks) > _LISTED_TASKS:
        lines.append(f"  and {len(tasks) - _LISTED_TASKS} more, which --json lists")
    if 0 < len(tasks) < MIN_TASKS_TO_SPLIT and not splits["test"]:
        lines += [
            f"\nWith under {MIN_TASKS_TO_SPLIT} tasks none is held out, so a verdict covers only the tuned tasks.",
            f"To grow the suite: {draft_command}",
        ]
    return "\n".join(lines)


def _grading(task: Task) -> str:
    counted = {"finding": task.expected_findings, "check": task.checks, "file": task.files}
    parts = [_count(len(items), noun) for noun, items in counted.items() if items]
    if task.should_trigger is not None:
        parts.append("should load" if task.should_trigger else "should not load")
    return ", ".join(parts) or "rubric only"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def command_line(
    program: str,
    skill_dir: Path | None,
    config: Path | None,
    evals: Path | None,
    project_root: Path | None,
    overrides: Sequence[str],
) -> str:
    """The next command, with the same files and settings as this one."""
    given = {"--config": config, "--evals": evals, "--project-root": project_root}
    words = [skill_dir, *(word for option, path in given.items() if path for word in (option, path))]
    words += [word for setting in overrides for word in ("--set", setting)]
    return " ".join([program, *(shlex.quote(str(word)) for word in words if word)])
