"""python -m benchmarks.real --model M --api-base URL [--json]"""

import argparse
import json
import os
import platform
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.real.experiments import Experiments, Settings
from benchmarks.real.harness import add_common_options, work_folder
from benchmarks.real.summary import as_text, summarize_runs, summarize_self_comparisons


def main() -> None:
    given = _arguments()
    settings = Settings(
        given.model,
        given.api_base,
        given.reflector,
        given.reflector_api_base,
        given.trials,
        given.truth_runs,
        given.slots,
    )
    with work_folder(given) as work:
        report = _measure(settings, work, given.seeds, given.self_comparisons)
    print(json.dumps(report, indent=2) if given.json else as_text(report))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.real",
        description="Measure the search and the verdict with a real model as the agent.",
    )
    add_common_options(parser)
    parser.add_argument("--reflector", help="a model that writes the edits; by default they come from a fixed pool")
    parser.add_argument("--reflector-api-base", help="by default the agent's server")
    parser.add_argument("--json", action="store_true", help="print JSON, not text")
    parser.add_argument("--seeds", type=int, default=10, help="whole runs, each to its verdict")
    parser.add_argument("--trials", type=int, default=160, help="the budget of one run")
    parser.add_argument("--truth-runs", type=int, default=20, help="runs of each held-out task for a finalist's truth")
    parser.add_argument("--self-comparisons", type=int, default=20, help="comparisons of the prompt with itself")
    given = parser.parse_args()
    if min(given.seeds, given.self_comparisons) < 0 or min(given.trials, given.slots) < 1 or given.truth_runs < 2:
        parser.error("--truth-runs must be at least 2, --trials and --slots at least 1, and no count negative")
    if given.reflector_api_base and not given.reflector:
        parser.error("--reflector-api-base needs --reflector")
    return given


def _measure(settings: Settings, work: Path, seeds: int, self_comparisons: int) -> dict[str, Any]:
    experiments, started = Experiments(settings, work), time.monotonic()

    def say(text: str) -> None:
        print(f"{time.monotonic() - started:5.0f} s  {text}", file=sys.stderr)

    say("measuring the original")
    original, results, claims = experiments.original_quality(), [], []
    say(f"the original scores {original.value:.3f}")
    for seed in range(seeds):
        results.append(result := experiments.optimize(seed))
        say(f"seed {seed}: {result.claim.outcome}, claimed {result.claim.gain:+.3f}, true {result.true_gain:+.3f}")
    for number in range(1, self_comparisons + 1):
        claims.append(claim := experiments.compare_with_itself(number))
        say(f"self-comparison {number} of {self_comparisons}: {claim.outcome}, {claim.gain:+.3f}")
    return {
        "settings": asdict(settings),
        "edits_from_pool": settings.reflector is None,
        "machine": {"system": f"{platform.system()} {platform.machine()}", "cores": os.cpu_count()},
        "original_quality": asdict(original),
        "summary": summarize_runs(results),
        "self_comparison_summary": summarize_self_comparisons(claims),
        "seeds": [asdict(result) for result in results],
        "self_comparisons": [asdict(claim) for claim in claims],
        "benchmark_s": time.monotonic() - started,
    }


main()
