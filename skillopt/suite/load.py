"""Cases and the config's `task_suite` as final tasks: named, joined, with their files read and their splits set."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.config.settings import SuiteEntry
from skillopt.core.digest import digest
from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.problems import Problem
from skillopt.core.structured import did_you_mean
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.suite import shapes
from skillopt.suite.cases import MAX_TASKS, Case
from skillopt.suite.criteria import Criteria
from skillopt.suite.fixtures import Fixtures
from skillopt.suite.sources import Sources
from skillopt.suite.splits import assign_splits


def build_tasks(
    sources: Sources, listed: Sequence[SuiteEntry], fixtures: Fixtures, warnings: list[str]
) -> tuple[Task, ...]:
    warnings += _reading_warnings(sources)
    named = _name(sources.cases, warnings)
    if listed:
        named = _join(named, listed, warnings)
    if len(named) > MAX_TASKS:
        raise InputError(f"the suite has {len(named):,} tasks, over the limit of {MAX_TASKS:,}")
    tasks: dict[str, Task] = {}
    for name, case in named.items():
        known = len(fixtures.missing)
        tasks[name] = _task(name, case, fixtures.load(case, _inherited_files(case, tasks, fixtures)))
        fixtures.missing[known:] = [replace(problem, task=name) for problem in fixtures.missing[known:]]
    if fixtures.named_the_skill:
        warnings.append("the skill's own SKILL.md is left out of the tasks' files: a trial has the version under test")
    return assign_splits(list(tasks.values()), {name: case.split for name, case in named.items() if case.split})


def _inherited_files(case: Case, earlier: dict[str, Task], fixtures: Fixtures) -> tuple[File, ...]:
    if case.files_from in earlier:
        return earlier[case.files_from].files
    if case.files_from:
        cause = f"{case.place}: `files_from` names {case.files_from}, but no task before it has that name"
        fixtures.missing.append(Problem(cause, "name an earlier task", stops=True))
    return ()


def _task(name: str, case: Case, files: tuple[File, ...]) -> Task:
    if not case.prompt:
        near = [key for key in case.unread if did_you_mean(key, ("prompt", "question", "query"))]
        hint = f"did you mean `prompt` for `{near[0]}`?" if near else "add a `prompt` with what the user would ask"
        raise InputError(f"{case.place} has no prompt; {hint}")
    return Task(
        name=name,
        prompt=case.prompt,
        expected_findings=tuple(dict.fromkeys(case.criteria.findings)),
        checks=tuple(case.criteria.checks),
        files=files,
        should_trigger=case.criteria.should_trigger,
        model_written=case.model_written,
        drafted_from=case.drafted_from,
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
    if chats := [case.place for case in sources.cases if case.has_many_turns]:
        yield f"a trial has one user turn, so several are sent as one prompt in {some(chats, most=2)}"
