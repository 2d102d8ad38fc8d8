"""Tells a session what its artifacts need, and how to see whether a trial would find it."""

from collections.abc import Sequence
from pathlib import Path

from skillopt.agents.agent import Agent
from skillopt.core.files import File
from skillopt.core.folders import is_within
from skillopt.core.surroundings import Surroundings
from skillopt.measure.lacks import Lack, LackFinder
from skillopt.measure.supplies import Supplies
from skillopt.store.store import Store
from skillopt.workflows.request import RunRequest


def supplies_of(request: RunRequest, store: Store, agents: Sequence[Agent], surroundings: Surroundings) -> Supplies:
    inputs = request.inputs

    def is_there(lack: Lack, number: int) -> bool:
        """The settings that supply the other kinds are part of a trial's key."""
        agent = agents[number]
        if lack.kind == "file":
            return is_within(Path(lack.name), agent.settings.mounts) and Path(lack.name).exists()
        asked = [[lack.name] * (lack.kind == kind) for kind in ("program", "Python module", "Node module")]
        return any(asked) and not agent.lacking(agent.settings, inputs.program_folders, *asked)

    artifacts = filter(None, (inputs.artifact, request.after))
    files = [file for each in artifacts for file in (File(each.entry, each.text.encode(errors="replace")), *each.files)]
    finder = LackFinder([*files, *surroundings.files])
    return Supplies(store, finder, inputs.tasks, is_there, inputs.config.runner.may_lack)
