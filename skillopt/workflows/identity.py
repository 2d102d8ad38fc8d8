"""What makes two invocations the same run, so that the second resumes the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from skillopt.agents.agent import Agent
from skillopt.config.settings import BudgetConfig, Config
from skillopt.core.results import OptimizeResult
from skillopt.core.text import dollars, plural, some
from skillopt.measure.keys import TrialContext, agent_key, run_key
from skillopt.report.stored import result_of, trial_entries
from skillopt.store.records import Epoch, Origin, RunRecord, Spending, TopUp
from skillopt.store.store import Store
from skillopt.workflows.request import RunRequest


@dataclass(frozen=True)
class Identity:
    run_id: str
    origin: Origin
    agents: Sequence[Agent]  # at the versions that the run keeps
    context: TrialContext
    notice: str = ""
    warning: str = ""


def identify(
    request: RunRequest,
    store: Store,
    agents: Sequence[Agent],
    given: TrialContext,
    supplied_since: Callable[[str], set[str]],
) -> Identity:
    """A run whose trials lacked what is now there cannot be replayed with better ones, so another follows it."""
    identity = _identify(request, store, agents, given)
    while supplied := supplied_since(identity.run_id).difference(given.supplied):
        given = replace(given, supplied=tuple(sorted(supplied.union(given.supplied))))
        identity = _identify(request, store, agents, given)
    if given.supplied and not store.get(RunRecord, identity.run_id):
        return replace(identity, notice=f"Trials now find {some(given.supplied)}, so those that lacked it run again.")
    return identity


def _identify(request: RunRequest, store: Store, agents: Sequence[Agent], given: TrialContext) -> Identity:
    inputs, cap = request.inputs, request.inputs.config.budget.max_usd
    unversioned = [replace(agent, conditions=replace(agent.conditions, version="")) for agent in agents]
    any_cap = with_cap(inputs.config, BudgetConfig().max_usd)
    command = _key(request, any_cap, _context(request, unversioned, "", given))
    runs = sorted(store.all(RunRecord), key=lambda run: run.started_at, reverse=True)
    same = [run for run in runs if run.origin and run.origin.command == command]
    at_this_version = [run for run in same if run.origin and run.origin.versions == _versions(agents)]
    earlier = _to_resume(request, store, at_this_version) or _to_resume(request, store, same)
    if earlier and (origin := earlier.origin):
        stands = standing_result(request, store, earlier) or is_topped_up(store, earlier)
        kept = agents if stands else at_versions(agents, origin.programs)
        if kept:
            origin = origin.model_copy(update={"caps_usd": list(dict.fromkeys([*origin.caps_usd, cap]))})
            notice = "" if _versions(kept) == _versions(agents) else _kept(origin, agents)
            context = _context(request, kept, origin.epoch, given)
            return Identity(_run_id(request, store, origin.content), origin, kept, context, notice)

    epoch = _epoch(store, inputs.artifact.name, fresh=request.fresh)
    context = _context(request, agents, epoch, given)
    content = _key(request, inputs.config, context)
    programs = [(agent.conditions.version, agent.program) for agent in agents]
    origin = Origin(
        command=command, content=content, epoch=epoch, fresh=request.fresh, caps_usd=[cap], programs=programs
    )
    warning = _lost_to_update(store, earlier or _sharing_trials(request, runs), agents)
    return Identity(_run_id(request, store, content), origin, agents, context, warning=warning)


def with_cap(config: Config, max_usd: float) -> Config:
    return config.model_copy(update={"budget": config.budget.model_copy(update={"max_usd": max_usd})})


def standing_result(request: RunRequest, store: Store, run: RunRecord) -> OptimizeResult | None:
    """That of a finished optimization, unless its verdict has gaps that this version of the search can fill."""
    result = store.get(OptimizeResult, run.run_id)
    is_open = result and result.has_gaps and run.method == request.method and not is_topped_up(store, run)
    return None if is_open else result


def is_topped_up(store: Store, run: RunRecord) -> bool:
    """From the start of its first top-up, only `skillopt verdict` changes its result."""
    return store.get(TopUp, run.run_id) is not None


def _to_resume(request: RunRequest, store: Store, runs: Sequence[RunRecord]) -> RunRecord | None:
    """Of the runs of the same command, newest first."""
    cap = request.inputs.config.budget.max_usd
    for run in runs:
        assert run.origin
        if cap not in run.origin.caps_usd and not (cap > max(run.origin.caps_usd) and _needs_more(store, run)):
            continue
        result = result_of(store, run)
        if request.fresh:
            return run if run.origin.fresh and not result else None
        is_current = run.origin.epoch == _epoch(store, run.skill_name, fresh=False)
        return run if is_current or not result or result.has_gaps or run.kind == "optimize" else None
    return None


def _needs_more(store: Store, run: RunRecord) -> bool:
    """A search that is merely unfinished is better planned anew for a higher cap, and loses no trial by that."""
    if result := result_of(store, run):
        return result.has_gaps and not is_topped_up(store, run)
    return run.kind != "optimize" or (store.get(Spending, run.run_id) or Spending()).ran_short


def at_versions(agents: Sequence[Agent], programs: Sequence[tuple[str, str]]) -> list[Agent]:
    """Empty if one of them can no longer be had."""
    found = [
        agent if agent.conditions.version == version else agent.at_version(version, program)
        for agent, (version, program) in zip(agents, programs, strict=True)
    ]
    return [agent for agent in found if agent] if all(found) else []


def _versions(agents: Sequence[Agent]) -> list[str]:
    return [agent.conditions.version for agent in agents]


def _kept(origin: Origin, agents: Sequence[Agent]) -> str:
    return (
        f"The Claude CLI is now {agents[0].conditions.version}. This run keeps {origin.versions[0]}, with which "
        "it started."
    )


def _sharing_trials(request: RunRequest, runs: Sequence[RunRecord]) -> RunRecord | None:
    """The latest run whose trials this command might have reused."""
    if request.fresh or request.after:
        return None
    return next(
        (run for run in runs if run.skill_digest == request.inputs.artifact.digest and run.kind != "compare"), None
    )


def _lost_to_update(store: Store, run: RunRecord | None, agents: Sequence[Agent]) -> str:
    then, now = run.origin.versions[0] if run and run.origin else "", agents[0].conditions.version
    if not (run and then and now) or then == now:
        return ""
    paid = [entry.cost_usd or 0.0 for entry in trial_entries(store, run.run_id) if entry.ran]
    return (
        f"The Claude CLI is now {now}, and run {run.run_id} used {then}. Versions are never mixed, so its "
        f"{plural(len(paid), 'trial')} ({dollars(sum(paid))}) cannot be reused, and those that this run needs are "
        f"paid for again. To keep them, stop now and put a `claude` of version {then} first on PATH."
    ) * bool(paid)


def _context(request: RunRequest, agents: Sequence[Agent], epoch: str, given: TrialContext) -> TrialContext:
    return replace(given, agents=tuple(agent_key(agent, request.inputs.config) for agent in agents), epoch=epoch)


def _key(request: RunRequest, config: Config, context: TrialContext) -> str:
    return run_key(request.kind, request.variant, request.inputs.artifact, request.inputs.tasks, config, context)


def _epoch(store: Store, skill_name: str, *, fresh: bool) -> str:
    epoch = store.get(Epoch, skill_name) or Epoch()
    if fresh:
        epoch = Epoch(number=epoch.number + 1)
        store.put(skill_name, epoch)
    return str(epoch.number)


def _run_id(request: RunRequest, store: Store, content: str) -> str:
    """A finished run stands. One that another version of the search left unfinished cannot be replayed."""
    run_id, retry = content, 1
    while (run := store.get(RunRecord, run_id)) and run.method != request.method and not result_of(store, run):
        retry += 1
        run_id = f"{content}-{retry}"
    return run_id
