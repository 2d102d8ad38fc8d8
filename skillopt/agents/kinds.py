"""The agents that `runner.agent` can name, and whether one can do what a suite asks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.agents.agent import Agent
from skillopt.agents.chat import ChatAgent
from skillopt.agents.claude.agent import ClaudeAgent
from skillopt.agents.routes import route_to
from skillopt.config.settings import DEFAULT_MODEL, Config, ModelConfig, RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.targets.target import Target

AGENTS: dict[str, type[Agent]] = {"claude": ClaudeAgent, "chat": ChatAgent}


def prepare_agent(config: Config, hidden_paths: Sequence[Path], tasks: Sequence[Task] = ()) -> Agent:
    runner = config.runner
    agent = AGENTS[runner.agent].prepare(config, hidden_paths)
    is_simulated = any(task.conversation.user for task in tasks)
    return replace(agent, user_route=route_to(user_model(runner), runner)) if is_simulated else agent


def user_model(runner: RunnerConfig) -> ModelConfig:
    """The same whatever Claude model is under test, so that a comparison of two gives both the same user."""
    if runner.user_model is None and runner.agent == "chat":
        return agent_model(runner)
    return ModelConfig(model=runner.user_model or DEFAULT_MODEL)


def agent_model(runner: RunnerConfig) -> ModelConfig:
    return ModelConfig(model=AGENTS[runner.agent].model_name(runner), api_base=runner.api_base)


def require_abilities(runner: RunnerConfig, target: Target, tasks: Sequence[Task]) -> None:
    """Otherwise such a task would score 0 whatever the artifact said."""
    abilities = AGENTS[runner.agent].abilities
    asking = [task.name for task in tasks if task.should_trigger is not None]
    if asking and not (target.on_demand and abilities.on_demand):
        why = f"the {runner.agent} agent always gets it" if target.on_demand else f"a {target.kind} file always loads"
        raise InputError(f"`should_trigger` tests whether a skill loads, but {why}; remove it from {some(asking)}")
    if not abilities.workspace and (needing := [task.name for task in tasks if _needs_workspace(task)]):
        raise InputError(
            f"the {runner.agent} agent has no tools or workspace, which these tasks need for a setup, a binary file "
            f"or a `command`, `file_exists` or `tool_used` check: {some(needing)}; "
            "remove those, or set runner.agent=claude"
        )


def unread_settings(runner: RunnerConfig) -> Iterator[str]:
    read = AGENTS[runner.agent].abilities.settings | {"agent"}
    if unread := [f"runner.{key}" for key in runner.model_dump(exclude_defaults=True) if key not in read]:
        yield f"the {runner.agent} agent does not use {some(unread)}"


def _needs_workspace(task: Task) -> bool:
    by_checks = any(check.needs_workspace or check.type == "tool_used" for check in task.checks)
    return by_checks or bool(task.setup) or any(file.text is None for file in task.files)
