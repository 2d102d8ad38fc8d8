"""The report's charts, as inline SVG. Each is drawn narrow enough to be read on a phone."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator
from rich.text import Text

from skillopt.core.figures import Candidate, Change, TaskStats
from skillopt.report.badges import lower_bound
from skillopt.report.page.change_rows import ChangeRow
from skillopt.store.records import SpendEntry

MOST_ROWS = 40

# Mid-tones, which show on light and on dark. The page's own style colours the text.
GREY, BLUE, GREEN, RED, AMBER = "#8b93a1", "#4285f4", "#22a06b", "#e5534b", "#d29922"
_BADGE_COLOURS = {"improved": GREEN, "regressed": RED, "lower": AMBER, "maybe lower": AMBER}
_WIDTH = 4.4
_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser draws any script
    "svg.hashsalt": "skillopt",
    "text.parse_math": False,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GREY,
    "grid.alpha": 0.22,
    "legend.frameon": False,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}


@dataclass
class _Chart:
    axes: Axes
    svg: str = ""


def before_and_after(changes: Sequence[Change], scale: tuple[int, int], sides: tuple[str, str]) -> str:
    rows = _largest(changes)
    with _rows([row.name for row in rows]) as chart:
        before, after = [_known(row.before) for row in rows], [_known(row.after) for row in rows]
        places = range(len(rows))
        chart.axes.hlines(places, before, after, color=GREY, alpha=0.5, linewidth=2)
        chart.axes.plot(before, places, "o", color=GREY, markersize=8, label=sides[0])
        chart.axes.plot(after, places, "o", color=BLUE, markersize=6, label=sides[1])
        margin = (scale[1] - scale[0]) * 0.04
        chart.axes.set_xlim(scale[0] - margin, scale[1] + margin)
        chart.axes.xaxis.set_major_locator(MultipleLocator((scale[1] - scale[0]) / 4))
        _legend(chart.axes)
    return chart.svg


def gains(badged: Sequence[ChangeRow]) -> str:
    rows, badges = _largest([each.change for each in badged]), {each.change.name: each.badge for each in badged}
    with _rows([row.name for row in rows]) as chart:
        colours = [_BADGE_COLOURS.get(badges[row.name], GREY) for row in rows]
        low, high = [_known(row.ci_low) for row in rows], [_known(row.ci_high) for row in rows]
        chart.axes.axvline(0, color=GREY, linewidth=1.2)
        chart.axes.hlines(range(len(rows)), low, high, colors=colours, alpha=0.45, linewidth=5)
        chart.axes.scatter([_known(row.gain) for row in rows], range(len(rows)), c=colours, s=36, zorder=3)
        chart.axes.xaxis.set_major_locator(MaxNLocator(5))
    return chart.svg


def task_means(tasks: Sequence[TaskStats]) -> str:
    rows = sorted(tasks, key=lambda task: task.mean or 0)[:MOST_ROWS]
    with _rows([row.name for row in rows]) as chart:
        means, places = [_known(row.mean) for row in rows], range(len(rows))
        chart.axes.hlines(places, [_known(lower_bound(row)) for row in rows], means, color=BLUE, alpha=0.4, linewidth=5)
        chart.axes.plot(means, places, "o", color=BLUE)
        chart.axes.set_xlim(-0.04, 1.04)
    return chart.svg


def score_against_spend(points: Sequence[SpendEntry], in_dollars: bool) -> str:
    with _chart(2.9, left=0.6, bottom=0.5) as chart:
        spent = [point.cost_usd if in_dollars else point.trials for point in points]
        best = [point.best_score for point in points]
        chart.axes.plot(spent, best, "o-", drawstyle="steps-post", color=BLUE, markersize=5)
        chart.axes.set(xlabel="dollars spent" if in_dollars else "trials run", ylabel="best search score")
        chart.axes.set_xlim(0, max(spent) * 1.05 or 1)
        chart.axes.xaxis.set_major_locator(MaxNLocator(6, integer=not in_dollars))
    return chart.svg


def lineage(candidates: Sequence[Candidate], finalist: str) -> str:
    places = {each.id: (each.cycle, each.score) for each in candidates if each.score is not None}
    groups: dict[str, list[tuple[int, float]]] = {"rejected": [], "kept": [], "frontier": []}
    with _chart(2.9, left=0.6, bottom=0.5) as chart:
        for each in (each for each in candidates if each.id in places):
            kept = each.status != "rejected"
            groups["frontier" if each.on_frontier else "kept" if kept else "rejected"].append(places[each.id])
            for parent in (parent for parent in each.parents if parent in places):
                xs, ys = zip(places[parent], places[each.id], strict=True)
                chart.axes.plot(xs, ys, color=BLUE if kept else GREY, alpha=0.5 if kept else 0.25, linewidth=1)
        for (label, points), marker, colour in zip(groups.items(), "xoo", (GREY, BLUE, GREEN), strict=True):
            if points:
                chart.axes.plot([x for x, _ in points], [y for _, y in points], marker, color=colour, label=label)
        if finalist in places:
            chart.axes.plot(*places[finalist], "o", color=GREEN, fillstyle="none", markersize=12, label="finalist")
        chart.axes.set(xlabel="round", ylabel="search score")
        chart.axes.margins(0.08)
        chart.axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        _legend(chart.axes)
    return chart.svg


def _largest(changes: Sequence[Change]) -> list[Change]:
    """In the given order; of too many, those that changed most."""
    ranked = sorted(changes, key=lambda row: (row.status != "regressed", -abs(row.gain or 0)))
    shown = {row.name for row in ranked[:MOST_ROWS]}
    return [row for row in changes if row.name in shown]


def _known(value: float | None) -> float:
    return float("nan") if value is None else value


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderpad=0, handletextpad=0, columnspacing=0.8)


@contextmanager
def _rows(names: Sequence[str]) -> Iterator[_Chart]:
    labels = [Text(" ".join(name.split())) for name in names]
    for label in labels:
        label.truncate(24, overflow="ellipsis")
    left = 0.2 + 0.068 * max(label.cell_len for label in labels)
    with _chart(0.6 + 0.22 * len(names), left=left, bottom=0.28) as chart:
        chart.axes.set_yticks(range(len(names)), [label.plain for label in labels])
        chart.axes.grid(False, axis="y")
        chart.axes.set_ylim(len(names) - 0.5, -0.5)
        yield chart


@contextmanager
def _chart(height: float, *, left: float, bottom: float) -> Iterator[_Chart]:
    """Sizes are in inches."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH, height))
        figure.subplots_adjust(left / _WIDTH, bottom / height, 0.97, 1 - 0.32 / height)
        chart = _Chart(figure.add_subplot())
        yield chart
        drawn = io.StringIO()
        figure.savefig(
            drawn, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    document = drawn.getvalue()
    chart.svg = Markup(document[document.index("<svg") :])  # matplotlib has escaped the text in it
