"""Turns a candidate's runs into edited candidates, each checked before a trial is paid for."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from skillopt.config.settings import Config
from skillopt.core.artifact import Skill
from skillopt.core.digest import digest
from skillopt.core.failures import REASONS
from skillopt.core.figures import EditNote, StaticScore
from skillopt.core.judgment import Judgment
from skillopt.core.scripted import is_scripted
from skillopt.core.stored import Stored
from skillopt.core.tasks import Task
from skillopt.core.trace import Step, to_steps
from skillopt.judge.judge import judgment_key
from skillopt.measure.cells import Score
from skillopt.models.model import Model, run_calls
from skillopt.models.route import ModelError, Route
from skillopt.reflect.assignments import Assignment, assign
from skillopt.reflect.feedback import Run, TaskRuns
from skillopt.reflect.prompt import SYSTEM, Reflection, repair_prompt, user_prompt
from skillopt.search.protocols import Proposal, ProposalRequest
from skillopt.search.static import static_score
from skillopt.store.store import Store
from skillopt.targets.edits import EditError, apply_edits
from skillopt.targets.guard import refusal
from skillopt.targets.merge import merge

EVIDENCE_BYTES = 90_000  # beside the skill itself; keeps a reflection near the price of one trial
CONCURRENT_REFLECTIONS = 16


class ReflectionRecord(Stored):
    """One reply as stored. A failure is stored too, so that a replay takes the same path."""

    stored_as = "ReflectionRecord"

    reflection: Reflection | None
    failure: str = ""  # a ModelError's reason; its evidence holds request ids, which must not reach later prompts
    cost_usd: float | None


@dataclass
class _Slot:
    request: ProposalRequest
    tasks: list[TaskRuns]
    proposal: Proposal = field(default_factory=lambda: Proposal(None, refusal="its parent has no scored run"))
    charges: list[tuple[float | None, bool]] = field(default_factory=list)  # cost, and whether it was reused
    outage: tuple[str, ModelError] | None = None  # the key of the call that met it


class ModelProposer:
    def __init__(
        self,
        config: Config,
        skill: Skill,
        tasks: Sequence[Task],
        *,
        store: Store,
        access: Route,
        epoch: str,
        charge: Callable[[float | None, bool], None],
    ) -> None:
        self._config = config
        self._skill = skill
        self._tasks = {task.name: task for task in tasks}
        self._store = store
        self._model = Model(access)
        self._epoch = epoch
        self._charge = charge
        self._seen = {_fingerprint(skill.text)}

    def propose(self, requests: Sequence[ProposalRequest]) -> list[Proposal]:
        slots = [_Slot(request, self._task_runs(request.evidence)) for request in requests]
        if with_evidence := [slot for slot in slots if slot.tasks]:
            run_calls(self._fill_all(with_evidence))
        for slot in slots:
            for cost, reused in slot.charges:
                self._charge(cost, reused)
        self._settle_outages(slots)
        return [self._unless_repeated(slot.proposal) for slot in slots]

    def combine(self, base: str, ours: str, theirs: str) -> str | None:
        merged = merge(base, ours, theirs)
        return None if merged is None or self._refusal(ours, merged) else merged

    def static(self, candidate: str) -> StaticScore:
        return static_score(self._skill.text, candidate, list(self._tasks.values()))

    async def _fill_all(self, slots: Sequence[_Slot]) -> None:
        gate = asyncio.Semaphore(CONCURRENT_REFLECTIONS)

        async def fill(slot: _Slot, assignment: Assignment) -> None:
            async with gate:
                await self._fill(slot, assignment)

        await asyncio.gather(*map(fill, slots, assign([slot.tasks for slot in slots], slots[0].request.cycle)))

    async def _fill(self, slot: _Slot, assignment: Assignment) -> None:
        request = slot.request
        room = self._model.prompt_bytes - len(SYSTEM) - len(request.parent.encode())
        limit = min(EVIDENCE_BYTES, max(room, EVIDENCE_BYTES // 10))
        for size in (limit, limit // 4):  # the window may be smaller than listed
            prompt = user_prompt(request, slot.tasks, assignment, self._skill.files, self._config, self._trace, size)
            record = await self._ask(slot, prompt)
            if record.failure != "context_overflow":
                break
        slot.proposal = self._checked(request.parent, record)
        if slot.proposal.refusal and record.reflection and record.reflection.changes:
            repaired = await self._ask(slot, repair_prompt(prompt, record.reflection, slot.proposal.refusal))
            if repaired.reflection and repaired.reflection.changes:
                slot.proposal = self._checked(request.parent, repaired)

    async def _ask(self, slot: _Slot, prompt: str) -> ReflectionRecord:
        key = digest(
            self._epoch, self._model.name, is_scripted(), slot.request.cycle, slot.request.slot, SYSTEM, prompt
        )
        if record := self._store.get(ReflectionRecord, key):
            slot.charges.append((record.cost_usd, True))
            return record
        try:
            reply = await self._model.ask(SYSTEM, prompt, Reflection, key=key)
            record = ReflectionRecord(reflection=reply.value, cost_usd=reply.cost_usd)
        except ModelError as error:
            record = _failed(error)
            if REASONS[error.reason].blame != "agent_failed":
                slot.outage = (key, error)
        if not slot.outage:
            self._store.put(key, record)
        slot.charges.append((record.cost_usd, False))
        return record

    def _settle_outages(self, slots: Sequence[_Slot]) -> None:
        """A round that got no reply at all stops the run, unrecorded, so that repeating the command asks again."""
        outages = [slot.outage for slot in slots if slot.outage]
        for _, error in outages:
            if error.fatal or len(outages) == sum(len(slot.charges) for slot in slots):
                raise error
        for key, error in outages:
            self._store.put(key, _failed(error))

    def _checked(self, parent: str, record: ReflectionRecord) -> Proposal:
        if record.reflection is None:
            return Proposal(None, refusal=f"the reflection failed. {ModelError(self._model.name, record.failure)}")
        changes = record.reflection.changes
        if not changes:
            return Proposal(None, refusal="the reflection found nothing to change")
        notes = tuple(EditNote(**change.model_dump(exclude={"edit"})) for change in changes)
        try:
            text = apply_edits(parent, [change.edit for change in changes])
        except EditError as error:
            return Proposal(None, notes, str(error))
        reason = self._refusal(parent, text)
        return Proposal(None, notes, reason) if reason else Proposal(text, notes)

    def _refusal(self, parent: str, candidate: str) -> str | None:
        return refusal(self._skill.text, parent, candidate, list(self._tasks.values()))

    def _unless_repeated(self, proposal: Proposal) -> Proposal:
        if proposal.text is None:
            return proposal
        if _fingerprint(proposal.text) in self._seen:
            return replace(proposal, text=None, refusal="it repeats an earlier candidate")
        self._seen.add(_fingerprint(proposal.text))
        return proposal

    def _task_runs(self, evidence: Sequence[Score]) -> list[TaskRuns]:
        """Worst first, whatever order the scores came in."""
        by_task: dict[str, list[Run]] = {}
        for score in sorted(evidence, key=lambda score: (score.quality or 0.0, score.cell.run)):
            if score.quality is not None:
                by_task.setdefault(score.cell.task, []).append(self._run(score, score.quality))
        tasks = [TaskRuns(self._tasks[name], tuple(runs)) for name, runs in by_task.items()]
        return sorted(tasks, key=lambda runs: (runs.mean, runs.task.name))

    def _run(self, score: Score, quality: float) -> Run:
        record = self._store.trial_record(score.trial_id)
        loaded = record is not None and record.skill_loaded
        if score.status == "agent_failed":
            return Run(score.trial_id, quality, loaded, score.reason, None)
        key = judgment_key(self._config, self._tasks[score.cell.task], score.trial_id)
        return Run(score.trial_id, quality, loaded, "", self._store.get(Judgment, key))

    def _trace(self, trial_id: str) -> list[Step]:
        result = self._store.trial(trial_id)
        return to_steps(result.trace) if result else []


def _failed(error: ModelError) -> ReflectionRecord:
    return ReflectionRecord(reflection=None, failure=error.reason, cost_usd=error.cost_usd)


def _fingerprint(text: str) -> str:
    return digest("".join(text.split()))
