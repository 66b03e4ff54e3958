"""Reading columns as numbers or categories: by what they hold, or by their training types."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ruledx.data.columns import headings, left_out
from ruledx.data.columns.categories import match_categories, read_categories
from ruledx.data.columns.missing_codes import missing_codes
from ruledx.data.columns.numbers import NumberReader, Numbers, cell_text, usual_unit
from ruledx.data.columns.pressure import SPLIT, holds_pressures, pressure_side
from ruledx.data.io.cells import Cells, matches
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.schema import Column, Finding, show_value
from ruledx.data.words import FLAGS, counted, label_key, listing, name_key, quote, shell_word
from ruledx.errors import DataWarning, RuledxError

ColumnValues: TypeAlias = np.ndarray | pd.Categorical

# Numbers with more distinct values than this are a measurement, even with text among them.
_MOST_LEVELS = 10
_SCALE_LEVELS = 5
# A fixed-width export pads measurements too, as in 045 for an age, but not to this length.
_CODE_DIGITS = 5
_NO_CODES = "write none under `missing` in a dictionary"
_AS_LIMIT = "a limit: a rule that it does not settle is not judged"
_CLINICAL_CODE, _ICD_9_WITH_A_LETTER = r"[A-Za-z]{1,2}\d[\d.]*", r"(V\d\d|E\d\d\d)[\d.]*"


@dataclass(frozen=True)
class ColumnDraft:
    """A column with its likely type, before its cells are checked."""

    column: Column
    cells: Cells
    numbers: Numbers
    is_number: bool
    # Whether the user gave the type.
    declared: bool


class ColumnReader:
    """Reads the columns of one table, and lists in `notes` what it had to assume."""

    def __init__(self, table: RawTable, decimal: str | None = None) -> None:
        self.notes: list[Finding] = []
        self._table = table
        self._numbers = NumberReader(table, decimal)
        self._is_redcap = headings.is_redcap(list(table.columns))

    def draft(self, column: Column, kind: str | None = None) -> ColumnDraft:
        """`column` gives the name and what the user said of it; `kind`, if they said that too."""
        cells = self._table.columns[column.name]
        cells = cells.as_codes() if kind == "number" else cells
        column = replace(column, gap_codes=cells.with_labels(column.gap_codes))
        coded = headings.names_clinical_codes(cells.name) and left_out.holds_clinical_codes(cells)
        if kind != "number" and (coded or cells.is_words):
            nothing = Numbers(np.full(len(cells), np.nan))
            return ColumnDraft(column, cells, nothing, is_number=False, declared=kind is not None)
        measured = replace(column, unit=usual_unit(cells) or column.unit)
        numbers = self._numbers.read(cells, measured)
        is_number = kind == "number" if kind else _holds_numbers(cells, numbers)
        return ColumnDraft(
            measured if is_number else column, cells, numbers, is_number, declared=kind is not None
        )

    def reason_to_leave_out(self, draft: ColumnDraft) -> str | None:
        cells = draft.cells
        reason = SPLIT if holds_pressures(cells) else left_out.by_name(cells, self._is_redcap)
        # In an SPSS file, V12 may have the label "Patient's surname".
        labelled = headings.names_a_record(cells.meaning) or headings.names_a_person(cells.meaning)
        heading = cells.meaning if labelled else cells.name
        if draft.is_number:
            reason = reason or left_out.of_numbers(heading, draft.numbers.values)
        if not draft.is_number or _is_padded(cells, _CODE_DIGITS):
            reason = reason or left_out.of_text(heading, cells)
        # A dictionary may call every text a category, and mean no name or record number by it.
        if draft.declared and not draft.is_number and reason in (*left_out.IDENTIFYING, SPLIT):
            personal = reason == "name" or headings.names_a_patient(heading)
            return reason if personal or len(cells.texts) > 0.9 * len(cells) else None
        return reason

    def finish(self, draft: ColumnDraft, find_codes: bool = True) -> tuple[Column, ColumnValues]:
        column, cells, numbers = draft.column, draft.cells, draft.numbers
        is_choice = False
        if draft.is_number and find_codes and (codes := missing_codes(np.sort(numbers.values))):
            column = self._without(codes, column, numbers.values, _NO_CODES)
            # Two answers and a code for none, as in 1 yes, 2 no and 97 not known.
            is_choice = pd.Series(numbers.values).nunique() == 2
        if draft.is_number and (draft.declared or not (is_choice or _are_codes(cells, numbers))):
            column = replace(column, kind="number")
            return column, self._accept(column, cells, numbers)
        if draft.is_number:
            self._refuse_unreadable(cells, numbers)
        elif not draft.declared:
            self._note_numbers_among_categories(cells, numbers)
        return replace(column, kind="category"), read_categories(cells, column.gap_codes)

    def conform(
        self, columns: Sequence[Column], keep: Sequence[str] = ()
    ) -> dict[str, ColumnValues]:
        """The values of these columns, read by their types. Those to `keep` get no new codes."""
        as_is = set(map(name_key, keep))
        found = {column.name: self._table.find(column.name) for column in columns}
        found |= {name: pressure_side(self._table, name) for name in found if found[name] is None}
        # If the training columns include both Ca and CA, each needs its exact name.
        present = {
            name: cells
            for name, cells in found.items()
            if cells is not None and (cells.name == name or cells.name not in found)
        }
        if absent := [quote(name) for name in found if name not in present]:
            raise RuledxError(
                f"{self._table.name} lacks {counted(len(absent), 'column')} that the rules were "
                f"trained on: {listing(absent, 30)}. "
                f"Add or rename as needed; cells may be empty. {self._table.list_columns()}"
            )
        return {
            column.name: self._read(
                column, present[column.name], name_key(column.name) not in as_is
            )
            for column in columns
        }

    def _read(self, column: Column, cells: Cells, find_codes: bool) -> ColumnValues:
        if column.kind == "category":
            return match_categories(cells, column.categories, column.gap_codes)
        cells = cells.as_codes()
        numbers = self._numbers.read(cells, column)
        values, low, high = numbers.values, column.low or 0, column.high or 0
        # New patients may have codes that the training patients did not, such as 0 for glucose.
        find_codes = find_codes and bool(column.percentiles) and not column.real_zero
        if find_codes and ((values < low) | (values > high)).any():
            both = np.sort(np.append(values, column.percentiles))
            found = missing_codes(both, zero=column.zero == "real")
            if codes := [code for code in found if not low <= code <= high]:
                self._without(codes, column, values, f"add --keep {shell_word(column.name)}")
        return self._accept(column, cells, numbers)

    def _without(
        self, codes: list[float], column: Column, values: np.ndarray, remedy: str
    ) -> Column:
        """Make these codes missing values, and say so."""
        piles = listing(f"{show_value(code)} ({(values == code).sum():,})" for code in codes)
        values[np.isin(values, codes)] = np.nan
        message = (
            f"{column.name} has cells of {piles}, apart from its other values. They were read as "
            f"missing values. If they are readings, {remedy}."
        )
        self.notes.append(Finding("missing_codes", message, (column.name,)))
        return replace(column, gap_codes=(*column.gap_codes, *map(show_value, codes)))

    def _accept(self, column: Column, cells: Cells, numbers: Numbers) -> np.ndarray:
        self._refuse_unreadable(cells, numbers)
        self._numbers.refuse_ambiguous(cells, numbers)
        read_as = {_AS_LIMIT: numbers.censored, "a missing value": numbers.worded}
        for how, rows in read_as.items():
            if len(rows):
                message = (
                    f"{column.name} has {counted(len(rows), 'cell')} other than a plain number: "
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
                "number there, or name the text with --missing to read it as a missing value."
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


def conform(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """These columns of a DataFrame, found by name and read by their types."""
    reader = ColumnReader(read_frame(frame))
    features = pd.DataFrame(reader.conform(columns), index=frame.index, copy=False)
    for note in reader.notes:
        warnings.warn(note.message, DataWarning, stacklevel=3)
    return features


def _holds_numbers(cells: Cells, numbers: Numbers) -> bool:
    """Whether a column is numbers with perhaps some stray text, and not text with some numbers."""
    others = np.concatenate([numbers.unreadable, numbers.censored])
    readings = np.delete(numbers.values, others) if len(others) else numbers.values
    plain = int(np.isfinite(readings).sum())
    if not plain or not len(others) or cells.numeric:
        return plain > 0
    if _are_flags(cells):
        return False
    strays = cells.texts.take(np.unique(cells.codes[numbers.unreadable]))
    pattern = _CLINICAL_CODE if len(strays) >= 3 else _ICD_9_WITH_A_LETTER
    if len(strays) and matches(strays, pattern).all():
        return False  # diagnosis codes, such as 250.01 beside V57
    levels = pd.unique(readings[np.isfinite(readings)])
    few = len(others) <= max(3, 0.05 * plain) and plain > len(others)
    if len(levels) < _SCALE_LEVELS:
        return few and not len(strays)  # a grade of 1 to 3 loses nothing as categories
    fractions = (levels != np.floor(levels)).any()
    return bool(few or ((fractions or len(levels) > _MOST_LEVELS) and len(levels) > len(strays)))


def _are_flags(cells: Cells) -> bool:
    return all(label_key(text) in FLAGS for text in cells.sample())


def _are_codes(cells: Cells, numbers: Numbers) -> bool:
    """Whether numbers stand for categories: 0 and 1, or codes such as 007."""
    values = numbers.values
    if not len(numbers.censored) and ((values == 0) | (values == 1) | np.isnan(values)).all():
        return True
    if cells.categorical or _is_padded(cells, _CODE_DIGITS):
        return len(cells.texts) <= left_out.MAX_CATEGORIES
    if headings.names_a_code(cells.name):
        return len(cells.texts) <= max(2 * _MOST_LEVELS, len(cells) / 10)
    return _is_padded(cells, 2) and len(cells.texts) <= 2 * _MOST_LEVELS


def _is_padded(cells: Cells, digits: int) -> bool:
    """Whether numbers of at least this length are written with leading zeros."""
    pattern = rf"\s*0\d{{{digits - 1},}}\s*"
    return not cells.numeric and bool(matches(cells.raw[:1000].cast("string"), pattern).any())
