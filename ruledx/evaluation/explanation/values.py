"""A patient's values, with what a reader must know about each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ruledx.data.checks import outside_range
from ruledx.data.schema import Column, Schema, show_value
from ruledx.evaluation.explanation.batch import Each

_NOTES = ("", "outside the training range", "not seen in training", "may mean not measured")


def is_measured(values: pd.Series, column: Column) -> np.ndarray:
    """False for a gap, and for a zero that looks like a code for one."""
    present = values.notna()
    return (present & (values != 0) if column.zero == "suspect" else present).to_numpy()


def readings(features: pd.DataFrame, schema: Schema) -> dict[str, dict[str, Any]]:
    """For each column, a batch of the patients' readings."""
    outside = outside_range(features, schema)
    return {
        column.name: _reading(features[column.name], column, outside[column.name].to_numpy())
        for column in schema.columns
    }


def reading_text(reading: Mapping[str, Any]) -> str:
    """`31.2 kg/m2`, `missing`, or `0 (may mean not measured)`."""
    unit = reading["unit"] if reading["measured"] else ""
    note = f"({reading['note']})" if reading["note"] else ""
    return " ".join(filter(None, [show_value(reading["value"]), unit, note]))


def decimals(column: Column) -> int:
    """The decimal places of a step that is small against the column's spread."""
    if column.integer or not column.percentiles:
        return 0
    return max(0, -math.floor(math.log10(spread(column) / 100)))


def spread(column: Column) -> float:
    """From the 5th to the 95th percentile of the training rows, and never 0."""
    ranks = column.percentiles
    return (ranks[95] - ranks[5] or ranks[-1] - ranks[0] or 1.0) if ranks else 1.0


def _reading(values: pd.Series, column: Column, outside: np.ndarray) -> dict[str, Any]:
    measured = is_measured(values, column)
    suspect = values.notna().to_numpy() & ~measured
    notes = np.where(suspect, 3, outside * (1 if column.kind == "number" else 2))
    return {
        "column": column.name,
        "value": Each.of(values),
        "unit": column.unit,
        "measured": Each((False, True), measured.astype(np.uint8)),
        "note": Each(_NOTES, notes.astype(np.uint8)),
    }
