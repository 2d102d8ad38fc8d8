"""Packs the user's project for the trials, in a folder that goes when the command ends."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from skillopt.trial.bundles import pack_project
from skillopt.trial.spec import Bundle
from skillopt.workflows.inputs import Inputs


@contextmanager
def bundle_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="skillopt-bundles-") as folder:
        yield Path(folder)


def project_bundle(inputs: Inputs, hidden: Sequence[Path], scratch: Path) -> Bundle | None:
    """Without the artifact, which each trial gets in the version under test."""
    if inputs.project_root is None:
        return None
    if inputs.target.is_folder:
        return pack_project(inputs.project_root, [*hidden, inputs.folder], scratch, skill_name=inputs.artifact.name)
    own = [inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)]
    return pack_project(inputs.project_root, [*hidden, *own], scratch)
