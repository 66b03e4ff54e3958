"""What ruledx guesses about each column of a table, as the rows of a data dictionary."""

from dataclasses import dataclass

import numpy as np

from ruledx.data.checks.leaks import GIVES_AWAY, Action, find_leaks, left_out_findings
from ruledx.data.cohort import Cohort
from ruledx.data.columns.dictionary import read_dictionary
from ruledx.data.columns.headings import names_a_patient
from ruledx.data.columns.outcome import UNLABELLED, infer_outcome, read_outcomes
from ruledx.data.columns.pressure import SPLIT
from ruledx.data.features import read_features
from ruledx.data.io.table import RawTable
from ruledx.data.options import TableOptions
from ruledx.data.people.identifiers import could_be_people
from ruledx.data.schema import Column, Finding, Outcome, show_value
from ruledx.data.training import learn
from ruledx.errors import RuledxError
from ruledx.messages import listing

# One row of a data dictionary: the text under each heading.
Row = dict[str, str]
_MOST_LISTED = 20


@dataclass(frozen=True)
class Guesses:
    table: RawTable
    cohort: Cohort
    # It is None if no outcome column was named, or if its positive label is not known.
    outcome: Outcome | None
    # The columns that are not left out, by name.
    columns: dict[str, Column]
    # The guessed cells for every column of the table, by name.
    rows: dict[str, Row]
    findings: list[Finding]


def guess_columns(table: RawTable, options: TableOptions, *, need_outcome: bool) -> Guesses:
    """Without `need_outcome`, an outcome whose labels are unclear is not an error."""
    cohort, outcome = _read(table, options, need_outcome)
    people = [name for note in cohort.notes if note.kind == "repeats" for name in note.columns]
    people += [table.column(options.id, "--id").name] if options.id else []
    leaks = find_leaks(cohort)
    giving_away = {leak.column: GIVES_AWAY for leak in leaks if leak.action == Action.LEAVE_OUT}
    left_out = cohort.left_out | giving_away
    columns = {each.name: each for each in cohort.schema.columns if each.name not in left_out}

    rows = {name: {"note": "The outcome."} for name in table.columns}
    # `use = yes` keeps even a leak, so it is written only where leaks could be looked for.
    use = {"use": "yes" if outcome else ""}
    rows |= {name: _row(column) | use for name, column in columns.items()}
    for leak in (each for each in leaks if each.action == Action.ASK):
        note = f"It separates the classes: {leak.evidence}. Write yes or no under `use`."
        rows[leak.column] |= {"use": "", "note": note}
    for name, reason in left_out.items():
        person = name in people or (names_a_patient(name) and could_be_people(table.columns[name]))
        use = {"use": "person" if person else "" if reason == SPLIT else "no"}
        rows[name] = use | {"note": f"Left out: {reason}."}
    findings = [*left_out_findings(leaks), *table.notes, *cohort.notes]
    return Guesses(table, cohort, outcome, columns, rows, findings)


def _read(
    table: RawTable, options: TableOptions, need_outcome: bool
) -> tuple[Cohort, Outcome | None]:
    target = None if options.target is None else table.column(options.target, "--target")
    entries = read_dictionary(options.dictionary, table)
    outcome, outcomes = None, np.full(len(table), UNLABELLED)
    try:
        if target:
            outcome = infer_outcome(table, target, options)
            outcomes = read_outcomes(target, outcome, options.missing)
    except RuledxError:
        if need_outcome or options.positive or options.negative:
            raise
    unlabelled = Outcome(target.name if target else "", "", "")
    cohort = read_features(table, outcome or unlabelled, outcomes == 1, options, entries)
    (cohort,) = learn(cohort.take(outcomes >= 0) if outcome else cohort)
    return cohort, outcome


def _row(column: Column) -> Row:
    codes = dict.fromkeys(["0"] * (column.zero != "real") + list(column.gap_codes))
    note = f"Categories: {listing(column.categories, _MOST_LISTED)}."
    if column.kind == "number":
        note = f"From {column.shown(column.low)} to {column.shown(column.high)}."
    if column.zero == "suspect":
        note += " If 0 is a real reading, write none under `missing`."
    if column.piles:
        piles = listing(map(show_value, column.piles))
        note += f" Apart from those: {piles}. Write a code for no value under `missing`."
    return {"type": column.kind, "unit": column.unit, "missing": "; ".join(codes), "note": note}
