"""Every key that paid work is stored under. A change here makes users pay again: see tests/compatibility."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from skillopt.agents.agent import Agent
from skillopt.config.settings import Config, RunnerConfig, TargetKind
from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.files import files_digest
from skillopt.core.scripted import is_scripted
from skillopt.core.tasks import Task
from skillopt.judge.judge import needs_judge_model
from skillopt.judge.rubric import system_prompt
from skillopt.measure.cells import Cell

# Whatever is in neither list enters a trial's key only when it is set, so a new setting changes no stored key.
RUNNER_ALWAYS_IN_KEY = {"command", "skill_dir", "model", "tools", "max_turns", "env", "network", "invoke"}
# The first two change no trial, and the others count by their effect.
RUNNER_NOT_IN_KEY = {"api_base", "may_lack", "mounts", "mcp_config", "sandbox", "surroundings"}
# These say where and how fast a run happens. Paths, the target and the runner count through their content instead.
NOT_IN_RUN_KEY: dict[str, Any] = {
    **dict.fromkeys(("skill", "target", "evals", "project_root", "task_suite", "runner", "farm", "mlflow"), True),
    "judge": {"api_base"},
    "skillopt": {"api_base"},
    "scoring": {"findings_weight"},  # a verdict's trials are stored under the run's key, and rescoring must be free
}


@dataclass(frozen=True)
class TrialContext:
    """What a trial's result depends on, apart from its cell."""

    agents: tuple[str, ...]  # their keys
    name: str  # the artifact's
    epoch: str  # changed by --fresh
    project: str | None = None  # its digest
    target: TargetKind = "skill"
    place: str = ""
    surroundings: str | None = None  # their digest; None leaves the keys of a skill that stands alone as they were
    supplied: tuple[str, ...] = ()  # what an earlier run of the same command lacked. It changes the run's key alone.

    @property
    def subject(self) -> object:
        return self.name if self.target == "skill" else (self.name, self.target, self.place)


def runner_settings(runner: RunnerConfig) -> dict[str, Any]:
    """Those that can change what an agent does."""
    changed = runner.model_dump(exclude=RUNNER_NOT_IN_KEY, exclude_defaults=True)
    return changed | runner.model_dump(include=RUNNER_ALWAYS_IN_KEY)


def agent_key(agent: Agent, config: Config) -> str:
    """Not where the model is served, but which one an alias means, and that a scripted one is no real one."""
    found, mounts = agent.conditions, sorted(path.name for path in agent.settings.mounts)
    model = (runner_settings(agent.settings), mounts, found.provider, found.aliases, is_scripted())
    limits = (config.optimization.trial_timeout, config.budget.trial_usd)
    return digest(model, found.servers, found.version, found.sandbox, limits)


def briefing_key(task: Task) -> str:
    """Findings and text checks are left out, so that changing them judges again without running again."""
    workspace_checks = [check for check in task.checks if check.needs_workspace]
    given = (task.name, task.briefing, files_digest(task.files))
    return digest(*given, workspace_checks, task.is_trigger_case, *task.staging)


def trial_key(context: TrialContext, cell: Cell, briefing: str, run: str) -> str:
    """Runs share their search trials. The key of the `run` keeps a verdict's trials from every other's."""
    artifact = cell.arm.artifact
    return digest(
        context.agents[cell.arm.agent],
        context.project,
        context.subject,
        context.epoch,
        artifact.digest if artifact else None,
        briefing,
        cell.run,
        "search" if cell.purpose == "search" else (run, cell.purpose),
        *filter(None, [context.surroundings]),
    )


def gate_key(skill: str, sides: Iterable[tuple[Artifact, TrialContext]]) -> str:
    """Stands for the run in a gate's trial keys, so that a later push keeps those of a skill that it leaves alone."""
    return digest(
        "gate", skill, [(artifact.digest, context.project, context.surroundings) for artifact, context in sides]
    )


def larger_allowance_key(trial: str) -> str:
    return digest(trial, "larger allowance")


def supplied_key(trial: str, lacked: str) -> str:
    return digest(trial, "supplied", lacked)


def run_key(
    kind: str, variant: object, artifact: Artifact, tasks: Sequence[Task], config: Config, context: TrialContext
) -> str:
    """`variant` is what else the command was asked: the digest of a comparison's B, or an eval's --vs-no-skill."""
    suite = [(task.digest, task.split) for task in tasks]
    first, *other_agents = context.agents
    parts = (kind, variant, artifact.digest, suite, deciding_settings(config), first, context.project, context.epoch)
    subject = [] if context.target == "skill" else [context.subject]
    return digest(*parts, *other_agents, *subject, *filter(None, [context.surroundings, context.supplied]))[:12]


def deciding_settings(config: Config) -> dict[str, Any]:
    """Without those at their default, so that a setting added later leaves every run's key as it is."""
    sections = config.model_dump(mode="json", exclude=NOT_IN_RUN_KEY, exclude_defaults=True)
    unused = () if config.search.goal == "shorter" else ("shorter", "verdict")
    return {name: settings for name, settings in sections.items() if settings and name not in unused}


def suite_key(tasks: Iterable[Task]) -> str:
    return digest(sorted(task.digest for task in tasks))


def grading(config: Config) -> tuple[object, object]:
    """The judge and all that it goes by. The findings' weight is applied to a stored judgment afterwards."""
    weights = {name: dimension.weight for name, dimension in config.quality_dimensions.items()}
    return config.judge.model, (system_prompt(config.quality_dimensions), weights, config.scoring.checks_weight)


def judgment_key(config: Config, task: Task, trial: str) -> str:
    """The trial's key already covers the task's files."""
    criteria = (task.prompt, task.expected_findings, task.checks, task.should_trigger)
    return digest(trial, criteria, *(grading(config) if needs_judge_model(config, task) else ()))


def second_opinion_key(config: Config, task: Task, trial: str) -> str:
    """Apart from the run's own judgments, so that a judge can be compared with itself."""
    return digest("second opinion", judgment_key(config, task, trial), config.judge.api_base, is_scripted())


def reflection_key(epoch: str, model: str, cycle: int, slot: int, system: str, prompt: str) -> str:
    return digest(epoch, model, is_scripted(), cycle, slot, system, prompt)


def question_key(epoch: str, model: str, system: str, prompt: str) -> str:
    return digest("question", epoch, model, is_scripted(), system, prompt)


def selection_key(artifact: Artifact, tasks: Sequence[Task], config: Config) -> str:
    """Of `draft-tasks --harder`. It has neither the cap nor the count, so that a higher one goes on from there."""
    models = (runner_settings(config.runner), config.judge.model, config.skillopt.model, is_scripted())
    return f"harder-{digest(artifact.digest, suite_key(tasks), models)[:12]}"


def places_that_differ(first: RunnerConfig, second: RunnerConfig) -> dict[str, Any]:
    """Settings that are in no trial's key count after all when they are what a comparison is about."""
    ours, theirs = (runner.model_dump(mode="json", include=RUNNER_NOT_IN_KEY) for runner in (first, second))
    return {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}
