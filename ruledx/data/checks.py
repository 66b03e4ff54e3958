"""Data checks."""

from __future__ import annotations

import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.finding import Finding
from ruledx.data.schema import Schema

__all__ = ["Finding", "check", "outside_range"]


def check(train: Cohort, test: Cohort | None = None) -> list[Finding]:
    return list(train.notes)


def outside_range(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Which values lie beyond the training range, or are a category never seen in training."""
    outside = {}
    for column in schema.columns:
        values = features[column.name]
        if column.kind == "category":
            beyond = values.notna() & ~values.isin(column.categories)
        elif column.percentiles:
            beyond = (values < column.low) | (values > column.high)
        else:
            beyond = values.notna()
        outside[column.name] = beyond & (values != 0) if column.zero == "suspect" else beyond
    return pd.DataFrame(outside, index=features.index)
