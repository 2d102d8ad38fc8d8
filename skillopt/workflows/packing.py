"""Packs the user's project for the trials, in a folder that goes when the command ends."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from skillopt.agents.kinds import AGENTS
from skillopt.farm.scratch import Scratch
from skillopt.trial.bundles import pack_project
from skillopt.trial.project import project_files
from skillopt.trial.spec import Bundle
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.result_files import earlier_results


@contextmanager
def bundle_folder() -> Iterator[Path]:
    scratch = Scratch(Path(tempfile.gettempdir()), f"bundles-{secrets.token_hex(6)}")
    try:
        scratch.sweep()
        yield scratch.path
    finally:
        scratch.release()


def project_bundle(inputs: Inputs, hidden: Sequence[Path], scratch: Path) -> Bundle | None:
    if inputs.project_root is None:
        return None
    return pack_project(inputs.project_root, [*hidden, *_left_out(inputs, inputs.project_root)], scratch, _name(inputs))


def require_packable(inputs: Inputs, *hidden: Path | None) -> None:
    """Refuses what packing would, for a command that packs nothing."""
    runners = filter(None, (inputs.config.runner, inputs.other_runner))
    if inputs.project_root and any(AGENTS[runner.agent].abilities.workspace for runner in runners):
        left_out = [*filter(None, hidden), *inputs.answer_key, *_left_out(inputs, inputs.project_root)]
        project_files(inputs.project_root, left_out, _name(inputs))


def _left_out(inputs: Inputs, root: Path) -> list[Path]:
    """The artifact, which each trial gets in the version under test, and what `--out .` left, which holds answers."""
    files = [inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)]
    return [*([inputs.folder] if inputs.target.is_folder else files), *earlier_results(root)]


def _name(inputs: Inputs) -> str | None:
    return inputs.artifact.name if inputs.target.is_folder else None
