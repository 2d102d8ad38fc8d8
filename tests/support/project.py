"""A tiny skill with one gap, a scripted model that acts on it, and ways to run the real commands."""

import hashlib
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import yaml

from skillopt.demo.server import Step
from tests.support import shared_ray

SKILL = """\
---
name: greeter
description: Writes short greetings to customers. Use when asked to greet someone.
---

# Greeter

## Steps

- Say hello.
"""
RULE = "- Close every message politely."
SIGN_OFF = "Kind regards"
FINDING = f"The greeting ends with {SIGN_OFF}"
DIMENSIONS = ("task_completion", "correctness", "reasoning_quality", "tool_mastery", "efficiency", "communication")


def role(request):
    title = (request.schema or {}).get("title")
    return {None: "agent", "Grades": "judge", "Reflection": "reflection"}.get(title, "probe")


def script(request):
    return {"agent": agent, "judge": judge, "reflection": reflector, "probe": answer_probe}[role(request)](request)


def agent(request):
    """Signs off only if the skill tells it to, and chats in some sessions."""
    if request.turn == 0 and "greeter" in request.system + request.text:
        return Step(tool="Skill", input={"skill": "greeter"})
    chatty = hashlib.sha256(request.session_id.encode()).digest()[0] % 2
    return "Hello." + " Lovely weather." * chatty + f" {SIGN_OFF}." * (RULE in request.text)


def judge(request):
    answer = request.text.rpartition('what="final answer">')[2]
    met = SIGN_OFF in answer
    scores = dict.fromkeys(DIMENSIONS, 4) | {"correctness": 5 if met else 1, "task_completion": 5 if met else 2}
    scores["efficiency"] -= "weather" in answer
    numbers = re.findall(r'what="expected finding (\d+)"', request.text)
    return Step(
        data={
            "findings": [{"number": int(number), "met": met, "evidence": "See the last words."} for number in numbers],
            "dimensions": [{"name": name, "score": score, "reason": "Scripted."} for name, score in scores.items()],
        }
    )


def reflector(request):
    change = {
        "evidence": "No answer has a closing.",
        "hypothesis": "A closing rule lifts correctness by removing abrupt endings.",
        "dimension": "correctness",
        "summary": "Add a closing rule",
        "edit": {"op": "insert_after", "target": "- Say hello.", "text": RULE},
    }
    return Step(data={"diagnosis": "The closing is missing.", "changes": [] if RULE in request.text else [change]})


def answer_probe(request):
    samples = {"boolean": True, "string": "ok", "integer": 1}
    return Step(data={name: samples[found["type"]] for name, found in request.schema["properties"].items()})


@dataclass
class Project:
    """A folder holding `greeter/` with its evals, and `config.yaml`."""

    root: Path
    env: dict = field(default_factory=dict)

    @property
    def skill(self):
        return self.root / "greeter"

    @property
    def out(self):
        return self.root / "greeter_Optimized"

    @property
    def store(self):
        return self.root / ".skillopt"

    def benchmark(self):
        return json.loads((self.out / "benchmark.json").read_text())

    def start(self, *command, **options):
        env = os.environ | self.env
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen([*map(str, command)], cwd=self.root, env=env, text=True, **pipes | options)

    def run(self, *command, expect=0):
        """As in `run("skillopt", "eval", "greeter")`. `expect=None` accepts any exit code."""
        with self.start(*command) as process:
            try:
                stdout, stderr = process.communicate()
            except BaseException:
                process.kill()
                raise
        assert expect in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def json(self, *command, expect=0):
        return json.loads(self.run(*command, "--json", expect=expect).stdout)


def make_project(root, server=None, *, tasks=2, judged=False, settings=None, own_ray=False):
    """Without `judged`, a check alone grades each task, which halves the CLI calls."""
    (root / "greeter" / "evals").mkdir(parents=True)
    (root / "greeter" / "SKILL.md").write_text(SKILL)
    criteria = {"expected_findings": [FINDING]} if judged else {"checks": [{"type": "contains", "value": SIGN_OFF}]}
    evals = [{"name": f"greet-{n}", "prompt": f"Greet customer number {n}.", **criteria} for n in range(tasks)]
    (root / "greeter" / "evals" / "evals.json").write_text(json.dumps({"skill_name": "greeter", "evals": evals}))
    config = {
        "skill": "greeter",
        "farm": {"slots": 2},
        "mlflow": {"tracking_uri": "none"},
        "runner": {"sandbox": "auto" if has_sandbox() else "none"},
        **({} if judged else {"judge": {"model": "none"}}),
    }
    for section, values in (settings or {}).items():
        config[section] = config.get(section, {}) | values if isinstance(values, dict) else values
    (root / "config.yaml").write_text(yaml.safe_dump(config))
    return Project(root, served_by(server, own_ray=own_ray) if server else {})


def served_by(server, *, own_ray=False):
    """The variables of a command that runs trials."""
    return server.environment() | ({} if own_ray else shared_ray.environment())


def has_sandbox():
    try:
        trial = ["bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "socat", "-V"]
        return subprocess.run(trial, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def descendants(process):
    """Take these while the command runs: once it is dead, nothing leads to the processes that it left."""
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if running(process)]


def assert_all_end(processes):
    try:
        wait_until(lambda: not alive(processes), "processes to end", seconds=60)
    except AssertionError:
        left = alive(processes)
        names = [" ".join(process.cmdline())[:120] for process in left]
        for process in left:
            process.kill()
        raise AssertionError(f"left running: {names}") from None


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}
