"""Tries each thing that a run depends on, and names the fix for whatever fails."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillopt.agents.kinds import AGENTS, agent_model
from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, ModelConfig, RunnerConfig
from skillopt.core.errors import SkillOptError
from skillopt.models.model import probe
from skillopt.models.route import CLI_PREFIX
from skillopt.report.tracking import check_tracking, public_uri


@dataclass(frozen=True)
class Finding:
    subject: str
    detail: str
    exit_code: int = 0
    skipped: bool = False

    def __str__(self) -> str:
        mark = "FAIL" if self.exit_code else "skip" if self.skipped else "ok"
        return f"{mark:<5} {self.subject:<17} " + self.detail.replace("\n", "\n" + " " * 24)


def examine(config: Config, store: Path, *, live: bool = False) -> Iterator[Finding]:
    """`live` asks the models real questions in place of tiny ones."""
    failed: list[Finding] = []
    for subject, check in AGENTS[config.runner.agent].requirements(config.runner).items():
        finding = _attempt(subject, check)
        # One cause, such as a missing program, can fail several requirements.
        same = next((earlier for earlier in failed if earlier.detail == finding.detail), None)
        yield _needs(subject, same) if same else finding
        if finding.exit_code and (live or subject != "sandbox"):  # tiny questions are asked outside it
            failed.append(finding)
    yield from _live(config, failed) if live else _models(config, failed)
    yield _attempt("MLflow", partial(_mlflow, config, store))


def _attempt(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, check())
    except SkillOptError as error:
        return Finding(subject, str(error), error.exit_code)


def _needs(subject: str, failed: Finding) -> Finding:
    return Finding(subject, f"needs the {failed.subject}", skipped=True)


def _models(config: Config, cli_failures: list[Finding]) -> Iterator[Finding]:
    """A model that serves several roles is asked once."""
    agent = agent_model(config.runner)
    asked: dict[tuple[str, str | None], Finding] = {}
    for role, settings in (("agent", agent), ("judge", config.judge), ("reflection", config.skillopt)):
        subject, through_cli = f"{role} model", settings.model.startswith(CLI_PREFIX)
        key = (settings.model, settings.api_base or (config.runner.api_base if through_cli else None))
        if role == "judge" and not config.judge.enabled:
            yield Finding(subject, "none: checks alone", skipped=True)
        elif through_cli and cli_failures:
            yield _needs(subject, cli_failures[0])
        elif earlier := asked.get(key):
            yield Finding(subject, f"the same as the {earlier.subject}", earlier.exit_code)
        else:
            asked[key] = _attempt(subject, partial(_model, settings, config.runner))
            yield asked[key]


def _live(config: Config, failed: list[Finding]) -> Iterator[Finding]:
    if failed:
        yield _needs("live check", failed[0])
        return
    from skillopt.workflows.live import live_replies  # it imports all of a run

    try:
        yield from (Finding(subject, reply) for subject, reply in live_replies(config))
    except SkillOptError as error:
        yield Finding("live check", str(error), error.exit_code)


def _model(settings: ModelConfig, runner: RunnerConfig) -> str:
    cost = probe(route_to(settings, runner))
    return f"{settings.model} answered " + ("(its price is unknown)" if cost is None else f"(${cost:.4f})")


def _mlflow(config: Config, store: Path) -> str:
    uri = config.mlflow.tracking_uri
    with tempfile.TemporaryDirectory(prefix="skillopt-doctor-") as scratch:
        check_tracking(store if store.is_dir() else Path(scratch), config.mlflow)  # leave no new store behind
    return "off" if uri == "none" else public_uri(uri) if uri else "embedded SQLite"
