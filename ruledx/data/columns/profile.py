"""What the training rows say about each column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.censored import at_limits, censored_rows
from ruledx.data.schema import Column, show_value
from ruledx.data.words import name_words

# Amounts for which 0 is a common real value.
_AMOUNTS = frozenset(
    {"dose", "dosage", "pack", "packs", "cigarettes", "cigs", "drinks", "alcohol", "minutes", "day"}
    | {"duration", "days", "visits", "cost", "charges", "income", "steps", "exercise", "score"}
)
_FEWEST_LEVELS = 10


def profile(column: Column, values: pd.Series, *, zeros_expected: bool = False) -> Column:
    """The column with the categories, or the percentiles and kind of zero, of these rows."""
    if column.kind == "category":
        seen = np.bincount(values.array.codes + 1, minlength=len(values.array.categories) + 1)[1:]
        return replace(
            column,
            categories=tuple(values.array.categories[seen > 0]),
            missing_share=_share(len(values) - seen.sum(), len(values)),
            shares=tuple(_share(rows, seen.sum()) for rows in seen[seen > 0].tolist()),
        )
    numbers = readings(values)
    zero = column.zero
    if zero != "missing" and not column.real_zero:
        others = numbers[numbers != 0]
        zero_share = 1 - len(others) / max(len(numbers), 1)
        suspect = (zeros_expected or zero_share > 0) and _far_from_zero(others, zero_share)
        zero = "suspect" if suspect and _AMOUNTS.isdisjoint(name_words(column.name)) else "real"
        numbers = others if zero == "suspect" else numbers
    ranks = np.rint(np.linspace(0, len(numbers) - 1, 101)).astype(int)
    return replace(
        column,
        percentiles=tuple(numbers[ranks].tolist()) if len(numbers) else (),
        integer=bool((numbers == np.floor(numbers)).all()),
        zero=zero,
        limits=_open_ends(values, numbers) or None,
        missing_share=_share(len(values) - len(numbers), len(values)),
    )


def _open_ends(values: pd.Series, ordered: np.ndarray) -> tuple[str, ...]:
    found = (each for each, _ in censored_rows(values.to_numpy()) if len(ordered))
    return tuple(show_value(x.number) for x in found if x.limit == ordered[-(">" in x.sign)])


def _share(rows: int, of: int) -> float:
    return round(int(rows) / max(int(of), 1), 4)


def readings(values: pd.Series | np.ndarray) -> np.ndarray:
    """A column's numbers in order, without missing values, and censored ones at their limits."""
    numbers = np.sort(at_limits(np.asarray(values)))
    return numbers[: np.searchsorted(numbers, np.nan)]


def _far_from_zero(numbers: np.ndarray, zero_share: float) -> bool:
    """Whether these sorted readings begin well above 0, as glucose does and a count does not."""
    steps = np.diff(numbers)
    steps = steps[steps > 0]
    if len(steps) < _FEWEST_LEVELS - 1:
        return False
    strays = len(numbers) // 500
    tail = max(5, len(numbers) // 10)
    lowest, reach = numbers[strays], numbers[strays + tail] - numbers[strays]
    if lowest < np.median(numbers) / 4 and zero_share < 0.05:
        return False  # a few zeros so near the other readings are real
    if lowest <= np.median(numbers) / 2 and np.mean(numbers == lowest) > 0.03:
        return False  # a measurement thins out at its low end, and a score does not
    # How many readings to expect between 0 and the lowest, at the density just above it.
    absent = tail * lowest / reach if reach else np.inf
    return bool(lowest >= 3.5 * np.median(steps[:_FEWEST_LEVELS]) and absent >= 6 + 10 * strays)
