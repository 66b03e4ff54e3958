"""Which labels of the target column mean the condition."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ruledx.data.columns.categories import match_categories, read_labels
from ruledx.data.io.cells import Cells
from ruledx.data.io.table import RawTable
from ruledx.data.options import TableOptions
from ruledx.data.schema import Outcome
from ruledx.data.words import FLAGS, NO_READING, label_key, listing, quote
from ruledx.errors import RuledxError

# What a row's outcome is, besides 0 and 1.
UNLABELLED, UNKNOWN = -1, -2
MAX_LABELS = 50


def infer_outcome(table: RawTable, cells: Cells, options: TableOptions) -> Outcome:
    subject = f"{quote(cells.name)} in {table.name}"
    if len(cells.texts) > 10 * MAX_LABELS:
        raise _too_many_labels(subject)
    labels = read_labels(cells, _missing_codes(options.missing, options.positive))
    counts = pd.Series(labels).value_counts(sort=False).to_dict()
    if len(counts) > MAX_LABELS:
        raise _too_many_labels(subject)
    if not counts:
        raise RuledxError(f"{subject} is empty. Name the column of outcomes with --target.")
    shown = listing((f"{quote(label)} ({rows:,})" for label, rows in counts.items()), 20)
    if len(counts) == 1:
        raise RuledxError(
            f"{subject} has only one class: {shown}. "
            "Rules need patients with and without the condition."
        )
    positive = _positive_labels(list(counts), options.positive, f"{subject} has the labels {shown}")
    negative = tuple(label for label in counts if label not in positive)
    if not negative:
        raise RuledxError(
            f"--positive names every label of {subject}, which leaves only one class: {shown}. "
            "Name only those that mean the condition."
        )
    return Outcome(cells.name, " or ".join(positive), " or ".join(negative), positive, negative)


def read_outcomes(cells: Cells, outcome: Outcome, missing: Collection[str]) -> np.ndarray:
    """For each row 1, 0, UNLABELLED or UNKNOWN."""
    classes = {
        label: int(positive)
        for positive, labels in ((True, outcome.positive_labels), (False, outcome.negative_labels))
        for label in (*labels, outcome.label(positive))
    }
    labels = match_categories(cells, list(classes), _missing_codes(missing, classes))
    by_code = [classes.get(label, UNKNOWN) for label in labels.categories]
    return np.array([*by_code, UNLABELLED], dtype=np.int8)[labels.codes]


def _missing_codes(missing: Collection[str], labels: Collection[str]) -> set[str]:
    """An "unknown" outcome is missing, and must not count as healthy."""
    return {*missing, *NO_READING}.difference(map(label_key, labels), ["-"])


def _positive_labels(labels: Sequence[str], asked: Sequence[str], facts: str) -> tuple[str, ...]:
    answers = [FLAGS.get(label_key(label)) for label in labels]
    is_flag = len(labels) == 2 and set(answers) == {True, False}
    if not asked and is_flag:
        return (labels[answers.index(True)],)
    if not asked:
        raise RuledxError(f"{facts}. Say which mean the condition with --positive LABEL.")
    by_key = {label_key(label): label for label in labels}
    if is_flag:
        by_key = {key: labels[answers.index(answer)] for key, answer in FLAGS.items()}
    if unknown := [quote(label) for label in asked if label_key(label) not in by_key]:
        raise RuledxError(
            f"{facts}, but not {listing(unknown)}. Give --positive once for each that means "
            "the condition."
        )
    chosen = {by_key[label_key(label)] for label in asked}
    return tuple(label for label in labels if label in chosen)


def _too_many_labels(subject: str) -> RuledxError:
    return RuledxError(
        f"{subject} has more than {MAX_LABELS} different values, too many for an outcome. "
        "Name a column of diagnoses with --target, or make one by cutting this at a threshold."
    )
