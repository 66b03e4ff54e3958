"""Typing the columns of one table: by what they hold, or as the training columns were."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruledx.data.finding import Finding
from ruledx.data.reading.cells import Cells, matches
from ruledx.data.reading.table import Table
from ruledx.data.schema import Column
from ruledx.data.values import left_out
from ruledx.data.values.categories import match_categories, read_categories
from ruledx.data.values.numbers import NumberReader, Numbers, cell_text
from ruledx.data.words import FLAGS, counted, label_key, listing, quote
from ruledx.errors import RuledxError

Values = np.ndarray | pd.Categorical

# Numbers with more distinct values than this are a measurement, whatever stands among them.
_MOST_LEVELS = 10
_CLINICAL_CODE = re.compile(r"[A-Za-z]{1,2}\d[\d.]*")


@dataclass(frozen=True)
class Draft:
    """A column on its way to a type, before anything in it has been refused or assumed."""

    column: Column
    cells: Cells
    numbers: Numbers
    is_number: bool
    # Whether the user gave the type.
    declared: bool


class Typer:
    """What it had to assume on the way is in `notes`."""

    def __init__(self, table: Table, decimal: str | None = None) -> None:
        self.notes: list[Finding] = []
        self._table = table
        self._numbers = NumberReader(table, decimal)
        self._is_redcap = left_out.is_redcap(list(table.columns))

    def draft(self, column: Column, kind: str | None = None) -> Draft:
        """`column` gives the name and what the user said of it; `kind`, if they said that too."""
        cells = self._table.columns[column.name]
        numbers = self._numbers.read(cells, column.unit, column.gap_codes)
        is_number = kind == "number" if kind else _holds_numbers(cells, numbers)
        return Draft(column, cells, numbers, is_number, declared=kind is not None)

    def reason_to_leave_out(self, draft: Draft) -> str | None:
        name = draft.column.name
        return left_out.by_name(name, self._is_redcap) or (
            left_out.of_numbers(name, draft.numbers.values)
            if draft.is_number
            else left_out.of_text(draft.cells)
        )

    def finish(self, draft: Draft) -> tuple[Column, Values]:
        column, cells, numbers = draft.column, draft.cells, draft.numbers
        if draft.is_number and (draft.declared or not _are_codes(cells, numbers)):
            column = replace(column, kind="number", unit=column.unit or numbers.unit)
            return column, self._accept(column, cells, numbers)
        if draft.is_number:
            self._refuse_unreadable(cells, numbers)
        elif not draft.declared:
            self._note_numbers_among_categories(cells, numbers)
        return replace(column, kind="category"), read_categories(cells, column.gap_codes)

    def conform(self, columns: Sequence[Column]) -> dict[str, Values]:
        """The values of these columns, read by their types."""
        found = {column.name: self._table.find(column.name) for column in columns}
        # Of Ca and CA, neither stands in for the other.
        present = {
            name: cells
            for name, cells in found.items()
            if cells is not None and (cells.name == name or cells.name not in found)
        }
        if absent := [quote(name) for name in found if name not in present]:
            raise RuledxError(
                f"{self._table.name} lacks the column{'s' * (len(absent) > 1)} {listing(absent, 30)}. "
                f"Add or rename; a column's cells may be empty. {self._table.name_columns()}"
            )
        return {column.name: self._read(column, present[column.name]) for column in columns}

    def _read(self, column: Column, cells: Cells) -> Values:
        if column.kind == "category":
            return match_categories(cells, column.categories, column.gap_codes)
        return self._accept(column, cells, self._numbers.read(cells, column.unit, column.gap_codes))

    def _accept(self, column: Column, cells: Cells, numbers: Numbers) -> np.ndarray:
        self._refuse_unreadable(cells, numbers)
        self._numbers.refuse_ambiguous(cells, numbers)
        for rows, how in ((numbers.censored, "the limit that it names"), (numbers.worded, "a gap")):
            if len(rows):
                message = (
                    f"{column.name} has {counted(len(rows), 'cell')} with more than a number: "
                    f"{self._examples(cells, rows)}. Each was read as {how}."
                )
                self.notes.append(Finding("text_in_numbers", message, (column.name,)))
        if column.zero == "missing":
            numbers.values[numbers.values == 0] = np.nan
        return numbers.values

    def _refuse_unreadable(self, cells: Cells, numbers: Numbers) -> None:
        if len(rows := numbers.unreadable):
            raise RuledxError(
                f"{quote(cells.name)} in {self._table.name} is a column of numbers, but has "
                f"{counted(len(rows), 'other cell')}: {self._examples(cells, rows)}. Write a plain "
                "number there, or name the text with --missing to read it as a gap."
            )

    def _note_numbers_among_categories(self, cells: Cells, numbers: Numbers) -> None:
        others = np.concatenate([numbers.unreadable, numbers.censored])
        if 0 < len(others) < np.isfinite(numbers.values).sum() and not _are_flags(cells):
            message = (
                f"{cells.name} is read as categories, since its numbers are mixed with text such "
                f"as {self._examples(cells, others)}. If it is a measurement, correct those cells."
            )
            self.notes.append(Finding("text_in_numbers", message, (cells.name,)))

    def _examples(self, cells: Cells, rows: np.ndarray) -> str:
        """The first row of each distinct text among these."""
        firsts = np.sort(rows[np.unique(cells.codes[rows], return_index=True)[1]])
        shown = [
            f"{quote(cell_text(cells, row))} ({self._table.where([row])})" for row in firsts[:5]
        ]
        return listing([*shown, *firsts[5:]], 5)


def _holds_numbers(cells: Cells, numbers: Numbers) -> bool:
    """Whether a column is numbers with perhaps some stray text, and not text with some numbers."""
    others = np.concatenate([numbers.unreadable, numbers.censored])
    readings = np.delete(numbers.values, others) if len(others) else numbers.values
    plain = int(np.isfinite(readings).sum())
    if not plain or not len(others):
        return plain > 0
    if _are_flags(cells):
        return False
    strays = cells.texts.take(np.unique(cells.codes[numbers.unreadable]))
    if len(strays) >= 3 and matches(strays, _CLINICAL_CODE.pattern).all():
        return False  # diagnosis codes, such as 250.01 beside V57
    few = len(others) <= max(3, 0.05 * plain) and plain > len(others)
    levels = len(pd.unique(readings[np.isfinite(readings)]))
    return few or levels > max(_MOST_LEVELS, len(strays))


def _are_flags(cells: Cells) -> bool:
    return all(label_key(text) in FLAGS for text in cells.sample())


def _are_codes(cells: Cells, numbers: Numbers) -> bool:
    """Whether numbers stand for categories: 0 and 1, or codes such as 007."""
    values = numbers.values
    if not len(numbers.censored) and ((values == 0) | (values == 1) | np.isnan(values)).all():
        return True
    head = cells.raw[:1000]
    padded = not cells.numeric and matches(head.cast("string"), r"\s*0\d+\s*").any()
    if not (padded or cells.categorical or left_out.names_a_code(cells.name)):
        return False
    levels = len(cells.texts) - 1
    # A fixed-width export pads measurements too: 045 for an age.
    long_codes = padded and np.nanmax(values) >= 1000
    return levels <= (
        left_out.MAX_CATEGORIES if long_codes or cells.categorical else 2 * _MOST_LEVELS
    )
