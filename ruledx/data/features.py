"""Which columns of a table are features, and why each other one is not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort
from ruledx.data.columns import redcap
from ruledx.data.columns.dictionary import Dictionary, read_dictionary
from ruledx.data.columns.left_out import IDENTIFYING, is_prose
from ruledx.data.columns.pressure import holds_pressures, side_names, with_pressures
from ruledx.data.columns.reader import ColumnDraft, ColumnReader
from ruledx.data.io.source import Source
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.options import TableOptions
from ruledx.data.people.groups import group_rows
from ruledx.data.people.identifiers import identifies_people
from ruledx.data.people.similarity import Similarity
from ruledx.data.schema import Column, Finding, Outcome, Schema
from ruledx.data.training import learn
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

# The caller has chosen a DataFrame's features, so none is left out for one of these reasons.
_HARMLESS = ("empty", "constant", "serial number")


def read_features(
    table: RawTable,
    outcome: Outcome,
    truth: np.ndarray,
    options: TableOptions,
    entries: Dictionary,
    *,
    is_frame: bool = False,
) -> Cohort:
    """Read the features. Options overrule the dictionary, which overrules a guess."""
    target, harmless = outcome.name, _HARMLESS if is_frame else ()
    keep, excluded, zero_missing = _user_choices(table, target, options, entries)
    reader = ColumnReader(table, options.decimal)
    described = _described(table, options, entries, zero_missing)
    drafts = {c.name: reader.draft(c, entries[c.name].kind) for c in described if c.name != target}
    # Dropped columns are examined too, since one may still show which rows are the same person.
    reasons = {n: reader.reason_to_leave_out(draft) for n, draft in drafts.items() if n not in keep}
    reasons |= dict.fromkeys(redcap.own_columns(table) & reasons.keys(), "REDCap bookkeeping")
    guessed = {name: why for name, why in reasons.items() if why and why not in harmless}
    similarity = Similarity({n: _floats(d) for n, d in drafts.items() if n not in guessed}, truth)
    has_id = "identifier" in (*guessed.values(), *excluded.values())
    for name in (n for n in reasons if n not in guessed and not drafts[n].declared):
        if identifies_people(drafts[name], similarity, has_id=has_id):
            guessed[name] = "free text" if is_prose(drafts[name].cells) else "identifier"
    # A blood pressure that the user keeps or drops is not split into two columns.
    for name in {*keep, *excluded}:
        if name in drafts and holds_pressures(drafts[name].cells):
            excluded |= {each: f"part of {name}" for each in side_names(name) if each not in keep}

    left_out = {name: why for name in drafts if (why := excluded.get(name) or guessed.get(name))}
    columns, values = [], {}
    for name in (name for name in drafts if name not in left_out):
        column, values[name] = reader.finish(drafts[name])
        if column.kind == "category" and name in zero_missing:
            raise RuledxError(f"{quote(name)} holds categories. Leave it out of --zero-missing.")
        columns.append(entries[name].checked(column, values[name]))
    if not columns:
        why = listing(f"{quote(name)} ({reason})" for name, reason in left_out.items())
        raise RuledxError(
            f"{table.name} has no column to learn from. "
            + (f"Left out: {why}. Use one with --keep." if left_out else "Add some features.")
        )
    # A dropped column that is given to --subgroup, such as the site, does not identify people.
    sites = {table.column(name, "--subgroup").name for name in options.subgroup} & excluded.keys()
    identifiers = {
        table.columns[name]: why
        for name, why in guessed.items()
        if why in IDENTIFYING and name not in sites and entries[name].use != "ignore"
    }
    stated = [table.columns[n] for n, why in excluded.items() if why == "identifier"]
    features = pd.DataFrame(values, copy=False)
    # A DataFrame of features is not split, so it needs no slow search for twins.
    groups, repeats = np.arange(len(table)), list[Finding]()
    if stated or identifiers or not is_frame:
        groups, repeats = group_rows(with_plain_numbers(features), stated, identifiers, similarity)
    return Cohort(
        features,
        truth,
        Schema(tuple(columns), outcome),
        groups,
        left_out=left_out,
        kept=frozenset(keep),
        notes=(*entries.notes, *reader.notes, *([] if is_frame else repeats)),
    )


def frame_cohort(
    frame: pd.DataFrame, outcome: Outcome, truth: np.ndarray, dictionary: Source | None = None
) -> Cohort:
    """A DataFrame of features as training rows, without identifiers, names, dates and free text."""
    table = with_pressures(read_frame(frame))
    entries = read_dictionary(dictionary, table)
    chosen = (n for n, cells in table.columns.items() if cells.categorical and not entries[n].use)
    used = {name: replace(entries[name], use="yes") for name in chosen}
    entries = replace(entries, entries={**entries.entries, **used})
    try:
        found = read_features(table, outcome, truth, TableOptions(), entries, is_frame=True)
    except RuledxError as error:
        raise RuledxError(str(error).replace("--keep", "the category dtype")) from None
    if guessed := [f"{n} ({why})" for n, why in found.left_out.items() if not entries[n].use]:
        message = (
            f"Left out: {listing(guessed, 100)}. To use one, give it the category dtype, or set "
            "its `use` to yes in a dictionary."
        )
        found = replace(found, notes=(*found.notes, Finding("left_out", message)))
    return learn(found)[0]


def _described(
    table: RawTable, options: TableOptions, entries: Dictionary, zero_missing: set[str]
) -> Iterator[Column]:
    """Each column with what is known of it before its values are read."""
    as_recorded = {table.column(name, "--keep").name for name in options.keep}
    forms = redcap.forms_of_boxes(table)
    for name in table.columns:
        column = entries[name].column
        yield replace(
            column,
            gap_codes=(*column.gap_codes, *options.missing),
            zero="missing" if name in zero_missing else column.zero,
            real_zero=name in as_recorded or column.real_zero,
            form=None if name in as_recorded else forms.get(name),
        )


def _user_choices(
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
