"""A result's findings with their two sides next to each other, for the terminal and the page."""

from dataclasses import dataclass

from skillopt.core.results import EvalResult, FindingRate, RunResult
from skillopt.core.text import MISSING


@dataclass
class FindingRow:
    task: str
    text: str
    before: FindingRate | None = None  # None: no run of that side scored it
    after: FindingRate | None = None

    @property
    def name(self) -> str:
        """As a verdict names it."""
        return f"{self.task}: {self.text}"

    @property
    def runs(self) -> int:
        """On the later of the sides that it has."""
        return rate.runs if (rate := self.after or self.before) else 0

    @property
    def change(self) -> float:
        return _share(self.after) - _share(self.before) if self.before and self.after else 0.0

    @property
    def share_met(self) -> float:
        """On the later of the sides that it has."""
        return _share(self.after or self.before)


def finding_rows(result: RunResult) -> list[FindingRow]:
    """Worst first: those that fell, then those met least."""
    rows: dict[tuple[str, str], FindingRow] = {}
    for rate in result.findings:
        row = rows.setdefault((rate.task, rate.text), FindingRow(rate.task, rate.text))
        # The user's own skill is the later side of an eval, and the earlier side of a search.
        if rate.side == "after" or (rate.side == "skill" and isinstance(result, EvalResult)):
            row.after = rate
        else:
            row.before = rate
    return sorted(rows.values(), key=lambda row: (min(row.change, 0), row.share_met))


def runs_met(rate: FindingRate | None) -> str:
    return f"{rate.met} of {rate.runs}" if rate else MISSING


def _share(rate: FindingRate | None) -> float:
    return rate.met / rate.runs if rate else 0.0
