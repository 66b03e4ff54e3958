"""What the training rows say about each column. It is stored, and every patient is read by it."""

import math
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ruledx.data.censored import at_limits, censored_rows
from ruledx.data.columns.categories import are_flags, categorical
from ruledx.data.columns.codes import impossible_codes, piles
from ruledx.data.columns.headings import names_an_amount
from ruledx.data.schema import Column, Finding, show_value
from ruledx.data.words import label_key, listing

ColumnValues: TypeAlias = np.ndarray | pd.Categorical

# A category that fewer people share could identify one of them.
FEWEST_SHARING = 5
# A category with a smaller share of the patients is seldom worth a rule of its own.
COMMON_SHARE = 0.05


def guess(column: Column, values: ColumnValues, truth: np.ndarray, people: np.ndarray) -> Column:
    """The column with its codes and piles, or with the categories that enough people share."""
    if isinstance(values, pd.Categorical):
        return _with_shared_categories(column, values, people)
    levels, rows = np.unique(readings(values), return_counts=True)
    if column.real_zero or not len(levels):
        return replace(column, impossible=())
    codes = impossible_codes(levels, rows)
    is_code = (levels[:, None] == codes).any(axis=1)
    found = levels[is_code].tolist()
    apart = piles(levels[~is_code], rows[~is_code])
    if any(apart):  # one person's many visits make no pile
        once = values[~pd.DataFrame({"person": people, "value": values}).duplicated()]
        apart = piles(*np.unique(readings(once[~np.isin(once, found)]), return_counts=True))
    if column.own_codes:  # the user has named every code that these rows have
        apart = sorted(apart + found)
    read = ~np.isnan(values) & ~np.isin(values, apart + found) if apart else None
    predictive = [x for x in apart if _plainly_differ(truth[values == x], truth[read])]
    is_suspect = 0 in apart and 0 not in predictive and not names_an_amount(column.name)
    return replace(
        column,
        gap_codes=(*column.gap_codes, *(show_value(x) for x in found if x not in apart)),
        impossible=tuple(x for x in codes if x not in found),
        zero="suspect" if is_suspect else "missing" if column.zero == "missing" else "real",
        piles=tuple(x for x in apart if x or not is_suspect) or None,
        predictive=tuple(predictive) or None,
    )


def as_trained(column: Column, values: ColumnValues) -> ColumnValues:
    """With codes as missing values, and with rare and unknown categories as `other`."""
    if isinstance(values, pd.Categorical):
        if column.other is None or {*column.categories, column.other}.issuperset(values.categories):
            return values
        known = set(column.categories)
        names = [name if name in known else column.other for name in values.categories]
        return categorical(values.codes, [*names, None], column.categories)
    is_code = _is_code(column, values)
    return np.where(is_code, np.nan, values) if is_code.any() else values


def code_findings(column: Column, values: np.ndarray) -> list[Finding]:
    """For any of the column's codes that are among these numbers."""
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
            missing_share=_share(rows[0], len(values)),
            shares=tuple(_share(each, rows[1:].sum()) for each in seen.values()),
        )
    numbers = readings(values, column)
    suspect = column.zero == "suspect" and np.count_nonzero(values == 0)
    ranks = np.rint(np.linspace(0, len(numbers) - 1, 101)).astype(int)
    limits = (each for each, _ in censored_rows(values) if len(numbers))
    open_ends = [x for x in limits if x.limit == numbers[-1 if ">" in x.sign else 0]]
    return replace(
        column,
        percentiles=tuple(numbers[ranks].tolist()) if len(numbers) else (),
        integer=bool((numbers == np.floor(numbers)).all()),
        limits=tuple(show_value(each.number) for each in open_ends) or None,
        missing_share=_share(np.isnan(values).sum() + suspect, len(values)),
    )


def readings(values: pd.Series | np.ndarray, column: Column | None = None) -> np.ndarray:
    """The numbers in order, without missing values or the column's piles. >60 counts as 60."""
    numbers = np.sort(at_limits(np.asarray(values)))
    numbers = numbers[: np.searchsorted(numbers, np.nan)]
    return numbers[~np.isin(numbers, column.set_apart)] if column and column.set_apart else numbers


def _is_code(column: Column, values: np.ndarray) -> np.ndarray:
    codes = np.sort([*column.numeric_codes, *(column.impossible or ()), np.nan])
    return codes[codes.searchsorted(values)] == values


def _with_shared_categories(column: Column, values: pd.Categorical, people: np.ndarray) -> Column:
    names = list(values.categories)
    other = next((name for name in names if label_key(name) == "other"), "other")
    if are_flags(set(map(label_key, names))):  # a yes or a no identifies nobody
        return replace(column, categories=tuple(names), other=other)
    given = values.codes >= 0
    person, code = np.divmod(
        pd.unique(people[given] * len(names) + values.codes[given]), len(names)
    )
    is_shared = np.bincount(code, minlength=len(names)) >= FEWEST_SHARING
    if column.other:  # an earlier guess, on all rows, may have pooled some already
        is_shared &= np.isin(names, column.categories)
    shared = [name for name, is_kept in zip(names, is_shared, strict=True) if is_kept]
    enough = max(FEWEST_SHARING, COMMON_SHARE * len(person))
    if other not in shared and len(set(person[~is_shared[code]])) >= enough:
        shared.append(other)
    orders = {
        field: tuple(name for name in getattr(column, field) or () if name in shared) or None
        for field in ("order", "natural_order")
    }
    return replace(column, categories=tuple(shared), other=other, **orders)  # type: ignore[arg-type]


def _plainly_differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two groups' outcomes differ, by a chi-square beyond Schwarz's criterion (BIC)."""
    if not len(first) or not len(second):
        return False
    both = np.append(first, second)
    variance = both.var() * (1 / len(first) + 1 / len(second))
    return bool((first.mean() - second.mean()) ** 2 > math.log(len(both)) * variance)


def _share(rows: int, of: int) -> float:
    return round(int(rows) / max(int(of), 1), 4)
