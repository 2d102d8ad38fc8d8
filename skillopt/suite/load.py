"""Cases and the config's `task_suite` as final tasks: named, joined, with their files read and their splits set."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillopt.config.settings import SuiteEntry
from skillopt.core.digest import digest
from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.folders import FileReader
from skillopt.core.problems import Problem
from skillopt.core.structured import did_you_mean
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.suite import shapes
from skillopt.suite.answers import SavedResults
from skillopt.suite.cases import MAX_TASKS, Case
from skillopt.suite.commands import runnable
from skillopt.suite.criteria import Criteria
from skillopt.suite.fixtures import Fixtures
from skillopt.suite.places import Places
from skillopt.suite.setup import read_setup
from skillopt.suite.sources import Sources
from skillopt.suite.splits import assign_splits, split_warnings
from skillopt.suite.verifiers import find_verifiers, is_for_grading

_CAUSES_NAMED = 5


@dataclass(frozen=True)
class Suite:
    tasks: tuple[Task, ...]  # the broken ones too
    problems: tuple[Problem, ...]  # one for each of those
    is_saved_result: SavedResults
    verifiers: tuple[Path, ...]  # those that are no part of the skill
    fixture_folders: tuple[Path, ...]


def build_suite(sources: Sources, listed: Sequence[SuiteEntry], places: Places, warnings: list[str]) -> Suite:
    warnings += _reading_warnings(sources)
    every = _name(sources.cases, warnings)
    named = _join(every, listed, warnings) if listed else every
    if len(named) > MAX_TASKS:
        raise InputError(f"the suite has {len(named):,} tasks, over the limit of {MAX_TASKS:,}")
    for case in named.values():
        _require_prompt(case)
    is_saved_result = SavedResults([_task(name, case) for name, case in (every | named).items()], places.skill_file)
    builder = _Builder(places, is_saved_result)
    for name, case in named.items():
        try:
            builder.add(name, case)
        except (OSError, ValueError) as error:
            raise InputError(f"{case.place}: cannot read a fixture: {error}") from None
    fixtures = builder.fixtures
    if fixtures.named_the_skill:
        warnings.append("the skill's own SKILL.md is left out of the tasks' files: a trial has the version under test")
    if withheld := sorted(map(str, fixtures.withheld)):
        warnings.append(
            f"these may hold secrets or answers, so they are left out of the tasks' files: {some(withheld)}"
        )
    explicit = {name: case.split for name, case in named.items() if case.split}
    hard = {name for name, case in named.items() if case.picked_for_failing}
    tasks = assign_splits(builder.finished(), explicit, hard)
    warnings += split_warnings(tasks)
    return Suite(tasks, tuple(builder.problems), is_saved_result, tuple(builder.hidden), tuple(fixtures.folders))


class _Builder:
    """Reads what each case names."""

    def __init__(self, places: Places, is_saved_result: SavedResults) -> None:
        self._places = places
        self._reader = FileReader("the tasks' files")
        self._tasks: dict[str, Task] = {}
        self._inputs: dict[str, tuple[tuple[File, ...], list[Problem]]] = {}  # for `files_from`
        self.fixtures = Fixtures(places, self._reader, is_saved_result)
        self.problems: list[Problem] = []
        self.hidden: dict[Path, File] = {}  # verifiers

    def add(self, name: str, case: Case) -> None:
        inherited, lacking = self._inherited(case)
        files, missing = self.fixtures.load(case, inherited)
        verifiers = find_verifiers(case, files, self._places)
        files = tuple(file for file in files if file.path not in verifiers.sources)
        self._inputs[name] = files, [*lacking, *missing]
        self.hidden |= {source: self._reader.read(source, source.name) for source in verifiers.secret}
        setup = read_setup(case, files, self._places, self._reader)
        self._tasks[name] = replace(
            _task(name, case),
            files=(*files, *setup.files),
            setup=tuple(setup.scripts),
            verifiers=tuple(runnable(self._reader.read(source, path)) for path, source in verifiers.sources.items()),
        )
        if found := [*lacking, *missing, *verifiers.problems, *setup.problems]:
            self.problems.append(_as_one(found, name, case))

    def finished(self) -> list[Task]:
        """A task that takes a whole folder must not get another task's verifier with it."""
        secret = {(source.name, file.data) for source, file in self.hidden.items() if is_for_grading(source.name)}

        def visible(task: Task) -> Task:
            files = (file for file in task.files if (posixpath.basename(file.path), file.data) not in secret)
            return replace(task, files=tuple(files))

        return [visible(task) if secret else task for task in self._tasks.values()]

    def _inherited(self, case: Case) -> tuple[tuple[File, ...], list[Problem]]:
        if case.files_from in self._inputs:
            return self._inputs[case.files_from]
        cause = f"{case.place}: `files_from` names {case.files_from}, but no task before it has that name"
        return (), [Problem(cause, "name an earlier task", stops=True)] if case.files_from else []


def _as_one(problems: Sequence[Problem], name: str, case: Case) -> Problem:
    causes = list(dict.fromkeys(each.cause.removeprefix(f"{case.place}: ") for each in problems))
    more = f", and {len(causes) - _CAUSES_NAMED} more" if causes[_CAUSES_NAMED:] else ""
    fix = "; ".join(dict.fromkeys(each.fix for each in problems))
    return Problem(f"{case.place}: {', and '.join(causes[:_CAUSES_NAMED])}{more}", fix, name, stops=True)


def _require_prompt(case: Case) -> None:
    if not case.prompt:
        near = [key for key in case.unread if did_you_mean(key, ("prompt", "question", "query"))]
        hint = f"did you mean `prompt` for `{near[0]}`?" if near else "add a `prompt` with what the user would ask"
        raise InputError(f"{case.place} has no prompt; {hint}")


def _task(name: str, case: Case) -> Task:
    """Without what has to be read from other files."""
    return Task(
        name=name,
        prompt=case.prompt,
        expected_findings=tuple(dict.fromkeys(case.criteria.findings)),
        checks=tuple(case.criteria.checks),
        should_trigger=case.criteria.should_trigger,
        model_written=case.model_written,
        drafted_from=case.drafted_from,
        conversation=case.conversation,
    )


def _name(cases: Sequence[Case], warnings: list[str]) -> dict[str, Case]:
    named: dict[str, Case] = {}
    copies: defaultdict[str, int] = defaultdict(lambda: 1)
    renamed = []
    for case in cases:
        name = wanted = case.names[0] if case.names else _name_from_prompt(case.prompt)
        if name in named and named[name].source != case.source:  # each file numbers its cases from 1
            name = wanted = f"{case.source.stem}-{name}"
        while name in named:
            copies[wanted] += 1
            name = f"{wanted}-{copies[wanted]}"
        if name != wanted:
            renamed.append(name)
        named[name] = case
    if renamed:
        warnings.append(f"some cases repeat another's name, and run as {some(renamed)}; give each its own")
    return named


def _name_from_prompt(prompt: str) -> str:
    start = "-".join(re.findall(r"[a-z0-9]+", prompt.lower())[:4])[:30].rstrip("-")
    return f"{start or 'task'}-{digest(prompt)[:6]}"


def _join(cases: dict[str, Case], listed: Sequence[SuiteEntry], warnings: list[str]) -> dict[str, Case]:
    """`task_suite` says which tasks run, and its prompts and splits come first."""
    known = {alias.casefold(): name for name, case in reversed(cases.items()) for alias in case.names}
    known.update({name.casefold(): name for name in cases})
    joined: dict[str, Case] = {}
    for entry in listed:
        written = " ".join(entry.name.split())
        name = written if written in cases else known.get(written.casefold(), written)
        place = f"the task `{written}` in task_suite"
        if name in joined:
            raise InputError(f"{place} is listed twice; keep one")
        case, prompt = cases.get(name), (entry.prompt or "").strip()
        if case is None:
            hint = did_you_mean(written, cases) if len(cases) * len(listed) < 100_000 else ""
            if not prompt:
                raise InputError(f"{place} has no prompt, and no eval has its name{hint or '; add a `prompt`'}")
            if any(not each.model_written for each in cases.values()):
                warnings.append(f"{place} matches no eval, so it has no expected findings{hint}")
            case = Case(Path(), place, [name], prompt, Criteria(place, ""))
        elif prompt and case.prompt and prompt.split() != case.prompt.split():
            warnings.append(f"{place} has another prompt in {case.source}; the one in task_suite is used")
        joined[name] = replace(case, prompt=prompt or case.prompt, split=entry.split or case.split)
    for name, case in cases.items():
        if case.model_written and (case.drafted_from is None or case.drafted_from in joined):
            joined.setdefault(name, case)
    if left_out := [name for name in cases if name not in joined]:
        warnings.append(f"these evals are not in task_suite and will not run: {some(left_out)}")
    return joined


def _reading_warnings(sources: Sources) -> Iterator[str]:
    for file in sources.passed_over:
        yield f"{file} holds cases too, and was not read; to run them, name it with --evals"
    unread: defaultdict[Path, list[str]] = defaultdict(list)
    for source, keys in [*sources.unread_keys.items(), *((case.source, case.unread) for case in sources.cases)]:
        unread[source.parent if source.is_dir() else source] += keys
    for source, keys in unread.items():
        if keys:
            hint = did_you_mean(keys[0], (*shapes.CRITERIA, *shapes.FILES, "split", "should_trigger"), cutoff=0.8)
            quoted = some((f"`{key}`" for key in keys), most=30)
            yield f"{source}: neither the agent nor the judge gets {quoted}{hint}"
    if kinds := sorted({kind for case in sources.cases for kind in case.criteria.judged_types}):
        yield f"some assertions of type {some(kinds, most=30)} match no deterministic check, so the judge grades them"
