"""Runs the product through its public interface: a search, a comparison, or a sample for the truth."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import skillopt
from benchmarks.real import pool, truth
from benchmarks.real.summary import Claim, SeedResult
from benchmarks.real.tasks import HELD_OUT, ORIGINAL, TASKS
from skillopt.demo.server import ModelServer

MAX_TOKENS = 16  # the checks read only how a reply opens, and on a CPU every token counts
TEMPERATURE = 0.7
WIDTH = 4  # fixed, so that --slots changes only the speed
COMPARISON_TRIALS = 60  # what the verdict of a default run gets
ORIGINAL_TRUTH_FACTOR = 3  # the original's error is in every seed's true gain


@dataclass(frozen=True)
class Settings:
    model: str
    api_base: str
    reflector: str | None
    reflector_api_base: str | None
    trials: int
    truth_runs: int
    slots: int


class Experiments:
    """Each run has its own store, so each verdict is a first attempt and no trial is shared."""

    def __init__(self, settings: Settings, work: Path) -> None:
        self._settings = settings
        # In an old store, a run with other settings would count as a second attempt.
        self._folder = work / _short_hash(repr((settings.model, settings.reflector, settings.trials)))
        self._folder.mkdir(parents=True, exist_ok=True)
        self._all_tasks, self._held_out = self._folder / "evals.json", self._folder / "held-out.json"
        self._all_tasks.write_text(json.dumps({"evals": TASKS}, indent=2))
        self._held_out.write_text(json.dumps({"evals": HELD_OUT}, indent=2))
        self._samples: dict[str, truth.Sample] = {}

    def optimize(self, seed: int) -> SeedResult:
        folder = self._folder / f"seed-{seed}"
        with self._reflector(seed) as reflector:
            config = self._config(self._settings.trials, skillopt=reflector, search={"seed": seed, "width": WIDTH})
            result = skillopt.optimize(
                _write_prompt(folder, ORIGINAL),
                config=config,
                evals=self._all_tasks,
                store=folder / "store",
                out=folder / "out",
                progress=False,
            )
        if result.finalist == result.original:
            return SeedResult(seed, _claim(result), 0.0, 0.0, None)
        finalist = next(candidate.text for candidate in result.candidates if candidate.id == result.finalist)
        tasks = [task.name for task in result.verdict.tasks if task.in_scope and task.gain is not None]
        true_gain = truth.gain(self._sample(ORIGINAL), self._sample(finalist), tasks)
        return SeedResult(seed, _claim(result), true_gain.value, true_gain.error, finalist)

    def compare_with_itself(self, number: int) -> Claim:
        folder = self._folder / f"itself-{number}"
        prompt, config = _write_prompt(folder, ORIGINAL), self._config(COMPARISON_TRIALS)
        return _claim(
            skillopt.compare(
                prompt, prompt, config=config, evals=self._held_out, store=folder / "store", progress=False
            )
        )

    def original_quality(self) -> truth.Estimate:
        sample = self._sample(ORIGINAL)
        return truth.quality(sample, list(sample))

    def _sample(self, text: str) -> truth.Sample:
        if text not in self._samples:
            folder = self._folder / f"truth-{_short_hash(text)}"
            runs = self._settings.truth_runs * (ORIGINAL_TRUTH_FACTOR if text == ORIGINAL else 1)
            result = skillopt.evaluate(
                _write_prompt(folder, text),
                config=self._config(None, optimization={"runs_per_task": runs}),
                evals=self._held_out,
                store=folder / "store",
                progress=False,
            )
            sample = {}
            for task in result.tasks:
                if task.n < 2 or task.mean is None or task.std is None:
                    raise skillopt.InfrastructureError(f"Only {task.n} of {runs} runs of {task.name} were scored.")
                sample[task.name] = truth.TaskSample(task.mean, task.std, task.n)
            self._samples[text] = sample
        return self._samples[text]

    @contextmanager
    def _reflector(self, seed: int) -> Iterator[dict[str, str]]:
        settings = self._settings
        if settings.reflector:
            yield {
                "model": f"openai/{settings.reflector}",
                "api_base": settings.reflector_api_base or settings.api_base,
            }
        else:
            with ModelServer(partial(pool.reflect, seed), keep_requests=False) as server:
                yield {"model": "openai/edit-pool", "api_base": f"{server.url}/v1"}

    def _config(self, max_trials: int | None, **sections: Any) -> skillopt.Config:
        runner = {
            "agent": "chat",
            "model": f"openai/{self._settings.model}",
            "api_base": self._settings.api_base,
            "max_tokens": MAX_TOKENS,
            "temperature": TEMPERATURE,
        }
        return skillopt.Config.model_validate(
            {
                "runner": runner,
                "judge": {"model": "none"},
                # An unpriced model is charged a default price, and here trials are the limit.
                "budget": {"max_usd": 1_000_000, "max_trials": max_trials},
                "farm": {"slots": self._settings.slots, "judges": 1},
                "mlflow": {"tracking_uri": "none"},
                **sections,
            }
        )


def _claim(result: skillopt.CompareResult) -> Claim:
    verdict = result.verdict
    if verdict.gain is None or verdict.ci_low is None or verdict.ci_high is None:
        raise skillopt.InfrastructureError(f"A verdict has no interval: {verdict.summary}")
    return Claim(verdict.outcome, verdict.gain, verdict.ci_low, verdict.ci_high, result.trials.total)


def _write_prompt(folder: Path, text: str) -> Path:
    path = folder / "prompt" / "replies.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
