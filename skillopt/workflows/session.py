"""Sets up what every run needs (store, farm, budget, progress, tracking) and takes it down again."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from skillopt.agents.kinds import prepare_agent
from skillopt.agents.routes import route_to
from skillopt.config.settings import ModelConfig
from skillopt.core.artifact import Artifact
from skillopt.core.results import OptimizeResult, Proof
from skillopt.core.tasks import Task
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.grid import Grid
from skillopt.measure.keys import TrialContext, agent_key, run_key, suite_key
from skillopt.measure.ledger import Ledger, Role, estimate, models_by_role
from skillopt.measure.progress import Progress
from skillopt.measure.specs import TrialSpecs
from skillopt.models.route import Route
from skillopt.report.tracking import mirror
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.identity import current_epoch
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.packing import bundle_folder, project_bundle
from skillopt.workflows.preflight import Preflight
from skillopt.workflows.recording import Kind, RunRequest, choose_run_id, record_run


@dataclass(frozen=True)
class Session:
    run: RunRecord
    store: Store
    grid: Grid
    ledger: Ledger
    progress: Progress
    context: TrialContext
    routes: dict[Role, Route]
    started: float

    def summary(self) -> dict[str, Any]:
        """The fields that every result has."""
        models = models_by_role(self.run.config)
        return {
            "run_id": self.run.run_id,
            "skill_name": self.run.skill_name,
            "target": self.run.target,
            "models": {role: models[role] for role in ("agent", *self.routes)},
            "scripted": self.run.scripted,
            "trials": self.grid.counts,
            "cost_usd": self.ledger.total,
            "costs": self.ledger.costs,
            "spent_now_usd": None if self.ledger.spent_now is None else round(self.ledger.spent_now, 6),
            "seconds": round(time.monotonic() - self.started, 1),
            "warnings": self.progress.warnings,
        }

    def proof(self, inputs: Inputs, after: Artifact, tasks: Iterable[Task]) -> Proof:
        config = inputs.config
        models = {
            "before": config.runner.model,
            "after": (inputs.other_runner or config.runner).model,
            "judge": config.judge.model,
        }
        return Proof(before=inputs.artifact.digest, after=after.digest, tasks=suite_key(tasks), models=models)


def roles_needed(kind: Kind, inputs: Inputs) -> tuple[Role, ...]:
    judged = inputs.config.judge.enabled and not all(task.is_trigger_case for task in inputs.tasks)
    needed: dict[Role, bool] = {"agent": True, "judge": judged, "reflection": kind == "optimize"}
    return tuple(role for role in needed if needed[role])


@contextmanager
def open_session(request: RunRequest) -> Iterator[Session]:
    started = time.monotonic()
    inputs, config = request.inputs, request.inputs.config
    roles = roles_needed(request.kind, inputs)
    hidden = [request.store.resolve(), *inputs.answer_key, *request.hidden]
    runners = filter(None, (config.runner, inputs.other_runner))
    agents = [prepare_agent(config.model_copy(update={"runner": runner}), hidden) for runner in runners]
    models: dict[Role, ModelConfig] = {"judge": config.judge, "reflection": config.skillopt}
    routes = {role: route_to(model, config.runner) for role, model in models.items() if role in roles}

    with ExitStack() as stack:
        scratch = stack.enter_context(bundle_folder())
        has_workspace = any(agent.abilities.workspace for agent in agents)
        project = project_bundle(inputs, hidden, scratch) if has_workspace else None
        store = stack.enter_context(Store(request.store))
        context = TrialContext(
            agents=tuple(agent_key(agent, config) for agent in agents),
            name=inputs.artifact.name,
            epoch=current_epoch(store, inputs.artifact.name, fresh=request.fresh),
            project=project.digest if project else None,
            target=inputs.target.kind,
            place=inputs.place,
        )
        content = run_key(request.kind, request.variant, inputs.artifact, inputs.tasks, config, context)
        run_id = choose_run_id(request, store, content)
        stack.enter_context(store.exclusive(run_id))

        progress = stack.enter_context(Progress(visible=request.progress, cap_usd=config.budget.max_usd))
        _say_what_is_stored(request, store, run_id, content, progress)
        farm = Farm(config.farm, agents, Judge(config, routes.get("judge")))
        run = record_run(request, store, run_id, context.project or "", farm)
        ledger = Ledger(config, estimate(config, roles, inputs.other_runner))
        _announce(request, run, ledger, farm, progress)
        stack.enter_context(_tracked(store, run, progress))
        stack.enter_context(farm)

        grid = Grid(
            run,
            specs=TrialSpecs(context, content, inputs.tasks, project, scratch),
            store=store,
            farm=farm,
            ledger=ledger,
            progress=progress,
            before_spending=Preflight(run_id, routes, store, ledger, farm),
        )
        yield Session(run, store, grid, ledger, progress, context, routes, started)


def _say_what_is_stored(request: RunRequest, store: Store, run_id: str, content: str, progress: Progress) -> None:
    if store.get(OptimizeResult, run_id):
        progress.say(
            f"Run {run_id} has finished, and its result stands. For a new search, set another search.seed, which "
            "reuses stored trials, or pass --fresh."
        )
    elif store.get(RunRecord, run_id):
        progress.say(f"Resuming run {run_id} from the store; --fresh starts a new one.")
    elif request.kind == "optimize" and run_id != content:
        progress.say(f"Another version of SkillOpt left run {content} unfinished. This one reuses its trials.")


def _announce(request: RunRequest, run: RunRecord, ledger: Ledger, farm: Farm, progress: Progress) -> None:
    config, budget = run.config, run.config.budget
    slots = f", {farm.known_slots} slots" if farm.known_slots else ""
    progress.say(f"Run {run.run_id}: {run.kind} {run.skill_name} on {len(request.inputs.tasks)} tasks{slots}.")
    trials = f", {budget.max_trials} trials" if budget.max_trials else ""
    progress.say(f"Cap: ${budget.max_usd:.2f} (budget.max_usd){trials}, ${budget.trial_allowance:.3g} per trial.")
    progress.say(f"Store: {request.store.resolve()}")
    if run.scripted:
        progress.say("The model is scripted: no score or cost here says anything about a real one.")
    for warning in (*request.inputs.warnings, *price_warnings(ledger)):
        progress.warn(warning)
    if any(runner and runner.network != "none" for runner in (config.runner, request.inputs.other_runner)):
        progress.warn("The agent may use the network: whatever the skill does there, it does again in every trial.")
    if config.farm.slots and (at_once := int(budget.max_usd / ledger.reservation)) < config.farm.slots:
        progress.warn(
            f"Each trial reserves ${ledger.reservation:.2f} of the cap while it runs, so at most {at_once} of the "
            f"{config.farm.slots} slots can be busy. Raise budget.max_usd or lower budget.trial_usd to use them all."
        )


def price_warnings(ledger: Ledger) -> list[str]:
    return [
        f"The price of {model} is unknown. Unless its calls report a cost, they count against the cap at the "
        "default model's price; budget.max_trials is an exact limit."
        for model in ledger.expected.unpriced
    ]


@contextmanager
def _tracked(store: Store, run: RunRecord, progress: Progress) -> Iterator[None]:
    with mirror(store, run.run_id, run.config.mlflow) as tracking:
        yield
    if tracking.warning:
        progress.say(f"warning: {tracking.warning}")
    elif tracking.location:
        progress.say(f"MLflow: {tracking.location}")
