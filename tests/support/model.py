"""Helpers for tests that call a model in this process."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from skillopt.config.settings import DEFAULT_DIMENSIONS
from skillopt.core.trace import to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.demo.server import ModelServer, Step
from skillopt.models import model as llm

CLI = "claude-cli/sonnet"
OPENAI = "openai/gpt-4o"
ANTHROPIC = "anthropic/claude-sonnet-4-6"


@contextmanager
def serving(script):
    """Sends this process's model calls to the script, with no pause between retries."""
    with (
        ModelServer(script) as server,
        patch.dict(os.environ, server.environment()),
        patch.object(llm, "RETRY_WAITS_S", (0.001, 0.002, 0.003, 0.004)),
    ):
        yield server


def in_turn(*steps):
    """Each request gets the next step, and the last step answers all that follow."""
    waiting = list(steps)
    return lambda _request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def grades(*met, names=DEFAULT_DIMENSIONS, score=4, **scores):
    return Step(
        data={
            "findings": [{"number": n, "evidence": f"evidence {n}", "met": found} for n, found in enumerate(met, 1)],
            "dimensions": [{"name": name, "reason": f"why {name}", "score": scores.get(name, score)} for name in names],
        }
    )


def trial(*steps, trial_id="a" * 32, status="completed", **record):
    return TrialResult(TrialRecord(trial_id=trial_id, status=status, **record), to_table(steps))
