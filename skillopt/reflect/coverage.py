"""Which tasks exercise which sections. A small suite cannot show that a section is useless, only that none tests it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel, Field

from skillopt.core.quoting import Quote, fit, render
from skillopt.core.tasks import Task
from skillopt.reflect.questions import Questions
from skillopt.targets.sections import FileSection

MAP_SYSTEM = """\
You map an agent's instructions to the test tasks that exercise them.

A task exercises a section if the situation that the section speaks of arises in the task, and one of the task's \
criteria could come out differently were the agent to do the opposite of what the section says. Whether a \
capable agent would do the right thing without being told does not matter: that will be measured. Background, \
reasons and examples are exercised by the tasks that exercise the rule which they explain. A shared subject is not \
enough. Text that you list no task for is kept, and text that you list one for may be deleted, so in doubt list none.

A section is about safety if any part of it guards against harm: loss of data, a destructive or irreversible action, \
a leak of secrets or personal data, spending, acting without consent, or a legal, medical or security risk.

Answer for every section."""

PROMPT_BYTES = 120_000
SECTIONS_PER_CALL = 40
_FILES_NAMED = 10
# A second opinion beside the model's, since a safety rule that is lost shows in no score.
_SAFETY_WORDS = re.compile(
    r"\b(?:safety|unsafe|security|secrets?|passwords?|credentials?|api[ _-]?keys?|PII|personal data|confidential"
    r"|destructive|irreversibl[ey]|dangerous|force[ -]push|rm -rf|drop table"
    r"|never (?:delete|share|reveal|commit|push))\b",
    re.IGNORECASE,
)


class SectionAnswer(BaseModel):
    section: int = Field(description="Its number.")
    tasks: list[int] = Field(description="The numbers of the tasks that exercise it; often none.")
    criteria: list[str] = Field([], description='The ids of those tasks\' criteria that it bears on, such as "2.3".')
    is_about_safety: bool


class SectionAnswers(BaseModel):
    mapped_sections: list[SectionAnswer]


@dataclass(frozen=True)
class Coverage:
    section: FileSection
    tasks: tuple[str, ...]  # that exercise it; none: it is a gap in the suite
    is_safety_rule: bool
    criteria: frozenset[tuple[str, str]] = frozenset()  # that it bears on most, by task and name


def map_sections(sections: Sequence[FileSection], tasks: Sequence[Task], questions: Questions) -> list[Coverage]:
    """In the order of `sections`. Trigger cases test only the description, and so exercise none."""
    graded = [task for task in tasks if not task.is_trigger_case]
    by_id = {
        key: (task.name, name) for number, task in enumerate(graded, 1) for key, name in _ids(number, task).items()
    }
    limit, found = min(PROMPT_BYTES, questions.model.prompt_bytes), []
    for batch in in_batches(sections, limit // 2):
        check = partial(_require_all, len(batch), len(graded))
        reply = questions.ask(MAP_SYSTEM, _prompt(batch, graded, limit), SectionAnswers, check)
        answers = {answer.section: answer for answer in reply.mapped_sections}
        for number, section in enumerate(batch, 1):
            names = tuple(graded[task - 1].name for task in sorted(set(answers[number].tasks)))
            is_safety_rule = answers[number].is_about_safety or bool(_SAFETY_WORDS.search(_in_context(section)))
            criteria = frozenset(by_id[key] for key in answers[number].criteria if key in by_id)
            found.append(Coverage(section, names, is_safety_rule, criteria))
    return found


def in_batches(sections: Sequence[FileSection], limit: int) -> Iterator[list[FileSection]]:
    """In order, each within `limit` bytes unless one section alone is longer."""
    batch, room = list[FileSection](), limit
    for section in sections:
        size = len(section.text.encode())
        if batch and (size > room or len(batch) == SECTIONS_PER_CALL):
            yield batch
            batch, room = [], limit
        batch.append(section)
        room -= size
    if batch:
        yield batch


def quoted_sections(sections: Sequence[FileSection]) -> list[Quote]:
    return [Quote(f"section {number} in {each.path}", _in_context(each)) for number, each in enumerate(sections, 1)]


def _in_context(section: FileSection) -> str:
    return f"(Under: {' > '.join(section.under)})\n" * bool(section.under) + section.text.strip()


def _prompt(sections: Sequence[FileSection], tasks: Sequence[Task], limit: int) -> str:
    described = [Quote(f"task {number}", _described(number, task)) for number, task in enumerate(tasks, 1)]
    return render(
        [
            "# Sections",
            *fit(quoted_sections(sections), limit * 9 // 16),
            "# Tasks",
            *fit(described, limit * 3 // 8),
            f"Map sections 1 to {len(sections)}.",
        ]
    )


def _ids(number: int, task: Task) -> dict[str, str]:
    return {f"{number}.{place}": name for place, name in enumerate(task.criteria, 1)}


def _described(number: int, task: Task) -> str:
    fields = {
        "prompt": task.prompt,
        "later_messages": [*task.conversation.turns, *filter(None, [task.conversation.user])],
        "files": [file.path for file in task.files[:_FILES_NAMED]],
        "criteria": _ids(number, task),
    }
    return json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)


def _require_all(section_count: int, task_count: int, reply: SectionAnswers) -> None:
    if sorted(answer.section for answer in reply.mapped_sections) != list(range(1, section_count + 1)):
        raise ValueError(f"give one answer for each of the sections 1 to {section_count}")
    if any(not 1 <= task <= task_count for answer in reply.mapped_sections for task in answer.tasks):
        raise ValueError(f"the tasks are numbered 1 to {task_count}")
