"""python -m benchmarks.shorter [--json]"""

import argparse
import json
import random
import time
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from benchmarks.shorter.experiments import FAULTS, Result, Setting, false_claims, many_at_once, one_at_a_time
from benchmarks.shorter.world import recorded_runs
from skillopt.core.formulas import mean
from skillopt.measure.paired import pooled_variance

SUITES = (6, 20)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shorter", description="Simulate --goal shorter.")
    parser.add_argument("--json", action="store_true", help="print JSON, not YAML")
    parser.add_argument("--seeds", type=int, default=200, help="skills for each size of suite")
    parser.add_argument("--first-seed", type=int, default=1000, help="the search was tuned on seeds under 1000")
    parser.add_argument("--trials", type=int, default=100, help="the budget of one run")
    parser.add_argument("--data", type=Path, help="a TSV of recorded runs to draw the noise from")
    parser.add_argument("--coarse-map", action="store_true", help="the map names tasks, and none of their findings")
    parser.add_argument("--no-faults", action="store_true", help="leave out the false claims")
    given = parser.parse_args()
    if given.seeds < 1 or given.trials < 25:
        parser.error("--seeds must be at least 1, and --trials at least 25")
    started, recorded = time.monotonic(), recorded_runs(given.data) if given.data else ()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    settings = [Setting(seed, tasks, given.trials, recorded, given.coarse_map) for tasks in SUITES for seed in seeds]
    with ProcessPoolExecutor() as pool:
        report = {
            "simulated": True,
            "runs": len(settings),
            "trials": given.trials,
            **_by_suite(settings, list(pool.map(many_at_once, settings, chunksize=10))),
            **({} if given.no_faults else _false_rates(settings, pool)),
            "one_at_a_time": _by_suite(settings, list(pool.map(one_at_a_time, settings, chunksize=10))),
            "noise": _noise(settings),
            "benchmark_s": round(time.monotonic() - started),
        }
    print(json.dumps(report, indent=2) if given.json else yaml.safe_dump(report, sort_keys=False))


def _by_suite(settings: Sequence[Setting], results: Sequence[Result]) -> dict[str, Any]:
    pairs = list(zip(settings, results, strict=True))
    suites = {f"{tasks}_tasks": _summary([each for at, each in pairs if at.tasks == tasks]) for tasks in SUITES}
    return _summary(results) | suites


def _summary(results: Sequence[Result]) -> dict[str, float | None]:
    """All but the first and the last are of the proven runs."""
    proven = [each for each in results if each.proven]
    return {
        "proven_rate": _mean([each.proven for each in results]),
        "idle_removed": _mean([each.idle_removed for each in proven]),
        "text_removed": _mean([each.text_removed for each in proven]),
        "untested_removed": _mean([each.untested_removed for each in proven]),
        "true_loss": _mean([each.loss for each in proven]),
        "finding_broken": _mean([each.breaks_a_finding for each in proven]),
        "trials_used": _mean([each.trials for each in results]),
    }


def _false_rates(settings: Sequence[Setting], pool: Executor) -> dict[str, Any]:
    """`false_rate` is that of whole runs under the fault that fools them most."""
    rates = {}
    for kind in FAULTS:
        claims = zip(*pool.map(partial(false_claims, kind=kind), settings, chunksize=10), strict=True)
        rates[kind] = dict(zip(("whole_run", "with_two_top_ups", "verdict_alone"), map(_mean, claims), strict=True))
    return {"false_rate": max(each["whole_run"] or 0.0 for each in rates.values()), "false_rates": rates}


def _noise(settings: Sequence[Setting]) -> dict[str, float | None]:
    """Of the whole skills, to set beside that of real runs."""
    luck, cases = random.Random(0), [case for setting in settings for case in setting.world().cases.values()]
    shares = [[mean(case.luck(luck)) for _ in range(10)] for case in cases]
    return {
        "findings_met": _mean([share for runs in shares for share in runs]),
        "perfect_runs": _mean([share == 1 for runs in shares for share in runs]),
        "run_to_run_sd": round(pooled_variance(shares)[0] ** 0.5, 4),
    }


def _mean(values: Sequence[float]) -> float | None:
    return round(mean(values), 4) if values else None


if __name__ == "__main__":
    main()
