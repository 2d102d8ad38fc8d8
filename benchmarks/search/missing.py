"""python -m benchmarks.search.missing [--json] [--seeds N]: how often `improved` is false when runs are lost."""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.search import experiments
from benchmarks.search.experiments import Row
from benchmarks.search.summary import Sampler
from benchmarks.search.worlds import WORLDS, Skill, World, without_helpful_edits

BASES = ("reference", "pass_fail", "four_tasks")
LOSSES: dict[str, dict[str, Any]] = {
    "none": {},
    "2% at random": {"p_skip": 0.02},
    "20% at random": {"p_skip": 0.2},
    "10% of B's low scores": {"p_low_lost": 0.1},
    "half of B's low scores": {"p_low_lost": 0.5},
    "90% of B's low scores": {"p_low_lost": 0.9},
}


def lost_runs(world: World, seed: int) -> Row:
    """`ignoring_them` is what the interval of the scored runs alone would claim."""
    alike = experiments.compare(world, seed, Skill())
    better = experiments.compare(world, seed, Skill(frozenset(range(world.rules))))
    return {
        "comparison": alike.outcome == "improved",
        "whole_run": experiments.whole_run(without_helpful_edits(world), seed, budget=150)["falsely_improved"],
        "ignoring_them": alike.ci_low is not None and alike.ci_low > 0,
        "true_gain_found": better.outcome == "improved",
    }


def measure(sampler: Sampler) -> dict[str, Any]:
    worlds = {
        f"{base}, {loss}": sampler.means(partial(lost_runs, replace(WORLDS[base], **fields)), sampler.seeds)
        for base in BASES
        for loss, fields in LOSSES.items()
    }
    worst = max(row[kind] for row in worlds.values() for kind in ("comparison", "whole_run"))
    return {"simulated": True, "seeds": sampler.seeds, "worst_false_improved_rate": worst, "worlds": worlds}


def as_text(result: dict[str, Any]) -> str:
    lines = [f"Simulated, not a real model: {result['seeds']} seeds."]
    lines.append(f"worst_false_improved_rate: {result['worst_false_improved_rate']:.3f}\n")
    lines.append(" " * 36 + "".join(f"{name:>17}" for name in next(iter(result["worlds"].values()))))
    lines += [
        f"{name:36}" + "".join(f"{rate:17.1%}" for rate in row.values()) for name, row in result["worlds"].items()
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="The product's verdict on simulated trials, some of which are lost.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seeds", type=int, default=1000)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # the matrices are tiny, and the workers fill the cores
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        result = measure(Sampler(options.seeds, 0, partial(pool.map, chunksize=10)))
    print(json.dumps(result, indent=2) if options.json else as_text(result))


if __name__ == "__main__":
    main()
