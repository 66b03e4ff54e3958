"""Which columns of a table are features, and why each other one is not."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruledx.data.columns.dictionary import Dictionary, read_dictionary
from ruledx.data.columns.left_out import IDENTIFYING
from ruledx.data.columns.likeness import Likeness
from ruledx.data.columns.people import TRAIT, People, person_numbers
from ruledx.data.columns.pressure import SPLIT, holds_pressures, side_names, with_pressures
from ruledx.data.columns.profile import profile
from ruledx.data.columns.reader import ColumnDraft, ColumnReader, ColumnValues
from ruledx.data.io.source import Source
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.options import TableOptions
from ruledx.data.schema import Column, Finding
from ruledx.data.words import listing, quote
from ruledx.errors import DataWarning, RuledxError

# Reasons that do not apply to a DataFrame of features, whose columns the caller chose.
_HARMLESS = ("empty", "constant", "serial number", TRAIT)


@dataclass(frozen=True)
class Features:
    typed: dict[Column, ColumnValues]
    left_out: dict[str, str]
    # The features that the user insists on.
    kept: frozenset[str]
    people: People
    notes: list[Finding]


def read_features(
    table: RawTable,
    target: str | None,
    truth: np.ndarray | None,
    options: TableOptions,
    entries: Dictionary,
    harmless: Collection[str] = (),
) -> Features:
    """Options beat the dictionary, and the dictionary beats a guess."""
    keep, excluded, zero_missing = _asked(table, target, options, entries)
    reader, drafts = ColumnReader(table, options.decimal), {}
    for name in (name for name in table.columns if name != target):
        column = entries[name].column
        column = replace(column, gap_codes=(*column.gap_codes, *options.missing))
        column = replace(column, zero="missing") if name in zero_missing else column
        drafts[name] = reader.draft(column, entries[name].kind)
    # A dropped column is guessed at too, so that dropping it leaves the people as they are.
    reasons = {n: reader.reason_to_leave_out(draft) for n, draft in drafts.items() if n not in keep}
    guessed = {name: why for name, why in reasons.items() if why and why not in harmless}
    likeness = Likeness(
        {n: _floats(draft) for n, draft in drafts.items() if n not in guessed}, truth
    )
    others = {n for n, why in (guessed | excluded).items() if why in IDENTIFYING}
    unmarked = (drafts[n] for n in reasons if n not in guessed and not drafts[n].declared)
    guessed |= dict(
        person_numbers(
            unmarked, (table.columns[n] for n in others), likeness, traits=TRAIT not in harmless
        )
    )
    for name in {*keep, *excluded}:  # a pressure that is kept whole, or dropped, has no halves
        if name in drafts and holds_pressures(drafts[name].cells):
            excluded |= {each: f"part of {name}" for each in side_names(name) if each not in keep}

    reasons = {name: excluded.get(name) or guessed.get(name) for name in drafts}
    left_out = {name: why for name, why in reasons.items() if why and why != TRAIT}
    typed = {}
    for name in (name for name in drafts if name not in left_out):
        stated = entries[name].column
        column, values = reader.finish(drafts[name], not (stated.gap_codes or stated.real_zero))
        if column.kind == "category" and name in zero_missing:
            raise RuledxError(f"{quote(name)} holds categories. Leave it out of --zero-missing.")
        typed[entries[name].checked(column, values)] = values
    if not typed:
        why = listing(f"{quote(name)} ({reason})" for name, reason in left_out.items())
        raise RuledxError(
            f"{table.name} has no column to learn from. "
            + (f"Left out: {why}. Use one with --keep." if left_out else "Add some features.")
        )
    # A dropped column of subgroups, such as sites, marks no people.
    ignored = {table.column(name, "--subgroup").name for name in options.subgroup} & excluded.keys()
    ignored |= {name for name in guessed if entries[name].use == "ignore"}
    marks = {name: why for name, why in guessed.items() if why != SPLIT and name not in ignored}
    marks |= {name: "person" for name in drafts if entries[name].use == "person"}
    people = People({table.columns[name]: why for name, why in marks.items()}, likeness)
    return Features(typed, left_out, frozenset(keep), people, reader.notes)


def infer_columns(
    frame: pd.DataFrame, dictionary: Source | None = None, truth: np.ndarray | None = None
) -> tuple[pd.DataFrame, tuple[Column, ...]]:
    """A DataFrame as numbers and categories, without identifiers, names, dates and free text."""
    table = with_pressures(read_frame(frame))
    entries = read_dictionary(dictionary, table)
    keep = [n for n, cells in table.columns.items() if cells.categorical and not entries[n].use]
    try:
        found = read_features(
            table, None, truth, TableOptions(keep=tuple(keep)), entries, _HARMLESS
        )
    except RuledxError as error:
        raise RuledxError(str(error).replace("--keep", "the category dtype")) from None
    notes = [note.message for note in (*entries.notes, *found.notes)]
    if guessed := [f"{n} ({why})" for n, why in found.left_out.items() if not entries[n].use]:
        notes.append(
            f"Left out: {listing(guessed, 100)}. To use one, give it the category dtype, or set "
            "its `use` to yes in a dictionary."
        )
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
    features = pd.DataFrame({c.name: each for c, each in found.typed.items()}, index=frame.index)
    return features, tuple(profile(column, features[column.name]) for column in found.typed)


def _asked(
    table: RawTable, target: str | None, options: TableOptions, entries: Dictionary
) -> tuple[set[str], dict[str, str], set[str]]:
    """The columns to keep, those to leave out and why, and those whose zeros are missing."""
    keep = {table.column(name, "--keep").name for name in options.keep}
    zero_missing = {table.column(name, "--zero-missing").name for name in options.zero_missing}
    excluded = {table.column(name, "--drop").name: "dropped" for name in options.drop}
    if options.id is not None:
        excluded[table.column(options.id, "--id").name] = "identifier"
    if target in {*excluded, *keep, *zero_missing}:
        raise RuledxError(f"{quote(target)} is the outcome. Give it to --target alone.")
    for name in keep.intersection(excluded):
        raise RuledxError(f"{quote(name)} is named by --keep and by --drop or --id. Choose one.")
    for name, entry in entries.entries.items():
        if entry.use == "yes" and name not in excluded:
            keep.add(name)
        elif entry.use and name not in keep:
            excluded.setdefault(name, "identifier" if entry.use == "person" else "dropped")
    return keep, excluded, zero_missing


def _floats(draft: ColumnDraft) -> np.ndarray:
    return draft.numbers.values if draft.is_number else draft.cells.codes
