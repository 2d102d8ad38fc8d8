"""Runs each tool as a user would, from a cleared environment, and refuses a run in which any case failed."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.farm.processes import Kind, Meter
from skillopt.agents.claude.cli import find_claude
from skillopt.core.trials import TrialRecord
from skillopt.demo.server import ModelServer
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

BIN = Path(sys.executable).parent
PATH = os.pathsep.join([str(BIN), os.environ.get("PATH", os.defpath)])
STAND_IN = {"runner.command": shlex.quote(str(Path(__file__).with_name("stand_in.sh")))}
_SAMPLE_EVERY_S = 0.5


@dataclass(frozen=True)
class Run:
    wall_s: float  # from launch to exit
    startup_s: float  # from launch to the start of the first trial
    records: list[TrialRecord]
    cpu_s: dict[Kind, float]
    driver_peak_mb: float
    other_cpu_share: float  # of the machine, used by processes outside this benchmark

    @property
    def working_s(self) -> float:
        """Includes shutting down and the last writes to MLflow."""
        return self.wall_s - self.startup_s


def eval_command(skill: str, store: str, settings: Mapping[str, object]) -> list[str]:
    # The default cap would hold trials back: it reserves a dollar for each one in flight.
    defaults = {"judge.model": "none", "optimization.runs_per_task": 1, "budget.max_usd": 10_000}
    overrides = [f"--set={key}={json.dumps(value)}" for key, value in {**defaults, **settings}.items()]
    return [str(BIN / "skillopt"), "eval", skill, "--json", "--store", store, *overrides]


def require_all_passed(report: dict[str, object], trials: int) -> None:
    counts = {"total": trials, "executed": trials, "reused": 0, "skipped": 0}
    if report["quality"] != 1 or report["trials"] != counts:
        raise SystemExit(f"Not every trial ran and passed: quality {report['quality']}, trials {report['trials']}.")


def run_skillopt(
    skill: Path,
    server: ModelServer,
    trials: int,
    settings: Mapping[str, object],
    watch: Callable[[Meter], None] = lambda _: None,
) -> Run:
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as name:
        home = Path(name)
        command = eval_command(str(skill), str(home / "store"), settings)
        launched = time.time()
        output, wall_s, meter, others = _measure(command, home, server, watch)
        report = json.loads(output)
        require_all_passed(report, trials)
        with Store(home / "store") as store:
            found = (store.trial_record(entry.trial_id) for entry in store.entries(report["run_id"], TrialEntry))
            records = sorted(filter(None, found), key=lambda record: record.started_at)
    return Run(wall_s, records[0].started_at - launched, records, meter.cpu_s(), meter.driver_peak_mb, others)


def run_plugin_eval(skill: Path, server: ModelServer, trials: int) -> tuple[float, float]:
    """Its wall time, and the share of the machine that other processes used."""
    os.environ["SKILLOPT_CLAUDE"] = "bundled"
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as name:
        command = [
            *(find_claude("claude")[0], "plugin", "eval", str(skill), "-j", "8", "--no-publish", "--trust-plugin"),
            *("--runs", "1", "--ablation", "none", "--model", "sonnet", "--json", "--output-dir", f"{name}/results"),
        ]
        output, wall_s, _, others = _measure(command, Path(name), server, lambda _: None)
    scores = [run["score"] for case in json.loads(output)["cases"] for run in case["arms"]["with"]]
    if scores != [1] * trials:
        raise SystemExit(f"claude plugin eval passed {scores.count(1)} of {trials} cases.")
    return wall_s, others


def _measure(
    command: Sequence[str], home: Path, server: ModelServer, watch: Callable[[Meter], None]
) -> tuple[str, float, Meter, float]:
    environment = {
        "PATH": PATH,
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **server.environment(),
    }
    with (home / "stdout").open("w") as stdout, (home / "stderr").open("w") as stderr:
        started, busy, reaped = time.monotonic(), _others_cpu_s(), _reaped_cpu_s()
        process = subprocess.Popen(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        meter = Meter(process.pid)
        try:
            while not _ended(process):
                meter.sample()
                watch(meter)
        finally:
            process.terminate()
        wall_s = time.monotonic() - started
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited {process.returncode}:\n{(home / 'stderr').read_text()[-3000:]}")
    used = max(_reaped_cpu_s() - reaped, sum(meter.cpu_s().values()))  # each misses some processes
    others = max(0, _others_cpu_s() - busy - used) / wall_s / (os.cpu_count() or 1)
    return (home / "stdout").read_text(), wall_s, meter, others


def _ended(process: "subprocess.Popen[bytes]") -> bool:
    try:
        process.wait(_SAMPLE_EVERY_S)
    except subprocess.TimeoutExpired:
        return False
    return True


def _others_cpu_s() -> float:
    machine = psutil.cpu_times()
    return machine.user + machine.nice + machine.system - time.process_time()


def _reaped_cpu_s() -> float:
    return os.times().children_user + os.times().children_system
