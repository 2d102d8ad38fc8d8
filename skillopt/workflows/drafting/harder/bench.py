"""Where drafts are asked for and tried: one cap, one farm, and trials that nothing else can reuse."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from skillopt.agents.agent import Agent
from skillopt.agents.routes import route_to
from skillopt.core.scripted import is_scripted
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.books import Books, open_books
from skillopt.measure.cells import Arm, Cell, Stage
from skillopt.measure.grid import Grid
from skillopt.measure.keys import agent_key, selection_key
from skillopt.measure.ledger import Ledger, Prices
from skillopt.measure.progress import Progress
from skillopt.measure.specs import TrialSpecs
from skillopt.measure.supplies import Supplies
from skillopt.reflect.questions import Questions
from skillopt.store.records import Epoch, RunRecord
from skillopt.store.store import Store
from skillopt.workflows.drafting.harder.drafts import HardDraft
from skillopt.workflows.drafting.harder.misses import stored_misses
from skillopt.workflows.drafting.harder.outcomes import outcome_of
from skillopt.workflows.drafting.harder.records import SelectionRecord
from skillopt.workflows.identity import at_versions
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.preflight import Preflight
from skillopt.workflows.request import RunRequest
from skillopt.workflows.staging import staged
from skillopt.workflows.supplies import supplies_of

RUNS_TO_CONFIRM = 2
_STAGES = (Stage(0, "selection"), Stage(0, "repeat"))


@dataclass(frozen=True)
class Bench:
    key: str
    record: SelectionRecord
    arm: Arm
    books: Books
    questions: Questions
    grid: Grid
    specs: TrialSpecs
    supplies: Supplies

    @property
    def affordable_drafts(self) -> int:
        """A failure that the cap kept from its repeat would be money lost."""
        drafts, ledger = self.grid.affordable() // RUNS_TO_CONFIRM, self.books.ledger
        if ledger.trials:
            return drafts
        # Until a trial has run, the price may be a fifth of the real one.
        at_worst = int(ledger.room_usd() / ledger.reservation) // RUNS_TO_CONFIRM
        return min(drafts, max(1, at_worst))

    def try_out(self, drafts: Sequence[HardDraft]) -> None:
        """Gives an outcome to each draft that has none, as far as the cap goes."""
        while now := [draft for draft in drafts if draft.outcome is None][: self.affordable_drafts]:
            for draft in now:
                self.specs.add_task(draft.task)
                self.supplies.add_task(draft.task)
            for run, stage in enumerate(_STAGES):
                self.grid.run([Cell(self.arm, draft.task.name, run) for draft in now], stage)
                for draft in now:
                    scores = [self.grid.scores[Cell(self.arm, draft.task.name, each)] for each in range(run + 1)]
                    draft.outcome = outcome_of(draft.task, scores, self.supplies)
                now = [draft for draft in now if draft.outcome is None]


@contextmanager
def open_bench(request: RunRequest, prices: Prices) -> Iterator[Bench]:
    inputs, config = request.inputs, request.inputs.config
    key = selection_key(inputs.artifact, inputs.tasks, config)
    with ExitStack() as stack:
        staging = stack.enter_context(staged(inputs, request.store, ()))
        judge_route, drafter_route = (route_to(model, config.runner) for model in (config.judge, config.skillopt))
        store = stack.enter_context(Store(request.store))
        stack.enter_context(store.exclusive(key))
        progress = stack.enter_context(Progress(visible=request.progress, cap_usd=config.budget.max_usd))
        record = store.get(SelectionRecord, key) or store.add(key, _first_record(store, inputs, staging.agents))
        agents = at_versions(staging.agents, record.programs)
        if not agents:
            agents = list(staging.agents)
            progress.warn(f"The Claude CLI {record.programs[0][0]} is gone, so the trials that it made run again.")

        # These runs pick tasks for failing, so they understate the skill. No run has this epoch, or finds them.
        context = replace(staging.context, agents=(agent_key(agents[0], config),), epoch=key)
        specs = replace(staging, inputs=replace(inputs, tasks=())).specs(context, key)
        supplies = supplies_of(request, store, agents, staging.surroundings)
        run, judge = _unstored_run(key, inputs), Judge(config, judge_route)
        books = open_books(run, store, Ledger(config, prices), progress, wait=request.wait)
        farm = stack.enter_context(Farm(config.farm, agents, judge))
        probes = Preflight(run, {"judge": judge_route}, books, farm)
        # A run sticks to the trials that it has used. Each start is a new one to the grid, so that a trial
        # which lacked a program or a larger allowance runs again once it can have that.
        this_start = _unstored_run(f"{key}/{time.time_ns()}", inputs)
        grid = Grid(this_start, specs=specs, books=books, farm=farm, judge=judge, probes=probes, supplies=supplies)
        questions = Questions(drafter_route, books, record.epoch)
        yield Bench(key, record, Arm(inputs.artifact), books, questions, grid, specs, supplies)


def _first_record(store: Store, inputs: Inputs, agents: Sequence[Agent]) -> SelectionRecord:
    skill = inputs.artifact
    earlier = (each for each in store.all(SelectionRecord) if each.skill_digest == skill.digest)
    return SelectionRecord(
        skill_digest=skill.digest,
        scripted=is_scripted(),
        epoch=str((store.get(Epoch, skill.name) or Epoch()).number),
        programs=[(agent.conditions.version, agent.program) for agent in agents],
        stored_misses=stored_misses(store, inputs),
        tried_before=[task for each in earlier if each.scripted == is_scripted() for task in each.tried],
    )


def _unstored_run(key: str, inputs: Inputs) -> RunRecord:
    """The grid and the books measure a selection as they do an eval."""
    skill = inputs.artifact
    return RunRecord(
        run_id=key,
        kind="eval",
        skill_name=skill.name,
        skill_dir=str(inputs.folder),
        skill_digest=skill.digest,
        original_text=skill.text,
        started_at=time.time(),
        config=inputs.config,
    )
