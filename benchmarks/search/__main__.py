"""python -m benchmarks.search [--json] [--seeds N] [--search-seeds N] [--world NAME]... [--jobs N]"""

import argparse
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from benchmarks.search import experiments
from benchmarks.search.summary import Sampler, measure_efficiency, measure_world, worst_cases
from benchmarks.search.worlds import EXTRA_WORLDS, WORLDS, without_helpful_edits

KNOWN_WORLDS = WORLDS | EXTRA_WORLDS


def main() -> None:
    parser = argparse.ArgumentParser(description="The product's search and verdict on simulated trials.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seeds", type=_positive, default=200, help="for the verdict's rates")
    parser.add_argument("--search-seeds", type=_positive, default=200, help="for race against classic")
    parser.add_argument("--world", action="append", choices=[*KNOWN_WORLDS, "extra"], help="instead of the usual ones")
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count())
    options = parser.parse_args()
    names = [name for given in options.world or WORLDS for name in (EXTRA_WORLDS if given == "extra" else [given])]

    os.environ["OMP_NUM_THREADS"] = "1"  # the matrices are tiny, and the workers fill the cores
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        result = measure(names, Sampler(options.seeds, options.search_seeds, partial(pool.map, chunksize=10)))
    print(json.dumps(result, indent=2) if options.json else as_text(result))


def measure(names: list[str], sampler: Sampler) -> dict[str, Any]:
    worlds = {}
    for name in names:
        print(f"simulating {name}", file=sys.stderr)
        worlds[name] = measure_world(KNOWN_WORLDS[name], sampler)
        worlds[f"{name}_no_helpful_edit"] = measure_world(without_helpful_edits(KNOWN_WORLDS[name]), sampler)
    result = {"simulated": True, "seeds": sampler.seeds, "search_seeds": sampler.search_seeds, **worst_cases(worlds)}
    reference = {}
    if "reference" in worlds:
        print("simulating efficiency and regressions", file=sys.stderr)
        reference = {
            "power": worlds["reference"]["whole_run"]["improved"],
            **measure_efficiency(sampler),
            "drop_caught": sampler.means(experiments.one_task_drops, sampler.seeds),
        }
    return result | reference | {"worlds": worlds}


def as_text(result: dict[str, Any]) -> str:
    lines = [f"Simulated, not a real model: {result['seeds']} seeds for rates, {result['search_seeds']} for gains."]
    lines += [f"{name}: {value:.3f}" for name, value in result.items() if isinstance(value, float)]
    lines += [f"drop_caught, {name}: {value:.3f}" for name, value in result.get("drop_caught", {}).items()]
    lines.append(f"\n{'world':34} improved  coverage  alike regressed  classic    race")
    for name, figures in result["worlds"].items():
        run, gains = figures["whole_run"], figures["equal_trials"][max(figures["equal_trials"])]
        coverage = f"{run['coverage']:.1%}" if "coverage" in run else "-"
        lines.append(
            f"{name:34} {run['improved']:8.1%}  {coverage:>8}  {figures['identical_skills']['regressed']:15.1%}"
            f"  {gains['classic']:+7.3f} {gains['race']:+7.3f}"
        )
    return "\n".join(lines)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
