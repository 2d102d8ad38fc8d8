"""A presentation: each slide's text, tables, chart data and notes."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from skillopt.core.text import plural
from skillopt.trial.produced.formats.image import embedded
from skillopt.trial.produced.parsed import Parsed


def read(data: bytes) -> Parsed:
    slides = [_slide(number, slide) for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1)]
    about = f"[A presentation of {plural(len(slides), 'slide')}. Fonts and layout are not shown.]"
    return Parsed([about, *slides], embedded(data))


def _slide(number: int, slide: Any) -> str:
    lines = [f"## Slide {number}", *_shapes(slide.shapes)]
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text:
        lines.append(f"Notes: {notes.text}")
    return "\n".join(filter(None, lines)).replace("\v", "\n")


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, Picture):
            yield f"[picture: {shape.name}]"
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield "[chart]"
            yield from _chart(shape.chart)


def _chart(chart: Any) -> list[str]:
    lines = [chart.chart_title.text_frame.text] if chart.has_title else []
    try:
        for plot in chart.plots:
            lines.append(" | ".join(plot.categories))
            lines += [f"{series.name}: {' | '.join(map(str, series.values))}" for series in plot.series]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart
        lines.append("[Its data is not shown.]")
    return lines
