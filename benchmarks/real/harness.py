"""What the benchmarks with a real agent share: its settings, a cleared environment, and a sample for the truth."""

import argparse
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import skillopt
from benchmarks.real import truth
from benchmarks.real.summary import Claim
from skillopt.core.errors import SkillOptError
from skillopt.demo.server import DUMMY_KEY
from skillopt.farm.connection import connected, ray_environment

_KEPT_VARIABLES = ("PATH", "LANG", "LC_ALL", "TMPDIR", "PYTHONPATH")


@dataclass(frozen=True)
class ServedAgent:
    model: str
    api_base: str
    slots: int
    max_tokens: int  # the checks read only how a reply opens, and on a CPU every token counts
    temperature: float

    def config(self, max_trials: int | None, **sections: Any) -> skillopt.Config:
        runner = {
            "agent": "chat",
            "model": f"openai/{self.model}",
            "api_base": self.api_base,
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
        }
        return skillopt.Config.model_validate(
            {
                "runner": runner,
                "judge": {"model": "none"},
                # An unpriced model is charged a default price, and here trials are the limit.
                "budget": {"max_usd": 1_000_000, "max_trials": max_trials},
                "farm": {"slots": self.slots, "judges": 1},
                "mlflow": {"tracking_uri": "none"},
                **sections,
            }
        )

    def sample(self, text: str, evals: Path, runs: int) -> truth.Sample:
        """In a store of its own beside `evals`, so that no search or verdict shares a trial with it."""
        folder = evals.with_name(f"truth-{short_hash(text)}")
        result = skillopt.evaluate(
            write_prompt(folder, text),
            config=self.config(None, optimization={"runs_per_task": runs}),
            evals=evals,
            store=folder / "store",
            progress=False,
        )
        sample = {}
        for task in result.tasks:
            if task.n < 2 or task.mean is None or task.std is None:
                raise skillopt.InfrastructureError(f"Only {task.n} of {runs} runs of {task.name} were scored.")
            sample[task.name] = truth.TaskSample(task.mean, task.std, task.n)
        return sample


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="the agent, by the name that its server knows")
    parser.add_argument("--api-base", required=True, help="an OpenAI-compatible server, as in http://127.0.0.1:8080/v1")
    parser.add_argument("--api-key-env", metavar="NAME", help="the variable with the servers' key; by default a dummy")
    parser.add_argument("--slots", type=int, default=8, help="trials at once")
    parser.add_argument("--work", type=Path, help="keep the stores here, so that repeating the command resumes")


@contextmanager
def work_folder(given: argparse.Namespace) -> Iterator[Path]:
    """The environment is cleared before Ray starts, so that no worker can find a credential that was not named."""
    if not (key := os.environ.get(given.api_key_env) if given.api_key_env else DUMMY_KEY):
        raise SystemExit(f"the variable {given.api_key_env} is not set")
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as scratch:
        kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        os.environ.clear()
        os.environ.update(kept, HOME=scratch, OPENAI_API_KEY=key)
        try:
            with ray_environment(local=True), connected(given.slots):
                yield (given.work or Path(scratch)).resolve()
        except SkillOptError as error:
            raise SystemExit(str(error)) from None


def claim_of(result: skillopt.CompareResult) -> Claim:
    verdict = result.verdict
    if verdict.gain is None or verdict.ci_low is None or verdict.ci_high is None:
        raise skillopt.InfrastructureError(f"A verdict has no interval: {verdict.summary}")
    return Claim(verdict.outcome, verdict.gain, verdict.ci_low, verdict.ci_high, result.trials.total)


def write_prompt(folder: Path, text: str) -> Path:
    path = folder / "prompt" / "replies.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
