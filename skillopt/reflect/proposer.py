"""Turns a candidate's runs into edited candidates, each checked before a trial is paid for."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from skillopt.agents.kinds import AGENTS
from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.core.figures import StaticScore
from skillopt.core.files import is_markdown
from skillopt.core.trace import TraceStep, to_steps
from skillopt.measure.books import Books
from skillopt.measure.cells import Score
from skillopt.measure.keys import reflection_key
from skillopt.models.model import run_calls
from skillopt.models.route import ModelError, Route
from skillopt.reflect.assignments import Assignment, assign
from skillopt.reflect.feedback import Run, TaskRuns
from skillopt.reflect.notes import edit_notes
from skillopt.reflect.opened import opened_files
from skillopt.reflect.prompt import Briefing, reflection_system, repair_prompt, user_prompt
from skillopt.reflect.replies import ReflectionRecord, Replies
from skillopt.search.protocols import Proposal, ProposalRequest
from skillopt.search.static import static_score
from skillopt.targets.edits import EditError, apply_edits
from skillopt.targets.guard import Guard, gist
from skillopt.targets.merge import merge_artifacts
from skillopt.targets.scope import EditScope

EVIDENCE_BYTES = 90_000  # beside the files shown whole; about the price of one trial
OPENED_BYTES = 150_000  # of the files that failing runs opened, which are shown whole
CONCURRENT_REFLECTIONS = 16


@dataclass
class _Slot:
    request: ProposalRequest
    tasks: list[TaskRuns]
    proposal: Proposal = field(default_factory=lambda: Proposal(None, refusal="its parent has no scored run"))
    records: list[ReflectionRecord] = field(default_factory=list)
    last_key: str = ""
    outage: InfrastructureError | None = None  # what its last question met


class ModelProposer:
    def __init__(
        self, config: Config, guard: Guard, scope: EditScope, *, books: Books, route: Route, epoch: str
    ) -> None:
        self._config = config
        self._guard = guard
        self._scope = scope
        self._system = reflection_system(guard.target)
        self._tasks = {task.name: task for task in guard.tasks}
        self._books = books
        self._replies = Replies(route, books)
        self._model = self._replies.model
        self._epoch = epoch
        self._seen = {gist(guard.original)}

    def propose(self, requests: Sequence[ProposalRequest]) -> list[Proposal]:
        slots = self._ask_all(requests)
        while limits := [error for error in _model_errors(slots) if error.reason == "usage_limit"]:
            self._books.limits.meet(limits[-1].resets_at)
            slots = self._ask_all(requests)
        if self._keep_rejections(slots):
            return self.propose(requests)
        for slot in slots:
            for record in slot.records:
                self._books.charge_reflection(record.cost_usd, record.model)
        return [self._unless_repeated(slot.proposal) for slot in slots]

    def combine(self, base: Artifact, ours: Artifact, theirs: Artifact) -> Artifact | None:
        merged = merge_artifacts(base, ours, theirs)
        return None if merged is None or self._guard.refusal(ours, merged) else merged

    def static(self, candidate: Artifact) -> StaticScore:
        return static_score(self._guard.original, candidate, self._guard.tasks)

    def _ask_all(self, requests: Sequence[ProposalRequest]) -> list[_Slot]:
        """Asking again costs only what got no reply."""
        slots = [_Slot(request, self._task_runs(request.evidence)) for request in requests]
        if with_evidence := [slot for slot in slots if slot.tasks]:
            run_calls(self._fill_all(with_evidence))
        return slots

    async def _fill_all(self, slots: Sequence[_Slot]) -> None:
        gate = asyncio.Semaphore(CONCURRENT_REFLECTIONS)

        async def fill(slot: _Slot, assignment: Assignment) -> None:
            async with gate:
                try:
                    await self._fill(slot, assignment)
                except InfrastructureError as error:  # the others are being paid for, so they go on
                    slot.outage = error

        await asyncio.gather(*map(fill, slots, assign([slot.tasks for slot in slots], slots[0].request.cycle)))

    async def _fill(self, slot: _Slot, assignment: Assignment) -> None:
        request = slot.request
        briefing = Briefing(request, slot.tasks, assignment, self._opened(request.parent, slot.tasks))
        room = self._model.prompt_bytes - len(self._system) - len(request.parent.text.encode())
        opened = sum(len(file.data) for file in request.parent.files if file.path in briefing.opened)
        for_files = min(opened, OPENED_BYTES, room * 2 // 3)
        limit = min(EVIDENCE_BYTES, max(room - for_files, EVIDENCE_BYTES // 10))
        write = partial(user_prompt, briefing, self._scope, self._config, self._trace)
        for shrink in (1, 4):  # the window may be smaller than listed
            prompt = write(limit=limit // shrink, file_limit=for_files // shrink)
            record = await self._ask(slot, prompt)
            if record.failure != "context_overflow":
                break
        slot.proposal = self._checked(request.parent, record)
        if slot.proposal.refusal and record.reflection and record.reflection.changes:
            repaired = await self._ask(slot, repair_prompt(prompt, record.reflection, slot.proposal.refusal))
            if repaired.reflection and repaired.reflection.changes:
                slot.proposal = self._checked(request.parent, repaired)

    async def _ask(self, slot: _Slot, prompt: str) -> ReflectionRecord:
        request = slot.request
        slot.last_key = reflection_key(self._epoch, self._model.name, request.cycle, request.slot, self._system, prompt)
        slot.records.append(await self._replies.ask(slot.last_key, self._system, prompt))
        return slot.records[-1]

    def _keep_rejections(self, slots: Sequence[_Slot]) -> bool:
        """Stores the questions that the API rejects while it answers others. Any other outage stops the run."""
        rejected = {}
        for slot in slots:
            error = slot.outage
            if isinstance(error, ModelError) and not error.fatal and not error.transient:
                rejected[slot.last_key] = error
            elif error:
                raise error
        for key, error in rejected.items():
            if not any(slot.records for slot in slots):
                raise error
            self._replies.keep_failure(key, error)
        return bool(rejected)

    def _checked(self, parent: Artifact, record: ReflectionRecord) -> Proposal:
        if record.reflection is None:
            return Proposal(None, refusal=f"the reflection failed. {ModelError(self._model.name, record.failure)}")
        changes = record.reflection.changes
        proposal = Proposal(None, edit_notes(parent, changes, self._scope), diagnosis=record.reflection.diagnosis)
        if not changes:
            return replace(proposal, refusal="the reflection found nothing to change")
        try:
            candidate = apply_edits(parent, [change.edit for change in changes], self._scope)
        except EditError as error:
            return replace(proposal, refusal=str(error))
        reason = self._guard.refusal(parent, candidate)
        return replace(proposal, refusal=reason) if reason else replace(proposal, candidate=candidate)

    def _unless_repeated(self, proposal: Proposal) -> Proposal:
        if proposal.candidate is None:
            return proposal
        if gist(proposal.candidate) in self._seen:
            return replace(proposal, candidate=None, refusal="it repeats an earlier candidate")
        self._seen.add(gist(proposal.candidate))
        return proposal

    def _task_runs(self, evidence: Sequence[Score]) -> list[TaskRuns]:
        """Worst first, whatever order the scores came in."""
        by_task: dict[str, list[Run]] = {}
        for score in sorted(evidence, key=lambda score: (score.quality or 0.0, score.cell.run)):
            if score.quality is not None:
                loaded = score.record is not None and score.record.skill_loaded
                others = tuple(score.record.other_skills) if score.record else ()
                run = Run(score.trial_id, score.quality, loaded, score.reason, score.judgment, others)
                by_task.setdefault(score.cell.task, []).append(run)
        tasks = [TaskRuns(self._tasks[name], tuple(runs)) for name, runs in by_task.items()]
        return sorted(tasks, key=lambda runs: (runs.mean, runs.task.name))

    def _opened(self, parent: Artifact, tasks: Sequence[TaskRuns]) -> list[str]:
        """The files that the failing runs read, most often first. Where none missed anything, the imperfect runs'."""
        paths = [file.path for file in parent.files]
        if not (self._guard.target.on_demand and AGENTS[self._config.runner.agent].abilities.on_demand):
            return [path for path in paths if is_markdown(path)]  # the agent was given these
        runs = [run for task in tasks for run in task.runs if run.quality < 1]
        failing = [run for run in runs if run.missed] or runs
        counts = Counter(path for run in failing for path in opened_files(self._trace(run.trial_id), paths))
        return [path for path, _ in counts.most_common()]

    def _trace(self, trial_id: str) -> list[TraceStep]:
        result = self._books.store.trial(trial_id)
        return to_steps(result.trace) if result else []


def _model_errors(slots: Sequence[_Slot]) -> list[ModelError]:
    return [slot.outage for slot in slots if isinstance(slot.outage, ModelError)]
