"""python -m benchmarks.farm [--json] [--only PART ...]"""

import argparse
import json
import os
import platform
import sys
import time
from dataclasses import asdict
from typing import Any

import psutil
import yaml

from benchmarks.farm.parts import PARTS, Benchmark


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.farm", description="Measure the trial farm.")
    parser.add_argument("--json", action="store_true", help="print JSON, not YAML")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run only these parts")
    parser.add_argument("--trials", type=int, default=256)
    parser.add_argument("--slots", type=int, default=32)
    parser.add_argument("--median", type=float, default=10.0, help="the model's median seconds over one trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale-trials", type=int, default=5000, help="compared with a tenth as many")
    parser.add_argument("--project-mb", type=int, default=200)
    given = parser.parse_args()
    if given.trials < 4 or given.scale_trials < 10 or min(given.slots, given.median, given.project_mb) <= 0:
        parser.error("--trials must be at least 4, --scale-trials at least 10, and the other sizes above 0")
    benchmark = Benchmark(given.trials, given.slots, given.median, given.seed, given.scale_trials, given.project_mb)

    started = time.monotonic()
    report: dict[str, Any] = {
        "model": "scripted, on loopback",
        "machine": {
            "system": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count(),
            "memory_gb": psutil.virtual_memory().total / 2**30,
        },
        "settings": asdict(benchmark),
    }
    for name in given.only:
        figures = PARTS[name](benchmark)
        # As they come, so that a later part's failure does not cost these.
        print(f"{time.monotonic() - started:5.0f} s  {json.dumps(_rounded(figures))}", file=sys.stderr)
        report |= figures
    report["benchmark_s"] = time.monotonic() - started
    rounded = _rounded(report)
    print(json.dumps(rounded, indent=2) if given.json else yaml.safe_dump(rounded, sort_keys=False))


def _rounded(figures: dict[str, Any]) -> Any:
    return json.loads(json.dumps(figures), parse_float=lambda number: round(float(number), 3))


main()
