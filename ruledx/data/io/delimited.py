"""CSV, TSV and their kin."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ruledx.data.io.header import HEAD_ROWS, Row, count_known, filled, find_header, is_sentence
from ruledx.data.io.layout import SEPARATORS, Sheet
from ruledx.data.io.table import check_shape, places
from ruledx.errors import RuledxError

# A row and the line on which it starts.
Record = tuple[int, list[str]]

_HEAD_BYTES = 1_000_000
_BATCH_CELLS = 10_000
_LINE_END = re.compile(rb"\r\n?|\n")


def count_lines(data: bytes) -> int:
    ends = data.count(b"\n") or data.count(b"\r")
    return ends + (not data.endswith((b"\n", b"\r")))


def read_delimited(name: str, data: bytes, expected: Collection[str]) -> Sheet:
    """`data` is UTF-8."""
    separator = _separator(name, data[:_HEAD_BYTES], expected)
    head = _head(name, data[:_HEAD_BYTES], separator)
    rows = [row for _, row in head]
    check_shape(name, count_lines(data) - 1, max(map(len, rows), default=0))
    at = find_header(name, rows, expected)
    header = _with_row_names(rows[at], rows[at + 1 :])
    if at + 1 < len(head):
        regular = _read_regular(data, header, head[at + 1 :], separator)
        if regular is not None:
            return regular
    records = islice(_records(name, data, separator), at + 1, None)
    return _collect(header, _evened(name, records, header), separator)


def _records(name: str, data: bytes, separator: str) -> Iterator[Record]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if len(row) == 1 and separator in row[0] and "\n" not in row[0]:
                # Some programs wrap a whole row in quotes.
                row = next(csv.reader(row, delimiter=separator, skipinitialspace=True))
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise RuledxError(
            f"{name} is damaged at line {line}: a cell never ends, or is longer than "
            f"{csv.field_size_limit():,} characters. Look there for a stray quotation mark."
        ) from error


def _head(name: str, start: bytes, separator: str) -> list[Record]:
    return list(islice(_records(name, start, separator), HEAD_ROWS))


def _separator(name: str, start: bytes, expected: Collection[str]) -> str:
    """The one that brings out the expected names, and gives the most rows of one width."""

    def merit(separator: str) -> tuple[int, bool, float, int]:
        try:
            rows = [row for _, row in _head(name, start, separator) if filled(row)]
        except RuledxError:
            rows = []
        width, times = max(Counter(map(len, rows)).items(), key=lambda w: w[::-1], default=(0, 0))
        if width < 2:
            return 0, False, 0, 0
        known = max(
            count_known(row, expected) for row in rows[:20] if len(row) > 1 or row is rows[0]
        )
        return known, separator != " ", times / len(rows), width

    best = max(SEPARATORS + " ", key=merit)
    known, *_, even, _ = merit(best)
    return best if best != " " or known or even == 1 else ","


def _with_row_names(header: Row, below: Sequence[Row]) -> Row:
    """R's write.table numbers the rows in a column that the header does not count."""
    numbered = all(
        len(row) == len(header) + 1 and row[0] == str(n) and row[-1].strip()
        for n, row in enumerate(below[:10], 1)
    )
    return ["", *header] if numbered and len(below) > 1 else header


def _read_regular(
    data: bytes, header: Row, first: Sequence[Record], separator: str
) -> Sheet | None:
    """The fast way, for the usual file in which every line is one row of the same width."""
    line, width = first[0][0], max(len(first[0][1]), 1)
    spaced_quotes = b'"' in data and f'{separator} "'.encode() in data
    if width > len(header) or filled(header[width:]) or spaced_quotes or width == 1:
        return None
    start = next(islice(_LINE_END.finditer(data), line - 2, None)).end()
    end = len(data)
    while end > start and data[end - 1] in b"\r\n":
        end -= 1
    names = [str(at) for at in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[start:end],
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        ends = data.count(b"\n", start, end) or data.count(b"\r", start, end)
        if len(table) == ends + 1:
            lines = np.arange(line, line + len(table))
            return Sheet(header[:width], table.columns, lines, "line", separator)
    return None


def _evened(name: str, records: Iterable[Record], header: Row) -> Iterator[Record]:
    """Rows of the header's width. One that has lost or gained a value is damage."""
    width = len(header)
    named = max(at for at, cell in enumerate(header) if cell.strip()) + 1
    damaged: list[int] = []
    notes: list[Record] = []
    for line, row in records:
        text = "".join(row).strip("\x1a \t\r\n\0")
        if not text or (len(row) != width and text.startswith(("#", "```"))):
            continue
        if ("\n" in text or "\r" in text) and _has_swallowed_rows(row, width):
            raise RuledxError(
                f"{name} is damaged at line {line}: a quotation mark opens a cell that takes in "
                "the rows after it. Remove that mark, or close the cell."
            )
        if len(row) < named and _could_be_note(row):
            notes.append((line, row))
        elif len(row) < named or (len(row) > width and filled(row[width:])):
            damaged.append(line)
        else:
            if notes:  # with patients after them, they were no footnotes
                damaged += [line for line, _ in notes]
                notes.clear()
            yield line, row if len(row) == width else (row + [""] * width)[:width]
    if damaged:
        raise RuledxError(
            f"{name} is damaged at {places('line', damaged)}: the header has {named} "
            "columns, but a row there has more or fewer values. Look for a lost value, or for a "
            "separator or decimal comma that needs quotes."
        )
    for line, row in notes:
        yield line, [f"* {' '.join(row)}", *[""] * (width - 1)]


def _could_be_note(row: Row) -> bool:
    """Not so the start of a row that was cut off, such as `P017,54`."""
    return is_sentence(row[0]) or (len(row) == 1 and not any(map(str.isdigit, row[0])))


def _has_swallowed_rows(row: Row, width: int) -> bool:
    """Whether a cell has a row's worth of separators for each of its line breaks."""
    breaks = (len(cell.strip().splitlines()) - 1 for cell in row)
    return any(
        max(map(cell.count, SEPARATORS)) >= max(width - 1, 1) * count > 0
        for cell, count in zip(row, breaks, strict=True)
    )


def _collect(header: Row, records: Iterator[Record], separator: str) -> Sheet:
    chunks: list[list[pa.Array]] = [[] for _ in header]
    lines: list[int] = []
    while batch := list(islice(records, _BATCH_CELLS // len(header))):
        lines += [line for line, _ in batch]
        for column, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    return Sheet(header, columns, np.array(lines, dtype=np.intp), "line", separator)
