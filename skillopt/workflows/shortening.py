"""What `--goal shorter` needs of a run's inputs and session."""

from collections.abc import Callable, Iterator, Sequence

from skillopt.agents.kinds import AGENTS
from skillopt.core.errors import InputError
from skillopt.core.text import some
from skillopt.measure.cells import Score
from skillopt.reflect.questions import Questions
from skillopt.search.improve import Outlook, Plan
from skillopt.search.roles import searched_tasks
from skillopt.shorten.editor import ModelEditor
from skillopt.shorten.options import MOST_CUT, is_named
from skillopt.shorten.shorten import Shortening, shorten
from skillopt.shorten.sizing import plan_shorter
from skillopt.targets.guard import Guard
from skillopt.targets.sections import FileSection, sections_of
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.session import Session

_NAMES_SHOWN = 30


def require_shortenable(inputs: Inputs) -> None:
    """A misspelt `shorter.keep` would let the very text go that was meant to stay."""
    if not searched_tasks(inputs.tasks, inputs.config):
        raise InputError(
            "--goal shorter needs a task that grades the agent's work and is not held out; trigger cases test only "
            "the description. Add one, for example with `skillopt draft-tasks`."
        )
    sections = _sections(inputs)
    if not sections:
        raise InputError("--goal shorter found no Markdown text that may be edited; see skillopt.edit.")
    for key, glob in _globs(inputs):
        if not any(is_named(section, [glob]) for section in sections):
            names = some((f'"{section.name}"' for section in sections), _NAMES_SHOWN)
            raise InputError(f'shorter.{key}: "{glob}" names no section. Give a heading, a file or both, of: {names}')


def planned_shortening(inputs: Inputs, affordable: int, outlook: Outlook) -> Plan:
    sections = min(MOST_CUT, len(_sections(inputs)))
    return plan_shorter(inputs.tasks, inputs.config, sections, affordable=affordable, outlook=outlook)


def shorten_in(session: Session, inputs: Inputs, after_baseline: Callable[[Sequence[Score]], None]) -> Shortening:
    config, original = inputs.config, inputs.artifact
    editor = ModelEditor(
        Questions(session.routes["reflection"], session.books, session.context.epoch),
        session.store,
        original.entry,
        reads_on_demand=inputs.target.on_demand and AGENTS[config.runner.agent].abilities.on_demand,
        guidance=config.skillopt.guidance.strip(),
    )
    session.progress.say(f"Mapping {len(_sections(inputs))} sections to the tasks that exercise them.")
    return shorten(
        Guard(inputs.target, original, searched_tasks(inputs.tasks, config)),
        inputs.scope,
        inputs.tasks,
        config,
        attempt=session.run.attempt,
        trials=session.grid,
        editor=editor,
        after_baseline=after_baseline,
    )


def _sections(inputs: Inputs) -> list[FileSection]:
    return sections_of(inputs.artifact, inputs.scope.editable_in(inputs.artifact))


def _globs(inputs: Inputs) -> Iterator[tuple[str, str]]:
    for key, globs in inputs.config.shorter:
        yield from ((key, glob) for glob in globs)
