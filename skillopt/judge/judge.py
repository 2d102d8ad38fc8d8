"""Scoring one trial. A trial that cannot be judged raises ModelError; it never gets a default score."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from skillopt.config.settings import Config
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.failures import Failure
from skillopt.core.formulas import composite, quality, share
from skillopt.core.judgment import DimensionScore, FindingResult, Judgment, Weights
from skillopt.core.tasks import Task
from skillopt.core.trace import TraceStep, data_bytes, to_steps
from skillopt.core.trials import TrialResult
from skillopt.judge.checks import run_checks
from skillopt.judge.rubric import (
    NOTES_BYTES,
    FindingGrade,
    Grades,
    Submission,
    require_complete,
    submission,
    system_prompt,
)
from skillopt.models.model import Model, Reply
from skillopt.models.route import ModelError, Route

LONGEST_PROMPT_BYTES = 160_000  # more costs much and judges no better
MOST_PICTURES = 8

_Ask = Callable[..., Awaitable[Reply[Grades]]]


def needs_judge_model(config: Config, task: Task) -> bool:
    return config.judge.enabled and not task.is_trigger_case


class Judge:
    def __init__(self, config: Config, route: Route | None) -> None:
        self._config = config
        # The findings' weight is not in a judgment's key, so it must not be in what is stored there.
        self._weights = Weights(findings=0.0, checks=config.scoring.checks_weight)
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
        failed, pass_rate = result.record.status == "agent_failed", share([check.passed for check in checks])
        return Judgment(quality=0.0 if failed else quality(None, pass_rate, self._weights.checks), checks=checks)

    def most_usd(self, task: Task, result: TrialResult) -> float:
        """What one attempt at judging may cost."""
        assert self._model
        told = "".join((task.prompt, *task.expected_findings))
        record = result.trace.nbytes - data_bytes(result.trace)
        size = min(self._prompt_limit, record + len(told.encode()) + NOTES_BYTES)
        pictures = min(self._most_pictures, result.trace["kind"].to_pylist().count("picture"))
        return self._model.most_usd(size + len(system_prompt(self._config.quality_dimensions).encode()), pictures)

    async def score(self, task: Task, result: TrialResult) -> Judgment:
        """With retries, for a caller that has no farm."""
        if not self.needs_model(task) or result.record.status == "agent_failed":
            return self.score_checks(task, result)
        assert self._model
        try:
            return await self._judge(self._model.ask, task, result, result.record.trial_id, shorten=False)
        except ModelError as error:
            if error.reason != "context_overflow":
                raise
        return await self._judge(self._model.ask, task, result, result.record.trial_id, shorten=True)

    async def score_once(self, task: Task, result: TrialResult, earlier: Sequence[Failure]) -> Judgment:
        """One attempt, which makes up for how the earlier ones failed."""
        assert self._model
        faults = {failure.reason: failure.evidence or failure.reason for failure in earlier}
        ask = partial(self._model.ask_once, fault=faults.get("unreadable", ""))
        key = digest(result.record.trial_id, len(earlier))
        return await self._judge(ask, task, result, key, shorten="context_overflow" in faults)

    @property
    def _prompt_limit(self) -> int:
        assert self._model
        return min(LONGEST_PROMPT_BYTES, self._model.prompt_bytes)

    @property
    def _most_pictures(self) -> int:
        assert self._model
        return min(MOST_PICTURES, self._model.most_pictures)

    async def _grades(
        self, ask: _Ask, task: Task, steps: Sequence[TraceStep], key: str, *, shorten: bool
    ) -> tuple[Submission, Reply[Grades]]:
        """`shorten` is for a window that is smaller than listed, as it often is on a local server."""
        dimensions, limit = self._config.quality_dimensions, self._prompt_limit // (4 if shorten else 1)
        validate = partial(require_complete, task=task, dimensions=dimensions)
        grade = partial(ask, system_prompt(dimensions), reply=Grades, validate=validate)
        shown = submission(task, steps, limit, 0 if shorten else self._most_pictures)
        try:
            return shown, await grade(shown.prompt, key=key, pictures=shown.pictures)
        except ModelError as error:
            if not (shown.pictures and error.may_be_about_pictures):
                raise
            spent = error.cost_usd
        shown = submission(task, steps, limit, most_pictures=0)
        try:
            reply = await grade(shown.prompt, key=digest(key, "without pictures"))
        except ModelError as error:
            raise error.restated(error.evidence, add_costs(spent, error.cost_usd)) from None
        return shown, replace(reply, cost_usd=add_costs(spent, reply.cost_usd))

    async def _judge(self, ask: _Ask, task: Task, result: TrialResult, key: str, *, shorten: bool) -> Judgment:
        steps, dimensions = to_steps(result.trace), self._config.quality_dimensions
        shown, reply = await self._grades(ask, task, steps, key, shorten=shorten)
        weights = {name: dimension.weight for name, dimension in dimensions.items()}
        graded = {
            grade.name: DimensionScore(score=grade.score, reason=grade.reason) for grade in reply.value.dimensions
        }
        judged = composite({name: dimension.score for name, dimension in graded.items()}, weights)
        checks = run_checks(task, steps, result.record.skill_loaded)
        return Judgment(
            quality=judged,
            composite=judged,
            dimensions={name: graded[name] for name in weights},
            findings=[
                _finding(task, grade, shown) for grade in sorted(reply.value.findings, key=lambda grade: grade.number)
            ],
            checks=checks,
            cost_usd=reply.cost_usd,
            model=reply.model,
            overage=reply.overage,
        ).rescored(self._weights)


def _finding(task: Task, grade: FindingGrade, shown: Submission) -> FindingResult:
    """A judge that saw everything has no ground to leave a finding unscored."""
    unscored = grade.unscored and not grade.met and shown.is_partial
    finding = task.expected_findings[grade.number - 1]
    return FindingResult(finding=finding, met=grade.met, evidence=grade.evidence, unscored=unscored)
