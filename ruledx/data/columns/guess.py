"""Guessing a column's missing-value codes and piles, or which of its categories may be shown."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.columns.categories import are_flags
from ruledx.data.columns.codes import impossible_codes, piles
from ruledx.data.columns.headings import names_an_amount
from ruledx.data.columns.profile import ColumnValues, readings
from ruledx.data.schema import Column, show_value
from ruledx.data.text import label_key

# A category that fewer people share could identify one of them.
FEWEST_SHARING = 5
# A category with a smaller share of the patients is seldom worth a rule of its own.
COMMON_SHARE = 0.05


def guess(column: Column, values: ColumnValues, truth: np.ndarray, people: np.ndarray) -> Column:
    """The column with its codes and piles, or with only the categories that enough people share."""
    if isinstance(values, pd.Categorical):
        return _with_shared_categories(column, values, people)
    levels, rows = np.unique(readings(values), return_counts=True)
    if column.real_zero or not len(levels):
        return replace(column, impossible=())
    codes = impossible_codes(levels, rows)
    is_code = (levels[:, None] == codes).any(axis=1)
    found = levels[is_code].tolist()
    piled = piles(levels[~is_code], rows[~is_code])
    if any(piled):  # Count each person once, so that one person's many visits do not make a pile.
        once = values[~pd.DataFrame({"person": people, "value": values}).duplicated()]
        piled = piles(*np.unique(readings(once[~np.isin(once, found)]), return_counts=True))
    # The user has listed the missing-value codes, so any other code is only a pile.
    if column.own_codes:
        piled = sorted(piled + found)
    read = pd.notna(values) & ~np.isin(values, piled + found) if piled else None
    predictive = [x for x in piled if _outcomes_differ(truth[values == x], truth[read])]
    is_suspect = 0 in piled and 0 not in predictive and not names_an_amount(column.name)
    return replace(
        column,
        gap_codes=(*column.gap_codes, *(show_value(x) for x in found if x not in piled)),
        impossible=tuple(x for x in codes if x not in found),
        zero="suspect" if is_suspect else "missing" if column.zero == "missing" else "real",
        piles=tuple(x for x in piled if x or not is_suspect) or None,
        predictive=tuple(predictive) or None,
    )


def _with_shared_categories(column: Column, values: pd.Categorical, people: np.ndarray) -> Column:
    names = list(values.categories)
    other = next((name for name in names if label_key(name) == "other"), "other")
    # A yes or a no identifies nobody, so both are kept even if they are rare.
    if are_flags(set(map(label_key, names))):
        return replace(column, categories=tuple(names), other=other)
    given = values.codes >= 0
    pairs = pd.unique(people[given] * len(names) + values.codes[given])
    person, code = np.divmod(pairs, len(names))
    is_shared = np.bincount(code, minlength=len(names)) >= FEWEST_SHARING
    # An earlier guess, on all rows, may have moved some categories to `other` already.
    if column.other:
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


def _outcomes_differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two groups differ in outcome: their chi-square must exceed log(n), as in the BIC."""
    if not len(first) or not len(second):
        return False
    both = np.append(first, second)
    variance = both.var() * (1 / len(first) + 1 / len(second))
    return bool((first.mean() - second.mean()) ** 2 > math.log(len(both)) * variance)
