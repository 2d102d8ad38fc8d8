"""Writes a user's skill, evals and config for a test."""

import json
from pathlib import Path

import pytest

from skillopt.core.errors import InputError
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
