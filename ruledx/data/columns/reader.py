"""Reading columns as numbers or categories: by what they hold, or by their training types."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ruledx.data.columns import headings, left_out, redcap
from ruledx.data.columns.categories import match_categories, read_categories
from ruledx.data.columns.guess import FEWEST_SHARING, guess
from ruledx.data.columns.numbers import NumberReader, Numbers, cell_text, usual_unit
from ruledx.data.columns.order import natural_order
from ruledx.data.columns.pressure import SPLIT, holds_pressures, pressure_side
from ruledx.data.columns.profile import ColumnValues, as_trained, code_findings
from ruledx.data.io.cells import Cells, has_few_values, matches
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.schema import Column, Finding, folded
from ruledx.data.text import label_key
from ruledx.data.vocabulary import FLAGS
from ruledx.errors import DataWarning, RuledxError
from ruledx.messages import counted, listing, quote

# Numbers with more distinct values than this are a measurement, even with text among them.
_MOST_LEVELS = 10
# Numbers with fewer distinct values than this are a grade or a short scale.
_SCALE_LEVELS = 5
# A number of this length with leading zeros is a code. Shorter ones may be measurements that a
# fixed-width export has padded, such as 045 for an age.
_CODE_DIGITS = 5
_AS_LIMIT = "a limit: a rule that it does not settle is not judged"
_CLINICAL_CODE, _ICD_9_WITH_A_LETTER = r"[A-Za-z]{1,2}\d[\d.]*", r"(V\d\d|E\d\d\d)[\d.]*"


@dataclass(frozen=True)
class ColumnDraft:
    """A column with its likely type, before its cells are checked."""

    column: Column
    cells: Cells
    numbers: Numbers
    is_number: bool
    # This is true if the user gave the column's type.
    declared: bool


class ColumnReader:
    """Reads the columns of one table, and lists in `notes` what it had to assume."""

    def __init__(self, table: RawTable, decimal: str | None = None) -> None:
        self.notes: list[Finding] = []
        self._table = table
        self._numbers = NumberReader(table, decimal)

    def draft(self, column: Column, kind: str | None = None) -> ColumnDraft:
        """Guess a column's type, unless `kind` gives it. `column` is what the user said of it."""
        cells = self._without_unfilled_forms(self._table.columns[column.name], column)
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
        reason = SPLIT if holds_pressures(cells) else left_out.by_name(cells)
        # In an SPSS file, V12 may have the label "Patient's surname".
        labelled = headings.names_a_record(cells.meaning) or headings.names_a_person(cells.meaning)
        heading = cells.meaning if labelled else cells.name
        if draft.is_number and not cells.unit:
            reason = reason or left_out.of_numbers(heading, draft.numbers.values)
        if not draft.is_number or _is_padded(cells, _CODE_DIGITS):
            reason = reason or left_out.of_text(heading, cells)
        # A dictionary may declare every text column a category. That overrules the guess, unless
        # the heading names a person or nearly every cell is different.
        if draft.declared and not draft.is_number and reason in (*left_out.IDENTIFYING, SPLIT):
            personal = reason == "name" or headings.names_a_patient(heading)
            return reason if personal or len(cells.texts) > 0.9 * len(cells) else None
        return reason

    def finish(self, draft: ColumnDraft) -> tuple[Column, ColumnValues]:
        """Read the values. Numbers that are codes, or have only two values, become categories."""
        column, cells, numbers = draft.column, draft.cells, draft.numbers
        if draft.is_number and not draft.declared and _are_codes(cells):
            self._refuse_unreadable(cells, numbers)
        elif draft.is_number:
            values = self._checked_values(column, cells, numbers)
            may_be_flag = not (draft.declared or len(numbers.censored) or usual_unit(cells))
            if not may_be_flag or not (coded := _as_two_categories(column, values)):
                return replace(column, kind="number"), values
            self.notes += code_findings(coded, values)
            column = replace(column, gap_codes=coded.gap_codes)
            cells = Cells(cells.name, pa.array(values))
        elif not draft.declared:
            others = np.concatenate([numbers.unreadable, numbers.censored])
            if 0 < len(others) < np.isfinite(numbers.values).sum() and not _are_flags(cells):
                self._note(
                    "text_in_numbers",
                    column,
                    f"is read as categories, since its numbers are mixed with text such as "
                    f"{self._examples(cells, others)}. In a measurement, correct such cells.",
                )
        labels = read_categories(cells, column.gap_codes)
        by_key = {label_key(name): name for name in labels.categories}
        order = tuple(by_key[key] for key in map(label_key, cells.order) if key in by_key)
        order = order or (() if column.real_zero else natural_order(cells.name, by_key.values()))
        return replace(column, kind="category", natural_order=order or None), labels

    def conform(self, columns: Sequence[Column]) -> dict[str, ColumnValues]:
        """The values of new patients, read by these training columns and by nothing else."""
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
        return {c.name: as_trained(c, self._read(c, present[c.name])) for c in columns}

    def _read(self, column: Column, cells: Cells) -> ColumnValues:
        if column.kind == "number":
            cells = cells.as_codes()
            numbers = self._checked_values(column, cells, self._numbers.read(cells, column))
            self.notes += code_findings(column, numbers)
            return numbers
        cells = self._without_unfilled_forms(cells, column)
        labels = match_categories(cells, column.categories, column.gap_codes)
        if len(rows := np.flatnonzero(labels.codes >= len(column.categories))):
            # Text that few patients share may be a name, so only its place is given.
            times, where = labels[rows].value_counts(), self._table.where(rows[:1])
            shared = listing(map(quote, times.index[times >= FEWEST_SHARING]), 5) or "other values"
            fact = f"has {shared} in {counted(len(rows), 'row')}, first at {where}"
            advice = "A category that is rare or unknown in training has no rule of its own."
            self._note("unseen_categories", column, f"{fact}. {advice}")
        return labels

    def _without_unfilled_forms(self, cells: Cells, column: Column) -> Cells:
        read = redcap.without_unfilled(self._table, cells, column.form)
        if read is not cells and (rows := int(cells.is_filled.sum() - read.is_filled.sum())):
            fact = f"is on a form that was not filled in for {counted(rows, 'row')}"
            self._note(
                "unfilled_forms", column, f"{fact}. The boxes of such a form are missing values."
            )
        return read

    def _note(self, kind: str, column: Column, predicate: str) -> None:
        self.notes.append(Finding(kind, f"{column.name} {predicate}", (column.name,)))

    def _checked_values(self, column: Column, cells: Cells, numbers: Numbers) -> np.ndarray:
        self._refuse_unreadable(cells, numbers)
        self._numbers.refuse_ambiguous(cells, numbers)
        for how, rows in ((_AS_LIMIT, numbers.censored), ("a missing value", numbers.worded)):
            if len(rows):
                fact = f"has {counted(len(rows), 'cell')} other than a plain number"
                said = f"{fact}: {self._examples(cells, rows)}. Each was read as {how}."
                self._note("text_in_numbers", column, said)
        if column.zero == "missing":
            numbers.values[numbers.values == 0] = np.nan
        return numbers.with_limits()

    def _refuse_unreadable(self, cells: Cells, numbers: Numbers) -> None:
        if len(rows := numbers.unreadable):
            raise RuledxError(
                f"{quote(cells.name)} in {self._table.name} is a column of numbers, but has "
                f"{counted(len(rows), 'other cell')}: {self._examples(cells, rows)}. Write a plain "
                "number there, or name the text with --missing to read it as a missing value."
            )

    def _examples(self, cells: Cells, rows: np.ndarray) -> str:
        """List the distinct texts in these rows, each with the place where it first appears."""
        firsts = np.sort(rows[np.unique(cells.codes[rows], return_index=True)[1]])
        shown = [
            f"{quote(cell_text(cells, row))} ({self._table.where([row])})" for row in firsts[:5]
        ]
        return listing([*shown, *firsts[5:]], 5)


def conform(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """These columns of a DataFrame, found by name and read by their types."""
    reader = ColumnReader(read_frame(frame))
    features = pd.DataFrame(reader.conform(columns), index=frame.index, copy=False)
    for note in folded(reader.notes):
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
        return False  # These are diagnosis codes, such as 250.01 beside V57.
    levels = pd.unique(readings[np.isfinite(readings)])
    few = len(others) <= max(3, 0.05 * plain) and plain > len(others)
    if len(levels) < _SCALE_LEVELS:
        # A short scale with any text in it is read as categories, which loses nothing.
        return few and not len(strays)
    fractions = (levels != np.floor(levels)).any()
    return bool(few or ((fractions or len(levels) > _MOST_LEVELS) and len(levels) > len(strays)))


def _are_flags(cells: Cells) -> bool:
    return all(label_key(text) in FLAGS for text in cells.sample())


def _are_codes(cells: Cells) -> bool:
    """Whether numbers stand for categories, as the codes of a lookup table or 007 do."""
    if cells.categorical or _is_padded(cells, _CODE_DIGITS):
        return len(cells.texts) <= left_out.MAX_CATEGORIES
    if headings.names_a_code(cells.name):
        return has_few_values(cells)
    return _is_padded(cells, 2) and len(cells.texts) <= 2 * _MOST_LEVELS


def _as_two_categories(column: Column, values: np.ndarray) -> Column | None:
    """The column with its missing-value codes, if it has only two other numbers; otherwise None."""
    # The first rows are enough to rule out most measurements.
    if column.cutoffs or len(pd.unique(values[:100])) > _MOST_LEVELS:
        return None
    if len(levels := set(pd.unique(values[~np.isnan(values)]))) > 2:
        column = guess(column, values, np.zeros(len(values)), np.arange(len(values)))
        levels -= {*column.numeric_codes, *column.set_apart}
    return column if levels <= {0, 1} or (len(levels) == 2 and column.zero != "missing") else None


def _is_padded(cells: Cells, digits: int) -> bool:
    """Whether numbers of at least this length are written with leading zeros."""
    pattern = rf"\s*0\d{{{digits - 1},}}\s*"
    return not cells.numeric and bool(matches(cells.raw[:1000].cast("string"), pattern).any())
