"""What is stored of a column's training values, and reading other values by it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.censored import at_limits, censored_rows
from ruledx.data.columns.categories import categorical
from ruledx.data.schema import Column, Finding, show_value
from ruledx.messages import listing

type ColumnValues = np.ndarray | pd.Categorical


def as_trained(column: Column, values: ColumnValues) -> ColumnValues:
    """The values, with missing-value codes as NaN, and rare or unknown categories as `other`."""
    if isinstance(values, pd.Categorical):
        if column.other is None or {*column.categories, column.other}.issuperset(values.categories):
            return values
        known = set(column.categories)
        names = [name if name in known else column.other for name in values.categories]
        return categorical(values.codes, [*names, None], column.categories)
    is_code = _is_code(column, values)
    return np.where(is_code, np.nan, values) if is_code.any() else values


def code_findings(column: Column, values: np.ndarray) -> list[Finding]:
    """A finding that lists the missing-value codes among these values, if there are any."""
    pairs = zip(*np.unique(values[_is_code(column, values)], return_counts=True), strict=True)
    cells = listing(f"{show_value(code)} ({rows:,})" for code, rows in pairs)
    message = (
        f"{column.name} has cells of {cells}, which were read as missing values. If such a number "
        "can be a reading, mine the rules with --keep COL, or with none under `missing`."
    )
    return [Finding("missing_codes", message, (column.name,))] if cells else []


def profile(column: Column, values: ColumnValues) -> Column:
    """The column with the shares of the categories, or the percentiles, of these rows."""
    if isinstance(values, pd.Categorical):
        rows = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)
        by_name = dict(zip(values.categories, rows[1:].tolist(), strict=True))
        seen = {name: by_name[name] for name in column.categories if by_name.get(name)}
        return replace(
            column,
            categories=tuple(seen),
            missing_share=_share(int(rows[0]), len(values)),
            shares=tuple(_share(each, int(rows[1:].sum())) for each in seen.values()),
        )
    numbers = readings(values, column)
    suspect = column.zero == "suspect" and np.count_nonzero(values == 0)
    ranks = np.rint(np.linspace(0, len(numbers) - 1, 101)).astype(int)
    limits = (each for each, _ in censored_rows(values) if len(numbers))
    open_ends = [x for x in limits if x.limit == numbers[-1 if x.is_above else 0]]
    return replace(
        column,
        percentiles=tuple(numbers[ranks].tolist()) if len(numbers) else (),
        integer=bool((numbers == np.floor(numbers)).all()),
        limits=tuple(map(show_value, open_ends)) or None,
        missing_share=_share(pd.isna(values).sum() + suspect, len(values)),
    )


def readings(values: pd.Series | np.ndarray, column: Column | None = None) -> np.ndarray:
    """The numbers in order, without missing values or the column's piles. >60 counts as 60."""
    numbers = np.sort(at_limits(values))
    numbers = numbers[: np.searchsorted(numbers, np.nan)]
    return numbers[~np.isin(numbers, column.set_apart)] if column and column.set_apart else numbers


def _is_code(column: Column, values: np.ndarray) -> np.ndarray:
    codes = np.sort([*column.numeric_codes, *(column.impossible or ()), np.nan])
    numbers = np.asarray(values, float)
    return codes[codes.searchsorted(numbers)] == numbers


def _share(rows: int, of: int) -> float:
    return round(int(rows) / max(int(of), 1), 4)
