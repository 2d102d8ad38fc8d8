"""A survey of many skills in words: a table, the problems under their fixes, and the totals."""

from collections.abc import Iterator, Sequence

from skillopt.core.text import plural, some
from skillopt.workflows.problem_text import problem_lines
from skillopt.workflows.survey import Survey, Surveyed

_CAUSES_SHOWN = 3


def summarise_survey(survey: Survey) -> str:
    listed = [each for each in survey.skills if not each.lacks_evals]
    problems = ((each.path.name, problem) for each in listed for problem in each.problems)
    return "\n".join([*_table(listed), *problem_lines(problems, _CAUSES_SHOWN), "", *_totals(survey)]).lstrip("\n")


def _table(skills: Sequence[Surveyed]) -> Iterator[str]:
    width = max((len(str(each.path)) for each in skills), default=0)
    if skills:
        yield f"{'Skill':<{width}}  Tasks  Ready  Problems  Warnings"
    for skill in skills:
        tasks, warnings = (skill.task_count, len(skill.readiness.notes)) if skill.readiness else ("?", 0)
        ready = "yes" if skill.is_ready else "no"
        row = f"{skill.path!s:<{width}}  {tasks:>5}  {ready:<5}  {len(skill.problems) or '':>8}  {warnings or '':>8}"
        yield row.rstrip()


def _totals(survey: Survey) -> Iterator[str]:
    totals = survey.totals
    unreadable = f", {totals['unreadable']} unreadable" if totals["unreadable"] else ""
    lacking = sum(each.is_ready and bool(each.problems) for each in survey.skills)
    yield (
        f"{plural(totals['skills'], 'skill')}: {totals['with_evals']} with evals ({plural(totals['tasks'], 'task')}), "
        f"{totals['without_evals']} without{unreadable}."
    )
    caveat = f", of which {lacking} would lack something and may score low for that" if lacking else ""
    yield f"Ready to run: {totals['ready']}{caveat}."
    if bare := [str(each.path) for each in survey.skills if each.lacks_evals]:
        yield f"`skillopt draft-tasks PATH` writes evals for {some(bare, most=3)}."
    yield "`skillopt check PATH` shows one skill's tasks, problems and warnings."
