"""Sets up what every run needs (store, farm, budget, progress, tracking) and takes it down again."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, ModelConfig
from skillopt.core.artifact import Artifact
from skillopt.core.costs import add_costs
from skillopt.core.results import Costs, Proof
from skillopt.core.tasks import Task
from skillopt.core.text import plural
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.books import Books, open_books
from skillopt.measure.grid import Grid
from skillopt.measure.keys import TrialContext, suite_key
from skillopt.measure.ledger import Ledger, Role, estimate, models_by_role
from skillopt.measure.progress import Progress
from skillopt.measure.weighting import findings_weight_of
from skillopt.models.route import Route
from skillopt.report.tracking import mirror
from skillopt.store.records import RunRecord, TopUp
from skillopt.store.store import Store
from skillopt.workflows.failures import failures
from skillopt.workflows.findings import finding_rates, routing
from skillopt.workflows.identity import Identity, identify, is_topped_up, standing_result, with_cap
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.preflight import Preflight
from skillopt.workflows.recording import record_run
from skillopt.workflows.request import Kind, RunRequest
from skillopt.workflows.staging import Staged, staged
from skillopt.workflows.supplies import supplies_of


@dataclass(frozen=True)
class Session:
    run: RunRecord
    planned: Config  # with the cap that the run started under
    books: Books
    grid: Grid
    context: TrialContext
    routes: dict[Role, Route]
    started: float

    @property
    def store(self) -> Store:
        return self.books.store

    @property
    def progress(self) -> Progress:
        return self.books.progress

    def summary(self) -> dict[str, Any]:
        """The fields that every result has."""
        run, account, models = self.run, self.books.account, models_by_role(self.run.config)
        failed = {role: spent.failed_usd for role, spent in account.spending.roles.items()}
        costs = {str(role): add_costs(usd, failed.get(role, 0.0)) for role, usd in self.books.ledger.by_role.items()}
        return {
            "run_id": run.run_id,
            "skill_name": run.skill_name,
            "target": run.target,
            "models": {role: models[role] for role in ("agent", *self.routes)},
            "resolved_models": self.books.answerers.by_role,
            "cli_version": (run.origin and run.origin.versions[0]) or None,
            "scripted": run.scripted,
            "trials": self.grid.counts,
            "failures": failures(self.grid.scores.values(), has_search=run.kind == "optimize"),
            "findings": finding_rates(self.grid.scores.values(), run.skill_digest),
            "routing": routing(self.grid.scores.values(), self.grid.tasks, run.skill_digest),
            "cost_usd": _rounded(add_costs(*costs.values())),
            "costs": Costs(**{role: _rounded(usd) for role, usd in costs.items()}),
            "lost_usd": _rounded(account.spending.lost_usd),
            "spent_now_usd": _rounded(account.spent_now),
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
def open_session(request: RunRequest, staging: Staged | None = None) -> Iterator[Session]:
    """By default, the request's own inputs are staged."""
    started = time.monotonic()
    inputs, config = request.inputs, request.inputs.config
    roles = roles_needed(request.kind, inputs)
    models: dict[Role, ModelConfig] = {"judge": config.judge, "reflection": config.skillopt}

    with ExitStack() as stack:
        staging = staging or stack.enter_context(staged(inputs, request.store, request.hidden))
        agents, surroundings = staging.agents, staging.surroundings
        routes = {role: route_to(model, config.runner) for role, model in models.items() if role in roles}
        store = stack.enter_context(Store(request.store))
        supplies = supplies_of(request, store, agents, surroundings)
        identity = identify(
            request, store, agents, staging.context, partial(supplies.supplied_since, agents=len(agents))
        )
        stack.enter_context(store.exclusive(identity.run_id))

        progress = stack.enter_context(Progress(visible=request.progress, cap_usd=config.budget.max_usd))
        _say_what_is_stored(request, store, identity, progress)
        judge = Judge(config, routes.get("judge"))
        farm = Farm(config.farm, identity.agents, judge)
        run = record_run(request, store, identity, farm)
        if is_topped_up(store, run):
            run = _as_topped_up(store, run, progress)
        planned = config if request.kind == "gate" else with_cap(config, identity.origin.caps_usd[0])
        ledger = Ledger(planned, estimate(planned, roles, inputs.other_runner), max(identity.origin.caps_usd))
        books = open_books(run, store, ledger, progress, wait=request.wait)
        _announce(request, run, ledger, farm, progress)
        for problem in staging.shortfalls():
            progress.warn(str(problem))
        stack.enter_context(mirrored(store, run, progress))
        stack.enter_context(farm)

        searched = inputs.artifact if request.kind == "optimize" else None
        grid = Grid(
            run,
            specs=staging.specs(identity.context, identity.origin.content, searched),
            books=books,
            farm=farm,
            judge=judge,
            probes=Preflight(run, routes, books, farm),
            supplies=supplies,
        )
        yield Session(run, planned, books, grid, identity.context, routes, started)


def _say_what_is_stored(request: RunRequest, store: Store, identity: Identity, progress: Progress) -> None:
    run, origin = store.get(RunRecord, identity.run_id), identity.origin
    if run and (top_up := store.get(TopUp, run.run_id)):
        unfinished = f" To finish its top-up: skillopt verdict {run.run_id} --more {top_up.usd:g}"
        progress.say(f"Run {run.run_id} has been topped up, and its result stands.{'' if top_up.done else unfinished}")
    elif run and standing_result(request, store, run):
        progress.say(
            f"Run {run.run_id} has finished, and its result stands. For a new search, set another search.seed, which "
            "reuses stored trials, or pass --fresh."
        )
    elif run:
        progress.say(
            f"Resuming run {run.run_id} from the store" + ("." if request.fresh else "; --fresh starts a new one.")
        )
        if len(origin.caps_usd) > 1 and run.kind != "gate":  # whose next runs follow from those it has
            progress.say(f"It keeps its plan for a cap of ${origin.caps_usd[0]:.2f}; the higher cap lets it finish.")
    elif identity.run_id != origin.content:
        progress.say(f"Another version of SkillOpt left run {origin.content} unfinished. This one reuses its trials.")
    if identity.notice:
        progress.say(identity.notice)
    if identity.warning:
        progress.warn(identity.warning)


def scoring_as_stored(config: Config, store: Store, run_id: str) -> Config:
    """With the findings' weight that the run's figures have."""
    scoring = config.scoring.model_copy(update={"findings_weight": findings_weight_of(store, run_id)})
    return config.model_copy(update={"scoring": scoring})


def _as_topped_up(store: Store, run: RunRecord, progress: Progress) -> RunRecord:
    """Its result stands, so its trials must not be rescored."""
    kept = scoring_as_stored(run.config, store, run.run_id)
    if kept.findings_weight != run.config.findings_weight:
        progress.say(f"It keeps the scoring.findings_weight of {kept.findings_weight:g} that it was topped up with.")
    return run.model_copy(update={"config": kept})


def _announce(request: RunRequest, run: RunRecord, ledger: Ledger, farm: Farm, progress: Progress) -> None:
    config, budget = run.config, run.config.budget
    slots = f", {plural(farm.known_slots, 'slot')}" if farm.known_slots else ""
    progress.say(
        f"Run {run.run_id}: {run.kind} {run.skill_name} on {plural(len(request.inputs.tasks), 'task')}{slots}."
    )
    trials = f", {budget.max_trials} trials" if budget.max_trials else ""
    progress.say(f"Cap: ${budget.max_usd:.2f} (budget.max_usd){trials}, ${budget.trial_allowance:.3g} per trial.")
    progress.say(f"Store: {request.store.resolve()}")
    if config.runner.setup:
        progress.say("A node that has not yet built runner.setup does so before its first trial.")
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
def mirrored(store: Store, run: RunRecord, progress: Progress) -> Iterator[None]:
    with mirror(store, run.run_id, run.config.mlflow) as tracking:
        yield
    if tracking.warning:
        progress.say(f"warning: {tracking.warning}")
    elif tracking.location:
        progress.say(f"MLflow: {tracking.location}")


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 6)
