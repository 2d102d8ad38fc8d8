"""Sets up what every run needs (store, farm, budget, progress, tracking) and takes it down again."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skillopt.agents.claude.agent import prepare_agent
from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, ModelConfig
from skillopt.core.artifact import Skill
from skillopt.core.digest import digest
from skillopt.core.results import CompareResult, EvalResult
from skillopt.core.scripted import is_scripted
from skillopt.core.tasks import Task
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.grid import Grid
from skillopt.measure.ledger import Ledger, Role, estimate, models_by_role
from skillopt.measure.progress import Progress
from skillopt.measure.specs import TrialContext, TrialSpecs
from skillopt.models.route import Route
from skillopt.report.tracking import mirror
from skillopt.store.records import RunRecord, TaskRecord
from skillopt.store.store import Store
from skillopt.trial.bundles import pack_project
from skillopt.workflows.identity import current_epoch, deciding_settings, measuring_run_id
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.preflight import Preflight

Kind = Literal["optimize", "eval", "compare"]


@dataclass(frozen=True)
class Request:
    kind: Kind
    inputs: Inputs
    store: Path
    skill_of: Callable[[str], Skill | None]  # what a cell's candidate stands for
    fresh: bool
    progress: bool
    also_identified_by: object = None
    also_hidden: Sequence[Path] = ()
    # Fields of the run's record that are settled at its first start, given the store and the farm's slots.
    at_first_start: Callable[[Store, int], dict[str, Any]] = lambda _store, _slots: {}


@dataclass(frozen=True)
class Session:
    run: RunRecord
    store: Store
    grid: Grid
    ledger: Ledger
    progress: Progress
    epoch: str
    access: dict[Role, Route]
    started: float

    def summary(self) -> dict[str, Any]:
        """The fields that every result has."""
        models = models_by_role(self.run.config)
        return {
            "run_id": self.run.run_id,
            "skill_name": self.run.skill_name,
            "models": {role: models[role] for role in ("agent", *self.access)},
            "scripted": self.run.scripted,
            "trials": self.grid.counts,
            "cost_usd": self.ledger.total,
            "costs": self.ledger.costs,
            "spent_now_usd": None if self.ledger.spent_now is None else round(self.ledger.spent_now, 6),
            "seconds": round(time.monotonic() - self.started, 1),
            "warnings": self.progress.warnings,
        }


def roles_needed(kind: Kind, inputs: Inputs) -> tuple[Role, ...]:
    judged = inputs.config.judge.enabled and not all(task.is_trigger_case for task in inputs.tasks)
    needed: dict[Role, bool] = {"agent": True, "judge": judged, "reflection": kind == "optimize"}
    return tuple(role for role in needed if needed[role])


@contextmanager
def open_session(request: Request) -> Iterator[Session]:
    started = time.monotonic()
    inputs, config = request.inputs, request.inputs.config
    roles = roles_needed(request.kind, inputs)
    hidden = [request.store.resolve(), *inputs.answer_key, *request.also_hidden]
    agent = prepare_agent(config, hidden)
    models = {role: (model, route_to(model, config.runner)) for role, model in _models(config, roles).items()}
    access = {role: found for role, (_, found) in models.items()}

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="skillopt-bundles-")))
        root = inputs.project_root
        project = (
            pack_project(root, [*hidden, inputs.skill_dir], scratch, skill_name=inputs.skill.name) if root else None
        )
        store = stack.enter_context(Store(request.store))
        epoch = current_epoch(store, inputs.skill.name, fresh=request.fresh)
        content = digest(
            request.kind,
            request.also_identified_by,
            inputs.skill.digest,
            [(task.digest, task.split) for task in inputs.tasks],
            deciding_settings(config),
            agent.fingerprint,
            project.digest if project else None,
            epoch,
        )[:12]
        run_id = _run_id(request.kind, store, content)
        stack.enter_context(store.exclusive(run_id))

        progress = stack.enter_context(Progress(visible=request.progress, cap_usd=config.budget.max_usd))
        farm = Farm(config.farm, agent, Judge(config, access.get("judge")))
        run = _start_run(request, store, run_id, farm, progress)
        ledger = Ledger(config, estimate(config, roles))
        _announce(request, run, ledger, farm, progress)
        stack.enter_context(_tracked(store, run, progress))
        stack.enter_context(farm)

        context = TrialContext(agent.fingerprint, project, inputs.skill.name, epoch, verdict=content)
        grid = Grid(
            run,
            specs=TrialSpecs(context, inputs.tasks, request.skill_of, scratch),
            store=store,
            farm=farm,
            ledger=ledger,
            progress=progress,
            before_spending=Preflight(run_id, models, store, ledger, farm),
        )
        yield Session(run, store, grid, ledger, progress, epoch, access, started)


def _models(config: Config, roles: Sequence[Role]) -> dict[Role, ModelConfig]:
    settings: dict[Role, ModelConfig] = {"judge": config.judge, "reflection": config.skillopt}
    return {role: model for role, model in settings.items() if role in roles}


def _run_id(kind: Kind, store: Store, content: str) -> str:
    if kind == "optimize":
        return content
    return measuring_run_id(store, EvalResult if kind == "eval" else CompareResult, content)


def _start_run(request: Request, store: Store, run_id: str, farm: Farm, progress: Progress) -> RunRecord:
    inputs = request.inputs
    here = {"config": inputs.config, "skill_dir": str(inputs.skill_dir.resolve()), "store_root": str(store.root)}
    if earlier := store.get(RunRecord, run_id):
        progress.say(f"Resuming run {run_id} from the store; --fresh starts a new one.")
        run = earlier.model_copy(update=here)
    else:
        run = RunRecord.model_validate(
            {
                "run_id": run_id,
                "kind": request.kind,
                "skill_name": inputs.skill.name,
                "skill_digest": inputs.skill.digest,
                "skill_files": {file.path: file.sha256 for file in inputs.skill.files},
                "original_text": inputs.skill.text,
                "started_at": time.time(),
                "scripted": is_scripted(),
                **here,
                **request.at_first_start(store, farm.slots),
            }
        )
    store.put(run_id, run.model_copy(update={"config": _without_secrets(run.config)}))
    for task in inputs.tasks:
        store.append(run_id, task.name, _task_record(task))
    return run


def _without_secrets(config: Config) -> Config:
    """A store is copied and shared, so it keeps neither the values of runner.env nor a password in an address."""
    settings = config.model_dump()
    settings["runner"]["env"] = dict.fromkeys(config.runner.env)
    for section, key in (("mlflow", "tracking_uri"), *((name, "api_base") for name in ("runner", "judge", "skillopt"))):
        settings[section][key] = settings[section][key] and re.sub(r"://[^/]*@", "://", settings[section][key])
    return Config.model_validate(settings)


def _task_record(task: Task) -> TaskRecord:
    return TaskRecord(
        name=task.name,
        prompt=task.prompt,
        expected_findings=list(task.expected_findings),
        checks=[(check.type, check.value) for check in task.checks],
        split=task.split,
        should_trigger=task.should_trigger,
        model_written=task.model_written,
    )


def _announce(request: Request, run: RunRecord, ledger: Ledger, farm: Farm, progress: Progress) -> None:
    config, budget = run.config, run.config.budget
    progress.say(
        f"Run {run.run_id}: {run.kind} {run.skill_name} on {len(request.inputs.tasks)} tasks, {farm.slots} slots."
    )
    trials = f", {budget.max_trials} trials" if budget.max_trials else ""
    progress.say(f"Cap: ${budget.max_usd:.2f} (budget.max_usd){trials}, ${budget.trial_allowance:.3g} per trial.")
    progress.say(f"Store: {request.store.resolve()}")
    if run.scripted:
        progress.say("The model is scripted: no score or cost here says anything about a real one.")
    for warning in (*request.inputs.warnings, *price_warnings(ledger)):
        progress.warn(warning)
    if config.runner.network != "none":
        progress.warn("The agent may use the network: whatever the skill does there, it does again in every trial.")
    if (at_once := int(budget.max_usd / ledger.reservation)) < farm.slots and config.farm.slots:
        progress.warn(
            f"Each trial reserves ${ledger.reservation:.2f} of the cap while it runs, so at most {at_once} of the "
            f"{farm.slots} slots can be busy. Raise budget.max_usd or lower budget.trial_usd to use them all."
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
