"""The settings of a top-up: the run's own, with the secrets that the store does not keep."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillopt.config.file import load_config
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.structured import canonical
from skillopt.core.text import shorten, some
from skillopt.store.records import RunRecord
from skillopt.workflows.provenance import all_settings, given_settings, settings_in

# These say where and how fast trials happen, so they may follow the config file.
_PLACES = ("runner.api_base", "judge.api_base", "farm.", "mlflow.")
_DECIDING = ("runner.", "judge.", "scoring.checks_weight", "quality_dimensions", "optimization.trial_timeout")
# The first three are checked by their effect on a trial's key, and the last changes no result.
_NOT_COMPARED = ("runner.mounts", "runner.mcp_config", "runner.sandbox", "runner.may_lack")


@dataclass(frozen=True)
class Today:
    """What the run's config file and this command's --set say now."""

    config: Config
    changed: frozenset[str]  # the keys that they give otherwise than the file did then

    def restore(self, stored: Config) -> Config:
        settings, now = stored.model_dump(), self.config.model_dump()
        public, public_now = all_settings(stored), all_settings(self.config)
        for key in public:
            if key.startswith(_PLACES) and (key in self.changed or public[key] == public_now[key]):
                section, _, name = key.partition(".")
                settings[section][name] = now[section][name]  # with any login in an address
        settings["runner"]["env"] = {name: self.config.runner.env.get(name) for name in stored.runner.env}
        return Config.model_validate(settings)


def read_today(run: RunRecord, config_file: Path | None, overrides: Sequence[str]) -> Today:
    """Refuses another agent or judge than the run's."""
    for override in overrides:
        if not canonical(override).startswith((*_PLACES, *_DECIDING)):
            raise InputError(f"--set {override}: a top-up takes that from run {run.run_id}, and its cap from --more.")
    config = load_config(config_file, overrides)
    before = run.provenance.file_settings if run.provenance else settings_in(config_file)
    given, then, now = given_settings(config), all_settings(run.config), all_settings(config)
    changed = frozenset(key for key in now if given.get(key) != before.get(key))
    deciding = (key for key in sorted(changed) if key.startswith(_DECIDING) and not key.startswith(_PLACES))
    if differing := [key for key in deciding if now[key] != then[key] and key not in _NOT_COMPARED]:
        key = differing[0]
        raise InputError(
            f"The agent or judge is not that of run {run.run_id}: {some(differing)} changed, and runs of two kinds "
            f"cannot be added up. The run had {key}={_shown(then[key])}, and it is now {_shown(now[key])}. Put that "
            f"back{f' in {config_file}' if config_file else ''}, or pass it with --set."
        )
    return Today(config, changed)


def _shown(value: Any) -> str:
    return shorten(value if isinstance(value, str) else json.dumps(value), 200)
