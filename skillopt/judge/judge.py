"""Scoring one trial. A trial that cannot be judged raises ModelError; it never gets a default score."""

from collections.abc import Sequence
from functools import partial

from skillopt.config.settings import Config
from skillopt.core.formulas import composite, quality
from skillopt.core.judgment import CheckResult, DimensionScore, FindingResult, Judgment
from skillopt.core.tasks import Task
from skillopt.core.trace import TraceStep, to_steps
from skillopt.core.trials import TrialResult
from skillopt.judge.checks import run_checks
from skillopt.judge.rubric import Grades, require_complete, system_prompt, user_prompt
from skillopt.models.model import Model, Reply
from skillopt.models.route import ModelError, Route

LONGEST_PROMPT_BYTES = 160_000  # more costs much and judges no better


def needs_judge_model(config: Config, task: Task) -> bool:
    return config.judge.enabled and not task.is_trigger_case


class Judge:
    def __init__(self, config: Config, route: Route | None) -> None:
        self._config = config
        self._model = Model(route) if route else None

    def warm_up(self) -> None:
        """Imports litellm now if the model needs it. In the first judgment, that would block the loop for seconds."""
        if self._model:
            self._model.warm_up()

    def needs_model(self, task: Task) -> bool:
        return needs_judge_model(self._config, task)

    def score_checks(self, task: Task, result: TrialResult) -> Judgment:
        """The whole judgment of a task that needs no model, or of a trial whose agent failed."""
        checks = run_checks(task, to_steps(result.trace), result.record.skill_loaded)
        failed = result.record.status == "agent_failed"
        return Judgment(quality=0.0 if failed else self._quality(None, checks), checks=checks)

    async def score(self, task: Task, result: TrialResult) -> Judgment:
        if not self.needs_model(task) or result.record.status == "agent_failed":
            return self.score_checks(task, result)
        steps = to_steps(result.trace)
        reply = await self._grade(task, steps, result.record.trial_id)
        weights = {name: dimension.weight for name, dimension in self._config.quality_dimensions.items()}
        graded = {
            grade.name: DimensionScore(score=grade.score, reason=grade.reason) for grade in reply.value.dimensions
        }
        judged = composite({name: dimension.score for name, dimension in graded.items()}, weights)
        checks = run_checks(task, steps, result.record.skill_loaded)
        return Judgment(
            quality=self._quality(judged, checks),
            composite=judged,
            dimensions={name: graded[name] for name in weights},
            findings=[
                FindingResult(finding=task.expected_findings[grade.number - 1], met=grade.met, evidence=grade.evidence)
                for grade in sorted(reply.value.findings, key=lambda grade: grade.number)
            ],
            checks=checks,
            cost_usd=reply.cost_usd,
        )

    async def _grade(self, task: Task, steps: Sequence[TraceStep], key: str) -> Reply[Grades]:
        assert self._model is not None, "a judge that uses a model needs a route to it"
        dimensions = self._config.quality_dimensions
        validate = partial(require_complete, task=task, dimensions=dimensions)
        ask = partial(self._model.ask, system_prompt(dimensions), reply=Grades, key=key, validate=validate)
        limit = min(LONGEST_PROMPT_BYTES, self._model.prompt_bytes)
        try:
            return await ask(prompt=user_prompt(task, steps, limit))
        except ModelError as error:
            if error.reason != "context_overflow":
                raise
        # The window is smaller than listed, as it often is on a local server. The refused call cost nothing.
        return await ask(prompt=user_prompt(task, steps, limit // 4))

    def _quality(self, judged: float | None, checks: Sequence[CheckResult]) -> float:
        pass_rate = sum(check.passed for check in checks) / len(checks) if checks else None
        return quality(judged, pass_rate, self._config.scoring.checks_weight)
