"""From a file or a DataFrame to a cohort."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ruledx.data.cohort import Cohort, patient_values
from ruledx.data.columns.dictionary import read_dictionary
from ruledx.data.columns.numbers import cell_text
from ruledx.data.columns.outcome import (
    UNKNOWN,
    UNLABELLED,
    infer_outcome,
    outcome_notes,
    read_outcomes,
)
from ruledx.data.columns.pressure import with_pressures
from ruledx.data.columns.reader import ColumnReader
from ruledx.data.columns.redcap import refuse_other_events
from ruledx.data.features import read_features
from ruledx.data.io.cells import Cells
from ruledx.data.io.source import Source, read_table
from ruledx.data.io.table import RawTable
from ruledx.data.io.typed import read_frame
from ruledx.data.options import TableOptions
from ruledx.data.people.rows import copies, identify
from ruledx.data.schema import Column, Finding, Outcome, Schema, Value
from ruledx.data.training import learn
from ruledx.errors import RuledxError
from ruledx.messages import quote

DEMO = Path(__file__).parent / "demo"
DEMO_TABLE = DEMO / "nhanes_diabetes.csv"


def open_table(source: Source | None, options: TableOptions) -> tuple[RawTable, TableOptions]:
    """Read a table. With no source, read the demo cohort and add its target and dictionary."""
    if source is None:
        source = DEMO_TABLE
        dictionary = DEMO / "dictionary.csv" if options.dictionary is None else options.dictionary
        options = options.replace(target=options.target or "diabetes", dictionary=dictionary)
    table = read_table(source, options, filter(None, [options.target, options.id]))
    return with_pressures(table), options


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
    dropped = [table.column(name, "--drop").name for name in options.drop]
    unused = [name for name in table.columns if entries[name].use not in (None, "yes")]
    refuse_other_events(table, outcomes >= 0, dropped + unused)
    index, _ = _patients(table, options, rows, _own_index(source, unless_default=True))
    table, truth = table.take(rows), outcomes[rows] == 1
    found = read_features(table, outcome, truth, options, entries)
    cohort = replace(
        found,
        features=found.features.set_axis(index, copy=False),
        subgroups=_subgroups(table, options, index),
        name=table.name,
        sha256=table.sha256,
        unlabelled=len(outcomes) - len(rows),
        notes=(*table.notes, *outcome_notes(target, outcome, outcomes), *found.notes),
    )
    return learn(cohort)[0]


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
    index, patients = _patients(table, options, rows, _own_index(source, unless_default=need_truth))
    table = table.take(rows)
    reader = ColumnReader(table, options.decimal)
    columns = [replace(c, gap_codes=(*c.gap_codes, *options.missing)) for c in schema.columns]
    features = pd.DataFrame(reader.conform(columns), index=index, copy=False)
    notes = [*table.notes, *reader.notes]
    known = outcomes[rows] >= 0
    if len(unknown := np.flatnonzero(outcomes[rows] == UNKNOWN)):
        message = _unknown_outcome(table, schema.outcome, int(unknown[0]))
        notes.append(Finding("unlabelled", f"The verdicts are not scored. {message}"))
    elif known.any() and not known.all():
        message = f"Only {known.sum():,} of the {len(rows):,} patients have a known outcome"
        notes.append(Finding("unlabelled", f"{message}, so the verdicts are not scored."))
    return Cohort(
        features=features,
        truth=outcomes[rows] == 1 if known.all() else None,
        schema=schema,
        groups=copies(features) if need_truth and patients.max() + 1 == len(rows) else patients,
        subgroups=_subgroups(table, options, index),
        name=table.name,
        sha256=table.sha256,
        is_read_as_trained=True,
        unlabelled=len(outcomes) - len(rows),
        notes=tuple(notes),
    )


def parse_value(column: Column, text: str, decimal: str | None = None) -> Value:
    """Read one value that was typed into a form."""
    table = read_frame(pd.DataFrame({column.name: [text]}))
    try:
        typed = ColumnReader(table, decimal).conform([column])
    except RuledxError:
        raise RuledxError(
            f"{quote(text.strip())} is not a plain number. Write it like 1234.5, or leave it blank."
        ) from None
    return next(patient_values(pd.DataFrame(typed)))[1][column.name]


def _own_index(source: Source | None, *, unless_default: bool) -> pd.Index | None:
    """A DataFrame's own row labels, or None for a file.

    With `unless_default`, the index 0, 1, 2... also gives None, so that rows are numbered from 1.
    """
    if not isinstance(source, pd.DataFrame):
        return None
    index = source.index
    if unless_default and index.equals(pd.RangeIndex(len(index))):
        return None
    if index.is_unique and index.inferred_type in ("integer", "string") and not index.hasnans:
        return index
    texts = pa.array([str(label) for label in index])
    return identify(Cells(index.name, texts), np.arange(1, len(index) + 1))[0]


def _patients(
    table: RawTable, options: TableOptions, rows: np.ndarray, index: pd.Index | None
) -> tuple[pd.Index, np.ndarray]:
    """The labels and the patient numbers of these rows."""
    if options.id is None:
        return pd.Index(rows + 1) if index is None else index[rows], np.arange(len(rows))
    labels, patients = identify(table.column(options.id, "--id"), np.arange(1, len(table) + 1))
    return labels[rows], pd.factorize(patients[rows])[0]


def _unknown_outcome(table: RawTable, outcome: Outcome, row: int) -> str:
    return (
        f"{table.name} has an outcome that the training rows do not, "
        f"{quote(cell_text(table.column(outcome.name, ''), row))} at {table.where([row])}. "
        f"Write it as {quote(outcome.positive)} or {quote(outcome.negative)}, or leave it empty."
    )


def _known_outcomes(
    table: RawTable, outcome: Outcome, options: TableOptions, needed: bool
) -> np.ndarray:
    cells = table.column(outcome.name, "the outcome") if needed else table.find(outcome.name)
    if cells is None:
        return np.full(len(table), UNLABELLED)
    outcomes = read_outcomes(cells, outcome, options.missing)
    if needed and len(unknown := np.flatnonzero(outcomes == UNKNOWN)):
        raise RuledxError(_unknown_outcome(table, outcome, int(unknown[0])))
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
