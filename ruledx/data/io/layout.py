"""Separating patients from the other rows of a sheet: empty rows, units, totals and footnotes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.io.cells import Cells, as_text, trim
from ruledx.data.io.header import HEAD_ROWS, Row, filled, is_sentence, is_units_row
from ruledx.data.io.table import RawTable, column_names, places
from ruledx.data.schema import Finding
from ruledx.data.text import fold
from ruledx.errors import RuledxError
from ruledx.messages import quote

SEPARATORS = ",;\t|"
type Array = pa.Array | pa.ChunkedArray

# Totals and footnotes are looked for only in this many last rows.
_FOOTER_ROWS = 20
_SUMMARY = re.compile(
    r"(grand )?(totals?|totale|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne|count"
    r"|sd|std|stdev|minimum|maximum|итого|合计|合計)( *\(.*\))?:?"
)
# These words may also be a first name or an answer. So they mark a summary only below a row that is
# certainly a summary or a note.
_MAYBE_SUMMARY = ("min", "max", "n")


@dataclass(frozen=True)
class Sheet:
    """A header and all rows below it, from a workbook or delimited text."""

    header: Row
    columns: Sequence[Array]
    lines: np.ndarray
    line_word: str
    separator: str = ""
    row_names: bool = False

    def rows(self, start: int, stop: int) -> list[Row]:
        columns = (map(as_text, column[start:stop].to_pylist()) for column in self.columns)
        return list(zip(*columns, strict=True))

    def rows_where(self, test: Callable[[int, Array], Array], first: int = 0) -> np.ndarray:
        """The rows whose cells all pass a test, from column `first` on."""
        # Each column is tested only for the rows that have passed so far, which are soon few.
        rows = np.arange(len(self.lines))
        for at in range(first, len(self.columns)):
            if len(rows):
                column = self.columns[at]
                cells = column if len(rows) == len(column) else column.take(rows)
                rows = rows[np.asarray(test(at, cells))]
        return rows

    def blank_rows(self, first: int = 0) -> np.ndarray:
        """The rows that are empty from column `first` on."""
        return self.rows_where(lambda _, cells: _blank(cells), first)


def to_table(name: str, sheet: Sheet) -> RawTable:
    named = {at for at, cell in enumerate(sheet.header) if cell.strip()}
    used = [at for at, cells in enumerate(sheet.columns) if at in named or _any(cells)]
    names = column_names(name, (sheet.header[at] for at in used))
    columns = {key: Cells(key, sheet.columns[at]) for key, at in zip(names, used, strict=True)}
    # Notes beside the table are kept as columns with no name. They do not make a row a patient.
    strays = {at: found for at in used if len(found := _stray_rows(sheet, at))}
    header = [sheet.header[at] for at in used if at not in strays]
    sheet = replace(
        sheet, header=header, columns=[sheet.columns[at] for at in used if at not in strays]
    )
    _refuse_packed_rows(name, sheet)

    patient = np.ones(len(sheet.lines), dtype=bool)
    patient[sheet.blank_rows()] = False
    notes = []
    for what, rows in (
        ("units or labels", _units(sheet, patient)),
        ("the header again", sheet.rows_where(lambda at, cells: _equal(cells, header[at]))),
        ("totals or notes", _footer(sheet, patient)),
    ):
        if len(rows):
            patient[rows] = False
            where = places(sheet.line_word, sheet.lines[rows].tolist())
            notes.append(Finding("skipped_rows", f"Skipped {where} of {name}: {what}."))
    if strays:
        lines = sheet.lines[np.unique(np.concatenate(list(strays.values())))]
        where = places(sheet.line_word, lines.tolist())
        message = f"{name} has cells beside the table, at {where}. They are not used."
        notes.append(Finding("stray_cells", message))
    if sheet.row_names:
        message = (
            f"The header of {name} is one name short, so each row's first value was read as a row "
            "name, as R writes it. If the header has lost a name, add it."
        )
        notes.append(Finding("row_names", message))

    table = RawTable(
        name, columns, sheet.lines, sheet.line_word, sheet.separator, notes=tuple(notes)
    )
    table = table.take(np.flatnonzero(patient))
    if (beyond := max(named) + 1) in used:
        _refuse_shifted_rows(table, used.index(beyond))
    return table


def _stray_rows(sheet: Sheet, at: int) -> np.ndarray:
    """The filled rows of a column that has no name and is mostly empty."""
    if sheet.header[at].strip():
        return np.arange(0)
    rows = np.flatnonzero(~np.asarray(_blank(sheet.columns[at])))
    return rows if 2 * len(rows) <= len(sheet.lines) else rows[:0]


def _blank(cells: Array) -> Array:
    if pa.types.is_string(cells.type):
        return pc.equal(trim(cells), "")
    return cells.is_null()


def _any(cells: Array) -> bool:
    return not np.asarray(_blank(cells)).all()


def _equal(cells: Array, text: str) -> Array:
    return pc.equal(pc.ascii_ltrim(cells.cast(pa.string()), " "), text.lstrip(" ")).fill_null(False)


def _units(sheet: Sheet, patient: np.ndarray) -> list[int]:
    head = sheet.rows(0, HEAD_ROWS // 5)
    first = int(patient.argmax()) if len(patient) else 0
    return [first] if first < len(head) and is_units_row(head[first], head[first + 1 :]) else []


def _footer(sheet: Sheet, patient: np.ndarray) -> list[int]:
    """The last rows, if they are summaries or sentences."""
    stop = len(patient) - int(patient[::-1].argmax()) if patient.any() else 0
    start = max(stop - _FOOTER_ROWS, 0)
    footer, certain = [], 0
    for at, row in reversed(list(enumerate(sheet.rows(start, stop), start))):
        if not patient[at]:
            continue
        sure = (at > 1 and _is_summary(sheet, row)) or _is_note(row)
        if not sure and fold(filled(row)[0] if filled(row) else "") not in _MAYBE_SUMMARY:
            break
        footer.append(at)
        if sure:
            certain = len(footer)
    return sorted(footer[:certain])


def _is_summary(sheet: Sheet, row: Row) -> bool:
    for column, cell in zip(sheet.columns, row, strict=True):
        if cell.strip():
            # The word must be unique in its column. If it recurs, it is a category, such as "total"
            # for a kind of hip replacement.
            return (
                bool(_SUMMARY.fullmatch(fold(cell))) and np.asarray(_equal(column, cell)).sum() == 1
            )
    return False


def _is_note(row: Row) -> bool:
    """Whether a row has only a sentence, or a `Label: value` pair, at its start."""
    most = 2 if row[0].strip().endswith(":") else 1
    return len(row) > most >= len(filled(row)) and is_sentence(row[0])


def _refuse_packed_rows(name: str, sheet: Sheet) -> None:
    """Refuse rows that are packed into their first cell, as when a spreadsheet misreads a file."""
    if len(sheet.columns) < 3 or not pa.types.is_string(sheet.columns[0].type):
        return
    rows = sheet.blank_rows(first=1)
    cells = sheet.columns[0].take(rows)
    separators = np.asarray(pc.count_substring_regex(cells, f"[{SEPARATORS}]"))
    if len(packed := rows[separators >= len(sheet.columns) - 1]):
        where = places(sheet.line_word, sheet.lines[packed].tolist())
        raise RuledxError(
            f"{name} is damaged at {where}: a whole row is in the first cell. "
            "Spread it over the columns, or export the table again."
        )


def _refuse_shifted_rows(table: RawTable, width: int) -> None:
    """Refuse rows whose last value a stray separator has pushed past the `width` named columns.

    A note in that place is harmless. A row counts as shifted only if it also has an empty cell or a
    value that belongs in another column.
    """
    *columns, beyond = list(table.columns.values())[: width + 1]
    extra = beyond.is_filled
    # If most rows have an extra value, all are suspect: the header may have lost a name.
    usual = ~extra if 2 * extra.sum() <= len(extra) else np.ones_like(extra)
    shifted = usual.all() | ~_fit(columns[-1], columns[-1], usual)
    for left, cells in pairwise(columns):
        shifted |= ~_fit(cells, cells, usual) & (~cells.is_filled | _fit(cells, left, usual))
    if len(rows := np.flatnonzero(shifted & extra & _fit(beyond, columns[-1], usual))):
        raise RuledxError(
            f"{table.name} has values to the right of its last named column, "
            f"{quote(columns[-1].name)}, at {table.where(rows)}. "
            "Move shifted cells back, or give that column a name."
        )


def _fit(cells: Cells, column: Cells, rows: np.ndarray) -> np.ndarray:
    """Which cells are among the values that a column has in these rows, or within their range."""
    known = column.texts.take(np.unique(column.codes[rows]))
    fit = np.asarray(pc.is_in(cells.texts, known))
    if not rows.all():
        numbers, limits = (pd.to_numeric(x.to_pandas(), "coerce") for x in (cells.texts, known))
        fit = fit | numbers.between(limits.min(), limits.max()).to_numpy()
    return fit[cells.codes]
