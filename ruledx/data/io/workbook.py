"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from functools import reduce
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ruledx.data.io.cells import as_text
from ruledx.data.io.header import HEAD_ROWS, Row, count_known, filled, find_header, header_row
from ruledx.data.io.layout import Sheet
from ruledx.data.io.table import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_bytes, check_shape
from ruledx.data.text import fold
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

_FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')
_UNREADABLE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_workbook(name: str, data: bytes, sheet: str | None, expected: Collection[str]) -> Sheet:
    try:
        if data.startswith(b"PK"):
            _check_size(name, zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        chosen = _named(name, book, sheet) if sheet else _only_table(name, book, expected)
        found = book.get_sheet_by_name(chosen, load_merged_cells=True)
        # Empty rows at the top are kept, so that rows have the numbers that Excel shows.
        rows, merged = found.to_python(skip_empty_area=False), found.merged_cell_ranges
    except _UNREADABLE as error:
        raise RuledxError(
            f"{name} is damaged, or locked with a password ({error}). Save it again as xlsx or CSV."
        ) from error
    at = find_header(name, _texts(rows[:HEAD_ROWS]), expected)
    for (top, left), (bottom, _) in merged:
        # Copy a merged cell into all its rows. If it is in the header, the header ends at its last
        # row.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
        at = min(bottom, len(rows) - 1) if top <= at < bottom else at
    header = header_row(_texts(rows[: at + 1]), at)
    columns = [_array([row[i] for row in rows[at + 1 :]]) for i in range(len(header))]
    return Sheet(header, columns, np.arange(at + 2, len(rows) + 1), "row")


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    check_bytes(f"{name}, unpacked,", sum(part.file_size for part in parts), MAX_WORKBOOK_BYTES)
    if not any(part.filename.startswith("xl/") for part in parts):
        raise RuledxError(
            f"{name} is an archive, not an Excel workbook. Unpack it, or save it as xlsx."
        )
    for part in parts:
        if part.filename.startswith("xl/worksheets/"):
            with archive.open(part) as xml:
                _check_extent(name, xml)


def _check_extent(name: str, xml: IO[bytes]) -> None:
    """Refuse a sheet with a very distant cell: calamine allocates every cell up to that one."""
    rows = columns = 0
    while chunk := xml.read(1 << 22):
        if cells := _FILLED_CELL.findall(chunk + xml.readline(200)):
            letters = max({letters for letters, _ in cells}, key=lambda text: (len(text), text))
            columns = max(columns, reduce(lambda n, letter: 26 * n + letter - 64, letters, 0))
            rows = max(rows, int(cells[-1][1]))
            check_shape(f"{name}, up to its last filled cell,", rows, columns, MAX_WORKBOOK_CELLS)


def _named(name: str, book: CalamineWorkbook, sheet: str) -> str:
    for title in book.sheet_names:
        if fold(title) == fold(sheet):
            return title
    raise RuledxError(
        f"{name} has no sheet {quote(sheet)}. "
        f"Its sheets are {listing(map(quote, book.sheet_names), 30)}."
    )


def _only_table(name: str, book: CalamineWorkbook, expected: Collection[str]) -> str:
    """The one sheet with the expected columns; notes and code books are skipped."""
    titles = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ] or book.sheet_names
    if len(titles) == 1:
        return titles[0]
    scores = {}
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        head = _texts(sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS))
        rows = [row for row in head if len(filled(row)) > 1]
        widest = max((len(filled(row)) for row in rows), default=0)
        # A code book has the columns' names too, but in its body and not in its first full row.
        first = next((row for row in rows if 2 * len(filled(row)) > widest), [])
        known = max((count_known(row, expected) for row in rows), default=0)
        scores[title] = (known, count_known(first, expected), len(rows) > 1)
    best = [title for title in titles if scores[title] == max(scores.values())]
    if len(best) > 1:
        raise RuledxError(
            f"{name} has several sheets that could be the table: "
            f"{listing(map(quote, best), 30)}. Choose one with --sheet."
        )
    return best[0]


def _texts(rows: Sequence[Sequence[object]]) -> list[Row]:
    return [[as_text(cell) for cell in row] for row in rows]


def _array(cells: list[object]) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array([as_text(cell) for cell in cells], pa.string())
