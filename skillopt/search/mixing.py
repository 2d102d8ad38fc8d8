"""From a set of edits to the version that holds them."""

from collections.abc import Sequence

from skillopt.core.artifact import Artifact
from skillopt.search.logbook import Child
from skillopt.search.observations import Edits
from skillopt.search.protocols import Proposer


class Mixer:
    def __init__(self, original: Artifact, proposer: Proposer) -> None:
        self.children: list[Child] = []  # by the number of their own edit
        self._proposer = proposer
        self._versions: dict[Edits, Artifact] = {frozenset(): original}
        self._edits: dict[Artifact, Edits] = {original: frozenset()}
        self._steps: dict[tuple[Edits, int], Edits] = {}

    def add(self, child: Child) -> None:
        self._keep(self._edits[child.parent] | {len(self.children)}, child.candidate)
        self.children.append(child)

    def knows(self, candidate: Artifact) -> bool:
        return candidate in self._edits

    def version(self, edits: Edits) -> Artifact:
        """Of a set that `mix` or `edits_in` gave."""
        return self._versions[edits]

    def edits_in(self, candidate: Artifact) -> Edits:
        return self._edits[candidate]

    def mix(self, wanted: Sequence[int]) -> Edits:
        """As many as fit together; where two clash, the earlier in `wanted`. An edit may bring those it builds on."""
        held = self._merged(sorted(wanted))
        return held if held.issuperset(wanted) else self._merged(wanted)

    def _merged(self, order: Sequence[int]) -> Edits:
        held: Edits = frozenset()
        for edit in order:
            if (held, edit) not in self._steps:
                self._steps[held, edit] = self._with(held, edit)
            held = self._steps[held, edit]
        return held

    def _with(self, held: Edits, edit: int) -> Edits:
        child = self.children[edit]
        if (both := held | {edit}) in self._versions:
            return both
        if merged := self._proposer.combine(child.parent, self._versions[held], child.candidate):
            return self._edits[merged] if merged in self._edits else self._keep(both, merged)
        whole = self._edits[child.candidate]
        return whole if held < whole else held

    def _keep(self, edits: Edits, version: Artifact) -> Edits:
        self._versions[edits], self._edits[version] = version, edits
        return edits
