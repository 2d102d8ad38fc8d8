"""The demo: the product's own optimization, on the example, with the model server on loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from skillopt.agents.kinds import AGENTS
from skillopt.config.settings import Goal, RunnerConfig
from skillopt.core.errors import InputError
from skillopt.demo.example import CONFIG_NAME, SKILL_FILES, packaged, write_example
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer, Script
from skillopt.report.terminal import print_optimize
from skillopt.store.store import DEFAULT_STORE
from skillopt.workflows.optimize import optimize

FOLDER_NAME = "skillopt-demo"
# A judgment through litellm takes a fraction of the CPU that starting the Claude CLI does.
OVERRIDES = ("judge.model=anthropic/claude-sonnet-4-6", "farm.judges=1")

_KEPT_VARIABLES = ("PATH", "LANG", "LC_ALL", "TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "TMPDIR", "PYTHONPATH")


def run_demo(out: Path | None, store: Path | None, goal: Goal = "better") -> None:
    folder = (out.parent if out else Path()) / (FOLDER_NAME if goal == "better" else f"{FOLDER_NAME}-{goal}")
    store = store or folder / DEFAULT_STORE
    try:
        skill_dir = write_example(folder, goal)
    except OSError as error:
        raise InputError(f"Cannot write the example to {folder}: {error.strerror}. Pass another --out.") from error
    _say(f"The example is in {folder}. Ray, GEPA, the Claude CLI and its tools are real; the model is scripted.")
    if any((skill_dir / path).read_bytes() != packaged(name).encode() for path, name in SKILL_FILES[goal].items()):
        _say(f"Its skill has been changed. Delete {folder} to start from the original.")
    # A skill that is to be shortened passes its evals, so its agent forgets nothing.
    with scripted_environment(scripted_model if goal == "better" else partial(scripted_model, obeys=1.0)):
        overrides = [*OVERRIDES, *sandbox_overrides()]
        result = optimize(skill_dir, config=folder / CONFIG_NAME, out=out, store=store, overrides=overrides)
    print_optimize(result, store)


@contextmanager
def scripted_environment(script: Script) -> Iterator[ModelServer]:
    """Meanwhile this process has a dummy key and an empty home, so that nothing can find a real credential."""
    before = dict(os.environ)
    with ModelServer(script, keep_requests=False) as server, tempfile.TemporaryDirectory(prefix="skillopt-") as home:
        os.environ.clear()
        os.environ.update({name: before[name] for name in _KEPT_VARIABLES if name in before})
        os.environ.update(server.environment(), HOME=home)
        try:
            yield server
        finally:
            os.environ.clear()
            os.environ.update(before)


def sandbox_overrides() -> list[str]:
    try:
        AGENTS["claude"].requirements(RunnerConfig())["sandbox"]()
    except InputError:
        _say(
            "No sandbox works here, so the demo goes without one: its agent runs only fixed commands. "
            "A real run would stop; `skillopt doctor` names the fix."
        )
        return ["runner.sandbox=none"]
    return []


def _say(text: str) -> None:
    print(text, file=sys.stderr)
