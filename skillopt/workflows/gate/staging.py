"""Many skills as one run: each has an agent, and each of its sides the surroundings and project of that side."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from skillopt.agents.agent import Agent
from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.files import File
from skillopt.core.problems import Problem
from skillopt.core.surroundings import Surroundings
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.keys import TrialContext, gate_key
from skillopt.measure.specs import Specs, TrialSpecs
from skillopt.trial.spec import Bundle, TrialSpec
from skillopt.workflows.gate.plan import GatedSkill
from skillopt.workflows.packing import project_bundle
from skillopt.workflows.staging import Staging, staged
from skillopt.workflows.surroundings import surroundings_of


@dataclass(frozen=True)
class _Skill:
    subject: GatedSkill
    after: Staging
    before: Staging | None

    @property
    def sides(self) -> list[Staging]:
        return [side for side in (self.before, self.after) if side]

    @property
    def key(self) -> str:
        return gate_key(self.subject.name, [(side.inputs.artifact, self._context(side)) for side in self.sides])

    def specs(self, side: Staging, run: TrialContext) -> TrialSpecs:
        """Given the base's artifact as the original, a skill that no longer loads is the change's fault."""
        original = self.before.inputs.artifact if self.before else None
        return side.specs(replace(self._context(side), agents=run.agents, epoch=run.epoch), self.key, original)

    def _context(self, side: Staging) -> TrialContext:
        """Of the surroundings, only what would touch the skill counts, so a changelog's new line costs nothing."""
        fingerprint = self.subject.fingerprints[side is self.after]
        return replace(side.context, surroundings=digest(fingerprint, side.surroundings.layout))


@dataclass(frozen=True)
class GateStaging:
    skills: Sequence[_Skill]

    @property
    def agents(self) -> Sequence[Agent]:
        """In the order of the subjects."""
        return [skill.after.agents[0] for skill in self.skills]

    @property
    def surroundings(self) -> Surroundings:
        """Every file that some trial gets, which is what a lack is looked for in."""
        files: list[File] = []
        for side in (side for skill in self.skills for side in skill.sides):
            artifact = side.inputs.artifact
            files += [File(artifact.entry, artifact.text.encode()), *artifact.files, *side.surroundings.files]
        return Surroundings(tuple(dict.fromkeys(files)))

    @property
    def context(self) -> TrialContext:
        return TrialContext((), "", "", surroundings=digest([skill.key for skill in self.skills]))

    def specs(self, context: TrialContext, run_key: str, searched: Artifact | None = None) -> Specs:
        return _GateSpecs(self.skills, context)

    def shortfalls(self) -> list[Problem]:
        return []  # the plan has them, by skill


class _GateSpecs:
    """Hands each cell to the specs of its skill and side."""

    def __init__(self, skills: Sequence[_Skill], context: TrialContext) -> None:
        self.tasks: dict[str, Task] = {}
        self._places: dict[str, tuple[int, str]] = {}  # the skill's number and the task's own name
        self._sides: dict[tuple[int, bool], tuple[TrialSpecs, Artifact]] = {}  # by number and whether it is the base
        for number, skill in enumerate(skills):
            for task in skill.after.inputs.tasks:
                name = skill.subject.task_name(task.name)
                self.tasks[name], self._places[name] = replace(task, name=name), (number, task.name)
            own = replace(context, agents=context.agents[number : number + 1])
            for side in skill.sides:
                self._sides[number, side is skill.before] = skill.specs(side, own), side.inputs.artifact

    def trial_id(self, cell: Cell) -> str:
        specs, own, _ = self._find(cell)
        return specs.trial_id(own)

    def has_setup(self, arm: Arm) -> bool:
        return self._sides[arm.agent, False][0].has_setup(Arm(arm.artifact))

    def spec(self, cell: Cell, trial_id: str) -> tuple[TrialSpec, list[Bundle]]:
        specs, own, number = self._find(cell)
        spec, bundles = specs.spec(own, trial_id)
        return replace(spec, agent=number), bundles

    def _find(self, cell: Cell) -> tuple[TrialSpecs, Cell, int]:
        number, task = self._places[cell.task]
        specs, artifact = self._sides[number, cell.purpose == "original"]
        return specs, replace(cell, arm=Arm(artifact), task=task), number


@contextmanager
def staged_gate(
    subjects: Sequence[GatedSkill], store: Path, hidden: Sequence[Path], base: Path
) -> Iterator[GateStaging]:
    """`base` is the folder that holds the base's files, its answers among them."""
    with ExitStack() as stack:
        skills = []
        for subject in subjects:
            after = stack.enter_context(staged(subject.after, store, [*hidden, base]))
            before = None
            if inputs := subject.before:
                unseen = [store.resolve(), *hidden, *inputs.answer_key]
                project = project_bundle(inputs, unseen, after.scratch) if after.project else None
                before = replace(after, inputs=inputs, surroundings=surroundings_of(inputs, unseen), project=project)
            skills.append(_Skill(subject, after, before))
        yield GateStaging(skills)
