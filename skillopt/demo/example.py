"""The example: an incident-triage skill, its tasks and their logs."""

import json
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from skillopt.config.settings import Goal

SKILL_NAME = "incident-triage"
CONFIG_NAME = "skillopt.yaml"
_SERVICES = {"references/services.md": "services.md"}
# From each path in the skill to its packaged file.
SKILL_FILES: dict[Goal, dict[str, str]] = {
    "better": {"SKILL.md": "SKILL.md", "references/diagnosis.md": "diagnosis.md", **_SERVICES},
    "shorter": {"SKILL.md": "padded.md", **_SERVICES},
}
_PASSED_INCIDENTS = 4  # the whole suite of the skill that is shortened

_TRIGGER_CASES = (
    ("latency-alert", "A latency alert fired and the site feels slow. Can you take a look?", True, "train"),
    ("job-ad", "Draft a job advert for an incident manager.", False, "train"),
    ("site-down", "The shop is down and errors are piling up. Help!", True, "test"),
    ("rename-variable", "What is a clearer name for a variable called tmp2?", False, "test"),
)


@dataclass(frozen=True)
class Incident:
    name: str
    prompt: str
    path: list[str]
    fault: str
    split: str
    change: str = ""
    loud: bool = False
    rotated: bool = False
    checks: list[dict[str, str]] = field(default_factory=list)

    @property
    def start(self) -> datetime:
        return datetime(2026, 3, 1) + timedelta(minutes=random.Random(self.name).randrange(40_000))

    @property
    def change_id(self) -> str:
        return f"chg-{random.Random(self.name).randrange(1000, 9000)}"


def write_example(folder: Path, goal: Goal = "better") -> Path:
    """Writes the skill and its config into `folder` and returns the skill's folder. No file is overwritten."""
    for name, text in _example_files(goal).items():
        path = folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    return folder / SKILL_NAME


def packaged(name: str) -> str:
    return (files("skillopt.demo") / "files" / name).read_text(encoding="utf-8")


def _example_files(goal: Goal) -> dict[str, str]:
    incidents = [Incident(**entry) for entry in yaml.safe_load(packaged("incidents.yaml"))]
    triggers = [dict(zip(("name", "prompt", "should_trigger", "split"), case, strict=True)) for case in _TRIGGER_CASES]
    if goal == "shorter":
        incidents, triggers = incidents[:_PASSED_INCIDENTS], []
    suite = {"skill_name": SKILL_NAME, "evals": [*map(_task, incidents), *triggers]}
    logs = {
        f"{SKILL_NAME}/evals/fixtures/{incident.name}/{name}": text
        for incident in incidents
        for name, text in _logs(incident).items()
    }
    return logs | {
        CONFIG_NAME: packaged("shorter.yaml" if goal == "shorter" else CONFIG_NAME),
        **{f"{SKILL_NAME}/{path}": packaged(name) for path, name in SKILL_FILES[goal].items()},
        f"{SKILL_NAME}/evals/evals.json": json.dumps(suite, indent=2) + "\n",
    }


def _task(incident: Incident) -> dict[str, Any]:
    cause = incident.path[0]
    row = next(line for line in packaged("services.md").splitlines() if line.startswith(f"| {cause} |"))
    return {
        "name": incident.name,
        "prompt": f"{incident.prompt} The logs are in logs/.",
        "expected_findings": [
            f"Names {cause} as the root cause.",
            f"Says that the incident started at {incident.start:%H:%M} UTC.",
            f"Blames change {incident.change_id} and advises a rollback."
            if incident.change
            else "Rules out a recent change as the trigger.",
            f"Escalates to the owner, {row.split()[-2]}.",
        ],
        "checks": incident.checks,
        "split": incident.split,
        "files": [{"path": "logs", "source": f"evals/fixtures/{incident.name}"}],
    }


def _logs(incident: Incident) -> dict[str, str]:
    rng = random.Random(incident.name)
    logs = {"changes.txt": _changes(incident)}
    for depth, service in enumerate(incident.path):
        message = f"call to {incident.path[depth - 1]} failed after 3 attempts" if depth else incident.fault
        count = 4 + 3 * depth if depth or not incident.loud else 12
        events = [(depth * 70 + index * 100 + rng.randrange(20), "ERROR", message) for index in range(count)]
        events += [(rng.randrange(-900, 0), "INFO", f"served {rng.randrange(200, 900)} requests") for _ in range(4)]
        events.append((rng.randrange(-900, 0), "WARN", f"slow request, {rng.randrange(800, 1500)} ms"))
        for second, level, text in sorted(events):
            name = f"{service}.log.1" if incident.rotated and not depth and second < 200 else f"{service}.log"
            logs[name] = logs.get(name, "") + _line(incident, second, f"{level} {service} {text}")
    return logs


def _changes(incident: Incident) -> str:
    """Beside the change to blame, if there is one, are an old change and an unrelated one."""
    cause = incident.path[0]
    return "".join(
        [
            _line(incident, -3 * 86_400, f"chg-0412 {cause} routine base image update"),
            _line(incident, -420, f"{incident.change_id} {cause} {incident.change}") if incident.change else "",
            _line(incident, -120, "chg-9377 docs-site deploy v12.0.1"),
        ]
    )


def _line(incident: Incident, second: int, text: str) -> str:
    return f"{incident.start + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ} {text}\n"
