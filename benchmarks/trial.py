"""What one trial costs apart from the Claude CLI: `python -m benchmarks.trial`. The model is scripted."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath
from statistics import median

from skillopt.agents.kinds import prepare_agent
from skillopt.config.settings import Config
from skillopt.demo.server import ModelServer, Step, sequence
from skillopt.trial.spec import TrialSpec
from skillopt.trial.workspace import Placement, Workspace

REPEATS = 15
SKILL = "---\nname: greet\ndescription: Greets people.\n---\nGreet in French.\n"
PLACEMENT = Placement(PurePosixPath(".claude/skills/greet/SKILL.md"), (PurePosixPath(".claude/skills/greet"),))
PROJECT_FILES, FILE_BYTES = 5000, 40_000


def serve(pipe: Connection) -> None:
    load, write = Step(tool="Skill", input={"skill": "greet"}), Step(tool="Bash", input={"command": "echo hi > a"})
    with ModelServer(sequence(load, write, "Bonjour"), keep_requests=False) as server:
        pipe.send(server.environment())
        pipe.recv()


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def median_ms(clock: Callable[[], float], work: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        before = clock()
        work()
        times.append(clock() - before)
    return round(median(times) * 1000, 1)


def spec(project: str | None = None) -> TrialSpec:
    return TrialSpec(uuid.uuid4().hex, "Say hello.", "greet", SKILL, project=project)


def trial_costs(folder: Path) -> dict[str, float]:
    def run() -> None:
        record = runner.run(spec(), {}, lambda: False).record
        if record.status != "completed":
            sys.exit(record.detail)

    with closing(prepare_agent(Config(), []).open(folder / "runner")) as runner:
        own = median_ms(time.process_time, run)
    workspace = Workspace(folder / "empty", folder / "empty-objects")
    return {
        "runner_cpu_ms": own,
        "git_cpu_ms": median_ms(children_cpu, lambda: workspace.prepare(spec(), {}, PLACEMENT)),
    }


def reset_costs(folder: Path) -> dict[str, float]:
    for number in range(PROJECT_FILES):
        path = folder / "project" / f"d{number % 250}" / f"f{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(FILE_BYTES))
    workspace = Workspace(folder / "workspace", folder / "objects")

    def prepare() -> None:
        workspace.prepare(spec("project"), {"project": folder / "project"}, PLACEMENT)

    def change_and_reset() -> None:
        for path in (workspace.path / "d0").iterdir():
            path.write_text("changed")
        list(workspace.changes())
        prepare()

    def cpu() -> float:
        return time.process_time() + children_cpu()

    return {
        "first_fill_200mb_cpu_ms": median_ms(cpu, prepare, repeats=1),
        "reset_200mb_cpu_ms": median_ms(cpu, change_and_reset, repeats=5),
        "reset_200mb_wall_ms": median_ms(time.perf_counter, change_and_reset, repeats=5),
    }


def import_costs() -> dict[str, float]:
    def cost(module: str) -> float:
        return median_ms(children_cpu, lambda: subprocess.run([sys.executable, "-c", f"import {module}"]), repeats=5)

    return {
        "import_cpu_ms": cost("skillopt.agents.claude.runner"),
        "of_it_pyarrow_pydantic_ms": cost("pyarrow, pydantic.main"),
    }


def main() -> None:
    kept = {"PATH": os.environ.get("PATH", os.defpath)}
    ours, theirs = multiprocessing.Pipe()
    with tempfile.TemporaryDirectory(prefix="skillopt-bench-") as name:
        os.environ.clear()
        os.environ.update(kept, HOME=name)
        multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
        os.environ.update(ours.recv())
        folder = Path(name).resolve()
        print(json.dumps({"model": "scripted"} | trial_costs(folder) | reset_costs(folder) | import_costs(), indent=2))


if __name__ == "__main__":
    main()
