"""Every version of one skill that the store knows."""

import time
from collections.abc import Iterator

from skillopt.core.digest import candidate_id
from skillopt.core.results import EvalResult, OptimizeResult
from skillopt.report.stored import expand_id, result_of
from skillopt.store.records import RunRecord
from skillopt.workflows.versions.records import History, KeptText, Version
from skillopt.workflows.versions.tracked import TrackedSkill


def history_of(skill: TrackedSkill) -> History:
    versions = [version for run in skill.runs for version in _versions_in(skill, run)]
    current = skill.current_text() if skill.file else None
    own = [(kept.text, kept.kept_at) for kept in skill.store.all(KeptText) if kept.path == skill.key]
    for text, when in own if current is None else [*own, (current, time.time())]:
        if all(version.text != text for version in versions):
            versions.append(Version(id=candidate_id(text), text=text, status="own_edit", created_at=when))
    return History(
        skill_name=skill.name,
        path=str(skill.file) if skill.file else None,
        current=None if current is None else candidate_id(current),
        versions=versions,
    )


def text_of(skill: TrackedSkill, name: str) -> str:
    """`name` is the start of an id, `current`, or the latest run's `original` or `finalist`."""
    word = name.lower()
    if word == "current":
        return skill.current_text()
    if word == "original":
        return skill.latest_optimization()[0].original_text
    if word == "finalist":
        name = skill.latest_optimization()[1].finalist
    texts = {version.id: version.text for version in history_of(skill).versions}
    return texts[expand_id(name, list(texts), "version")]


def _versions_in(skill: TrackedSkill, run: RunRecord) -> Iterator[Version]:
    result = result_of(skill.store, run)
    original = Version(
        id=candidate_id(run.original_text),
        text=run.original_text,
        status="original",
        run_id=run.run_id,
        created_at=run.started_at,
        scripted=run.scripted,
    )
    if isinstance(result, EvalResult):
        means = {task.name: task.mean for task in result.tasks if task.mean is not None}
        yield original.model_copy(update={"score": result.quality, "runs": result.usage.runs, "task_means": means})
    elif isinstance(result, OptimizeResult):
        for candidate in result.candidates:
            fields = candidate.model_dump(include=set(Version.model_fields))
            fields["hypotheses"] = [each for each in result.hypotheses if each.candidate == candidate.id]
            if candidate.id == result.finalist != result.original:
                fields |= {"status": "finalist", "verdict": result.verdict}
            yield original.model_copy(update=fields)
    else:
        yield original
