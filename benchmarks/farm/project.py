"""What a large project root costs: bytes sent to each node, and the time to get a clean workspace."""

import json
import random
import shlex
import statistics
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.farm.arms import PATH, STAND_IN, eval_command, require_all_passed, run_skillopt
from benchmarks.farm.workload import write_skill
from skillopt.demo.server import ModelServer, sequence

NAMESPACES = Path(__file__).parents[2] / "cluster" / "namespaces.sh"
FILES = 2000
_CASES = 24


def measure_project(megabytes: int, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as name:
        folder = Path(name)
        skill = write_skill(folder, _CASES)
        _write_project(folder / "project", megabytes, seed)
        with ModelServer(sequence("The stand-in never asks.")) as server:
            settings = {**STAND_IN, "project_root": str(folder / "project"), "farm.slots": 1}
            starts = [record.started_at for record in run_skillopt(skill, server, _CASES, settings).records]
        # With one slot, all that happens between two trials lies between their starts.
        gaps = [later - earlier for earlier, later in pairwise(starts)]
        return {
            "agent": "stand-in",
            "megabytes": megabytes,
            "files": FILES,
            "first_workspace_and_trial_s": gaps[0],
            "reset_and_trial_s": {"median": statistics.median(gaps[1:]), "longest": max(gaps[1:])},
            "cluster": _on_cluster(folder, megabytes),
        }


def _write_project(root: Path, megabytes: int, seed: int) -> None:
    draw = random.Random(seed)
    for number in range(FILES):
        path = root / f"part-{number % 40}" / f"{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(draw.randbytes(megabytes * 10**6 // FILES))  # random, so that compression hides nothing
    (root / "notes.txt").write_text("The stand-in changes this file.\n")


def _on_cluster(folder: Path, megabytes: int) -> dict[str, Any]:
    """Counts the bytes on each worker's link, in a cluster whose nodes share no disk."""
    if subprocess.run(["sh", "-c", "unshare --net --pid --mount --fork true"], capture_output=True).returncode:
        return {"skipped": "needs root, to make network namespaces"}
    on_head = [str(NAMESPACES), "on", "head"]
    command = eval_command("/tmp/cases", "/tmp/store", {**STAND_IN, "project_root": "/tmp/project"})
    variables = ["RAY_ADDRESS=auto", "ANTHROPIC_API_KEY=sk-dummy-benchmark-0123456789", "SKILLOPT_CLAUDE=bundled"]
    steps = [
        f"tar -c cases project | {shlex.join([*on_head, 'tar', '-x', '-C', '/tmp'])}",
        f"{shlex.join([*on_head, 'env', *variables, *command])} > report.json",
        "ip -json -stats link > links.json",
    ]
    done = subprocess.run(
        [NAMESPACES, "up", "sh", "-ec", "\n".join(steps)],
        cwd=folder,
        env={"PATH": PATH},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"The run on the cluster failed:\n{done.stderr[-3000:]}")
    require_all_passed(json.loads((folder / "report.json").read_text()), _CASES)
    links = json.loads((folder / "links.json").read_text())
    sent = {link["ifname"]: link["stats64"]["tx"]["bytes"] for link in links if link["ifname"].startswith("to-worker")}
    copies = {link.removeprefix("to-"): size / (megabytes * 1e6) for link, size in sent.items()}
    return {"trials": _CASES, "copies_sent_to": copies}
