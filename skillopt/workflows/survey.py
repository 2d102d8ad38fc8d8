"""Checks every skill of a plugin or a repository. One that cannot be read does not hide the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skillopt.config.file import find_config, load_config
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.folders import is_within, real
from skillopt.core.problems import Problem
from skillopt.core.text import some
from skillopt.suite.listing import SkillListing, list_skills
from skillopt.suite.selection import matching
from skillopt.targets.skill import skill_entries
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.readiness import SkillReadiness, readiness_of, refusal


@dataclass(frozen=True)
class Surveyed:
    path: Path
    outcome: SkillReadiness | Problem  # the second: why it cannot be read

    @property
    def readiness(self) -> SkillReadiness | None:
        return self.outcome if isinstance(self.outcome, SkillReadiness) else None

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.outcome.problems if isinstance(self.outcome, SkillReadiness) else (self.outcome,)

    @property
    def is_ready(self) -> bool:
        return self.readiness is not None and self.readiness.is_ready

    @property
    def task_count(self) -> int:
        return len(self.readiness.inputs.tasks) if self.readiness else 0

    @property
    def lacks_evals(self) -> bool:
        return self.readiness is not None and not self.readiness.inputs.tasks


@dataclass(frozen=True)
class Survey:
    skills: tuple[Surveyed, ...]
    warnings: tuple[str, ...]  # those that concern no one skill

    @property
    def totals(self) -> dict[str, int]:
        skills = self.skills
        return {
            "skills": len(skills),
            "with_evals": sum(each.task_count > 0 for each in skills),
            "without_evals": sum(each.lacks_evals for each in skills),
            "unreadable": sum(each.readiness is None for each in skills),
            "ready": sum(each.is_ready for each in skills),
            "tasks": sum(each.task_count for each in skills),
        }


def survey(paths: Sequence[Path], arguments: Arguments) -> Survey | None:
    """None if the arguments name a single skill or file, or nothing that holds skills."""
    if len(paths) == 1 and not _may_hold_skills(paths[0]):
        return None
    settings = _settings(arguments, skill_given=bool(paths))
    if not paths and (settings.skill or not _may_hold_skills(Path())):
        return None
    listings = [list_skills(each) if _may_hold_skills(each) else SkillListing((each,)) for each in paths or [Path()]]
    if not any(listing.skills for listing in listings) and len(listings) == 1:
        return None
    found = {
        real(skill): skill
        for path, listing in zip(paths or [Path()], listings, strict=True)
        for skill in listing.skills or [path]
    }
    if len(found) > 1 and (arguments.evals or settings.evals or settings.task_suite):
        raise InputError(
            "--evals, and a config's `evals` and `task_suite`, give the tasks of one skill, "
            f"but here are {len(found)}; name its folder, as in `skillopt check {next(iter(found.values()))}`"
        )
    if arguments.cases:
        return Survey(tuple(_with_cases(list(found.values()), arguments)), ())
    skills = tuple(_surveyed(path, arguments) for path in found.values())
    return Survey(skills, tuple(warning for listing in listings for warning in _overlooked(listing, skills)))


def _may_hold_skills(path: Path) -> bool:
    return path.is_dir() and not skill_entries(path)


def _settings(arguments: Arguments, *, skill_given: bool) -> Config:
    """A slip in these is raised once, and not blamed on each skill."""
    given = arguments.config if isinstance(arguments.config, Config) else as_path(arguments.config)
    return load_config(given or find_config(skill_given=skill_given)[0], arguments.overrides)


def _surveyed(path: Path, arguments: Arguments) -> Surveyed:
    try:
        return Surveyed(path, readiness_of(path, arguments))
    except InputError as error:
        return Surveyed(path, refusal(error))
    except OSError as error:
        return Surveyed(path, Problem(f"{error.filename}: {error.strerror}", "make it readable", stops=True))


def _with_cases(paths: Sequence[Path], arguments: Arguments) -> Iterator[Surveyed]:
    """Leaves out the skills that are known to have no such task."""
    matched: set[str] = set()
    for path in paths:
        globs = list(arguments.cases)
        with suppress(InputError, OSError):  # which `_surveyed` reports
            tasks = replace(arguments, cases=()).read(path, allow_no_tasks=True, allow_broken_tasks=True).tasks
            globs = [glob for glob in globs if matching([task.name for task in tasks], glob)]
            matched.update(globs)
        if globs:
            yield _surveyed(path, replace(arguments, cases=globs))
    if unmatched := [glob for glob in arguments.cases if glob not in matched]:
        raise InputError(f"--case {unmatched[0]} matches no task of any skill; `skillopt check --json` lists them")


def _overlooked(listing: SkillListing, skills: Sequence[Surveyed]) -> Iterator[str]:
    if listing.stopped_at:
        yield f"the search for skills stopped at {listing.stopped_at}: too many folders; name one that holds skills"
    read = {real(source) for each in skills if each.readiness for source in each.readiness.inputs.eval_sources}
    suites = {real(each.readiness.inputs.evals) for each in skills if each.readiness and each.readiness.inputs.evals}
    unreadable = [each for each in skills if each.readiness is None]
    unclaimed = [
        file
        for file in listing.eval_files
        if not is_within(real(file), [*read, *suites, *(real(each.path) for each in unreadable)])
        and not any(str(file) in each.problems[0].cause for each in unreadable)
    ]
    if unclaimed:
        yield f"no skill was matched with {some(map(str, unclaimed))}; to use one, pass its skill's folder and --evals"
    accounted = [*read, *map(real, unclaimed)]
    unread = [
        str(folder)
        for folder in listing.eval_folders
        if not any(each.is_relative_to(real(folder)) for each in accounted)
        and not any(real(folder).is_relative_to(real(each.path)) for each in unreadable)
    ]
    if unread:
        yield (
            f"no cases were read from {some(unread)}; if they are for a skill, pass its folder and --evals, "
            "or write them as evals/evals.json in its folder, with a `prompt` each"
        )
