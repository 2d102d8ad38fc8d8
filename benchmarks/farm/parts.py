"""The measurements. Each part returns its figures; a run that two parts need is made once."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.farm.arms import STAND_IN, Run, run_plugin_eval, run_skillopt
from benchmarks.farm.processes import Meter
from benchmarks.farm.project import measure_project
from benchmarks.farm.workload import greedy_makespan, latencies, script, write_skill
from skillopt.demo.server import ModelServer

Figures = dict[str, Any]
PEER_SLOTS = 8  # the most that `claude plugin eval -j` accepts
_IDLE_WINDOW_S = 10


@dataclass(frozen=True)
class Benchmark:
    trials: int
    slots: int
    median_s: float
    seed: int
    scale_trials: int
    project_mb: int

    def schedule(self) -> Figures:
        figures = self._against_ideal(self._wide, self.trials, self.slots)
        return {"schedule_ratio": figures["ratio"], "schedule": figures}

    def peer(self) -> Figures:
        with self._workload(self._latencies[: self.trials]) as (skill, server):
            wall_s, others = run_plugin_eval(skill, server, self.trials)
        narrow = self._run(self.trials, {"farm.slots": PEER_SLOTS})
        return {
            "speedup_vs_plugin_eval": wall_s / self._wide.wall_s,
            "peer": {
                "note": f"Start-up is included. The speed-up comes from the peer's cap of {PEER_SLOTS} runs at once.",
                "plugin_eval": {"wall_s": wall_s, "other_cpu_share": others},
                "skillopt_at_its_cap": self._against_ideal(narrow, self.trials, PEER_SLOTS),
                "ratio_at_its_cap": narrow.wall_s / wall_s,
            },
        }

    def overhead(self) -> Figures:
        """The difference between a long and a short run, in which start-up cancels out."""
        long, short = self._wide, self._run(self.trials // 4, {"farm.slots": self.slots})
        extra = len(long.records) - len(short.records)
        per_trial = {kind: (long.cpu_s[kind] - short.cpu_s[kind]) / extra * 1000 for kind in long.cpu_s}
        del per_trial["agents"]
        idle_ms = self._idle["cores"]["ray"] * (long.wall_s - short.wall_s) / extra * 1000
        per_trial["ray"] = max(0.0, per_trial["ray"] - idle_ms)
        # The sandbox and the CLI are one process tree, so the sandbox is measured around the stand-in, which is
        # counted with it.
        sandbox_ms = self._small_scale.cpu_s["agents"] / len(self._small_scale.records) * 1000
        return {
            "overhead_cpu_ms": sum(per_trial.values()) + sandbox_ms,
            "overhead": {"cpu_ms": {**per_trial, "sandbox": sandbox_ms}, "every_slot_waiting": self._idle},
        }

    def judged(self) -> Figures:
        run = self._run(self.trials, {"farm.slots": self.slots, "judge.model": "claude-cli/sonnet"})
        return {"judged": {"judge_latency_s": self.median_s / 2, **self._against_ideal(run, self.trials, self.slots)}}

    def suite(self) -> Figures:
        run = self._run(20, {}, runs=2)
        return {"suite": {"tasks": 20, "runs": 2, "wall_s": run.wall_s, "first_trial_s": run.startup_s}}

    def scale(self) -> Figures:
        small, large = self._small_scale, self._stand_in(self.scale_trials)
        sizes = [
            {
                "trials": len(run.records),
                "driver_peak_mb": run.driver_peak_mb,
                "ms_per_trial": run.working_s / len(run.records) * 1000,
                "cpu_ms_per_trial": {kind: used / len(run.records) * 1000 for kind, used in run.cpu_s.items()},
                "other_cpu_share": run.other_cpu_share,
            }
            for run in (small, large)
        ]
        return {
            "scale": {
                "agent": "stand-in",
                "sizes": sizes,
                "memory_ratio": large.driver_peak_mb / small.driver_peak_mb,
                "time_per_trial_ratio": large.working_s / len(large.records) / (small.working_s / len(small.records)),
            }
        }

    def project(self) -> Figures:
        return {"project": measure_project(self.project_mb, self.seed)}

    @cached_property
    def _latencies(self) -> list[float]:
        return latencies(max(self.trials, 20), self.median_s, self.seed)

    @cached_property
    def _wide(self) -> Run:
        return self._run(self.trials, {"farm.slots": self.slots})

    @cached_property
    def _small_scale(self) -> Run:
        return self._stand_in(self.scale_trials // 10)

    @cached_property
    def _idle(self) -> Figures:
        """Memory and CPU while every slot's agent waits for the model."""
        samples: list[tuple[float, dict[Any, float]]] = []
        memory: dict[Any, int] = {}

        def watch(meter: Meter) -> None:
            if server.in_flight == self.slots and not memory:
                samples.append((time.monotonic(), meter.cpu_s()))
                if samples[-1][0] - samples[0][0] > 1.5 * _IDLE_WINDOW_S:
                    memory.update(meter.memory_mb())

        with self._workload([0.0] * self.slots, first_wait_s=3 * _IDLE_WINDOW_S) as (skill, server):
            run_skillopt(skill, server, self.slots, {"farm.slots": self.slots}, watch)
        if not memory:
            raise SystemExit("The slots were never all waiting for long enough. Is the machine busy?")
        ended, after = samples[-1]
        began, before = next(sample for sample in samples if ended - sample[0] <= _IDLE_WINDOW_S)
        cores = {kind: (after[kind] - before[kind]) / (ended - began) for kind in after if kind != "agents"}
        return {"cores": cores, "memory_mb": memory}

    def _against_ideal(self, run: Run, trials: int, slots: int) -> Figures:
        ideal_s = greedy_makespan(self._latencies[:trials], slots)
        mean_s = statistics.fmean(record.duration_s for record in run.records)
        return {
            "slots": slots,
            "wall_s": run.wall_s,
            "startup_s": run.startup_s,
            "ideal_s": ideal_s,
            "ratio": run.working_s / ideal_s,
            "trial_s_beyond_the_model": mean_s - statistics.fmean(self._latencies[:trials]),
            "cpu_s": run.cpu_s,
            "other_cpu_share": run.other_cpu_share,
        }

    def _run(self, cases: int, settings: dict[str, object], runs: int = 1) -> Run:
        with self._workload(self._latencies[:cases]) as (skill, server):
            return run_skillopt(skill, server, cases * runs, {"optimization.runs_per_task": runs, **settings})

    def _stand_in(self, trials: int) -> Run:
        cases = min(trials, 50)
        with self._workload([0.0] * cases) as (skill, server):
            runs = trials // cases
            return run_skillopt(skill, server, cases * runs, {"optimization.runs_per_task": runs, **STAND_IN})

    @contextmanager
    def _workload(self, seconds: list[float], first_wait_s: float = 0.0) -> Iterator[tuple[Path, ModelServer]]:
        with (
            tempfile.TemporaryDirectory(prefix="skillopt-bench-") as folder,
            ModelServer(script(seconds, self.median_s / 2, first_wait_s), keep_requests=False) as server,
        ):
            yield write_skill(Path(folder), len(seconds)), server


PARTS: dict[str, Callable[[Benchmark], Figures]] = {
    "schedule": Benchmark.schedule,
    "peer": Benchmark.peer,
    "overhead": Benchmark.overhead,
    "judged": Benchmark.judged,
    "suite": Benchmark.suite,
    "scale": Benchmark.scale,
    "project": Benchmark.project,
}
