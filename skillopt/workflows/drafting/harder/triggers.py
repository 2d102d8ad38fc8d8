"""Drafts trigger cases on the border between the skill and its siblings."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel, ConfigDict, Field

from skillopt.agents.kinds import AGENTS
from skillopt.core.artifact import SKILL_ENTRY
from skillopt.core.quoting import Quote, fit, render
from skillopt.core.structured import as_bool
from skillopt.core.surroundings import Surroundings
from skillopt.core.tasks import Task
from skillopt.core.text import one_line
from skillopt.reflect.coverage import PROMPT_BYTES
from skillopt.reflect.questions import Questions
from skillopt.suite.drafting import accept_trigger_case, related_task
from skillopt.suite.support import find_support
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.workflows.drafting.harder.drafts import HardDraft, Outcome
from skillopt.workflows.inputs import Inputs

_SYSTEM = """\
An agent chooses among its skills by their descriptions alone. You write requests that test whether it loads the skill \
under test when it should, and only then. They will be run, and only those that it gets wrong are kept.

- Half are plainly a job for the skill under test, but use the words and subjects of a sibling's description.
- Half are plainly a job for a sibling, but use the words and subjects of the skill under test.
- Take the siblings that are easiest to confuse with it. Leave out a request that could fairly go to either.
- Write each as a real user would, in the language of the descriptions. It comes with no files, and names no skill.
- With each, quote the words that make it that skill's job: from the skill under test if it should load, and else \
from the sibling's description. Copy them exactly, in one piece. A program drops a case whose quotation is not found."""


class TriggerDraft(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="A few lower-case words joined by hyphens.")
    sibling: str = Field(description="The name of the sibling that it is close to, or belongs to.")
    should_trigger: bool = Field(description="Whether the skill under test should load.")
    prompt: str
    quote: str


class TriggerDrafts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    trigger_cases: list[TriggerDraft]


def rival_skills(inputs: Inputs, surroundings: Surroundings) -> dict[str, str]:
    """The descriptions of the siblings that compete for a request, by name. None where the agent has no choice."""
    has_choice = inputs.target.on_demand and AGENTS[inputs.config.runner.agent].abilities.on_demand
    if not (has_choice and _loading_description(inputs.artifact.text)):
        return {}
    paths = {PurePosixPath(file.path): file for file in surroundings.files}
    entries = {path.parent: file for path, file in paths.items() if path.name.lower() == SKILL_ENTRY.lower()}
    # A SKILL.md within another skill's folder is that one's template or example.
    skills = {folder.name: file for folder, file in entries.items() if entries.keys().isdisjoint(folder.parents)}
    return {name: said for name, file in sorted(skills.items()) if (said := _loading_description(file.text or ""))}


def write_trigger_cases(
    count: int, rivals: Mapping[str, str], inputs: Inputs, earlier: Sequence[Task], questions: Questions
) -> list[HardDraft]:
    skill, limit = inputs.artifact, min(PROMPT_BYTES, questions.model.prompt_bytes)
    cases = (task for task in (*inputs.tasks, *earlier) if task.should_trigger is not None)
    existing = [Quote("existing case", task.prompt) for task in cases]
    prompt = render(
        [
            "# The skill under test",
            *fit([Quote(skill.entry, skill.text)], limit // 8),
            "# Its siblings",
            *fit([Quote(f"sibling {name}", description) for name, description in rivals.items()], limit // 2),
            *(["# Not to be repeated", *fit(existing, limit // 8)] if existing else []),
            f"Write {count} trigger cases.",
        ]
    )
    drafts: list[HardDraft] = []
    for written in questions.ask(_SYSTEM, prompt, TriggerDrafts).trigger_cases[:count]:
        known = [*inputs.tasks, *earlier, *(draft.task for draft in drafts)]
        drafts.append(_checked(written, rivals, inputs, known))
    return drafts


def _loading_description(text: str) -> str:
    """Empty for a skill that the agent cannot load by itself."""
    header = read_frontmatter(text)
    return "" if as_bool(header.get("disable-model-invocation")) else header.get("description")


def _checked(written: TriggerDraft, rivals: Mapping[str, str], inputs: Inputs, known: Sequence[Task]) -> HardDraft:
    skill, sibling = inputs.artifact, written.sibling
    aim = f"the border with the sibling {sibling}"
    task = accept_trigger_case(written.name, written.prompt, known, should_trigger=written.should_trigger)
    if task is None or sibling not in rivals:
        outcome = Outcome("unusable", "it repeats a task, has no prompt, or names no sibling of the skill")
        return HardDraft(Task(one_line(written.name, 60), written.prompt), aim, outcome=outcome)
    if written.should_trigger:
        finding, texts = f"Loads {skill.name}, not {sibling}", {skill.entry: skill.text}
    else:
        finding = f"Does not load {skill.name}, since this is a job for {sibling}"
        texts = {f"the description of {sibling}": rivals[sibling]}
    case = {"name": task.name, "model_written": True, "prompt": task.prompt, "should_trigger": task.should_trigger}
    if source := related_task(task.prompt, inputs.tasks):
        case["drafted_from"] = source
    if support := find_support(finding, written.quote, texts):
        return HardDraft(task, aim, case, (support,))
    return HardDraft(task, aim, case, outcome=Outcome("unfair", f"its quotation is not in {next(iter(texts))}"))
