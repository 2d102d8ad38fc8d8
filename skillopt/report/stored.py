"""Finding a run and its result in the store."""

from collections.abc import Sequence

from skillopt.core.errors import InputError
from skillopt.core.figures import Verdict
from skillopt.core.gate_results import GateResult
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store

Result = OptimizeResult | CompareResult | EvalResult


def result_of(store: Store, run: RunRecord) -> Result | None:
    """None until the run has finished."""
    if run.kind == "optimize":
        return store.get(OptimizeResult, run.run_id)
    if run.kind == "compare":
        return store.get(CompareResult, run.run_id)
    if run.kind == "gate":
        return store.get(GateResult, run.run_id)
    return store.get(EvalResult, run.run_id)


def verdict_of(result: Result | None) -> Verdict | None:
    if isinstance(result, EvalResult):
        return result.vs_no_skill
    return result.verdict if result else None


def trial_entries(store: Store, run_id: str) -> list[TrialEntry]:
    """Each trial's last: without the skips that were made up for later, and the scores before a rescoring."""
    return list({entry.trial_id: entry for entry in store.entries(run_id, TrialEntry)}.values())


def find_run(store: Store, prefix: str | None) -> RunRecord:
    """The run whose id starts with `prefix`; by default the one started last."""
    runs = store.all(RunRecord)
    if not runs:
        raise InputError(f"{store.root}: this store holds no run yet. Start one with `skillopt run`.")
    if prefix is None:
        return runs[-1]
    by_id = {run.run_id: run for run in runs}
    return by_id[expand_id(prefix, list(by_id), "run")]


def expand_id(prefix: str, known: Sequence[str], what: str) -> str:
    wanted = prefix.strip().lower()
    if wanted in known:
        return wanted
    matches = [name for name in known if wanted and name.startswith(wanted)]
    if not matches:
        raise InputError(f"No {what} starts with {prefix!r}. The latest are {', '.join(known[-8:])}.")
    if len(matches) > 1:
        raise InputError(f"{prefix!r} could be any of the {what}s {', '.join(matches[-8:])}. Type more of the id.")
    return matches[0]
