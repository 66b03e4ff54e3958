"""A table as it was written: named columns of raw cells, within the size limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ruledx.data.io.cells import Cells
from ruledx.data.schema import Finding
from ruledx.data.text import closest, name_key, tidy
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
# A workbook's cells pass through Python objects, which take several times the memory.
MAX_WORKBOOK_BYTES = 500_000_000
MAX_WORKBOOK_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class RawTable:
    name: str
    columns: dict[str, Cells]
    # This is each row's number in its source, for messages such as "line 7" or "row 7".
    lines: np.ndarray
    line_word: str = "row"
    separator: str = ""
    sha256: str = ""
    notes: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _by_key(self) -> dict[str, list[Cells]]:
        spellings: dict[str, list[Cells]] = {}
        for name, cells in self.columns.items():
            spellings.setdefault(name_key(name), []).append(cells)
        return spellings

    def find(self, name: str) -> Cells | None:
        """The column of this name, or else the only one that differs just in case or spaces."""
        if (name := tidy(name)) in self.columns:
            return self.columns[name]
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str, option: str) -> Cells:
        """The column that an option names."""
        if (cells := self.find(name)) is not None:
            return cells
        near = closest(name, list(self.columns))
        hint = f" Did you mean {quote(near)}?" if near else ""
        raise RuledxError(
            f"{self.name} has no column {quote(name)} for {option}.{hint} {self.list_columns()}"
        )

    def list_columns(self) -> str:
        warnings = [note.message for note in self.notes if note.kind == "encoding"]
        return " ".join([f"Its columns are {listing(map(quote, self.columns), 40)}.", *warnings])

    def where(self, rows: Sequence[int] | np.ndarray) -> str:
        return places(self.line_word, self.lines[rows].tolist())

    def take(self, rows: np.ndarray) -> RawTable:
        if len(rows) == len(self):
            return self
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])


def places(word: str, numbers: Sequence[int]) -> str:
    """Describe some places for a message, as in `line 4` or `lines 4, 9 and 12`."""
    return f"{word}{'s' if len(numbers) > 1 else ''} {listing(numbers, 20)}"


def column_names(table: str, header: Iterable[object]) -> list[str]:
    """Tidy, distinct names. A column with none is named as pandas would."""
    positions: dict[str, int] = {}
    for position, cell in enumerate(header):
        name = tidy(str(cell)) or f"Unnamed: {position}"
        # REDCap ends every form with this heading, so it may repeat.
        if name == "Complete?" and name in positions:
            name = f"{name} ({position + 1})"
        if name in positions:
            raise RuledxError(
                f"{table} has a repeated column name: {quote(name)} is both column "
                f"{positions[name] + 1} and column {position + 1}. Rename or remove one."
            )
        positions[name] = position
    return list(positions)


def check_bytes(subject: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise RuledxError(
            f"{subject} is {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB. "
            "Export fewer rows or columns."
        )


def check_shape(name: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, max_cells, "cells"),
    ):
        if count > limit:
            raise RuledxError(
                f"{name} has more than the limit of {limit:,} {what}. Export fewer rows or columns."
            )
