"""The cases that every arm runs, and the scripted model that answers them."""

import heapq
import math
import random
import re
from collections.abc import Sequence
from pathlib import Path

from skillopt.config.settings import DEFAULT_DIMENSIONS
from skillopt.demo.server import Request, Script, Step

SIGMA = 0.5
_SKILL = (
    "---\nname: cases\ndescription: Closes numbered cases. Use it for any case.\n---\nLook for notes, then close.\n"
)
_PROMPT = "---\nmax_turns: 10\nallowed_tools: [Read, Glob, Skill]\n---\nClose case number {number}.\n"
_GRADER = "---\ntype: regex\npattern: Case {number} is closed\n---\n"


def latencies(count: int, median_s: float, seed: int) -> list[float]:
    """How long the model takes over each case, all of its requests together."""
    draw = random.Random(seed)
    return [draw.lognormvariate(math.log(median_s), SIGMA) for _ in range(count)]


def greedy_makespan(seconds: Sequence[float], slots: int) -> float:
    """The wall time if each case, in order, took the first free slot and nothing but the model took any time."""
    free_at = [0.0] * slots
    for duration in seconds:
        heapq.heapreplace(free_at, free_at[0] + duration)
    return max(free_at)


def write_skill(parent: Path, cases: int) -> Path:
    """In the format of `claude plugin eval`, which both tools read."""
    skill = parent / "cases"
    skill.mkdir()
    (skill / "SKILL.md").write_text(_SKILL)
    for number in range(cases):
        case = skill / "evals" / f"case-{number:04}"
        (case / "graders").mkdir(parents=True)
        (case / "prompt.md").write_text(_PROMPT.format(number=number))
        (case / "graders" / "closed.md").write_text(_GRADER.format(number=number))
    return skill


def script(seconds: Sequence[float], judge_s: float, first_wait_s: float) -> Script:
    """An agent that loads the skill, searches the workspace and answers; and a judge that gives full marks."""

    def reply(request: Request) -> Step:
        if request.schema:
            return _structured(request, judge_s)
        found = re.search(r"Close case number (\d+)", request.text)
        assert found, "a request that is no case of the benchmark"
        number = int(found[1])
        delay = seconds[number] / 3
        if request.turn == 0:
            return Step(tool="Skill", input={"skill": "cases"}, delay=delay + first_wait_s)
        if request.turn == 1:
            return Step(tool="Glob", input={"pattern": "*.md"}, delay=delay)
        failed = any(call.is_error for call in request.tool_calls)
        return Step("A tool failed." if failed else f"Case {number} is closed.", delay=delay)

    return reply


def _structured(request: Request, judge_s: float) -> Step:
    if request.turn:
        return Step("Done.")
    if "ready" in (request.schema or {})["properties"]:
        return Step(data={"ready": True})
    dimensions = [{"name": name, "reason": "Scripted.", "score": 5} for name in DEFAULT_DIMENSIONS]
    return Step(data={"findings": [], "dimensions": dimensions}, delay=judge_s)
