"""Runs the product through its public interface: a search, a comparison, or a sample for the truth."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import skillopt
from benchmarks.real import pool, truth
from benchmarks.real.harness import ServedAgent, claim_of, short_hash, write_prompt
from benchmarks.real.summary import Claim, SeedResult
from benchmarks.real.tasks import HELD_OUT, ORIGINAL, TASKS
from skillopt.demo.server import ModelServer

MAX_TOKENS = 16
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
        self._agent = ServedAgent(settings.model, settings.api_base, settings.slots, MAX_TOKENS, TEMPERATURE)
        # In an old store, a run with other settings would count as a second attempt.
        self._folder = work / short_hash(repr((settings.model, settings.reflector, settings.trials)))
        self._folder.mkdir(parents=True, exist_ok=True)
        self._all_tasks, self._held_out = self._folder / "evals.json", self._folder / "held-out.json"
        self._all_tasks.write_text(json.dumps({"evals": TASKS}, indent=2))
        self._held_out.write_text(json.dumps({"evals": HELD_OUT}, indent=2))
        self._samples: dict[str, truth.Sample] = {}

    def optimize(self, seed: int) -> SeedResult:
        folder = self._folder / f"seed-{seed}"
        with self._reflector(seed) as reflector:
            config = self._agent.config(
                self._settings.trials, skillopt=reflector, search={"seed": seed, "width": WIDTH}
            )
            result = skillopt.optimize(
                write_prompt(folder, ORIGINAL),
                config=config,
                evals=self._all_tasks,
                store=folder / "store",
                out=folder / "out",
                progress=False,
            )
        if result.finalist == result.original:
            return SeedResult(seed, claim_of(result), 0.0, 0.0, None)
        finalist = next(candidate.text for candidate in result.candidates if candidate.id == result.finalist)
        tasks = [task.name for task in result.verdict.tasks if task.in_scope and task.gain is not None]
        true_gain = truth.gain(self._sample(ORIGINAL), self._sample(finalist), tasks)
        return SeedResult(seed, claim_of(result), true_gain.value, true_gain.error, finalist)

    def compare_with_itself(self, number: int) -> Claim:
        folder = self._folder / f"itself-{number}"
        prompt, config = write_prompt(folder, ORIGINAL), self._agent.config(COMPARISON_TRIALS)
        return claim_of(
            skillopt.compare(
                prompt, prompt, config=config, evals=self._held_out, store=folder / "store", progress=False
            )
        )

    def original_quality(self) -> truth.Estimate:
        sample = self._sample(ORIGINAL)
        return truth.quality(sample, list(sample))

    def _sample(self, text: str) -> truth.Sample:
        if text not in self._samples:
            runs = self._settings.truth_runs * (ORIGINAL_TRUTH_FACTOR if text == ORIGINAL else 1)
            self._samples[text] = self._agent.sample(text, self._held_out, runs)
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
