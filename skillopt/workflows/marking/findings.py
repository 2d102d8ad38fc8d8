"""A run's scored findings, the ids that they have in a sheet, and the sample that goes into one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.core.digest import digest
from skillopt.core.errors import InputError
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.report.stored import trial_entries
from skillopt.store.store import Store

# The word in front keeps a spreadsheet from taking an id for a number or a date.
ROW_ID = re.compile(r"row-[0-9a-f]{8}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class ScoredFinding:
    id: str
    task: str
    trial_id: str
    result: FindingResult


def id_prefix(run_id: str) -> str:
    """Each row names its run, so a sheet finds it whichever rows are left. Run ids may start alike; hashes do not."""
    return f"row-{digest(run_id)[:8]}-"


def scored_findings(store: Store, run_id: str) -> list[ScoredFinding]:
    found = []
    for entry in trial_entries(store, run_id):
        judgment = store.get(Judgment, entry.judgment_key) if entry.judgment_key else None
        for number, result in enumerate(judgment.findings if judgment else ()):
            if not result.unscored:
                row_id = id_prefix(run_id) + digest(entry.trial_id, number, result.finding)[:12]
                found.append(ScoredFinding(row_id, entry.task, entry.trial_id, result))
    if not found:
        raise InputError(
            f"No expected finding of run {run_id} was scored by a judge model. "
            "Name a run that had a judge, and tasks with findings."
        )
    return found


def sample_of(findings: Sequence[ScoredFinding], count: int) -> list[ScoredFinding]:
    """Half from those judged not met and half from the rest, as far as each group goes.

    Ids are hashes, so each group's first are a random sample of it, and a larger sample holds every smaller one.
    """
    by_id = sorted(findings, key=lambda finding: finding.id)
    met, not_met = ([finding for finding in by_id if finding.result.met == mark] for mark in (True, False))
    from_not_met = not_met[: max((count + 1) // 2, count - len(met))]
    chosen = [*from_not_met, *met[: count - len(from_not_met)]]
    # In the order of ids, the smaller group would gather at the end and give the judge's marks away.
    return sorted(chosen, key=lambda finding: digest("place", finding.id))
