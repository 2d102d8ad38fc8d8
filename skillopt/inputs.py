"""Everything that a command reads from the user's files, found and validated in one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.config import Config
from skillopt.skill.values import Skill
from skillopt.suite.values import Task


@dataclass(frozen=True)
class Inputs:
    config: Config
    skill: Skill
    skill_dir: Path
    tasks: tuple[Task, ...]
    project_root: Path | None
    answer_key: tuple[Path, ...]  # config and eval files and folders, which no trial may see
    warnings: tuple[str, ...]


def load_inputs(
    skill_dir: Path | None = None,
    *,
    config: Path | Config | None = None,
    evals: Path | None = None,
    project_root: Path | None = None,
    overrides: Sequence[str] = (),
    allow_missing_fixtures: bool = False,
) -> Inputs:
    raise NotImplementedError
