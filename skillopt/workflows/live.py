"""One small trial, its judgment and one reflection, made as a run makes them, for `skillopt doctor --live`."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import Failure
from skillopt.core.text import dollars, shorten
from skillopt.core.trace import to_steps
from skillopt.measure.cells import Arm, Cell, Score, Stage
from skillopt.reflect.proposer import ModelProposer
from skillopt.reflect.replies import ReflectionRecord
from skillopt.search.protocols import ProposalRequest
from skillopt.targets.guard import Guard
from skillopt.workflows.inputs import Inputs, load_inputs
from skillopt.workflows.request import RunRequest
from skillopt.workflows.session import Session, open_session

# With the one request by which an attempt can pass its share, this stays under a dollar.
BUDGET = {"max_usd": 0.7, "trial_usd": 0.3}
_SHOWN = 600

_SKILL = """\
---
name: order-note
description: Writes a short note to a customer about their order. Use when asked for an order note.
---

# Order note

## Steps

- Read the order's file.
- Answer with a note of two sentences that gives the order's number.
"""
_TASK = {
    "name": "order-note",
    "prompt": "Use the order-note skill to write a note about the order in order.txt.",
    "files": ["order.txt"],
    # The skill does not ask for the second, which gives reflection something to mend.
    "expected_findings": ["The note gives the order number 4127", "The note is signed by the support team"],
    "checks": [{"type": "contains", "value": "4127"}],
}


def live_replies(config: Config) -> Iterator[tuple[str, str]]:
    """Each step's name and reply. It uses the config's agent and models, and leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="skillopt-doctor-") as scratch:
        inputs = _example(Path(scratch), config)
        with open_session(RunRequest("optimize", inputs, Path(scratch, "store"), False, False)) as session:
            [score] = session.grid.run([Cell(Arm(inputs.artifact), inputs.tasks[0].name, 0)], Stage(0, "baseline"))
            yield "live trial", _trial(session, score)
            yield "live judgment", _judgment(score)
            yield "live reflection", _reflection(session, inputs, score)
            yield "live cost", "\n".join([dollars(session.summary()["cost_usd"]), *session.progress.warnings])


def _example(folder: Path, config: Config) -> Inputs:
    evals = folder / "order-note" / "evals"
    evals.mkdir(parents=True)
    (evals.parent / "SKILL.md").write_text(_SKILL)
    (evals / "order.txt").write_text("Order 4127: two desk lamps, shipped today.\n")
    task = _TASK if config.judge.enabled else _TASK | {"expected_findings": []}
    (evals / "evals.json").write_text(json.dumps({"skill_name": "order-note", "evals": [task]}))
    settings = config.model_dump(include={"runner", "judge", "quality_dimensions"}, exclude_unset=True) | {
        "skillopt": config.skillopt.model_dump(include={"model", "api_base"}, exclude_unset=True),
        "budget": BUDGET,
        "farm": {"slots": 1},
        "mlflow": {"tracking_uri": "none"},
    }
    return load_inputs(evals.parent, config=Config.model_validate(settings))


def _trial(session: Session, score: Score) -> str:
    result = session.store.trial(score.trial_id)
    assert result, "a grid stops when its only trial is skipped, or fails"
    record, steps = result.record, to_steps(result.trace)
    tools = ", ".join(step.name for step in steps if step.kind == "tool") or "none"
    answer = next((step.output for step in reversed(steps) if step.kind == "answer"), "")
    loaded = "loaded" if record.skill_loaded else "did not load"
    return (
        f"{', '.join(record.models) or 'The agent'} answered ({dollars(record.cost_usd)}). The skill {loaded}. "
        f"Tools: {tools}.\n{shorten(answer, _SHOWN)}"
    )


def _judgment(score: Score) -> str:
    judgment = score.judgment
    assert judgment
    judge = (judgment.model or "The judge") if judgment.dimensions else "Its checks alone"
    lines = [f"{judge} scored it {judgment.quality:.2f} ({dollars(judgment.cost_usd)})."]
    lines += [f"{'Met' if each.met else 'Not met'}: {each.finding}. {each.evidence}" for each in judgment.findings]
    lines += [f"{name} {each.score}: {each.reason}" for name, each in judgment.dimensions.items()]
    return "\n".join(shorten(line, _SHOWN) for line in lines)


def _reflection(session: Session, inputs: Inputs, score: Score) -> str:
    guard, route = Guard(inputs.target, inputs.artifact, inputs.tasks), session.routes["reflection"]
    proposer = ModelProposer(inputs.config, guard, inputs.scope, books=session.books, route=route, epoch="0")
    proposer.propose([ProposalRequest(inputs.artifact, (score,), cycle=1, slot=0)])
    record = session.store.all(ReflectionRecord)[0]
    if record.reflection is None:
        raise InfrastructureError(f"{route.model}: {Failure(record.failure).detail} Try another skillopt.model.")
    lines = [f"{record.model or route.model} answered ({dollars(record.cost_usd)}).", record.reflection.diagnosis]
    lines += [f"Edit: {change.summary}: {change.edit.text}" for change in record.reflection.changes]
    return "\n".join(shorten(line, _SHOWN) for line in lines)
