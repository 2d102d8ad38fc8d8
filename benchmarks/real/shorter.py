"""python -m benchmarks.real.shorter --model M --api-base URL"""

import argparse
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import skillopt
from benchmarks.real import truth
from benchmarks.real.harness import ServedAgent, add_common_options, claim_of, short_hash, work_folder, write_prompt
from benchmarks.real.padded import FEW_TASKS, PADDED, reflect
from skillopt.demo.server import ModelServer

MAX_TOKENS = 12
TEMPERATURE = 0.2  # so that the prompt passes most of its runs, as those that are worth shortening do
Z_95 = 1.96


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.real.shorter", description="Shorten a padded prompt with a real model as the agent."
    )
    add_common_options(parser)
    parser.add_argument("--seeds", type=int, default=3, help="whole runs, each to its verdict")
    parser.add_argument("--trials", type=int, default=160, help="the budget of one run")
    parser.add_argument("--truth-runs", type=int, default=30, help="runs of each task in a separate sample")
    given = parser.parse_args()
    if min(given.seeds, given.trials, given.slots) < 1 or given.truth_runs < 2:
        parser.error("--truth-runs must be at least 2, and the other counts at least 1")
    agent, started = ServedAgent(given.model, given.api_base, given.slots, MAX_TOKENS, TEMPERATURE), time.monotonic()
    with work_folder(given) as work:
        evals = work / short_hash(repr((given.model, given.trials, PADDED))) / "evals.json"
        evals.parent.mkdir(parents=True, exist_ok=True)
        evals.write_text(json.dumps({"evals": FEW_TASKS}, indent=2))
        original = agent.sample(PADDED, evals, given.truth_runs)
        runs = [_run(agent, evals, original, seed, given) for seed in range(given.seeds)]
    report = {
        "agent": asdict(agent),
        "map_and_rewrites_are_scripted": True,
        "original_quality": asdict(truth.quality(original, list(original))),
        "runs": runs,
        "benchmark_s": round(time.monotonic() - started),
    }
    print(json.dumps(report, indent=2))


def _run(
    agent: ServedAgent, evals: Path, original: truth.Sample, seed: int, given: argparse.Namespace
) -> dict[str, Any]:
    folder = evals.with_name(f"seed-{seed}")
    with ModelServer(reflect, keep_requests=False) as server:
        reflector = {"model": "openai/fixed-answers", "api_base": f"{server.url}/v1"}
        config = agent.config(given.trials, skillopt=reflector, search={"goal": "shorter", "seed": seed})
        result = skillopt.optimize(
            write_prompt(folder, PADDED),
            config=config,
            evals=evals,
            store=folder / "store",
            out=folder / "out",
            progress=False,
        )
    finalist = next(candidate.text for candidate in result.candidates if candidate.id == result.finalist)
    found: dict[str, Any] = {
        "seed": seed,
        "claim": asdict(claim_of(result)),
        "text_removed": 1 - len(finalist) / len(PADDED),
        "sections": {section.name.partition(": ")[2]: section.outcome for section in result.sections},
    }
    if finalist != PADDED:
        gain = truth.gain(original, agent.sample(finalist, evals, given.truth_runs), list(original))
        is_within = gain.value - Z_95 * gain.error > -config.verdict.margin
        found |= {"separate_sample": asdict(gain), "sample_rules_out_the_margin": is_within}
    return found


if __name__ == "__main__":
    main()
