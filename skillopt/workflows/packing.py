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
    left_out = [*hidden, *_artifact_paths(inputs)]
    return pack_project(inputs.project_root, left_out, scratch, _skill_name(inputs), inputs.is_saved_result)


def require_packable(inputs: Inputs, *hidden: Path | None) -> None:
    """Refuses what packing would, for a command that packs nothing."""
    runners = filter(None, (inputs.config.runner, inputs.other_runner))
    if inputs.project_root and any(AGENTS[runner.agent].abilities.workspace for runner in runners):
        left_out = [*filter(None, hidden), *inputs.answer_key, *_artifact_paths(inputs)]
        project_files(inputs.project_root, left_out, _skill_name(inputs))


def _artifact_paths(inputs: Inputs) -> list[Path]:
    """Left out of the project, since each trial gets the artifact in the version under test."""
    if inputs.target.is_folder:
        return [inputs.folder]
    return [inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)]


def _skill_name(inputs: Inputs) -> str | None:
    return inputs.artifact.name if inputs.target.is_folder else None
