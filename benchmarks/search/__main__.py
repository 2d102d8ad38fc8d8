"""python -m benchmarks.search [--json] [--part NAME]... [--world NAME]... [--seeds N] [--data FILE]"""

import argparse
import json
import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.search import claims, experiments
from benchmarks.search.misleading import worlds_without_gain
from benchmarks.search.small_budgets import GRID, OTHERS, measure_grid
from benchmarks.search.summary import Sampler, measure_efficiency, measure_world, worst_cases
from benchmarks.search.worlds import EXTRA_WORLDS, WORLDS, without_helpful_edits

KNOWN_WORLDS = WORLDS | EXTRA_WORLDS
PARTS = ("grid", "others", "claims", "misleading", "worlds")


def main() -> None:
    parser = argparse.ArgumentParser(description="The product's search and verdict on simulated trials.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--part", action="append", choices=PARTS, help="instead of all")
    parser.add_argument("--seeds", type=_positive, default=100, help="for the verdict's rates")
    parser.add_argument("--search-seeds", type=_positive, default=50, help="for gains, in each cell of a grid")
    parser.add_argument(
        "--world", action="append", choices=[*KNOWN_WORLDS, "extra"], help="for the part `worlds` alone"
    )
    parser.add_argument("--data", type=Path, help="a table of real runs, to draw noise from: see docs/simulation.md")
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count())
    options = parser.parse_args()
    if options.data and not options.data.is_file():
        parser.error(f"--data {options.data} is not a file")
    names = [name for given in options.world or WORLDS for name in (EXTRA_WORLDS if given == "extra" else [given])]
    parts = options.part or (["worlds"] if options.world else PARTS)

    os.environ["OMP_NUM_THREADS"] = "1"  # the matrices are tiny, and the workers fill the cores
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        sampler = Sampler(options.seeds, options.search_seeds, partial(pool.map, chunksize=5))
        result = measure(names, sampler, parts, options.data)
    print(json.dumps(result, indent=2) if options.json else as_text(result))


def measure(names: list[str], sampler: Sampler, parts: Sequence[str], data: Path | None = None) -> dict[str, Any]:
    result: dict[str, Any] = {"simulated": True, "seeds": sampler.seeds, "search_seeds": sampler.search_seeds}
    if "grid" in parts:
        _say("the small-budget grid")
        grid = measure_grid(GRID, sampler, sampler.search_seeds)
        result |= {name: grid[name] for name in ("proven_gain", "improved_rate", "idle_edits")} | {"grid": grid}
    if "others" in parts:
        _say("other worlds on small budgets")
        result["other_small_budgets"] = measure_grid(OTHERS, sampler, max(2, sampler.search_seeds // 2))["by_world"]
    if "claims" in parts:
        _say("verdicts and top-ups")
        result |= _claims(sampler, data)
    if "misleading" in parts:
        _say("a judge that favours length, and random moves")
        result["misleading"] = sampler.means(claims.misleading, sampler.seeds)
    if "worlds" in parts:
        found = _worlds(names, sampler)
        worst = "worst_false_improved_rate"
        result |= found | {worst: max(found[worst], result.get(worst, 0.0))}
    return result


def _claims(sampler: Sampler, data: Path | None) -> dict[str, Any]:
    rates = {
        name: sampler.means(partial(claims.without_gain, world), sampler.seeds)
        for name, world in worlds_without_gain(data).items()
    }
    improved = [rate for row in rates.values() for kind, rate in row.items() if "regressed" not in kind]
    return {
        "worst_false_improved_rate": max(improved),
        "without_gain": rates,
        "top_up_power": sampler.means(claims.top_up_power, sampler.seeds),
        "detectable_gain_found": sampler.means(claims.detectable_gain_found, sampler.seeds),
    }


def _worlds(names: list[str], sampler: Sampler) -> dict[str, Any]:
    worlds = {}
    for name in names:
        _say(name)
        worlds[name] = measure_world(KNOWN_WORLDS[name], sampler)
        worlds[f"{name}_no_helpful_edit"] = measure_world(without_helpful_edits(KNOWN_WORLDS[name]), sampler)
    reference = {}
    if "reference" in worlds:
        _say("efficiency and regressions")
        reference = {
            "power": worlds["reference"]["whole_run"]["improved"],
            **measure_efficiency(sampler),
            "drop_caught": sampler.means(experiments.one_task_drops, sampler.seeds),
        }
    return worst_cases(worlds) | reference | {"worlds": worlds}


def as_text(result: dict[str, Any]) -> str:
    lines = [f"Simulated, not a real model: {result['seeds']} seeds for rates, {result['search_seeds']} for gains."]
    lines += _figures({name: value for name, value in result.items() if name not in ("worlds", "efficiency")}, "")
    if "worlds" in result:
        lines.append(f"\n{'world':34} improved  coverage  alike regressed  classic    race")
    for name, figures in result.get("worlds", {}).items():
        run, gains = figures["whole_run"], figures["equal_trials"][max(figures["equal_trials"])]
        coverage = f"{run['coverage']:.1%}" if "coverage" in run else "-"
        lines.append(
            f"{name:34} {run['improved']:8.1%}  {coverage:>8}  {figures['identical_skills']['regressed']:15.1%}"
            f"  {gains['classic']:+7.3f} {gains['race']:+7.3f}"
        )
    return "\n".join(lines)


def _figures(table: dict[Any, Any], path: str) -> Iterator[str]:
    numbers = [f"{name} {value:.3f}" for name, value in table.items() if isinstance(value, float)]
    yield from [f"{path}: {', '.join(numbers)}"] * bool(numbers) if path else numbers
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _figures(value, f"{path} {name}".strip())


def _say(what: str) -> None:
    print(f"simulating {what}", file=sys.stderr)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
