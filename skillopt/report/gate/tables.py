"""What the terminal and the pull request both show of a gate, as plain text."""

from collections import Counter
from collections.abc import Sequence

from skillopt.core.gate_results import GatedTask, GateResult, SkillChange, Standing, TouchedSkill
from skillopt.core.text import plural, some
from skillopt.report.tables import TextTable

# From the gravest.
STANDINGS: dict[Standing, str] = {
    "regressed": "regressed",
    "not_run": "not finished",
    "suspect": "in doubt",
    "unexamined": "not followed up",
    "failing": "failing",
    "cleared": "cleared",
    "passed": "passed",
}
_CHANGES: dict[SkillChange, str] = {
    "edited": "edited",
    "renamed": "renamed",
    "new": "new",
    "removed": "removed",
    "tasks": "only its tasks",
    "neighbour": "a sibling's name or description",
}


def headline(result: GateResult) -> str:
    if result.status != "passed":
        return "failed" if result.status == "regressed" else "incomplete"
    if not result.tasks:
        return "nothing to test"
    missing = len(shortfalls(result))
    return f"no regression confirmed, but misses in {plural(missing, 'task')}" if missing else "passed"


def skills_table(skills: Sequence[TouchedSkill], tasks: Sequence[GatedTask] | None) -> TextTable:
    """`tasks` is None where none has been asked to run yet."""

    def outcome(skill: TouchedSkill) -> str:
        if tasks is None:
            return str(skill.tasks_to_run)
        counts = Counter(task.standing for task in tasks if task.skill == skill.name)
        return ", ".join(f"{counts[each]} {words}" for each, words in STANDINGS.items() if counts[each]) or "none run"

    def change(skill: TouchedSkill) -> str:
        what = f"renamed from {skill.renamed_from}" if skill.renamed_from else _CHANGES[skill.change]
        files = [path.removeprefix(f"{skill.path}/") for path in skill.files]
        added = f"; adds {some(skill.added_tasks, 3)}" if skill.added_tasks and skill.change != "new" else ""
        return what + (f": {some(files, 3)}" if skill.change in ("edited", "neighbour") else "") + added

    return TextTable(("skill", "change", "tasks"), [(each.name, change(each), outcome(each)) for each in skills])


def shortfalls(result: GateResult) -> list[GatedTask]:
    """The tasks that did not simply pass, the gravest first."""
    order = list(STANDINGS)
    tasks = (task for task in result.tasks if task.standing not in ("passed", "cleared"))
    return sorted(tasks, key=lambda task: order.index(task.standing))


def task_lines(task: GatedTask) -> list[str]:
    """Why it stands as it does."""
    lines = [task.detail] if task.detail else []
    for miss in task.misses:
        base = f", against {miss.met_before} of {miss.runs_before} on the base" if miss.runs_before else ""
        reason = f" Why: {miss.reason}" if miss.reason else ""
        lines.append(f'"{miss.text}" was met in {miss.met_after} of {plural(miss.runs_after, "run")}{base}.{reason}')
    return lines
