"""The findings' weight in a run's figures. No key holds it, so a run records it, and its trials can be rescored."""

from collections.abc import Iterable

from skillopt.config.settings import Config
from skillopt.core.judgment import Judgment, Weights
from skillopt.core.stored import Stored
from skillopt.core.tasks import Task
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store


class Weighting(Stored):
    """Journalled when a run starts, and each time that it is rescored."""

    stored_as = "Weighting"

    findings_weight: float


def findings_weight_of(store: Store, run_id: str) -> float:
    """Not that of the run's stored config, which follows the latest command. Releases that recorded none used 0."""
    recorded = store.entries(run_id, Weighting)
    return recorded[-1].findings_weight if recorded else 0.0


def weighs_findings(config: Config, tasks: Iterable[Task]) -> bool:
    """Whether the weight can change any score."""
    return config.judge.enabled and any(task.expected_findings for task in tasks)


def settle_weights(store: Store, run: RunRecord) -> Weights:
    """A search keeps the weight that its decisions rest on. An eval or a comparison takes the config's."""
    recorded, entries = store.entries(run.run_id, Weighting), store.entries(run.run_id, TrialEntry)
    earlier, checks = findings_weight_of(store, run.run_id), run.config.scoring.checks_weight
    if run.kind == "optimize" and entries:
        return Weights(earlier, checks)
    weights = Weights(run.config.findings_weight, checks)
    if not recorded or weights.findings != earlier:
        store.append(run.run_id, str(len(recorded)), Weighting(findings_weight=weights.findings))
    _rescore(store, run.run_id, entries, weights)
    return weights


def _rescore(store: Store, run_id: str, entries: list[TrialEntry], weights: Weights) -> None:
    """The journal only grows, and a trial's last entry is the one that counts."""
    for entry in {entry.trial_id: entry for entry in entries}.values():
        judgment = store.get(Judgment, entry.judgment_key) if entry.judgment_key else None
        if judgment and (quality := judgment.rescored(weights).quality) != entry.quality:
            store.append(run_id, f"{entry.trial_id}/{len(entries)}", entry.model_copy(update={"quality": quality}))
