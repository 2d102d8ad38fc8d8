"""What $20 buys at real prices: `python -m benchmarks.budget [--json] [--price USD]...`.

The Claude CLI, Ray and every command are real. The model is the demo's script, with made-up token counts.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillopt.config.settings import DEFAULT_MODEL
from skillopt.demo.example import CONFIG_NAME, write_example
from skillopt.demo.run import sandbox_overrides, scripted_environment
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import Request, Step
from skillopt.models.prices import listing

PRICES = (0.15, 0.30, 0.50)
TASKS = 4
JUDGE_SHARE, REFLECTION_SHARE = 0.2, 0.5  # of a judged trial's price
VARIATION = 0.3  # an agent's price lies evenly within this share of its mean


@dataclass
class PricedModel:
    """Puts a call's whole price on the reply that ends it, and keeps the bill as a provider would."""

    trial_usd: float
    bill_usd: float = 0.0

    def __call__(self, request: Request) -> Step:
        step, found = scripted_model(request), listing(DEFAULT_MODEL)
        if not (found and found.output_usd):
            raise ValueError(f"{DEFAULT_MODEL} has no list price")
        tokens = max(1, round(self._share(request, step) * self.trial_usd / found.output_usd))
        self.bill_usd += tokens * found.output_usd
        return replace(step, input_tokens=0, output_tokens=tokens)

    @staticmethod
    def _share(request: Request, step: Step) -> float:
        if request.schema is None:
            luck = random.Random(f"price {request.session_id}").uniform(1 - VARIATION, 1 + VARIATION)
            return 0.0 if step.tool else (1 - JUDGE_SHARE) * luck
        fields = request.schema["properties"] if request.turn == 0 else ()
        return JUDGE_SHARE if "dimensions" in fields else REFLECTION_SHARE if "changes" in fields else 0.0


def write_skill(folder: Path) -> Path:
    """The demo's, with its first few evals and no config."""
    skill = write_example(folder)
    (folder / CONFIG_NAME).unlink()
    path = skill / "evals/evals.json"
    suite = json.loads(path.read_text())
    suite["evals"] = [{key: value for key, value in case.items() if key != "split"} for case in suite["evals"][:TASKS]]
    path.write_text(json.dumps(suite))
    return skill


def measure(trial_usd: float) -> dict[str, Any]:
    model = PricedModel(trial_usd)
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as name, scripted_environment(model):
        skill = write_skill(Path(name))
        settings = [
            word for setting in ("mlflow.tracking_uri=none", *sandbox_overrides()) for word in ("--set", setting)
        ]

        def skillopt(*words: str) -> Any:
            command = [sys.executable, "-m", "skillopt", *words, skill.name, *settings, "--json"]
            done = subprocess.run(command, cwd=name, stdout=subprocess.PIPE, text=True, check=False)
            if not done.stdout:
                sys.exit(f"`skillopt {' '.join(words)}` ended with exit code {done.returncode} and no result.")
            return json.loads(done.stdout)

        first = skillopt("eval")
        forecast, before_usd = skillopt("run", "--dry-run"), model.bill_usd
        result = skillopt("run")
    bill_usd = model.bill_usd - before_usd
    return {
        "price_usd": trial_usd,
        "measured_price_usd": forecast["usd_per_trial"],
        "first_trials": first["trials"]["total"],
        "cap_usd": forecast["max_usd"],
        "cap_used": round(result["cost_usd"] / forecast["max_usd"], 3),  # the cap counts reused trials too
        "trials": result["trials"]["total"],
        "trials_skipped": result["trials"]["skipped"],
        "edits_planned": forecast["edits"],
        "edits_tried": sum(bool(hypothesis["runs"]) for hypothesis in result["hypotheses"]),
        "outcome": result["verdict"]["outcome"],
        "dry_run_usd": forecast["estimated_cost_usd"],
        "bill_usd": round(bill_usd, 2),
        "reported_usd": round(result["spent_now_usd"], 2),
        "dry_run_error": round(forecast["estimated_cost_usd"] / bill_usd - 1, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.budget", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--price", type=float, action="append", metavar="USD", help="of a judged trial; repeatable")
    arguments = parser.parse_args()
    prices = arguments.price or PRICES
    if not all(0 < price <= 0.9 for price in prices):
        parser.error("--price must be above 0 and at most 0.9, past which the default allowance stops agents")
    rows = [measure(price) for price in prices]
    if arguments.json:
        print(json.dumps({"model": "scripted", "runs": rows}, indent=2))
        return
    print(
        "With a scripted model.\n\n| A trial | Cap used | Edits tried | Outcome | Dry run | Bill |\n" + "|---" * 6 + "|"
    )
    for row in rows:
        print(
            f"| ${row['price_usd']:.2f} | {row['cap_used']:.0%} | {row['edits_tried']} | `{row['outcome']}` "
            f"| ${row['dry_run_usd']:.2f} | ${row['bill_usd']:.2f} |"
        )


if __name__ == "__main__":
    main()
