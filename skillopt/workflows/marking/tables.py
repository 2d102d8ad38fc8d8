"""A CSV file or a workbook as rows of text, within limits."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from openpyxl import load_workbook

from skillopt.core.errors import InputError
from skillopt.workflows.marking.findings import ROW_ID

MOST_MB = 50
MOST_UNPACKED_MB = 150  # XML spells some characters with five
MOST_ROWS = 5_000
_LAST_ROW = 1_048_576  # a spreadsheet's; some save empty rows down to there
_MOST_COLUMNS = 256
_IDS_LOOKED_AT = 20
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".fods", ".numbers")
SAVE_AS = 'Save it as .xlsx or as "CSV UTF-8".'


@dataclass(frozen=True)
class TableRow:
    place: str  # its number, and in a workbook its tab
    cells: Sequence[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_tables(path: Path) -> list[list[TableRow]]:
    """One for each tab of a workbook, without the empty rows."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: {path.suffix} files are not read. {SAVE_AS}")
    if not path.is_file():
        raise InputError(f"{path}: no such file. Name the sheet that `skillopt calibrate --sheet` wrote.")
    _require_small(path, path.stat().st_size, MOST_MB)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    if path.suffix.lower() in _WORKBOOKS:
        return _tabs(path, data)
    return [_filled(path, "", _records(path, data), MOST_ROWS)]


def _require_small(path: Path, size: int, most_mb: int) -> None:
    if size > most_mb * 1_000_000:
        raise InputError(
            f"{path}: it holds {size / 1e6:,.1f} MB, and the limit is {most_mb} MB. "
            "Save a copy with only the columns of the ids and the marks."
        )


def _records(path: Path, data: bytes) -> Iterator[list[str]]:
    # Ids and marks are ASCII, and all else comes from the store. So a legacy encoding spoils nothing that is used.
    text = data.decode("utf-8-sig", errors="replace")
    number = 0
    try:
        for record in csv.reader(io.StringIO(text, newline=""), delimiter=_separator(text), skipinitialspace=True):
            number += 1
            yield record[:_MOST_COLUMNS]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: not readable as CSV ({error}). Look for a quote that is not closed. {SAVE_AS}"
        ) from error


def _separator(text: str) -> str:
    """The one beside the ids. Prompts and answers are full of all of them, which misleads csv.Sniffer."""
    beside = ""
    for found in islice(ROW_ID.finditer(text), _IDS_LOOKED_AT):
        before, after = text[max(0, found.start() - 9) : found.start()], text[found.end() : found.end() + 9]
        beside += before.rstrip('" ')[-1:] + after.lstrip('" ')[:1]
    return max(",;\t|", key=beside.count)


def _tabs(path: Path, data: bytes) -> list[list[TableRow]]:
    tabs: list[list[TableRow]] = []
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _require_small(path, sum(member.file_size for member in archive.infolist()), MOST_UNPACKED_MB)
        with (
            warnings.catch_warnings(action="ignore"),  # of features that openpyxl would lose if it saved the file
            closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # the size that a file declares is often wrong
                records = (row[:_MOST_COLUMNS] for row in sheet.iter_rows(values_only=True))
                tabs.append(_filled(path, f"tab {sheet.title!r}, ", records, MOST_ROWS - sum(map(len, tabs))))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(
            f"{path}: not readable as a workbook ({error}). If it has a password, remove that. {SAVE_AS}"
        ) from error
    return tabs


def _filled(path: Path, tab: str, records: Iterable[Sequence[object]], most: int) -> list[TableRow]:
    rows = []
    for number, record in enumerate(records, 1):
        cells = ["" if value is None else str(value).strip() for value in record]
        if any(cells):
            rows.append(TableRow(f"{tab}row {number}", cells))
        if len(rows) > most or number > _LAST_ROW:
            raise InputError(f"{path}: it has more than {MOST_ROWS:,} rows, the limit. Keep only those with marks.")
    return rows
