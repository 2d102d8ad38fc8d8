"""Every setting, validated. `configs/full.yaml` explains each one."""

import shlex
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

DEFAULT_MODEL = "claude-cli/sonnet"
CLI_ALIASES = ("sonnet", "opus", "haiku")
MAX_GUIDANCE = 10_000  # characters
DEFAULT_FINDINGS_WEIGHT = 0.75

TargetKind = Literal["skill", "instructions", "subagent", "prompt"]
Goal = Literal["better", "shorter"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RunnerConfig(Settings):
    agent: Literal["claude", "chat"] = "claude"
    command: str = "claude -p"
    skill_dir: str = ".claude/skills"
    model: str = "sonnet"
    api_base: str | None = None
    tools: tuple[str, ...] = ("Read", "Write", "Edit", "Glob", "Grep", "Bash", "Skill")
    max_turns: int = Field(50, ge=1)
    env: dict[str, str | None] = {}  # no value: passed on from the driver's environment, and kept secret
    mounts: tuple[Path, ...] = ()  # read-only
    mcp_config: Path | None = None
    network: Literal["none", "all"] | tuple[str, ...] = "none"
    sandbox: Literal["auto", "bubblewrap", "builtin", "none"] = "auto"
    invoke: Literal["auto", "force"] = "auto"
    setup: str | None = None  # a shell command that builds the skill's environment, once on each node
    may_lack: tuple[str, ...] = ()  # globs of what the skill's commands may fail to find without stopping a search
    surroundings: bool = True  # a skill gets its plugin, its siblings, the files that it links to and its tools
    user_model: str | None = None  # plays a task's `user`; None: claude-cli/sonnet, or the chat agent's own model
    max_tokens: int | None = Field(None, ge=1)  # these two are the chat agent's
    temperature: float | None = Field(None, ge=0, le=2)

    @property
    def passed_on_names(self) -> list[str]:
        """The variables that trials get from the driver's environment. PATH is made up for them instead."""
        return [name for name, value in self.env.items() if value is None and name != "PATH"]

    @field_validator("command")
    @classmethod
    def _is_a_command_line(cls, command: str) -> str:
        if not shlex.split(command):
            raise ValueError("must name a program, as in `claude -p`")
        return command

    @field_validator("setup")
    @classmethod
    def _is_a_script(cls, setup: str | None) -> str | None:
        if setup and "\0" in setup:
            raise ValueError("must be a shell command, which cannot hold a null character")
        return setup if setup and setup.strip() else None

    @field_validator("skill_dir")
    @classmethod
    def _stays_in_workspace(cls, skill_dir: str) -> str:
        path = PurePosixPath(skill_dir.replace("\\", "/"))
        if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == "~":
            raise ValueError("must be a folder inside the workspace, such as .claude/skills")
        return str(path)


class OptimizationConfig(Settings):
    trial_timeout: float = Field(1800, gt=0)
    runs_per_task: int | None = Field(None, ge=1)  # None: 2, but 1 in a race


class ModelConfig(Settings):
    model: str = DEFAULT_MODEL
    api_base: str | None = None

    @field_validator("model")
    @classmethod
    def _is_no_bare_alias(cls, model: str) -> str:
        if model.lower() in CLI_ALIASES:
            raise ValueError(f"only runner.model takes a bare alias; write claude-cli/{model.lower()}")
        return model


class ReflectionConfig(ModelConfig):
    max_iterations: int | None = Field(None, ge=0)  # None: the policy's own limit
    reflection_minibatch_size: int | None = Field(None, ge=1)  # None: the policy's own size
    pass_traces_to_reflection: bool = True
    edit: tuple[str, ...] | None = None  # None: the Markdown, without licences and changelogs
    guidance: str = Field("", max_length=MAX_GUIDANCE)


class JudgeConfig(ModelConfig):
    @property
    def enabled(self) -> bool:
        return self.model != "none"


class ScoringConfig(Settings):
    quality_weight: float = Field(0.75, ge=0, le=1)
    static_weight: float = Field(0.25, ge=0, le=1)
    checks_weight: float = Field(0.5, ge=0, le=1)
    findings_weight: float | None = Field(None, ge=0, le=1)  # None: see Config.findings_weight

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.quality_weight + self.static_weight > 1 + 1e-9:
            shares = f"quality_weight ({self.quality_weight:g}) and static_weight ({self.static_weight:g})"
            raise ValueError(f"{shares} are shares of one score and may add up to 1 at most; set both")
        return self


class Dimension(Settings):
    weight: float = Field(1.0, ge=0)
    definition: str = ""
    criteria: dict[Annotated[int, Field(ge=1, le=5)], str] = {}  # what earns each score from 1 to 5


DEFAULT_DIMENSIONS = {
    "task_completion": Dimension(weight=3, definition="Everything that the task asks for is done."),
    "correctness": Dimension(weight=3, definition="Claims and results are right and cover the expected findings."),
    "reasoning_quality": Dimension(weight=2, definition="Conclusions follow from evidence that the agent gathered."),
    "tool_mastery": Dimension(weight=1, definition="The right tools are used, with sound arguments."),
    "efficiency": Dimension(weight=1, definition="No step is wasted or repeated."),
    "communication": Dimension(weight=1, definition="The answer is clear, ordered and as short as it can be."),
}


@dataclass(frozen=True)
class PolicyRules:
    """What follows from `search.policy` outside the search itself."""

    holds_out_tests: bool  # else `test` tasks are GEPA's validation set
    edits_other_files: bool  # else the entry file alone
    pools_noise: bool  # lower bounds use the variance of all tasks and Student's t, not the published formula
    adopts_unproven: bool  # the output holds the finalist whatever the verdict
    weighs_findings: bool  # else a judged score is the published composite, unless the user sets a weight
    stops_at_ceiling: bool


_RULES = {
    "race": PolicyRules(
        holds_out_tests=True,
        edits_other_files=True,
        pools_noise=True,
        adopts_unproven=False,
        weighs_findings=True,
        stops_at_ceiling=True,
    ),
    "classic": PolicyRules(
        holds_out_tests=False,
        edits_other_files=False,
        pools_noise=False,
        adopts_unproven=True,
        weighs_findings=False,
        stops_at_ceiling=False,
    ),
}


class SearchConfig(Settings):
    goal: Goal = "better"
    policy: Literal["race", "classic"] = "race"
    seed: int = Field(0, ge=0)
    width: int | None = Field(None, ge=1, le=64)  # None: follows farm.slots at the run's first start
    stop_at_ceiling: bool = True

    @property
    def rules(self) -> PolicyRules:
        return _RULES[self.policy]

    @property
    def stops_at_ceiling(self) -> bool:
        return self.stop_at_ceiling and self.rules.stops_at_ceiling and self.goal == "better"

    @model_validator(mode="after")
    def _policy_has_the_goal(self) -> Self:
        if self.goal == "shorter" and self.policy == "classic":
            raise ValueError("the classic policy has no goal `shorter`; add --set search.policy=race")
        return self


class ShorterConfig(Settings):
    """Globs of sections, by heading, by file or as "file: heading"."""

    keep: tuple[str, ...] = ()
    may_cut: tuple[str, ...] = ()  # even if no task tests them, or they are about safety


class VerdictConfig(Settings):
    margin: float = Field(0.05, ge=0.01, le=0.5)


class BudgetConfig(Settings):
    max_usd: float = Field(20, gt=0)
    max_trials: int | None = Field(None, ge=1)
    trial_usd: float | None = Field(None, gt=0)

    @property
    def trial_allowance(self) -> float:
        """What one agent may spend: reserved before its trial starts."""
        return self.trial_usd or min(1.0, self.max_usd / 8)


class FarmConfig(Settings):
    slots: int | None = Field(None, ge=1)  # None: 8 on one machine, every slot of a cluster
    judges: int | None = Field(None, ge=1)  # None: follows the slots


class MlflowConfig(Settings):
    tracking_uri: str | None = None  # None: SQLite in the store; "none": no tracking
    experiment: str | None = None  # None: the skill's name


class SuiteEntry(Settings):
    name: str
    prompt: str | None = None
    split: Literal["train", "val", "test"] | None = None


class Config(Settings):
    skill: Path | None = None
    target: TargetKind | None = None  # None: follows from the path
    evals: Path | None = None
    project_root: Path | None = None
    runner: RunnerConfig = RunnerConfig()
    optimization: OptimizationConfig = OptimizationConfig()
    skillopt: ReflectionConfig = ReflectionConfig()
    scoring: ScoringConfig = ScoringConfig()
    judge: JudgeConfig = JudgeConfig()
    quality_dimensions: dict[str, Dimension] = DEFAULT_DIMENSIONS
    task_suite: tuple[SuiteEntry, ...] = ()
    search: SearchConfig = SearchConfig()
    shorter: ShorterConfig = ShorterConfig()
    verdict: VerdictConfig = VerdictConfig()
    budget: BudgetConfig = BudgetConfig()
    farm: FarmConfig = FarmConfig()
    mlflow: MlflowConfig = MlflowConfig()

    @property
    def findings_weight(self) -> float:
        """The one in force. A rubric is the user's own by its content, since a stored config sets every field."""
        if self.scoring.findings_weight is not None:
            return self.scoring.findings_weight
        has_own_rubric = self.quality_dimensions != DEFAULT_DIMENSIONS
        return DEFAULT_FINDINGS_WEIGHT if self.search.rules.weighs_findings and not has_own_rubric else 0.0

    @field_validator("quality_dimensions")
    @classmethod
    def _complete_rubric(cls, given: dict[str, Dimension]) -> dict[str, Dimension]:
        """The given dimensions are the whole rubric. One with a default's name inherits what it leaves out."""
        rubric = {
            name: DEFAULT_DIMENSIONS.get(name, dimension).model_copy(update=dimension.model_dump(exclude_unset=True))
            for name, dimension in given.items()
        }
        if not any(dimension.weight for dimension in rubric.values()):
            raise ValueError("needs at least one dimension with a weight above 0")
        return rubric
