"""The arguments that the workflows share, as a program may pass them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.store.store import DEFAULT_STORE
from skillopt.workflows.inputs import Inputs, load_inputs
from skillopt.workflows.versions.writing import finish_interrupted


def as_path(path: Path | str | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def as_list(settings: Sequence[str]) -> list[str]:
    return [settings] if isinstance(settings, str) else list(settings)


@dataclass(frozen=True)
class Arguments:
    config: Path | str | Config | None = None
    evals: Path | str | None = None
    project_root: Path | str | None = None
    overrides: Sequence[str] = ()
    store: Path | str | None = None
    cases: Sequence[str] = ()
    skip_broken: bool = False
    config_file: Path | None = None  # where a `config` that is no path once came from

    def read(
        self,
        path: Path | str | None,
        more: Sequence[str] = (),
        *,
        allow_no_tasks: bool = False,
        allow_broken_tasks: bool = False,
    ) -> Inputs:
        """`more` holds further overrides."""
        finish_interrupted(as_path(self.store) or DEFAULT_STORE)
        return load_inputs(
            as_path(path),
            config=self.config if isinstance(self.config, Config) else as_path(self.config),
            evals=as_path(self.evals),
            project_root=as_path(self.project_root),
            overrides=[*as_list(self.overrides), *more],
            allow_missing_fixtures=allow_broken_tasks,
            allow_no_tasks=allow_no_tasks,
            cases=as_list(self.cases),
            skip_broken=self.skip_broken,
            config_file=self.config_file,
        )
