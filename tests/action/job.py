"""Takes the steps of action.yml as GitHub's runner would. Its scripts run for real, and the cache is a folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
REPOSITORY = "our/skills"
_TOKENS = re.compile(r"'[^']*'|[a-z][\w.-]*(?:\(\))?|&&|\|\||!(?!=)")


@dataclass
class Job:
    work_tree: Path
    folder: Path  # the runner's own; jobs that share it share the cache
    inputs: dict = field(default_factory=dict)
    github: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)

    def __post_init__(self):
        self.temp, self.cache = self.folder / "temp", self.folder / "cache"
        shutil.rmtree(self.temp, ignore_errors=True)
        self.temp.mkdir(parents=True)
        self.log, self.codes, self.environments, self.uploaded = "", {}, {}, []
        github = {
            "action_path": str(ROOT),
            "actor": "maintainer",
            "base_ref": "main",
            "event_name": "pull_request",
            "event.pull_request.head.repo.full_name": REPOSITORY,
            "event.pull_request.head.sha": "c0ffee" * 6 + "c0ff",
            "event.pull_request.number": "7",
            "repository": REPOSITORY,
            "run_attempt": "1",
            "run_id": "1",
            "server_url": "https://github.example",
            "token": "dummy-github-token",
        } | self.github
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | self.inputs
        self.values = {"always()": True, "cancelled()": False}
        for context, values in (("github", github), ("inputs", inputs)):
            self.values |= {f"{context}.{name}": value for name, value in values.items()}

    @property
    def passed(self):
        return not any(self.codes.values())

    @property
    def summary(self):
        return (self.temp / "summary").read_text()

    def output(self, name):
        return self._filled(ACTION["outputs"][name]["value"])

    def run(self, meanwhile=lambda step, process: None):
        for step in STEPS:
            condition = step.get("if", "'yes'")
            if self._value(condition) and (self.passed or "()" in condition):
                if "uses" in step:
                    self._stand_in(step)
                elif step.get("id") == "install":  # that needs a package index
                    (self.temp / "skillopt" / "venv").symlink_to(sys.prefix)
                elif step.get("id") != "sandbox":  # that changes the machine
                    self.run_step(step, meanwhile)
        return self

    def run_step(self, step, meanwhile=lambda step, process: None):
        (outputs := self.temp / "outputs").write_text("")
        env = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
        env |= {
            name.upper().replace(".", "_"): value
            for name, value in self.values.items()
            if re.fullmatch(r"github\.(?!token)\w+", name)
        }
        env |= {"GITHUB_OUTPUT": str(outputs), "GITHUB_STEP_SUMMARY": str(self.temp / "summary")}
        env |= {"RUNNER_OS": "Linux", "RUNNER_TEMP": str(self.temp), "RUNNER_ENVIRONMENT": "github-hosted"}
        env |= self.env | {name: self._filled(value) for name, value in step.get("env", {}).items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=self.work_tree, env=env, text=True, **pipes) as process:
            meanwhile(step, process)
            self.log += process.communicate()[0]
        self.codes[step["name"]], self.environments[step["name"]] = process.returncode, json.dumps(env)
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            self.values[f"steps.{step['id']}.outputs.{name}"] = value

    def _stand_in(self, step):
        action, path = step["uses"].partition("@")[0], Path(self._filled(step["with"].get("path", "")))
        if action == "actions/cache/restore" and self.cache.exists():
            shutil.copytree(self.cache, path)
        elif action == "actions/cache/save" and path.exists():
            shutil.rmtree(self.cache, ignore_errors=True)
            shutil.copytree(path, self.cache)
        elif action == "actions/upload-artifact":
            self.uploaded = sorted(file.name for file in path.iterdir())

    def _filled(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: self._value(found[1]), text)

    def _value(self, expression):
        def in_python(found):
            operator = {"&&": " and ", "||": " or ", "!": " not "}.get(found[0])
            return operator or (found[0] if found[0][0] == "'" else repr(self.values.get(found[0], "")))

        return eval(f"({_TOKENS.sub(in_python, expression)})")


def step_of(step_id):
    return next(step for step in STEPS if step.get("id") == step_id)
