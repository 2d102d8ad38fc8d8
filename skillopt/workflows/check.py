"""What a run would read, as JSON and in words."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skillopt.config.settings import Config
from skillopt.core.tasks import Task
from skillopt.core.text import plural, some
from skillopt.suite.splits import MIN_TASKS_TO_SPLIT
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.workflows.problem_text import problem_lines
from skillopt.workflows.readiness import SkillReadiness
from skillopt.workflows.survey import Survey, Surveyed

_LISTED_TASKS = 40
_CAUSES_SHOWN = 10


def describe(found: SkillReadiness) -> dict[str, Any]:
    inputs, skill, plugin = found.inputs, found.inputs.artifact, found.layout.plugin
    return {
        "ready": found.is_ready,
        "problems": list(map(asdict, found.problems)),
        "environment": {
            "tools": found.tools,
            "files": list(found.files),
            "links": dict(found.layout.links),
            "plugin": plugin and plugin.name,
            "programs": found.programs,
        },
        "target": inputs.target.kind,
        "skill": {
            "name": skill.name,
            "description": read_frontmatter(skill.text).get("description"),
            "files": [file.path for file in skill.files],
            "editable": inputs.scope.editable_in(skill),
        },
        "evals": list(map(str, inputs.eval_sources)),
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
        "config": _settings(inputs.config),
        "warnings": list(inputs.warnings),
    }


def _settings(config: Config) -> dict[str, Any]:
    settings = config.model_dump(mode="json", exclude={"runner": {"env"}, "task_suite": True})
    settings["scoring"]["findings_weight"] = config.findings_weight
    return settings


def describe_survey(survey: Survey) -> dict[str, Any]:
    return {
        "ready": any(each.is_ready for each in survey.skills)
        and all(each.is_ready or each.lacks_evals for each in survey.skills),
        "totals": survey.totals,
        "skills": [{"path": str(each.path), **_describe_surveyed(each)} for each in survey.skills],
        "warnings": list(survey.warnings),
    }


def _describe_surveyed(skill: Surveyed) -> dict[str, Any]:
    if skill.readiness:
        return describe(skill.readiness)
    return {
        "ready": False,
        "problems": list(map(asdict, skill.problems)),
        "environment": {"tools": [], "files": [], "links": {}, "plugin": None, "programs": []},
        "target": None,
        "skill": {"name": skill.path.name, "description": None, "files": [], "editable": []},
        "evals": [],
        "tasks": [],
        "config": None,
        "warnings": [],
    }


def summarise(found: SkillReadiness, draft_command: str) -> str:
    inputs = found.inputs
    config, skill, tasks = inputs.config, inputs.artifact, inputs.tasks
    splits = Counter(task.split for task in tasks)
    counts = [f"{splits[split]} {split}" for split in ("train", "val", "test") if splits[split]]
    if drafted := sum(task.model_written for task in tasks):
        counts.append(f"{drafted} of them model-written")
    rubric = ", ".join(f"{name} {dimension.weight:g}" for name, dimension in config.quality_dimensions.items())
    if config.findings_weight:
        rubric += f"; findings met are {config.findings_weight:.0%} of a judged score"
    size = f"{plural(len(skill.text.splitlines()), 'line')}, {plural(len(skill.files), 'other file')}"
    lines = [
        f"Skill   {skill.name}: {size}"
        if inputs.target.is_folder
        else f"File    {skill.entry} ({inputs.target.kind}): {size}",
        f"Edits   {some(inputs.scope.editable_in(skill)) or 'nothing'}",
        f"Config  {inputs.config_file or 'defaults'}",
        f"Models  agent {config.runner.model}, judge {config.judge.model}, reflection {config.skillopt.model}",
        *([f"Rubric  {rubric}"] if config.judge.enabled else []),
        *_environment(found),
        f"Evals   {some(map(str, inputs.eval_sources)) or 'none'}",
        f"Tasks   {len(tasks)}" + (f": {', '.join(counts)}" if counts else ""),
    ]
    width = min(40, max((len(task.name) for task in tasks), default=0))
    lines += [f"  {task.name:<{width}}  {task.split:<5}  {_grading(task)}" for task in tasks[:_LISTED_TASKS]]
    if len(tasks) > _LISTED_TASKS:
        lines.append(f"  and {len(tasks) - _LISTED_TASKS} more, which --json lists")
    lines.append(f"Ready   {_verdict(found)}")
    lines += problem_lines((("", problem) for problem in found.problems), _CAUSES_SHOWN)
    if 0 < len(tasks) < MIN_TASKS_TO_SPLIT and not splits["test"]:
        lines += [
            f"\nWith under {MIN_TASKS_TO_SPLIT} tasks none is held out, so a verdict covers only the tuned tasks.",
            f"To grow the suite: {draft_command}",
        ]
    return "\n".join(lines)


def _environment(found: SkillReadiness) -> list[str]:
    files, plugin, programs = found.files, found.layout.plugin, found.programs
    around = plural(len(files), "file") + (f", in the plugin {plugin.name}" if plugin else "")
    return [
        *([f"Tools   {', '.join(found.tools)}"] if found.tools else []),
        *([f"Nearby  {around}, which trials get too and --json lists"] if files else []),
        *([f"Runs    the programs in {some(programs)}, read-only"] if programs else []),
    ]


def _verdict(found: SkillReadiness) -> str:
    if stopping := sum(problem.stops for problem in found.problems):
        return f"no: {plural(stopping, 'problem')} would stop a run"
    return f"yes, with {plural(len(found.problems), 'problem')} that a run warns of" if found.problems else "yes"


def _grading(task: Task) -> str:
    counted = {"finding": task.expected_findings, "check": task.checks, "file": task.files}
    parts = [plural(len(items), noun) for noun, items in counted.items() if items]
    if task.should_trigger is not None:
        parts.append("should load" if task.should_trigger else "should not load")
    return ", ".join(parts) or "rubric only"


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
