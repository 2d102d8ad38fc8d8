"""Writes a user's skill, evals and config for a test."""

import json
from pathlib import Path

import pytest

from skillopt.core.artifact import Artifact
from skillopt.core.errors import InputError
from skillopt.targets.edits import apply_edits
from skillopt.targets.guard import Guard
from skillopt.targets.kinds import find_target
from skillopt.targets.scope import EditScope
from skillopt.targets.skill import SkillTarget
from skillopt.workflows.inputs import load_inputs

SKILL = """\
---
name: triage
description: Finds the cause of an incident. Use when a service is failing.
---

# Triage

## Steps

- Read the logs.
- Name the cause.

## Report

Keep it short.
"""


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def make_skill(evals=None, name="evals.json"):
    """In the current folder."""
    write("triage/SKILL.md", SKILL)
    if evals is not None:
        write(f"triage/evals/{name}", evals)
    return Path("triage")


def read(evals, name="evals.json", **options):
    return load_inputs(make_skill(evals, name), **options)


def refusal_of(call, *args, **options):
    with pytest.raises(InputError) as caught:
        call(*args, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def load_skill(path):
    target, source = find_target(path)
    return target.read(source)[0]


def edited(text, edits):
    """The text of a skill of one file, after the edits."""
    return apply_edits(Artifact("triage", text), edits, EditScope()).text


def refusal(original, parent, candidate, tasks):
    """Of a skill of one file."""
    original, parent, candidate = (Artifact("triage", text) for text in (original, parent, candidate))
    return Guard(SkillTarget(), original, tasks).refusal(parent, candidate)
