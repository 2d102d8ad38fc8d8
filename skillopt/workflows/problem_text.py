"""Problems in words, gathered under their fixes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from skillopt.core.problems import Problem
from skillopt.core.text import some


def problem_lines(problems: Iterable[tuple[str, Problem]], most: int) -> Iterator[str]:
    """Each problem comes with the name of its skill, or none. `most`: the causes that are shown for one fix."""
    groups: defaultdict[tuple[bool, str], defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for skill, problem in sorted(problems, key=lambda each: not each[1].stops):
        groups[problem.stops, problem.fix][problem.cause].append(skill)
    for (stops, fix), causes in groups.items():
        yield ""
        for cause, skills in sorted(causes.items(), key=lambda each: -len(each[1]))[:most]:
            where = f"{some(skills, most=2)}: " if any(skills) else ""
            yield f"{'Stops' if stops else 'Lacks'}   {where}{_one_line(cause)}"
        if len(causes) > most:
            yield f"        and {len(causes) - most} more, which --json lists"
        yield f"  Fix   {_one_line(fix)}"


def _one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text)
