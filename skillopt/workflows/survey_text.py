"""A survey of many skills in words: a table, and then each problem with its fix."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skillopt.core.problems import Problem
from skillopt.core.text import plural, some
from skillopt.workflows.survey import Survey, Surveyed

_CAUSES_SHOWN = 3  # of those of one skill that share a fix


def summarise_survey(survey: Survey) -> str:
    listed = [each for each in survey.skills if not each.lacks_evals]
    blocks = [
        *(_details(each) for each in listed if each.is_ready),
        *(_details(each) for each in listed if not each.is_ready),
        _without_evals([each for each in survey.skills if each.lacks_evals]),
        _table(listed),
        _totals(survey),
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in blocks)))


def _details(skill: Surveyed) -> Iterator[str]:
    by_fix: defaultdict[str, list[Problem]] = defaultdict(list)
    for problem in skill.problems:
        by_fix[problem.fix].append(problem)
    if by_fix:
        yield str(skill.path)
    for fix, problems in by_fix.items():
        for problem in problems[:_CAUSES_SHOWN]:
            yield f"  {'stops' if problem.stops else 'lacks'}  {_one_line(problem.cause)}"
        if more := problems[_CAUSES_SHOWN:]:
            yield f"         and {len(more)} more, which --json lists"
        yield f"    fix  {_one_line(fix)}"


def _without_evals(skills: Sequence[Surveyed]) -> Iterator[str]:
    by_folder = defaultdict(list)
    for skill in skills:
        by_folder[skill.path.parent].append(skill.path.name)
    if skills:
        yield "Without evals, which `skillopt draft-tasks PATH` can write:"
    yield from (f"  {folder}/: {some(names, most=len(names))}" for folder, names in by_folder.items())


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
    yield (
        f"{plural(totals['skills'], 'skill')}: {totals['with_evals']} with evals ({plural(totals['tasks'], 'task')}), "
        f"{totals['without_evals']} without{unreadable}. Ready to run: {totals['ready']}."
    )
    yield "`skillopt check PATH` shows one skill's tasks and warnings."


def _one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text)
