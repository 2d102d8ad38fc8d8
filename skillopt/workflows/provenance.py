"""Records where a command found its inputs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from skillopt.config.file import load_config
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.measure.keys import TrialContext
from skillopt.store.records import Provenance, without_secrets
from skillopt.workflows.request import RunRequest


def provenance_of(request: RunRequest, context: TrialContext, earlier: Provenance | None) -> Provenance:
    """A comparison that is repeated without --out keeps the folder that it had."""
    inputs = request.inputs
    other = inputs.other_runner and without_secrets(Config(runner=inputs.other_runner)).runner
    return Provenance(
        source=inputs.source,
        config_file=_absolute(inputs.config_file),
        file_settings=settings_in(inputs.config_file),
        evals=_absolute(inputs.named_evals),
        project_root=inputs.project_root,
        sides=[side.absolute() for side in request.sides],
        other_runner=other,
        out=_absolute(request.out) or (earlier.out if earlier else None),
        tasks={task.name: task.digest for task in inputs.tasks},
        surroundings=context.surroundings,
    )


def settings_in(config_file: Path | None) -> dict[str, Any]:
    with suppress(InputError):  # it may be valid only with the command's --set
        return given_settings(load_config(config_file))
    return {}


def given_settings(config: Config) -> dict[str, Any]:
    """Those that are not left to their defaults."""
    given = _dotted(config.model_dump(mode="json", exclude_unset=True))
    return {key: value for key, value in all_settings(config).items() if key in given}


def all_settings(config: Config) -> dict[str, Any]:
    """By dotted key, and without secrets."""
    return _dotted(without_secrets(config).model_dump(mode="json"))


def _dotted(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, section in settings.items():
        if isinstance(section, dict) and name != "quality_dimensions":
            flat |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            flat[name] = section
    return flat


def _absolute(path: Path | None) -> Path | None:
    return path.absolute() if path else None
