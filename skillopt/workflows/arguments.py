"""The arguments that the workflows share, as a program may pass them."""

from collections.abc import Sequence
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.workflows.inputs import Inputs, load_inputs


def as_path(path: Path | str | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def read_inputs(
    skill_dir: Path | str | None,
    config: Path | str | Config | None,
    evals: Path | str | None,
    project_root: Path | str | None,
    overrides: Sequence[str],
) -> Inputs:
    return load_inputs(
        as_path(skill_dir),
        config=config if isinstance(config, Config) else as_path(config),
        evals=as_path(evals),
        project_root=as_path(project_root),
        overrides=[overrides] if isinstance(overrides, str) else overrides,
    )
