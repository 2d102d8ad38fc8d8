"""`skillopt verdict`: shows a run's verdict, or adds runs to it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from skillopt.agents.routes import route_to
from skillopt.core.console import plain_console
from skillopt.core.errors import InputError
from skillopt.core.failures import OVER_BUDGET, may_pass
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.text import dollars, plural
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.measure.account import CapReachedError
from skillopt.measure.books import open_top_up_books
from skillopt.measure.cells import Arm, Cell, Stage
from skillopt.measure.grid import Grid
from skillopt.measure.ledger import Role
from skillopt.measure.progress import Progress
from skillopt.models.route import Route
from skillopt.report.stored import trial_entries
from skillopt.store.records import RunRecord, TopUp, TrialEntry
from skillopt.store.store import DEFAULT_STORE, Store
from skillopt.verdict.top_up import top_up
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.numbering import next_test
from skillopt.workflows.output import choose_out_dir, require_writable, write_measurement, write_output
from skillopt.workflows.preflight import Preflight
from skillopt.workflows.repeats import repeated
from skillopt.workflows.request import RunRequest
from skillopt.workflows.session import mirrored, roles_needed
from skillopt.workflows.staging import staged
from skillopt.workflows.supplies import supplies_of
from skillopt.workflows.top_up.reading import read_again
from skillopt.workflows.top_up.sameness import agents_of, specs_of
from skillopt.workflows.top_up.sizing import Pricing
from skillopt.workflows.top_up.stored import find_verdict, require_open
from skillopt.workflows.top_up.totals import Arms, topped_up_result, verdict_trials


def stored_verdict(run_id: str | None, store_dir: Path | None) -> CompareResult:
    with Store.existing(store_dir or DEFAULT_STORE) as store:
        run, result = find_verdict(store, run_id)
        if (plan := store.get(TopUp, run.run_id)) and not plan.done:
            finish = f"skillopt verdict {run.run_id} --more {plan.usd:g}"
            plain_console(stderr=True).print(f"Run {run.run_id} has an unfinished top-up. To finish it: {finish}")
        return repeated(result)


def add_runs(
    run_id: str | None,
    usd: float,
    *,
    store_dir: Path | None = None,
    overrides: Sequence[str] = (),
    wait: bool = False,
    visible: bool = True,
) -> CompareResult:
    """Calling it again resumes a top-up that was stopped or ended undecided, and otherwise starts the next."""
    with Store.existing(store_dir or DEFAULT_STORE) as store:
        run_id = find_verdict(store, run_id)[0].run_id
        with store.exclusive(run_id):
            run, result = find_verdict(store, run_id)  # another process may have held it until now
            plan = _unfinished(store, run, usd)
            if not plan:
                require_open(result)
            request, second = read_again(store, run, result, overrides)
            _require_output(request)
            arms = Arm(request.inputs.artifact), Arm(second, agent=1 if request.inputs.other_runner else 0)
            run = run.model_copy(update={"config": request.inputs.config})
            plan = plan or _new_plan(store, run, result, request.inputs, arms, usd)

            result = _carry_out(store, run, plan, replace(request, progress=visible, wait=wait), arms)
            # Last of all: a command that is stopped any earlier is resumed, and never pays for a second top-up.
            store.put(run_id, plan.model_copy(update={"done": not result.verdict.undecided}))
    return result


def _unfinished(store: Store, run: RunRecord, usd: float) -> TopUp | None:
    plan = store.get(TopUp, run.run_id)
    if not plan or plan.done:
        return None
    if usd < plan.usd:
        raise InputError(
            f"Run {run.run_id} has an unfinished top-up of {plural(plan.trials, 'trial')}, whose size cannot change. "
            f"Finish it with --more {plan.usd:g}; what it has spent counts towards that."
        )
    return plan.model_copy(update={"usd": usd})


def _new_plan(store: Store, run: RunRecord, result: CompareResult, inputs: Inputs, arms: Arms, usd: float) -> TopUp:
    entries = store.entries(run.run_id, TrialEntry)
    return TopUp(
        run_id=run.run_id,
        test=next_test(store, run),
        trials=Pricing(inputs, verdict_trials(entries, arms).values()).trials_for(usd, result.verdict),
        usd=usd,
        earlier=result,
        earlier_entries=len(entries),
    )


def _carry_out(store: Store, run: RunRecord, plan: TopUp, request: RunRequest, arms: Arms) -> CompareResult:
    started, inputs, config = time.monotonic(), request.inputs, run.config
    earlier = verdict_trials(store.entries(run.run_id, TrialEntry)[: plan.earlier_entries], arms)
    with ExitStack() as stack:
        staging = stack.enter_context(staged(inputs, store.root, request.hidden))
        agents = agents_of(run, staging)
        specs = specs_of(store, run, staging, agents, earlier)
        is_judged = "judge" in roles_needed("compare", inputs)
        routes: dict[Role, Route] = {"judge": route_to(config.judge, config.runner)} if is_judged else {}
        judge = Judge(config, routes.get("judge"))
        farm = Farm(config.farm, agents, judge)

        ledger = Pricing(inputs, earlier.values()).ledger(plan.usd)
        progress = stack.enter_context(Progress(visible=request.progress, cap_usd=ledger.planned_usd))
        _announce(store, run, plan, len(earlier), progress)
        store.put(run.run_id, plan)
        books = open_top_up_books(plan, store, ledger, progress, wait=request.wait)
        stack.enter_context(mirrored(store, run, progress))
        stack.enter_context(farm)
        stack.enter_context(_in_terms_of_more())

        probes = Preflight(run.model_copy(update={"run_id": plan.key}), routes, books, farm)
        supplies = supplies_of(request, store, agents, staging.surroundings)
        grid = Grid(run, specs=specs, books=books, farm=farm, judge=judge, probes=probes, supplies=supplies)
        cycle = max((entry.cycle for entry in earlier.values()), default=0)
        grid.run(_paid_for(earlier), Stage(cycle, "verdict"))  # the totals cover them all, whichever the test reads
        verdict = top_up(
            plan.earlier.verdict,
            *arms,
            inputs.tasks,
            more=plan.trials,
            test=plan.test,
            trials=grid,
            setting="search" if run.kind == "optimize" else "comparison",
            cycle=cycle,
        )
        if verdict.undecided:
            verdict.next_step = _how_to_finish(
                plan, inputs, earlier, verdict_trials(trial_entries(store, run.run_id), arms)
            )
        result = topped_up_result(plan, verdict, arms, inputs.tasks, grid, books, time.monotonic() - started)
        return _publish(result, request, store, progress)


def _paid_for(earlier: dict[Cell, TrialEntry]) -> list[Cell]:
    return [cell for cell, entry in earlier.items() if entry.status != "skipped"]


def _how_to_finish(plan: TopUp, inputs: Inputs, earlier: dict[Cell, TrialEntry], now: dict[Cell, TrialEntry]) -> str:
    """If the money ran out, the rest is priced as the new trials were."""
    gaps, usd = [entry for entry in now.values() if entry.status == "skipped"], plan.usd
    if any(entry.reason == OVER_BUDGET for entry in gaps):
        added = [now[cell] for cell in _paid_for(now) if cell not in earlier]
        left = max(len(gaps), plan.trials - len(added))
        usd = math.ceil(usd + Pricing(inputs, added or earlier.values()).usd_for(left))
    first = (
        "Run"
        if all(each.reason == OVER_BUDGET or may_pass(each.reason) for each in gaps)
        else "Fix what made them fail, and run"
    )
    return (
        f"{first} `skillopt verdict {plan.run_id} --more {usd:g}`. It finishes this top-up: what that has spent counts "
        f"towards the amount, and it tries the {plural(len(gaps), 'missing run')} again."
    )


def _announce(store: Store, run: RunRecord, plan: TopUp, has: int, progress: Progress) -> None:
    stored = store.get(TopUp, run.run_id)
    if stored and not stored.done:
        progress.say(f"Resuming the top-up of run {run.run_id} from the store.")
    progress.say(
        f"Run {run.run_id}: adding up to {plural(plan.trials, 'trial')} to the {has} of its verdict, for at most "
        f"{dollars(plan.usd)}. This is test {plan.test} on these tasks."
    )
    if run.scripted:
        progress.say("The model is scripted: no score or cost here says anything about a real one.")


@contextmanager
def _in_terms_of_more() -> Iterator[None]:
    """The account names the option that raises a run's cap."""
    try:
        yield
    except CapReachedError as error:
        message = str(error).replace("this run", "this top-up").replace("the same run", "it")
        raise CapReachedError(message.replace("--set budget.max_usd=", "--more ")) from None


def _require_output(request: RunRequest) -> None:
    inputs = request.inputs
    try:
        if request.kind == "optimize":
            choose_out_dir(inputs.target, inputs.source, inputs.config, inputs.answer_key, request.out, request.store)
        else:
            require_writable(request.out)
    except InputError as error:
        hint = "another --out to the run's own command, which is free, and then repeat this one"
        raise InputError(str(error).replace("another --out", hint)) from None


def _publish(result: CompareResult, request: RunRequest, store: Store, progress: Progress) -> CompareResult:
    if isinstance(result, OptimizeResult):
        result = result.model_copy(update={"out_dir": str(request.out)})
    store.put(result.run_id, result)
    if isinstance(result, OptimizeResult):
        if kept := write_output(request.inputs.with_saved_results(), result, store):
            progress.say(f"Files that this output replaced are kept in {kept}")
    elif request.out:
        progress.say(write_measurement(result, request.out, store))
    return result
