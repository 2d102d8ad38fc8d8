"""A workbook: each sheet's cells with their addresses, formulas, stored values and chief formats."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from openpyxl import load_workbook

from skillopt.core.text import plural
from skillopt.trial.produced.formats.image import embedded
from skillopt.trial.produced.parsed import Parsed

_MOST_CELLS = 100_000  # shared equally by the sheets


def read(data: bytes) -> Parsed:
    # openpyxl gives either a cell's formula or its stored value, so the file is opened for each.
    with (
        closing(load_workbook(io.BytesIO(data), read_only=True)) as book,
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as values,
    ):
        share = _MOST_CELLS // max(len(book.worksheets), 1)
        sheets = ["\n".join(_lines(sheet, values[sheet.title], share)) for sheet in book.worksheets]
        names = [f"Name {name}: {defined.value}" for name, defined in book.defined_names.items()]
        about = f"[A workbook with the sheets {', '.join(book.sheetnames)}. Layout is not shown{_charts(data)}.]"
    return Parsed(["\n".join([about, *names]), *sheets], embedded(data))


def _charts(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        count = sum(bool(re.fullmatch(r"xl/charts/chart\d+\.xml", name)) for name in archive.namelist())
    return f", nor its {plural(count, 'chart')}" if count else ""


def _lines(sheet: Any, values: Any, most_cells: int) -> Iterator[str]:
    yield f"## Sheet {sheet.title}" + ("" if sheet.sheet_state == "visible" else " (hidden)")
    for each in (sheet, values):
        each.reset_dimensions()  # the size that a file declares is often wrong
    for row, stored in zip(sheet.iter_rows(), values.iter_rows(values_only=True), strict=True):
        cells = [_cell(cell, value) for cell, value in zip(row, stored, strict=True) if cell.value is not None]
        if cells and most_cells <= 0:
            yield "[Later rows were not read.]"
            return
        if cells:
            most_cells -= len(cells)
            yield " | ".join(cells)


def _cell(cell: Any, stored: object) -> str:
    shown = cell.value
    if cell.data_type == "f":
        formula = getattr(cell.value, "text", cell.value)  # an array formula is an object
        formula = formula if isinstance(formula, str) else "[data table]"
        shown = f"{formula} -> {'[no stored value]' if stored is None else stored}"
    return f"{cell.coordinate}: {shown}{_formats(cell)}"


def _formats(cell: Any) -> str:
    if not cell.has_style:
        return ""
    formats = [] if cell.number_format == "General" else [cell.number_format]
    formats += ["bold"] if cell.font.b else []
    fill = cell.fill.fgColor if getattr(cell.fill, "patternType", None) else None
    colours = {"font": cell.font.color, "fill": fill}
    formats += [f"{name} #{colour.rgb[-6:]}" for name, colour in colours.items() if colour and colour.type == "rgb"]
    return f" {{{', '.join(formats)}}}" if formats else ""
