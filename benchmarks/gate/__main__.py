"""python -m benchmarks.gate RUNS.tsv [--json]"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchmarks.gate.replay import Batch, Dealt, Fault, Replay, never_missed, recorded_versions
from skillopt.core.formulas import mean
from skillopt.verdict.no_regression.evidence import Rule

FLAKY = 0.6
MANY = 10
MISS_RATES = (0.2, 0.4, 0.8)


@dataclass(frozen=True)
class Outcome:
    alarm: bool
    caught: bool  # it named the finding that was broken
    complete: bool
    trials: int
    rounds: int
    reused: int


@dataclass(frozen=True)
class Experiment:
    versions: dict[str, list[Batch]]
    draws: int
    seed: int
    cap: int
    screening_runs: int
    redraw: bool

    def of_each_version(self, miss_rate: float = 0.0) -> list[Outcome]:
        rng = random.Random(f"{self.seed} {miss_rate}")
        return [
            self._gate([self._dealt(batches, rng, Fault(*rng.choice(findings), miss_rate) if miss_rate else None)])
            for batches in self.versions.values()
            if (findings := never_missed(batches))
            for _ in range(self.draws)
        ]

    def of_many(self, miss_rate: float = 0.0) -> list[Outcome]:
        """Of changes to many skills, each a version drawn at random. Only the first can have a fault."""
        rng, outcomes = random.Random(f"{self.seed} many {miss_rate}"), []
        for _ in range(self.draws * len(self.versions)):
            first, *others = rng.choices(list(self.versions.values()), k=MANY)
            fault = Fault(*rng.choice(never_missed(first)), miss_rate) if miss_rate else None
            outcomes.append(
                self._gate([self._dealt(first, rng, fault), *(self._dealt(batches, rng) for batches in others)])
            )
        return outcomes

    def _dealt(self, batches: Sequence[Batch], rng: random.Random, fault: Fault | None = None) -> Dealt:
        return Dealt(batches, rng, fault, redraw=self.redraw)

    def _gate(self, skills: Sequence[Dealt]) -> Outcome:
        replay, fault = Replay(skills, self.cap), skills[0].fault
        lost = replay.gate(self.screening_runs)
        caught = fault is not None and str(fault.finding) in lost.get(f"0/{fault.task}", ())
        reused = sum(skill.reused for skill in skills)
        return Outcome(bool(lost), caught, replay.is_complete, replay.trials, replay.rounds, reused)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description="Replay the gate on recorded runs.")
    parser.add_argument("data", type=Path, help="a TSV with skill, version, batch, task, task_version and findings")
    parser.add_argument("--json", action="store_true", help="print JSON, not YAML")
    parser.add_argument("--draws", type=int, default=500, help="for each version")
    parser.add_argument("--seed", type=int, default=1000, help="the gate was tuned on seeds under 1000")
    parser.add_argument("--least-batches", type=int, default=16, help="that a version must have")
    parser.add_argument("--trials", type=int, default=130, help="the cap: $20 at $0.15 a trial")
    parser.add_argument("--runs", type=int, default=1, help="of each task in the screening")
    parser.add_argument("--redraw", action="store_true", help="draw each run from all the batches, and deal none")
    given = parser.parse_args()
    if min(given.draws, given.trials, given.runs) < 1 or given.least_batches < 2:
        parser.error("--draws, --trials and --runs must be at least 1, and --least-batches at least 2")
    versions = recorded_versions(given.data, given.least_batches)
    if not versions:
        parser.error(f"no version in {given.data} has {given.least_batches} batches")
    report = _report(Experiment(versions, given.draws, given.seed, given.trials, given.runs, given.redraw))
    print(json.dumps(report, indent=2) if given.json else yaml.safe_dump(report, sort_keys=False))


def _report(experiment: Experiment) -> dict[str, Any]:
    unchanged, broken, flaky = map(experiment.of_each_version, (0.0, 1.0, FLAKY))
    many, one_of_many = experiment.of_many(), experiment.of_many(1.0)
    rates = {rate: experiment.of_each_version(rate) for rate in MISS_RATES} | {FLAKY: flaky}
    rule = Rule(1, experiment.screening_runs)
    return {
        "replayed": True,
        "versions": list(experiment.versions),
        "draws": len(unchanged),
        "false_alarm_rate": _mean(unchanged, "alarm"),
        "unchanged_trials": _mean(unchanged, "trials"),
        "unchanged_rounds": _mean(unchanged, "rounds"),
        "caught_rate": _mean(broken, "caught"),
        "broken_trials": _mean(broken, "trials"),
        "broken_rounds": _mean(broken, "rounds"),
        "flaky_caught_rate": _mean(flaky, "caught"),
        "flaky_trials": _mean(flaky, "trials"),
        "ten_skills": {
            "false_alarm_rate": _mean(many, "alarm"),
            "unchanged_trials": _mean(many, "trials"),
            "finished_rate": _mean(many, "complete"),
            "caught_rate": _mean(one_of_many, "caught"),
        },
        "by_miss_rate": {
            str(rate): {"caught": _mean(rates[rate], "caught"), "stated": round(rule.chance_to_catch(rate), 4)}
            for rate in sorted(rates)
        },
        "runs_used_twice": _mean([*unchanged, *broken, *flaky], "reused"),
    }


def _mean(outcomes: Sequence[Outcome], figure: str) -> float:
    return round(mean([getattr(outcome, figure) for outcome in outcomes]), 4)


if __name__ == "__main__":
    main()
