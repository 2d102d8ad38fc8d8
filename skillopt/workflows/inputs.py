"""Everything that a command reads from the user's files, found and validated in one place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillopt.agents.kinds import AGENTS, require_abilities, unread_settings
from skillopt.config.file import find_config, load_config
from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.artifact import SKILL_ENTRY, Artifact
from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.folders import is_within, named_folder, real
from skillopt.core.problems import Problem
from skillopt.core.results import SkippedTask
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.suite.answers import SavedResults
from skillopt.suite.discovery import discover_evals, folders_of_layout, trigger_sets_beside
from skillopt.suite.load import build_suite
from skillopt.suite.places import Places
from skillopt.suite.plugin_eval import CASE_FILES
from skillopt.suite.selection import chosen, runnable
from skillopt.suite.sources import Sources, find_evals, read_sources
from skillopt.targets.kinds import find_target
from skillopt.targets.scope import EditScope, edit_scope, scope_warnings
from skillopt.targets.target import OUTPUT_SUFFIX, Companions, Target
from skillopt.workflows.result_files import earlier_results


@dataclass(frozen=True)
class Inputs:
    config: Config
    target: Target
    source: Path  # the entry file, by an absolute path
    artifact: Artifact
    left_out: tuple[str, ...]  # what else its folder holds
    scope: EditScope
    tasks: tuple[Task, ...]
    project_root: Path | None
    answer_key: tuple[Path, ...]  # the config, the evals and earlier results, which no trial may see
    warnings: tuple[str, ...]
    config_file: Path | None = None
    evals: Path | None = None  # the file or folder that was named or found
    named_evals: Path | None = None  # the same, unless it was found
    eval_sources: tuple[Path, ...] = ()  # the files and case folders read from there
    other_runner: RunnerConfig | None = None  # that of a comparison's B, if it differs
    problems: tuple[Problem, ...] = ()  # one for each broken task; `warnings` has each as `str(problem)`
    is_saved_result: Callable[[Path], bool] = field(default_factory=SavedResults)  # whether a file quotes the answers
    saved_results: tuple[File, ...] = ()  # those that are left out of the artifact
    skip_broken: bool = False  # a task that cannot run is left out and named, and does not stop the rest

    @property
    def skipped_tasks(self) -> list[SkippedTask]:
        running = {task.name for task in self.tasks}
        skipped = ((each.task, each) for each in self.problems if each.task and each.task not in running)
        return [SkippedTask(task=name, cause=each.cause, fix=each.fix) for name, each in skipped]

    def with_saved_results(self) -> "Inputs":
        """They are the user's files all the same, even one that has the name of the report."""
        return replace(self, artifact=replace(self.artifact, files=(*self.artifact.files, *self.saved_results)))

    @property
    def folder(self) -> Path:
        return self.source.parent

    @property
    def program_folders(self) -> list[Path]:
        """Where a .venv or node_modules is looked for."""
        return [folder for folder in (self.project_root, self.folder) if folder]

    @property
    def place(self) -> str:
        return self.target.place(self.source, self.project_root)


def load_inputs(
    path: Path | None = None,
    *,
    config: Path | Config | None = None,
    evals: Path | None = None,
    project_root: Path | None = None,
    overrides: Sequence[str] = (),
    allow_missing_fixtures: bool = False,
    allow_no_tasks: bool = False,
    cases: Sequence[str] = (),
    skip_broken: bool = False,
    config_file: Path | None = None,
    read_tasks: bool = True,
) -> Inputs:
    """Arguments come before the config's own `skill`, `evals` and `project_root`.

    A broken task is refused. With `skip_broken` it is left out instead, and with `allow_missing_fixtures` it is kept.
    `config_file` is where a `config` that is no path once came from. Without `read_tasks` the evals are only found,
    which is quicker, and the artifact may hold answers: nothing may be run on that.
    """
    source, warnings = (config, list[str]()) if config else find_config(skill_given=path is not None)
    config_file = source if isinstance(source, Path) else config_file
    settings = load_config(source, overrides)
    path = path or settings.skill or (Path() if Path(SKILL_ENTRY).is_file() else None)
    if path is None:
        raise InputError(f"name the skill's folder, or add a `skill:` key to {config_file or 'skillopt.yaml'}")
    target, entry = find_target(path, settings.target)
    folder = entry.parent
    project_root = project_root or settings.project_root
    _check_paths(settings, project_root)

    nearby = [folder, *([config_file.parent] if config_file else []), *([project_root] if project_root else [])]
    name = real(folder).name.removesuffix(OUTPUT_SUFFIX) if target.is_folder else entry.stem
    named_evals = evals or settings.evals
    evals = named_evals or find_evals(nearby)
    discovered = None if evals or not target.is_folder else discover_evals(folder, name, warnings)
    evals = evals or discovered
    trigger_sets = trigger_sets_beside(discovered, name) if discovered and read_tasks else []
    sources = read_sources(evals, name, trigger_sets) if evals and read_tasks else Sources()
    suite_dir = folder if evals is None else evals if evals.is_dir() else evals.parent
    answers = [*([config_file] if config_file else []), *_answer_files(sources)]
    for_evals = [*folders_of_layout(suite_dir, name), *([discovered] if discovered else [])] if read_tasks else []
    answer_folders = list(_answer_folders(folder, suite_dir, [*sources.read, *for_evals], project_root))
    places = Places(entry, suite_dir, project_root, answers, answer_folders)
    suite = build_suite(sources, settings.task_suite if read_tasks else (), places, warnings)
    if not suite.tasks and not allow_no_tasks:
        raise no_tasks_error(folder, evals, warnings)
    tasks = chosen(suite.tasks, cases) if suite.tasks else ()
    names = {task.name for task in tasks}
    problems = tuple(problem for problem in suite.problems if problem.task in names)
    if not allow_missing_fixtures:
        tasks = runnable(tasks, problems, skip_broken=skip_broken)
    warnings += [*map(str, problems), *_grading_warnings(tasks, settings)]
    if not source and (unread := folder / "skillopt.yaml").is_file():
        warnings.append(f"{unread} is not in the current folder, so it is not read; pass --config to use it")

    results = [path for each in (folder, project_root) if each for path in earlier_results(each)]  # of `--out .`
    hidden = [*answers, *sources.results, *results, *answer_folders]
    hidden += [path for path in suite.verifiers if not places.is_private(path)]
    artifact, beside, saved = read_artifact(target, entry, [*hidden, *suite.fixture_folders], suite.is_saved_result)
    answer_key = tuple(dict.fromkeys(map(real, (*hidden, *(folder / file.path for file in saved)))))
    if saved:
        warnings.append(
            f"these files quote the evals' answers, so trials do not get them: {some(file.path for file in saved)}; "
            f"if the skill needs one, name it in {entry.name} and keep the evals' prompts and grades out of it"
        )
    scope = edit_scope(settings, target, artifact.entry, beside)
    artifact = scope.opened(artifact, folder)
    project_root = real(project_root) if project_root else None
    require_abilities(settings.runner, target, tasks)
    warnings[:0] = target.warnings(artifact, settings.runner)
    warnings += [beside.warning] if beside.warning and not has_surroundings(target, settings.runner) else []
    warnings += [*scope_warnings(settings, scope, artifact), *unread_settings(settings.runner)]
    warnings += AGENTS[settings.runner.agent].review(
        settings.runner, target.kind, target.place(entry, project_root), project_root
    )
    return Inputs(
        config=settings,
        target=target,
        source=named_folder(folder) / entry.name,
        artifact=artifact,
        left_out=beside.left_out,
        scope=scope,
        tasks=tasks,
        project_root=project_root,
        answer_key=answer_key,
        warnings=tuple(warnings),
        config_file=config_file,
        evals=evals,
        named_evals=named_evals,
        eval_sources=tuple(sources.read),
        problems=problems,
        is_saved_result=suite.is_saved_result,
        saved_results=saved,
        skip_broken=skip_broken,
    )


def has_surroundings(target: Target, runner: RunnerConfig) -> bool:
    return target.is_folder and runner.surroundings and AGENTS[runner.agent].abilities.workspace


def read_artifact(
    target: Target, entry: Path, hidden: Sequence[Path], is_saved_result: Callable[[Path], bool]
) -> tuple[Artifact, Companions, tuple[File, ...]]:
    """Also the saved results that it is read without. Only a skill takes files just because they lie beside it."""
    artifact, beside = target.read(entry, hidden)
    saved = tuple(file for file in artifact.files if target.is_folder and is_saved_result(entry.parent / file.path))
    if saved:
        artifact, beside = target.read(entry, [*hidden, *(entry.parent / file.path for file in saved)])
    return artifact, beside, saved


def no_tasks_error(folder: Path, evals: Path | None, warnings: Sequence[str] = ()) -> InputError:
    found = f"{evals} holds no cases" if evals else f"{folder} has no evals/evals.json"
    found += "".join(f" ({warning})" for warning in warnings if not evals)
    return InputError(
        f"{found}; write cases with a `prompt` each, name a file with --evals, or run `skillopt draft-tasks`"
    )


def _check_paths(settings: Config, project_root: Path | None) -> None:
    if project_root and not project_root.is_dir():
        raise InputError(
            f"the project root {project_root} " + ("is not a folder" if project_root.exists() else "does not exist")
        )
    named = [("mcp_config", settings.runner.mcp_config), *(("mounts", mount) for mount in settings.runner.mounts)]
    for key, path in named:
        if path and not path.exists():
            raise InputError(f"runner.{key}: {path} does not exist")


def _answer_files(sources: Sources) -> Iterator[Path]:
    for source in (*sources.read, *sources.passed_over):
        if source.is_dir():
            yield from (each for name in (*CASE_FILES, "graders") if (each := source / name).exists())
        else:
            yield source


def _answer_folders(
    skill_dir: Path, suite_dir: Path, more: Sequence[Path], project_root: Path | None
) -> Iterator[Path]:
    """Folders that exist for the evals alone, and so may hold old results and model answers too."""
    kept = [real(each) for each in (skill_dir, project_root) if each]
    suite = [suite_dir] if real(suite_dir).name.lower() in ("evals", "eval") else []
    for folder in (skill_dir / "evals", *suite, *more):
        if folder.is_dir() and not any(is_within(each, [real(folder)]) for each in kept):
            yield folder


def _grading_warnings(tasks: Sequence[Task], settings: Config) -> Iterator[str]:
    unchecked = [task for task in tasks if not task.checks and task.should_trigger is None]
    if settings.judge.enabled:
        if bare := [task.name for task in unchecked if not task.expected_findings]:
            yield f"with no expected findings or checks, these tasks are judged on the rubric alone: {some(bare)}"
    elif unchecked:
        names = some(task.name for task in unchecked)
        raise InputError(f"judge.model is none and these tasks have no checks: {names}; add `checks`, or name a judge")
    elif ungraded := [task.name for task in tasks if task.expected_findings]:
        yield f"judge.model is none, so nothing grades the expected findings of {some(ungraded)}"
