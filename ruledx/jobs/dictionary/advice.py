"""Fill the blank cells of a data dictionary with a language model's advice."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ruledx.agent.identity import AgentIdentity
from ruledx.data.columns.dictionary import flag_order
from ruledx.data.columns.guess import FEWEST_SHARING
from ruledx.data.people.identifiers import could_be_people
from ruledx.data.schema import Column
from ruledx.data.text import label_key
from ruledx.jobs.dictionary.guesses import Guesses, Row
from ruledx.jobs.dictionary.questions import Adviser, Question, expectation

# It puts the questions to the model, and leaves the answers in them. A dry run only counts them.
Ask = Callable[[Sequence[Question]], None]
# A column's labels are sent only if a few common ones cover nearly all rows. People's names do not.
_MOST_LABELS, _COVERED = 20, 0.9
_EXCLUDING_ROLES = {"identifier": "identifies a person", "consequence": "follows from the outcome"}
_MOST_VISITS = 5


def advise(rows: dict[str, Row], guesses: Guesses, identity: AgentIdentity, ask: Ask) -> list[str]:
    """Fill in `rows`, and give a caveat for each column that the model would leave out.

    There are three rounds of questions, because each uses the answers before it: what the outcome
    means, what each column means, and how each column bears on the risk.
    """
    columns, outcome, condition = guesses.columns, guesses.outcome, ""
    if outcome:
        if not rows[outcome.name]["meaning"]:
            question = Adviser(identity, list(columns)).outcome(outcome.name, outcome.positive)
            ask([question])
            _fill(rows[outcome.name], meaning=question.wording("condition"))
        condition = rows[outcome.name]["meaning"] or f"{outcome.name} = {outcome.positive}"
    adviser = Adviser(identity, list(columns), condition)

    labels = {name: _common_labels(guesses.cohort.features[name].array) for name in columns}
    described = {n: adviser.describe(n, rows[n]["meaning"], labels[n]) for n in columns}
    ask([question for name, question in described.items() if not rows[name]["by_model"]])
    orders, caveats = {}, []
    for name, question in described.items():
        _fill_description(rows[name], columns[name], question)
        caveats += _fill_use(rows[name], columns[name], question, guesses)
        orders[name] = _fill_order(rows[name], columns[name], question, labels[name])

    compared = {
        name: (order, adviser.compare(name, rows[name]["meaning"], order))
        for name, order in orders.items()
        if outcome and order is not None and not rows[name]["expect"]
    }
    ask([question for _, pair in compared.values() for question in pair])
    for name, (order, pair) in compared.items():
        _fill_expectation(rows[name], columns[name], expectation(*pair), order)
    return caveats


def _fill_description(row: Row, column: Column, question: Question) -> None:
    unit = question.majority("unit") if column.kind == "number" and not column.unit else ""
    modifiable = str(question.majority("modifiable"))
    _fill(row, meaning=question.wording("meaning"), unit=str(unit), modifiable=modifiable)


def _fill_use(row: Row, column: Column, question: Question, guesses: Guesses) -> list[str]:
    """Leave out a column that the model takes for an identifier or a consequence, with a caveat."""
    role = str(question.majority("role"))
    reason, cells = question.wording("reason", role=role), guesses.table.columns[column.name]
    if not reason or role not in (_EXCLUDING_ROLES if guesses.outcome else ["identifier"]):
        return []
    # Small models take age for an identifier. A number that many rows share is a measurement.
    shared = column.kind == "number" and len(cells.texts) < len(cells) / _MOST_VISITS
    if role == "consequence" or not shared:
        _fill(row, use="person" if role == "identifier" and could_be_people(cells) else "no")
    note = f"The model says that it {_EXCLUDING_ROLES[role]}: {reason}"
    row["note"] = f"{row['note']} {note}".strip()
    return [f"{column.name} has use = {row['use'] or 'yes'}. {note}"]


def _fill_order(
    row: Row, column: Column, question: Question, labels: list[str]
) -> Sequence[str] | None:
    """Gives the categories in order, () for a number, or None if the column has no order."""
    if column.kind == "number":
        return ()
    by_key = {label_key(label): label for label in labels}
    if known := column.order or flag_order(list(column.categories)):
        return known if len(known) > 1 and by_key else None
    if len(by_key) > 2 and sorted(order := question.majority("order")) == sorted(by_key):
        # A small model may only repeat the list that it was given. Such an order is written
        # later, and only if the model expects the risk to follow it.
        if order != tuple(by_key):
            _fill(row, order="; ".join(by_key[key] for key in order))
        return [by_key[key] for key in order]
    # A dry run has no answers, so it assumes an order and counts the questions about it.
    may_follow = len(by_key) > 2 and not question.lines and not row["by_model"]
    return list(by_key.values()) if len(by_key) == 2 or may_follow else None


def _fill_expectation(row: Row, column: Column, expect: int | None, order: Sequence[str]) -> None:
    """Advice that contradicts the column's firm direction is not written."""
    # The model compares only the first and last category, so 0 says nothing about any others.
    if expect is None or (expect == 0 and len(column.categories) > 2) or expect * column.sign < 0:
        return
    is_flag = flag_order(list(column.categories)) is not None
    _fill(row, order="" if is_flag or not expect else "; ".join(order), expect=str(expect))


def _fill(row: Row, **advice: str) -> None:
    """Put a model's advice in the cells that are blank, and list those cells under `by_model`."""
    if new := {field: text for field, text in advice.items() if text and not row[field]}:
        row |= new | {"by_model": "; ".join(filter(None, [row["by_model"], *new]))}


def _common_labels(values: np.ndarray | pd.Categorical) -> list[str]:
    """The labels that a model may see, in alphabetical order."""
    if not isinstance(values, pd.Categorical):
        return []
    rows = values.value_counts()
    common = rows[rows >= max(FEWEST_SHARING, rows.sum() / 100)]
    few = len(common) <= _MOST_LABELS and common.sum() >= _COVERED * rows.sum()
    return list(common.index) if few and ";" not in "".join(common.index) else []
