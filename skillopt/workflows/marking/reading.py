"""The marks in a sheet, after a user has sorted, trimmed and added to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.text import one_line
from skillopt.workflows.marking.findings import ROW_ID
from skillopt.workflows.marking.rows import COLUMNS, GUIDE, GUIDE_TITLE, ID, MARK
from skillopt.workflows.marking.tables import SAVE_AS, TableRow, read_tables

_TICK_OR_CROSS = "x"
_YES = ("yes", "y", "1", "true", "t", "met", "pass", _TICK_OR_CROSS, "✓", "✔", "✅", "☑")
_NO = ("no", "n", "0", "false", "f", "not met", "unmet", "fail", "✗", "✘", "❌")
_UNSURE = ("", "unsure", "?", "skip", "n/a")
_MEANINGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False) | dict.fromkeys(_UNSURE)
_INVISIBLE = re.compile("[\u200b\ufeff\ufe0f\ufffd]")  # the last is what a legacy no-break space is read as


@dataclass(frozen=True)
class MarkedRow:
    id: str
    place: str
    typed: str

    @property
    def met(self) -> bool | None:
        return _MEANINGS[_spelling(self.typed)]


def read_marks(path: Path) -> list[MarkedRow]:
    """One for each id in the file, marked or not."""
    rows = [row for table in read_tables(path) for row in _marked_rows(path, table)]
    if not rows:
        raise InputError(
            f"{path}: no row has an id that `skillopt calibrate --sheet` wrote. If this is such a sheet, it needs "
            f"its column {ID!r}. {SAVE_AS}"
        )
    by_id: dict[str, MarkedRow] = {}
    for row in rows:
        earlier = by_id.setdefault(row.id, row)
        if earlier.met is None:
            by_id[row.id] = row
        elif row.met not in (None, earlier.met):
            raise InputError(
                f"{path}, {row.place}: {row.id} is marked {row.typed!r} here and {earlier.typed!r} in {earlier.place}. "
                "Keep one of the two."
            )
    _require_clear_crosses(path, rows)
    return list(by_id.values())


def is_untouched_sheet(path: Path) -> bool:
    """Whether it is a sheet with no mark, and with no column or tab in which marks could be."""
    try:
        tables = [table for table in read_tables(path) if table]
    except InputError:
        return False
    tables = [table for table in tables if table[0].cell(0) != GUIDE[0]]
    if len(tables) != 1 or tuple(tables[0][0].cells) not in (COLUMNS, (*COLUMNS, GUIDE_TITLE)):
        return False
    marks, guide = COLUMNS.index(MARK), "\n".join(GUIDE)
    return all(not row.cell(marks) and {*row.cells[len(COLUMNS) :]} <= {"", guide} for row in tables[0][1:])


def _marked_rows(path: Path, table: Sequence[TableRow]) -> Iterator[MarkedRow]:
    if not any(ROW_ID.search(cell) for row in table for cell in row.cells):
        return
    ids, marks = _columns(path, table)
    known = {_plain(row.cell(ids)) for row in table}
    # A sort may have moved the headings, so the rows above them count too.
    for row in table:
        row_id, typed = _plain(row.cell(ids)), row.cell(marks)
        if lost := next((found for found in ROW_ID.findall(" ".join(row.cells)) if found.lower() not in known), None):
            raise InputError(
                f"{path}, {row.place}: {lost} is not alone in the column {ID!r}. "
                "Move its row's cells back under their headings, or close a quote that was left open before it."
            )
        if ROW_ID.fullmatch(row_id):
            if _spelling(typed) not in _MEANINGS:
                raise InputError(
                    f"{path}, {row.place} ({row_id}): {one_line(typed, 60)!r} is not a mark. "
                    "Type yes, no or unsure, or leave the cell empty. Put remarks in a column of your own."
                )
            yield MarkedRow(row_id, row.place, typed)
        elif _MEANINGS.get(_spelling(typed)) is not None and _heading(row.cell(ids)) != ID:
            raise InputError(
                f"{path}, {row.place}: it is marked {typed!r}, but {one_line(row.cell(ids), 60)!r} is not an id. "
                "Put the row's id back, or delete the row."
            )


def _columns(path: Path, table: Sequence[TableRow]) -> tuple[int, int]:
    """Those of the ids and of the marks."""
    for row in table:
        headings = [_heading(cell) for cell in row.cells]
        marks = [column for column, heading in enumerate(headings) if heading == _heading(MARK)]
        if ID in headings and len(marks) > 1:
            names = " and ".join(repr(row.cells[column]) for column in marks)
            raise InputError(f"{path}, {row.place}: {names} could each hold the marks. Rename all but one.")
        if ID in headings and marks:
            return headings.index(ID), marks[0]
    first = table[0]
    raise InputError(
        f"{path}, {first.place}: neither this row ({one_line(', '.join(first.cells), 60)!r}) nor a later one has "
        f"the headings {ID!r} and {MARK!r}. Put them back above their columns."
    )


def _require_clear_crosses(path: Path, rows: Sequence[MarkedRow]) -> None:
    """An x ticks a box. But if it is all that stands against yes, it may well be a cross."""
    marked = [row for row in rows if row.met is not None]
    crosses = [row for row in marked if _spelling(row.typed) == _TICK_OR_CROSS]
    if 0 < len(crosses) < len(marked) and all(row.met for row in marked):
        raise InputError(
            f"{path}, {crosses[0].place} ({crosses[0].id}): {crosses[0].typed!r} could mean yes or no, since other "
            "rows say yes and none says no. Replace each x with yes or no."
        )


def _plain(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).casefold().split()).strip("'\"")


def _spelling(typed: str) -> str:
    """Without a full stop, or the decimals that a number format adds."""
    return re.sub(r"(?<=\w)[.!]$|(?<=\d)[.,]0+$", "", _plain(typed))


def _heading(text: str) -> str:
    return re.sub(r"\(.*\)|yes.{0,4}no|[\W_]", "", text[:100].casefold())
