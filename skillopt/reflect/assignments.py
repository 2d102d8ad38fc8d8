"""Gives each proposal of a round its own assignment. Left alone, all would make the most obvious edit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.reflect.feedback import TaskRuns

_LARGEST_LOSS = "Remove the cause that loses the most score over all these tasks."
LOADING = "Get the skill loaded when it is wanted, and only then, by changing the description."
LENSES = (
    "Look for a missing step or decision rule: what would an expert have done that the agent did not?",
    "Look at what the user receives: what must the final answer or files hold, and in what form?",
    "Look for text in the instructions that is wrong, ambiguous or misleading, and correct or delete it.",
    "Look for a mistake that the agent could have caught itself, and give it a specific check to make.",
    "Look for knowledge that the agent lacked or left unread in the other files, and bring it to where it is needed.",
    "Look for wasted or failed tool calls, and give the direct way: the right command, the order, when to stop.",
    "Look for an instruction that the agent read and did not follow, and make it plain with a reason or an example.",
)


@dataclass(frozen=True)
class Assignment:
    text: str
    lead: int = 0  # the index of the task to start from


def assign(evidence: Sequence[Sequence[TaskRuns]], cycle: int) -> list[Assignment]:
    """`evidence` holds each proposal's tasks, worst first."""
    misloads = [sum(task.misloads for task in tasks) for tasks in evidence]
    for_loading = misloads.index(max(misloads)) if any(misloads) and len(evidence) > 1 else None
    others = [index for index in range(len(evidence)) if index != for_loading]
    found = [Assignment(LOADING)] * len(evidence)
    uses: Counter[tuple[str, ...]] = Counter()
    dealer = _Dealer()
    for turn, index in enumerate(others):
        tasks = evidence[index]
        names = tuple(runs.task.name for runs in tasks)
        # Later rounds go on through the lenses, so that a narrow search comes to use them all.
        lens = LENSES[((cycle - 1) * (len(others) - 1) + turn - 1) % len(LENSES)]
        miss = dealer.deal(tasks)  # the first gets the worst one, which the largest loss will lead it to
        if not turn:
            found[index] = Assignment(_LARGEST_LOSS)
        elif miss:
            # By its place, since its text is the user's and may reach the model only in a quotation.
            found[index] = _through(lens, miss.task, f", and from finding {miss.place + 1} of those marked UNMET there")
        else:
            found[index] = _through(lens, _lead(tasks, uses[names]))
        uses[names] += 1
    return found


@dataclass(frozen=True)
class _Miss:
    task: int  # its index
    place: int  # among that task's unmet findings
    text: str
    share: float  # of the runs


class _Dealer:
    """Deals each missed finding once in a round. Tasks that expect the same words share one cause."""

    def __init__(self) -> None:
        self._dealt: set[str] = set()
        self._task_uses: Counter[str] = Counter()

    def deal(self, tasks: Sequence[TaskRuns]) -> _Miss | None:
        """The one missed most often; of equals, one from a task that fewer proposals start from."""
        left = [
            _Miss(index, place, finding.text, len(finding.misses) / finding.scored)
            for index, runs in enumerate(tasks)
            for place, finding in enumerate(runs.unmet)
            if finding.text not in self._dealt
        ]
        miss = min(left, key=lambda each: (-each.share, self._task_uses[tasks[each.task].task.name]), default=None)
        if miss:
            self._dealt.add(miss.text)
            self._task_uses[tasks[miss.task].task.name] += 1
        return miss


def _lead(tasks: Sequence[TaskRuns], earlier_uses: int) -> int:
    mendable = [index for index, runs in enumerate(tasks) if runs.mean < 1 and not runs.task.is_trigger_case] or [0]
    return mendable[earlier_uses % len(mendable)]


def _through(lens: str, lead: int, finding: str = "") -> Assignment:
    return Assignment(
        f"Others are working on this too, and one of them is making the most obvious fix. Start from task "
        f"{lead + 1}{finding}. {lens} If that shows nothing, fix whatever else these runs show.",
        lead,
    )
