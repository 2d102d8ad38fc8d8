"""The findings that stored runs of this version of the skill have missed."""

from collections import defaultdict

from skillopt.core.judgment import Judgment
from skillopt.core.scripted import is_scripted
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.drafting.harder.records import MissedFinding
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import own_entries, with_agent_of


def stored_misses(store: Store, inputs: Inputs) -> list[MissedFinding]:
    """Most often missed first. One that is never met is no near miss: the suite shows that fault already."""
    artifact = inputs.artifact
    runs = [run for run in store.all(RunRecord) if (run.skill_name, run.scripted) == (artifact.name, is_scripted())]
    judged = {
        entry.trial_id: (entry.task, entry.judgment_key)
        for run in with_agent_of(inputs.config, runs)
        for entry in own_entries(store, run)
        if entry.candidate == artifact.id and entry.judgment_key
    }
    expected = {(task.name, finding) for task in inputs.tasks for finding in task.expected_findings}
    outcomes: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
    for task, key in judged.values():
        judgment = store.get(Judgment, key)
        for finding, met in judgment.scored_findings.items() if judgment else ():
            outcomes[task, finding].append(met)
    misses = [
        MissedFinding(task=task, finding=finding, missed=met.count(False), runs=len(met))
        for (task, finding), met in sorted(outcomes.items())
        if (task, finding) in expected and any(met) and not all(met)
    ]
    return sorted(misses, key=lambda miss: -miss.missed / miss.runs)
