"""Finds what a skill needs beyond its own folder."""

from collections.abc import Sequence
from pathlib import Path

from skillopt.core.problems import Problem
from skillopt.core.surroundings import Layout, Surroundings
from skillopt.surroundings.gate import Gate
from skillopt.surroundings.gathering import Gathering
from skillopt.surroundings.home import Home, find_home
from skillopt.surroundings.project import prompt_problems, text_problems
from skillopt.surroundings.reach import Reach
from skillopt.surroundings.tools import declared_tools, hook_problems, offered_tools, server_problems, tool_problems
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.skill import skill_entries
from skillopt.workflows.inputs import Inputs, has_surroundings
from skillopt.workflows.needs import unmet_needs


def surroundings_of(inputs: Inputs, hidden: Sequence[Path]) -> Surroundings:
    """Neither the answer key nor anything at or under `hidden` is part of them."""
    runner, skill = inputs.config.runner, inputs.artifact
    home = home_of(inputs)
    if home is None:
        return Surroundings()
    gate = _gate(inputs, home, hidden)
    found = Gathering(home, gate)
    found.follow(skill, inputs.left_out)
    found.take_neighbours()
    declared = [*declared_tools(skill.text), *(["Agent"] if found.agents else [])]
    tools = offered_tools(declared, runner)
    layout = Layout(home.placed_plugin, tuple(sorted(found.links.items())), tuple(tools))
    problems = [*found.problems, *tool_problems(declared, skill.text, inputs.tasks, runner, tools)]
    problems += server_problems(declared, skill.text, inputs.tasks, runner, home.plugin)
    problems += hook_problems(skill.text, home.plugin)
    if not inputs.project_root:
        given = [*(file.path for file in found.files), *found.links, home.placed]
        problems += [*text_problems(found.in_project, home, given), *prompt_problems(inputs.tasks, home, gate, given)]
    return Surroundings(found.files, layout, tuple(problems))


def home_of(inputs: Inputs) -> Home | None:
    """None if its trials get no surroundings."""
    runner = inputs.config.runner
    if has_surroundings(inputs.target, runner) and skill_entries(inputs.folder):
        return find_home(inputs.folder, inputs.artifact, runner.skill_dir)
    return None


def reach_of(inputs: Inputs, home: Home) -> Reach:
    found = Reach(home, _gate(inputs, home, ()), inputs.project_root)
    found.follow(inputs.artifact, inputs.left_out)
    return found


def _gate(inputs: Inputs, home: Home, hidden: Sequence[Path]) -> Gate:
    name = read_frontmatter(inputs.artifact.text).get("name")
    return Gate(home, name, [*hidden, *inputs.answer_key], inputs.is_saved_result)


def shortfalls(inputs: Inputs, surroundings: Surroundings) -> list[Problem]:
    """All that trials are seen to lack. A run starts in spite of these, and warns of each."""
    return [*surroundings.problems, *unmet_needs(inputs, surroundings)]
