"""Watches a run's trials: warns early of what spoils it, and stops it when nothing can come of it."""

from collections import Counter, deque
from collections.abc import Callable

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.core.trials import TrialRecord

_RECENT = 12
_ENOUGH_TO_JUDGE_LOADING = 6


class Health:
    def __init__(self, warn_once: Callable[[str, str], None], slots: int) -> None:
        self._warn_once = warn_once
        self._enough_timeouts = min(max(4, slots), 16)
        self._recent: deque[bool] = deque(maxlen=_RECENT)  # whether each was skipped
        self._last_skip = ""
        self._skipped = self._scored = 0
        self._failures: Counter[str] = Counter()
        self._loads: Counter[bool] = Counter()

    def saw_result(self, record: TrialRecord, *, should_load: bool, is_original: bool) -> None:
        self._recent.append(False)
        if record.status == "agent_failed":
            self._failures[record.reason] += 1
            if (reason := REASONS[record.reason]).fix:
                self._warn_once(record.reason, f"A trial scores 0 ({record.reason}). {reason.cause} {reason.fix}")
            return
        self._scored += 1
        if record.scored_from == "stream":
            self._warn_once(
                "spans",
                "Some trials exported no complete trace, so they were scored from the CLI's output stream. "
                "Their scores hold; their timing is missing.",
            )
        if is_original and record.denials:
            self._warn_once(
                "denials",
                "The sandbox or the tool list refused some of the agent's calls. If the skill needs them, "
                "set runner.network, runner.mounts or runner.tools.",
            )
        if is_original and should_load:
            self._loads[record.skill_loaded] += 1
            if self._loads.total() >= _ENOUGH_TO_JUDGE_LOADING:
                self._check_loading()

    def saw_skip(self, reason: str, detail: str) -> None:
        self._recent.append(True)
        self._last_skip = f"{reason}: {detail}"
        self._skipped += 1

    def check(self) -> None:
        """While a grid runs."""
        recent_skips = sum(self._recent)
        if recent_skips > _RECENT / 2:
            raise self._mostly_skipped(recent_skips, len(self._recent))
        if not self._scored and self._failures["timeout"] >= self._enough_timeouts:
            raise self._all_failed()

    def check_finished_grid(self, *, is_one_sided: bool = False) -> None:
        """Where only a changed version has run, it may be the change that fails every trial."""
        settled = self._skipped + self._scored + self._failures.total()
        if self._skipped > settled / 2:
            raise self._mostly_skipped(self._skipped, settled)
        if self._failures and not (self._scored or is_one_sided):
            raise self._all_failed()
        self._check_loading()

    def _check_loading(self) -> None:
        if self._loads[False] > self._loads[True]:
            self._warn_once(
                "loading",
                f"The skill loaded in only {self._loads[True]} of {self._loads.total()} trials, and an edit to its "
                "body cannot help where it does not load. Its description decides that; to test the body alone, "
                "set runner.invoke=force.",
            )

    def _mostly_skipped(self, skipped: int, of: int) -> InfrastructureError:
        return InfrastructureError(
            f"Stopped: {skipped} of the last {of} trials were skipped ({self._last_skip}). "
            "Fix that and repeat the command: finished work is kept."
        )

    def _all_failed(self) -> InfrastructureError:
        reason = self._failures.most_common(1)[0][0]
        fix = REASONS[reason].fix or "Run `skillopt doctor`, and try one task's prompt by hand."
        return InfrastructureError(
            f"Stopped: the agent failed in all {self._failures.total()} trials so far ({reason}), "
            f"so there is nothing to measure. {fix}"
        )
