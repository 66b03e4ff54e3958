"""A patient's values, with what a reader must know about each."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ruledx.data.checks.check import outside_range
from ruledx.data.schema import Column, Schema
from ruledx.explanation.batch import Shape, ValuePerPatient

_NOTES = ("", "outside the training range", "not seen in training", "may mean not measured")


def is_measured(values: pd.Series, column: Column) -> np.ndarray:
    """False for a missing value, and for a zero that looks like a code for one."""
    present = values.notna()
    return (present & (values != 0) if column.zero == "suspect" else present).to_numpy()


def readings(features: pd.DataFrame, schema: Schema) -> dict[str, Shape]:
    """For each column, a batch of the patients' readings."""
    outside = outside_range(features, schema)
    return {
        column.name: _reading(features[column.name], column, outside[column.name].to_numpy())
        for column in schema.columns
    }


def decimals(column: Column) -> int:
    """The decimal places of a step that is small against the column's spread."""
    if column.integer or not column.percentiles:
        return 0
    return max(0, -math.floor(math.log10(spread(column) / 100)))


def spread(column: Column) -> float:
    """From the 5th to the 95th percentile of the training rows, and never 0."""
    ranks = column.percentiles
    return (ranks[95] - ranks[5] or ranks[-1] - ranks[0] or 1.0) if ranks else 1.0


def _reading(values: pd.Series, column: Column, outside: np.ndarray) -> Shape:
    measured = is_measured(values, column)
    suspect = values.notna().to_numpy() & ~measured
    notes = np.where(suspect, 3, outside * (1 if column.kind == "number" else 2))
    return {
        "column": column.name,
        "value": ValuePerPatient.of(values),
        "unit": column.unit,
        "measured": ValuePerPatient((False, True), measured.astype(np.uint8)),
        "note": ValuePerPatient(_NOTES, notes.astype(np.uint8)),
    }
