"""Delimited text, such as CSV and TSV. Arrow's CSV reader parses all of it.

Rows of the usual width stay in Arrow's columns, which keeps long files fast. Only the first rows
and those of another width are looked at in Python.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ruledx.data.io.header import (
    HEAD_ROWS,
    Row,
    count_known,
    filled,
    find_header,
    header_row,
    is_sentence,
)
from ruledx.data.io.layout import SEPARATORS, Sheet
from ruledx.data.io.table import MAX_COLUMNS, check_shape, places
from ruledx.data.text import name_words
from ruledx.errors import RuledxError

# This maps the number of the line on which a row starts to that row.
Rows = dict[int, Row]

_HEAD_BYTES = 1_000_000
_BLOCK_BYTES = 1 << 23
# A longer cell with line breaks comes from an unclosed quote. Python's csv module has this limit.
_LONGEST_CELL = 131_072
_ID_WORDS = frozenset({"id", "patient", "subject", "name"})
_LINE_END = r"\r\n?|\n"


def count_lines(data: bytes) -> int:
    ends = data.count(b"\n") or data.count(b"\r")
    return ends + (not data.endswith((b"\n", b"\r")))


def read_delimited(name: str, data: bytes, expected: Collection[str]) -> Sheet:
    """Read UTF-8 text, finding its separator and header with the help of the `expected` names."""
    # Take twice as many lines as rows are needed, since a cell can hold line breaks.
    start = data[: min(_end_of_line(data, 2 * HEAD_ROWS), _HEAD_BYTES)]
    start = start.decode(errors="ignore").encode()
    separator = _separator(name, start, expected)
    head = _head(name, start, separator)
    rows = list(head.values())
    check_shape(name, count_lines(data) - 1, max(map(len, rows), default=0))
    at = find_header(name, rows, expected)
    row_names = _has_row_names(rows[at], rows[at + 1 :])
    header, line = ["", *rows[at]] if row_names else header_row(rows, at), list(head)[at]
    _refuse_open_quote(name, line, rows[at], len(header))
    line += _line_breaks(",".join(rows[at]).encode())
    width = max(_usual_width(rows[at + 1 :])[0], _named_width(header))

    end = len(data)
    while data.endswith((b"\r", b"\n"), 0, end):
        end -= 1
    body = data[_end_of_line(data, line) : end]
    if b'"' in body and b' "' in body and re.search(f'[{separator}\\r\\n] +"'.encode(), body):
        body = _skip_spaces(body, separator)
    table, lines, irregular = _read_rows(name, body, separator, width, line + 1)
    # The columns may be aligned with several spaces between them.
    if irregular and separator == " ":
        table, lines, irregular = _read_rows(name, _skip_spaces(body, " "), " ", width, line + 1)
    sheet = Sheet(header, table.columns, lines, "line", separator, row_names)
    return _with_rows(sheet, _repaired(name, _unwrapped(name, irregular, separator), sheet))


def _parse(data: bytes, separator: str, width: int) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
    """The rows of this width, and the text of the others. An empty line is a row of empty cells."""
    names = [str(at) for at in range(width)]

    def read(block_size: int) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
        others = []

        def set_aside(row: pa.csv.InvalidRow) -> str:
            others.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        return table, others

    if not data:
        return pa.table(dict.fromkeys(names, pa.array([], pa.string()))), []
    try:
        return read(_BLOCK_BYTES)
    # A row is longer than a block. This happens after a quote that is never closed.
    except pa.ArrowInvalid:
        return read(min(len(data), 2**31 - 1))


def _read_rows(
    name: str, data: bytes, separator: str, width: int, first_line: int
) -> tuple[pa.Table, np.ndarray, Rows]:
    """The rows of this width that fill one line, their line numbers, and all other rows."""
    table, others = _parse(data, separator, width)
    regular = np.ones(len(table) + len(others), dtype=bool)
    regular[[row.number - 1 for row in others]] = False
    breaks = np.zeros(len(regular), dtype=np.intp)
    if b'"' in data and _line_breaks(data) >= len(regular):
        joined = pc.binary_join_element_wise(*table.columns, ",")
        breaks[regular] = pc.count_substring_regex(joined, _LINE_END).to_numpy()
        breaks[~regular] = [_line_breaks(row.text.encode()) for row in others]
    lines = first_line + np.arange(len(regular)) + breaks.cumsum() - breaks
    irregular = dict(zip(lines[~regular].tolist(), _split(name, others, separator), strict=True))
    lines, broken = lines[regular], breaks[regular] > 0
    if broken.any():
        irregular.update(zip(lines[broken].tolist(), _as_rows(table.filter(broken)), strict=True))
        table, lines = table.filter(~broken), lines[~broken]
    return table, lines, irregular


def _split(name: str, rows: Sequence[pa.csv.InvalidRow], separator: str) -> list[Row]:
    """Split rows of different widths into cells. They are padded so that Arrow can parse them."""
    if not rows:
        return []
    width = max(row.actual_columns for row in rows)
    check_shape(name, len(rows), width)
    text = "\n".join(separator * (width - row.actual_columns) + row.text for row in rows)
    padded = _as_rows(_parse(text.encode(), separator, width)[0])
    return [cells[-row.actual_columns :] for cells, row in zip(padded, rows, strict=True)]


def _as_rows(table: pa.Table) -> list[Row]:
    return list(zip(*(column.to_numpy().tolist() for column in table.columns), strict=True))


def _all_rows(name: str, data: bytes, separator: str) -> Rows:
    # The result is the same for any width, but the first line's width is usually the fastest.
    width = data.count(separator.encode(), 0, _end_of_line(data, 1)) + 1
    table, lines, irregular = _read_rows(name, data, separator, min(width, MAX_COLUMNS), 1)
    irregular.update(zip(lines.tolist(), _as_rows(table), strict=True))
    return dict(sorted(irregular.items()))


def _unwrapped(name: str, rows: Rows, separator: str) -> Rows:
    """Split the rows that some programs wrap whole in quotes, which makes each a single cell."""
    wrapped = {
        line: row[0]
        for line, row in rows.items()
        if len(row) == 1 and separator in row[0] and "\n" not in row[0] and "\r" not in row[0]
    }
    if not wrapped:
        return rows
    text = _skip_spaces("\n".join(wrapped.values()).encode(), separator)
    inner = _all_rows(name, text, separator)
    lines = list(wrapped)
    return rows | {lines[number - 1]: row for number, row in inner.items()}


def _skip_spaces(data: bytes, separator: str) -> bytes:
    """Remove the spaces that begin a cell, since Arrow sees a quote only at a cell's start."""
    if b" " not in data:
        return data
    # Quoted cells are matched too, and kept, so that nothing inside them changes.
    cell_start = rf'(?<![^{separator}\r\n])(?: *("[^"]*+(?:""[^"]*+)*+"?)| +)'
    return b"".join(filter(None, re.split(cell_start.encode(), data)))


def _end_of_line(data: bytes, line: int) -> int:
    ends = (end.end() for end in re.finditer(_LINE_END.encode(), data))
    return next(islice(ends, line - 1, None), len(data))


def _line_breaks(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns


def _head(name: str, start: bytes, separator: str) -> Rows:
    rows = _all_rows(name, _skip_spaces(start, separator), separator)
    return _unwrapped(name, dict(islice(rows.items(), HEAD_ROWS)), separator)


def _separator(name: str, start: bytes, expected: Collection[str]) -> str:
    """The separator that reveals the expected names, or else gives the most rows of one width."""

    def score(separator: str) -> tuple[int, bool, float, int]:
        # Free text can have more spaces in a line than a table may have columns.
        count = max((line.count(separator.encode()) for line in start.splitlines()), default=0)
        if not count or (separator == " " and count >= MAX_COLUMNS):
            return 0, False, 0, 0
        rows = [row for row in _head(name, start, separator).values() if filled(row)]
        width, times = _usual_width(rows)
        if width < 2:
            return 0, False, 0, 0
        known = max(
            count_known(row, expected) for row in rows[:20] if len(row) > 1 or row is rows[0]
        )
        times += _has_row_names(rows[0], rows[1:])
        return known, separator != " ", times / len(rows), width

    scores = {separator: score(separator) for separator in SEPARATORS + " "}
    best = max(scores, key=scores.__getitem__)
    known, _, share, _ = scores[best]
    return best if best != " " or known or share == 1 else ","


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in the rows that are not empty, and how many have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _named_width(header: Row) -> int:
    return max(at for at, cell in enumerate(header) if cell.strip()) + 1


def _has_row_names(header: Row, below: Sequence[Row]) -> bool:
    """Whether each row starts with a name that has no heading, as R's write.table writes it."""
    rows = [row for row in below if filled(row)]
    longer = [row for row in rows if len(row) == len(header) + 1]
    names = {row[0] for row in longer}
    # If the first heading is such as `id`, labels such as P017 belong to that column. Then they are
    # not row names, and the rows are damaged.
    if not "".join(names).isdigit() and not _ID_WORDS.isdisjoint(name_words(header[0])):
        return False
    # If most last cells are empty, the rows are longer only because they end with a separator.
    full = sum(bool(row[_named_width(header)].strip()) for row in longer)
    return len(names) == len(longer) > 1 and 2 * full > len(rows)


def _repaired(name: str, irregular: Rows, sheet: Sheet) -> Rows:
    """Bring irregular rows to the header's width. Refuse a row that has lost or gained a value."""
    width, named = len(sheet.header), _named_width(sheet.header)
    damaged = np.delete(sheet.lines, sheet.blank_rows(first=width)).tolist()
    repaired: Rows = {}
    notes: Rows = {}
    for line, row in sorted(irregular.items()):
        text = "".join(row).strip("\x1a \t\r\n\0")
        if not text or (len(row) != width and text.startswith(("#", "```"))):
            continue
        if "\n" in text or "\r" in text:
            _refuse_open_quote(name, line, row, width)
        if len(row) < named and _could_be_note(row):
            notes[line] = [f"* {' '.join(row)}", *[""] * (width - 1)]
        elif len(row) < named or filled(row[width:]):
            damaged.append(line)
        else:
            repaired[line] = [*row, *[""] * (width - len(row))]
    if notes:  # A short row is a footnote only if no patient comes after it.
        last = max([0, *repaired, *np.delete(sheet.lines, sheet.blank_rows())[-1:]])
        damaged += [line for line in notes if line < last]
    if damaged:
        raise RuledxError(
            f"{name} is damaged at {places('line', sorted(damaged))}: the header has {named} "
            "columns, but a row there has more or fewer values. Look for a lost value, or for a "
            "separator or decimal comma that needs quotes."
        )
    return repaired | notes


def _could_be_note(row: Row) -> bool:
    """Whether a short row may be a footnote, and not a row that was cut off, such as `P017,54`."""
    return is_sentence(row[0]) or (len(row) == 1 and not any(map(str.isdigit, row[0])))


def _refuse_open_quote(name: str, line: int, row: Row, width: int) -> None:
    """Refuse a row with an unclosed quote, which makes a cell that is huge or holds whole rows."""
    for cell in (cell for cell in row if "\n" in cell or "\r" in cell):
        breaks = _line_breaks(cell.strip().encode())
        holds_rows = max(map(cell.count, SEPARATORS)) >= max(width - 1, 1) * breaks
        if breaks and (holds_rows or len(cell) > _LONGEST_CELL):
            raise RuledxError(
                f"{name} is damaged at line {line}: a quotation mark opens a cell that takes in "
                "the rows after it. Remove that mark, or close the cell."
            )


def _with_rows(sheet: Sheet, rows: Rows) -> Sheet:
    """The sheet with these rows in their places, and no more columns than its header."""
    if not rows:
        width = min(len(sheet.header), len(sheet.columns))
        return replace(sheet, header=sheet.header[:width], columns=sheet.columns[:width])
    lines = np.append(sheet.lines, list(rows))
    order = lines.argsort(kind="stable")
    empty = pa.chunked_array([pa.repeat("", len(sheet.lines))])
    columns = []
    for at in range(len(sheet.header)):
        column = sheet.columns[at] if at < len(sheet.columns) else empty
        added = pa.array([row[at] for row in rows.values()], pa.string())
        columns.append(pa.chunked_array([*column.chunks, added]).take(order))
    return replace(sheet, columns=columns, lines=lines[order])
