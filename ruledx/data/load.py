"""From a file or a DataFrame to a cohort."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort, patient_values
from ruledx.data.columns.dictionary import Dictionary, read_dictionary
from ruledx.data.columns.groups import copies, identify, joined
from ruledx.data.columns.left_out import names_a_patient
from ruledx.data.columns.numbers import cell_text
from ruledx.data.columns.outcome import UNKNOWN, UNLABELLED, infer_outcome, read_outcomes
from ruledx.data.columns.profile import profile
from ruledx.data.columns.reader import ColumnReader, ColumnValues
from ruledx.data.io.cells import Cells
from ruledx.data.io.source import Source, read_table
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.options import TableOptions
from ruledx.data.schema import Column, Finding, Outcome, Schema, Value
from ruledx.data.words import counted, listing, quote
from ruledx.errors import RuledxError

DEMO = Path(__file__).parent / "demo"
DEMO_TABLE = DEMO / "nhanes_diabetes.csv"


def open_table(source: Source | None, options: TableOptions) -> tuple[RawTable, TableOptions]:
    """With no source, the demo cohort, and options that name its outcome and dictionary."""
    if source is None:
        source = DEMO_TABLE
        dictionary = DEMO / "dictionary.csv" if options.dictionary is None else options.dictionary
        options = options.replace(target=options.target or "diabetes", dictionary=dictionary)
    return read_table(source, options, filter(None, [options.target, options.id])), options


def load_cohort(source: Source | None, options: TableOptions) -> Cohort:
    """Labelled patients to learn from. With no source, the demo cohort."""
    table, options = open_table(source, options)
    if options.target is None:
        raise RuledxError(f"Name the outcome of {table.name} with --target. {table.list_columns()}")
    target = table.column(options.target, "--target")
    entries = read_dictionary(options.dictionary, table)
    outcome = infer_outcome(table, target, options)
    outcome = replace(outcome, condition=entries[target.name].column.meaning)
    outcomes = read_outcomes(target, outcome, options.missing)

    rows = np.flatnonzero(outcomes >= 0)
    index, patients = _patients(table, options, rows)
    table = table.take(rows)
    reader = ColumnReader(table, options.decimal)
    typed, left_out = read_features(table, reader, target.name, options, entries)
    features = pd.DataFrame(
        {c.name: values for c, values in typed.items()}, index=index, copy=False
    )
    for name in person_columns(table, left_out, options, entries):
        patients = joined(patients, identify(table.columns[name], np.arange(len(table)))[1])
    return Cohort(
        features=features,
        truth=outcomes[rows] == 1,
        schema=Schema(tuple(profile(column, features[column.name]) for column in typed), outcome),
        groups=joined(patients, copies(features)),
        subgroups=_subgroups(table, options, index),
        name=table.name,
        sha256=table.sha256,
        left_out=left_out,
        unlabelled=len(outcomes) - len(rows),
        notes=(*table.notes, *entries.notes, *reader.notes),
    )


def load_patients(
    source: Source, schema: Schema, options: TableOptions, *, need_truth: bool = False
) -> Cohort:
    """Further patients, read by the training columns' types.

    With `need_truth`, rows with no outcome are left out. Without it every row stays, and the
    cohort has a truth only if every row has one.
    """
    table = read_table(source, options, [*schema.names, schema.outcome.name])
    outcomes = _known_outcomes(table, schema.outcome, options, need_truth)
    rows = np.flatnonzero(outcomes >= 0) if need_truth else np.arange(len(table))
    index, patients = _patients(table, options, rows)
    table = table.take(rows)
    reader = ColumnReader(table, options.decimal)
    columns = [replace(c, gap_codes=(*c.gap_codes, *options.missing)) for c in schema.columns]
    features = pd.DataFrame(reader.conform(columns), index=index, copy=False)
    notes = [*table.notes, *reader.notes, *_unseen_categories(table.name, features, schema)]
    known = outcomes[rows] >= 0
    if known.any() and not known.all():
        message = f"Only {known.sum():,} of the {len(rows):,} patients have a known outcome"
        notes.append(Finding("unlabelled", f"{message}, so the verdicts are not scored."))
    return Cohort(
        features=features,
        truth=outcomes[rows] == 1 if known.all() else None,
        schema=schema,
        groups=joined(patients, copies(features)) if need_truth else patients,
        subgroups=_subgroups(table, options, index),
        name=table.name,
        sha256=table.sha256,
        unlabelled=len(outcomes) - len(rows),
        notes=tuple(notes),
    )


def parse_value(column: Column, text: str) -> Value:
    """One value as typed into a form."""
    try:
        typed = ColumnReader(read_frame(pd.DataFrame({column.name: [text]}))).conform([column])
    except RuledxError:
        raise RuledxError(
            f"{quote(text.strip())} is not a plain number. Write it like 1234.5, or leave it blank."
        ) from None
    return next(patient_values(pd.DataFrame(typed)))[1][column.name]


def read_features(
    table: RawTable,
    reader: ColumnReader,
    target: str | None,
    options: TableOptions,
    entries: Dictionary,
) -> tuple[dict[Column, ColumnValues], dict[str, str]]:
    """The typed features, and why each other column is left out. Options beat the dictionary."""
    keep = {table.column(name, "--keep").name for name in options.keep}
    zero_missing = {table.column(name, "--zero-missing").name for name in options.zero_missing}
    excluded = {table.column(name, "--drop").name: "dropped" for name in options.drop}
    if options.id is not None:
        excluded[table.column(options.id, "--id").name] = "identifier"
    if target in {*excluded, *keep, *zero_missing}:
        raise RuledxError(f"{quote(target)} is the outcome. Give it to --target alone.")
    for name in keep.intersection(excluded):
        raise RuledxError(f"{quote(name)} is named by --keep and by --drop or --id. Choose one.")

    typed, left_out = {}, {}
    for name in (name for name in table.columns if name != target):
        entry = entries[name]
        described = replace(entry.column, gap_codes=(*entry.column.gap_codes, *options.missing))
        described = replace(described, zero="missing") if name in zero_missing else described
        if name not in keep and entry.use in ("no", "person"):
            excluded.setdefault(name, "dropped" if entry.use == "no" else "identifier")
        if name in excluded:
            left_out[name] = excluded[name]
            continue
        draft = reader.draft(described, entry.kind)
        wanted = name in keep or entry.use == "yes"
        if not wanted and (reason := reader.reason_to_leave_out(draft)):
            left_out[name] = reason
            continue
        column, values = reader.finish(draft)
        if column.kind == "category" and name in zero_missing:
            raise RuledxError(f"{quote(name)} holds categories. Leave it out of --zero-missing.")
        typed[entry.checked(column, values)] = values
    if not typed:
        reasons = listing(f"{quote(name)} ({reason})" for name, reason in left_out.items())
        raise RuledxError(
            f"{table.name} has no column to learn from. "
            + (f"Left out: {reasons}. Use one with --keep." if left_out else "Add some features.")
        )
    return typed, left_out


def _patients(
    table: RawTable, options: TableOptions, rows: np.ndarray
) -> tuple[pd.Index, np.ndarray]:
    """The labels and the patient numbers of these rows."""
    if options.id is None:
        return pd.Index(rows + 1), np.arange(len(rows))
    labels, patients = identify(table.column(options.id, "--id"), np.arange(1, len(table) + 1))
    return labels[rows], pd.factorize(patients[rows])[0]


def person_columns(
    table: RawTable, left_out: Mapping[str, str], options: TableOptions, entries: Dictionary
) -> list[str]:
    """The columns whose rows belong together: those declared, and without --id those guessed."""
    declared = [name for name, entry in entries.entries.items() if entry.use == "person"]
    named = (name for name, reason in left_out.items() if reason in ("identifier", "dropped"))
    guessed = [] if options.id else filter(names_a_patient, named)
    return declared + [name for name in guessed if could_be_people(table.columns[name])]


def could_be_people(cells: Cells) -> bool:
    """A value on more than a tenth of the rows is a study or a site, not a patient."""
    _, patients = identify(cells, np.arange(len(cells)))
    return bool(np.bincount(patients).max() <= max(len(cells) / 10, 2))


def _known_outcomes(
    table: RawTable, outcome: Outcome, options: TableOptions, needed: bool
) -> np.ndarray:
    cells = table.column(outcome.name, "the outcome") if needed else table.find(outcome.name)
    if cells is None:
        return np.full(len(table), UNLABELLED)
    outcomes = read_outcomes(cells, outcome, options.missing)
    if needed and len(unknown := np.flatnonzero(outcomes == UNKNOWN)):
        raise RuledxError(
            f"{table.name} has an outcome that the training rows do not, "
            f"{quote(cell_text(cells, unknown[0]))} at {table.where(unknown[:1])}. "
            f"Write it as {quote(outcome.positive)} or {quote(outcome.negative)}, "
            "or leave it empty."
        )
    if needed and (outcomes < 0).all():
        raise RuledxError(
            f"{quote(cells.name)} in {table.name} is empty. "
            "Fill it in, or use `ruledx diagnose` for patients with no known outcome."
        )
    return outcomes


def _subgroups(table: RawTable, options: TableOptions, index: pd.Index) -> pd.DataFrame:
    reader, values = ColumnReader(table, options.decimal), {}
    for name in (table.column(name, "--subgroup").name for name in options.subgroup):
        draft = reader.draft(Column(name, "number", gap_codes=tuple(options.missing)))
        _, values[name] = reader.finish(draft)
    return pd.DataFrame(values, index=index)


def _unseen_categories(name: str, features: pd.DataFrame, schema: Schema) -> Iterator[Finding]:
    """Categories that no rule knows, which often means that the file is coded another way."""
    for column in (column for column in schema.columns if column.kind == "category"):
        values = features[column.name].array
        if len(unseen := values.categories[len(column.categories) :]):
            rows = int((values.codes >= len(column.categories)).sum())
            yield Finding(
                "unseen_categories",
                f"{column.name} in {name} has {listing(map(quote, unseen), 5)} in "
                f"{counted(rows, 'row')}, but in training only "
                f"{listing(map(quote, column.categories), 5)}. No rule on it can be judged there.",
                (column.name,),
            )
