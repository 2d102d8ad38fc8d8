"""A sheet's rows as a CSV file or a workbook, in which every text stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from skillopt.workflows.marking.rows import COLUMNS, GUIDE, GUIDE_TITLE, MARK

Rows = Sequence[Sequence[str]]

_FORMULA_OR_VALUE = re.compile(r"\s*[=+\-@]|[\W_]*(?:\d[\W\de]*|true|false)\Z", re.IGNORECASE)
# A spreadsheet that expects another separator starts a cell at each of these, whatever the quotes say.
_INNER_FORMULA = re.compile(r'(?<=[\n\t;])(?="*[=+\-@])')
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # in a workbook, _x0041_ stands for A
_WIDTHS = (10, 16, 40, 16, 45, 70, 60, 50)
_LINE_POINTS, _MOST_LINES = 15, 20


def _as_text(rows: Rows, separator: str) -> bytes:
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerow([*COLUMNS, GUIDE_TITLE])
    for row, guide in zip_longest(rows, ["\n".join(GUIDE)], fillvalue=""):
        writer.writerow([*map(_inert, row), guide])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a legacy encoding


def _inert(text: str) -> str:
    return "'" * bool(_FORMULA_OR_VALUE.match(text)) + _INNER_FORMULA.sub(" ", text)


def _as_workbook(rows: Rows) -> bytes:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "findings"
    wrapped, to_fill = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", "FFF2CC")
    for number, row in enumerate([COLUMNS, *rows], 1):
        for column, text in enumerate(row, 1):
            cell = sheet.cell(number, column, _EXCEL_ESCAPE.sub("_x005F_", text) or None)
            cell.alignment = wrapped
            if text:
                cell.data_type = "s"  # openpyxl takes a text that starts with = for a formula
                cell.quotePrefix = True  # and so would Excel, once the cell has been opened for reading
            if number == 1:
                cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
            if COLUMNS[column - 1] == MARK:
                cell.fill = to_fill
        sheet.row_dimensions[number].height = _LINE_POINTS * _lines_of(row)
    for column, width in enumerate(_WIDTHS, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "D2"
    sheet.auto_filter.ref = sheet.dimensions

    choices = DataValidation(type="list", formula1='"yes,no,unsure"', allow_blank=True)
    marks = get_column_letter(COLUMNS.index(MARK) + 1)
    choices.add(f"{marks}2:{marks}{len(rows) + 1}")
    sheet.add_data_validation(choices)

    guide = book.create_sheet(GUIDE_TITLE)
    guide.column_dimensions["A"].width = 120
    for line in (*GUIDE, "To read all of a long cell, select it and expand the formula bar."):
        guide.append([line])
    book.save(data := io.BytesIO())
    return data.getvalue()


def _lines_of(row: Sequence[str]) -> int:
    """Left to fit its text, one row would be taller than the screen. The tool calls, last, are seldom needed."""
    cells = list(zip(row, _WIDTHS, strict=True))[:-1]
    return min(_MOST_LINES, max(sum(len(line) // width + 1 for line in text.split("\n")) for text, width in cells))


WRITERS: dict[str, Callable[[Rows], bytes]] = {
    ".xlsx": _as_workbook,
    ".csv": partial(_as_text, separator=","),
    ".tsv": partial(_as_text, separator="\t"),
}
