"""A gate's outcome in words."""

from collections.abc import Iterator, Sequence

from skillopt.core.gate_results import GatedTask, Sensitivity, Standing, TouchedSkill
from skillopt.core.text import dollars, one_line, percent, plural, some
from skillopt.verdict.no_regression.evidence import FIRST_PAIRS
from skillopt.workflows.gate.plan import RunPlan

_QUOTED = 120
_NOTED: dict[Standing, str] = {
    "suspect": "In doubt, since the change missed more often than the base but too seldom to be sure",
    "unexamined": "Missed a finding too, and not followed up",
    "failing": "Failing, but no regression, since the base fails too or has nothing to compare with",
}


def summary(plan: RunPlan, tasks: Sequence[GatedTask]) -> str:
    def skills(standing: Standing) -> str:
        return some(task.skill for task in tasks if task.standing == standing)

    ref, not_run = plan.change.ref, sum(task.standing == "not_run" for task in tasks)
    if skills("regressed"):
        return f"Confirmed regression against {ref} in {skills('regressed')}."
    if not_run:
        return f"Not all was tested: {not_run} of {plural(len(tasks), 'task')} did not finish, in {skills('not_run')}."
    if not tasks:
        return nothing_to_run(plan)
    tested = plural(len({task.skill for task in tasks}), "skill")
    if not plan.is_compared:
        return f"Ran {plural(len(tasks), 'task')} of {tested}, with nothing in {ref} to compare them with."
    return f"No confirmed regression against {ref} in {plural(len(tasks), 'task')} of {tested}."


def nothing_to_run(plan: RunPlan) -> str:
    if plan.skills:
        return f"Nothing is tested: the change leaves no task to run for {some(each.name for each in plan.skills)}."
    if not plan.change.paths:
        return f"Nothing has changed since {plan.change.ref}."
    where = f" in {some(map(str, plan.named))}" if plan.named else ""
    return (
        f"No skill{where} is touched by the {plural(len(plan.change.paths), 'file')} changed since {plan.change.ref}."
    )


def screening(plan: RunPlan, usd_per_trial: float | None, *, is_measured: bool) -> str:
    trials, price = plan.screening_trials, usd_per_trial
    basis = "as in the last gate" if is_measured else "a typical price"
    cost = f", about {dollars(trials * price)} at {dollars(price)} each ({basis})" if price else ""
    return (
        f"Screening takes {plural(trials, 'trial')}{cost}. Each task that then misses a finding takes "
        f"{2 * FIRST_PAIRS} or more further trials, up to the cap of {dollars(plan.config.budget.max_usd)}."
    )


def notes(plan: RunPlan, tasks: Sequence[GatedTask], sensitivity: Sensitivity | None) -> list[str]:
    """What a reviewer should know even where the gate passes."""
    found = [*(note for skill in plan.skills for note in _skill_notes(skill)), *plan.notes]
    for standing, words in _NOTED.items():
        if names := [task.full_name for task in tasks if task.standing == standing]:
            found.append(f"{words}: {some(names)}.")
    return [*found, *([_what_could_be_missed(sensitivity)] if sensitivity else [])]


def _skill_notes(skill: TouchedSkill) -> Iterator[str]:
    if skill.change == "removed":
        yield f"Removes the skill {skill.name}, with {plural(len(skill.removed_tasks), 'task')}."
        return
    if skill.removed_tasks:
        yield f"Removes tasks of {skill.name}: {some(skill.removed_tasks, 50)}."
    for each in skill.weakened_tasks:
        lost = some((f'"{one_line(text, _QUOTED)}"' for text in each.lost), 10)
        yield f"Weakens {skill.name}/{each.task}, which drops or rewords: {lost}."
    if skill.changed_tasks:
        yield f"Changes the prompt, files or criteria of tasks of {skill.name}: {some(skill.changed_tasks, 50)}."


def _what_could_be_missed(sensitivity: Sensitivity) -> str:
    more = f" To catch rarer ones: --set optimization.runs_per_task={sensitivity.screening_runs + 2}."
    return (
        f"What could be missed: a finding that the base always meets is caught 4 times in 5 if it now fails in "
        f"{percent(sensitivity.caught_4_in_5)} of runs, and more often missed than caught if it fails in under "
        f"{percent(sensitivity.caught_half)}.{more * (sensitivity.screening_runs == 1)}"
    )


def next_step(status: str, higher_cap: str) -> str:
    """`higher_cap` is a setting that would let it finish, if the cap is what stopped it."""
    if status == "regressed":
        return "Mend the skill or, if the new behaviour is meant, change the task to expect it."
    if status == "passed":
        return ""
    if higher_cap:
        return f"Repeat the command with --set {higher_cap}. Finished trials are kept."
    return "Fix what kept those tasks from running, and repeat the command. Finished trials are kept."
