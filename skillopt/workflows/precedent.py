"""What the store holds for a command before it starts: figures to plan from, and work that it would reuse.

Nothing here is written, and nothing here may steer a run unless the run keeps it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from skillopt.config.settings import BudgetConfig, Config
from skillopt.core.errors import SkillOptError
from skillopt.core.forecast import Reuse
from skillopt.core.judgment import Judgment
from skillopt.core.scripted import is_scripted
from skillopt.judge.judge import needs_judge_model
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.keys import deciding_settings, judgment_key
from skillopt.report.stored import result_of, trial_entries
from skillopt.store.read_only import ReadOnlyStore
from skillopt.store.records import Epoch, RunRecord, Spending, TaskRecord
from skillopt.store.store import Store
from skillopt.workflows.comparison_size import kept_runs
from skillopt.workflows.identity import identify, is_topped_up, standing_result, with_cap
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured, epoch_of, measured_in, own_entries, with_agent_of
from skillopt.workflows.numbering import verdict_attempt, verdict_key
from skillopt.workflows.request import RunRequest
from skillopt.workflows.staging import staged
from skillopt.workflows.supplies import supplies_of

Shared = Sequence[tuple[str, int]]  # the original's trials that any run may reuse, by task and repeat


@dataclass(frozen=True)
class Precedent:
    measured: Measured = field(default_factory=Measured)
    reuse: Reuse = field(default_factory=Reuse)
    run: RunRecord | None = None  # that the command would go on with
    gaps: int | None = None  # if that has a result: the trials that it would make up
    attempt: int = 1  # which verdict on these tasks an optimization would give
    comparison_runs: int | None = None  # those that a stored comparison keeps
    warning: str = ""

    def planned(self, inputs: Inputs) -> Inputs:
        """With the cap that the stored run started under."""
        origin = self.run.origin if self.run else None
        return replace(inputs, config=with_cap(inputs.config, origin.caps_usd[0])) if origin else inputs


def precedent(request: RunRequest, shared: Shared = (), *, confirm: bool = False) -> Precedent:
    """Goes by the store's records. `confirm` works out the command's real keys too, which takes a second or two."""
    try:
        if not (request.store / "store.db").is_file():
            return Precedent()
        with ReadOnlyStore(request.store, request.inputs.artifact.name) as store:
            runs = _runs_of_skill(store, request.inputs)
            return _precedent(request, store, runs, shared, confirm) if runs else Precedent()
    except (SkillOptError, OSError) as error:  # a run reports it when it opens the store
        return Precedent(warning=f"The store could not be read, so this plan leaves it out. {error}")


def _runs_of_skill(store: Store, inputs: Inputs) -> list[RunRecord]:
    """Newest first. A scripted model's never count as a real one's."""
    artifact, folder = inputs.artifact, str(inputs.folder.resolve())
    return [
        run
        for run in sorted(store.all(RunRecord), key=lambda run: run.started_at, reverse=True)
        if (run.scripted, run.target) == (is_scripted(), inputs.target.kind)
        and (run.skill_digest == artifact.digest or run.skill_dir == folder)
    ]


def _precedent(request: RunRequest, store: Store, runs: list[RunRecord], shared: Shared, confirm: bool) -> Precedent:
    inputs = request.inputs
    by_keys = _by_keys(request, store, shared) if confirm else None
    run, trials = by_keys or _by_records(request, store, runs, shared)
    result = result_of(store, run) if run else None
    is_standing = run is not None and bool(standing_result(request, store, run) or is_topped_up(store, run))
    finished = is_standing or (result is not None and not result.has_gaps)
    skips = (each for each in result.failures if each.status == "skipped") if result and not finished else ()
    reuse = _reuse(inputs, store, run, trials)
    verdict_tasks = verdict_key(inputs.tasks, inputs.config)
    return Precedent(
        measured=measured_in(store, runs, inputs),
        reuse=reuse.model_copy(update={"finished": finished, "confirmed": by_keys is not None}),
        run=run,
        gaps=sum(each.trials for each in skips if each.side != "search") if result or finished else None,
        attempt=run.attempt if run else verdict_attempt(store, inputs.artifact.name, verdict_tasks),
        comparison_runs=kept_runs(store, run.run_id) if run else None,
    )


def _reuse(inputs: Inputs, store: Store, run: RunRecord | None, shared_trials: dict[str, str]) -> Reuse:
    """`shared_trials` has each one's task, by its id."""
    config, tasks = inputs.config, {task.name: task for task in inputs.tasks}
    done = {entry.trial_id for entry in trial_entries(store, run.run_id) if entry.status != "skipped"} if run else set()
    unjudged = 0
    for trial_id, name in shared_trials.items():
        record = store.trial_record(trial_id)
        if record is None or trial_id in done:
            continue
        if record.reason == "trial_budget" and (record.allowance_usd or 0.0) < config.budget.trial_allowance:
            continue  # it runs again
        done.add(trial_id)
        is_judged = record.status == "completed" and needs_judge_model(config, tasks[name])
        unjudged += is_judged and not store.get(Judgment, judgment_key(config, tasks[name], trial_id))
    reflected = (store.get(Spending, run.run_id) or Spending()).roles.get("reflection") if run else None
    reflections = reflected.attempts if reflected else 0
    return Reuse(trials=len(done), reflections=reflections, unjudged=unjudged, run_id=run.run_id if run else None)


def _by_keys(request: RunRequest, store: Store, shared: Shared) -> tuple[RunRecord | None, dict[str, str]] | None:
    """As the command itself would find them. None if it could not start here, as for lack of a credential."""
    inputs = request.inputs
    try:
        with staged(inputs, request.store, request.hidden) as staging:
            agents = staging.agents
            supplies = supplies_of(request, store, agents, staging.surroundings)
            supplied_since = partial(supplies.supplied_since, agents=len(agents))
            identity = identify(request, store, agents, staging.context, supplied_since)
            specs = staging.specs(identity.context, identity.origin.content)
    except SkillOptError:
        return None
    cells = [Cell(Arm(inputs.artifact), task, repeat) for task, repeat in shared]
    trials = {supplies.current_trial(specs.trial_id(each), each.task, 0, identity.run_id): each.task for each in cells}
    return store.get(RunRecord, identity.run_id), trials


def _by_records(
    request: RunRequest, store: Store, runs: Sequence[RunRecord], shared: Shared
) -> tuple[RunRecord | None, dict[str, str]]:
    """Records show neither the provider nor the content of a task's or the project's files."""
    inputs, config = request.inputs, request.inputs.config
    epoch = str((store.get(Epoch, inputs.artifact.name) or Epoch()).number)
    tasks, wanted = {task.name: TaskRecord.of(task) for task in inputs.tasks}, set(shared)
    same, trials = None, dict[tuple[str, int], str]()
    for run in with_agent_of(config, runs):
        if run.skill_digest != inputs.artifact.digest or _limits(run.config) != _limits(config):
            continue
        then = {task.name: task for task in store.entries(run.run_id, TaskRecord)}
        is_current = epoch_of(run) == epoch
        if same is None and then == tasks and _is_same_command(request, store, run, is_current):
            same = run
        for entry in own_entries(store, run) if is_current and not request.fresh else ():
            is_wanted = (entry.purpose, entry.candidate) == ("search", inputs.artifact.id)
            if is_wanted and (entry.task, entry.run) in wanted and then[entry.task].prompt == tasks[entry.task].prompt:
                trials.setdefault((entry.task, entry.run), entry.trial_id)
    return same, {trial_id: task for (task, _), trial_id in trials.items()}


def _limits(config: Config) -> object:
    return config.optimization.trial_timeout, config.budget.trial_usd


def _is_same_command(request: RunRequest, store: Store, run: RunRecord, is_current: bool) -> bool:
    """Follows identity.py, as far as that can be done without keys."""
    config, origin, result = request.inputs.config, run.origin, result_of(store, run)
    settings = [deciding_settings(with_cap(each, BudgetConfig().max_usd)) for each in (config, run.config)]
    if run.kind != request.kind or settings[0] != settings[1] or not _has_same_sides(request, store, run):
        return False
    if result is None and run.method != request.method:
        return False
    caps, cap = origin.caps_usd if origin else [run.config.budget.max_usd], config.budget.max_usd
    ran_short = run.kind != "optimize" or (store.get(Spending, run.run_id) or Spending()).ran_short
    if cap not in caps and not (cap > max(caps) and (result.has_gaps if result else ran_short)):
        return False
    if request.fresh:
        return bool(origin and origin.fresh and not result)
    return is_current or result is None or result.has_gaps or run.kind == "optimize"


def _has_same_sides(request: RunRequest, store: Store, run: RunRecord) -> bool:
    if request.after is None:
        return request.vs_no_skill == any(entry.candidate == "no-skill" for entry in trial_entries(store, run.run_id))
    other, result = request.inputs.other_runner, result_of(store, run)
    if bool(other) != bool(run.origin and len(run.origin.programs) > 1):
        return False
    is_other_model = other and result and result.models.get("agent_b") != other.model
    return (
        run.compared_text == request.after.text
        and run.compared_digest in ("", request.after.digest)
        and not is_other_model
    )
