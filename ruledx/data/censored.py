"""Censored readings, such as `>60`, of which only a limit is known.

A column of numbers that has such readings has the dtype `object`, and holds a `Censored` in those
cells. `to_numpy(float)` gives plain numbers for it, as for any other column of numbers.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

# How far beyond its limit a reading sorts, as a share of the limit.
_SHIFTS = {"<": -2e-9, "<=": -1e-9, ">=": 1e-9, ">": 2e-9}
# A share of 0 would be no shift, so for a limit of 0 the share is taken of this number.
_NEAR_ZERO = 1e-100


@dataclass(frozen=True)
class Censored:
    sign: str
    limit: float

    def __repr__(self) -> str:
        return self.sign + repr(self.limit).removesuffix(".0")

    def __float__(self) -> float:
        """A number just beyond the limit, so that the reading sorts on its side of it."""
        return self.limit + _SHIFTS[self.sign] * (abs(self.limit) or _NEAR_ZERO)

    def __lt__(self, other: float | Censored) -> bool:
        return float(self) < float(other)

    def __gt__(self, other: float | Censored) -> bool:
        return float(self) > float(other)

    @property
    def is_above(self) -> bool:
        return ">" in self.sign

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest reading that it allows."""
        far = math.inf if self.is_above else -math.inf
        near = self.limit if "=" in self.sign else math.nextafter(self.limit, far)
        return min(near, far), max(near, far)


def censored_rows(values: pd.Series | np.ndarray) -> list[tuple[Censored, np.ndarray]]:
    """Each distinct censored reading in a column, with its rows, from the lowest reading up."""
    if values.dtype != object:
        return []
    rows: dict[Censored, list[int]] = {}
    for row, value in enumerate(values.tolist()):
        if isinstance(value, Censored):
            rows.setdefault(value, []).append(row)
    return [(reading, np.array(rows[reading])) for reading in sorted(rows)]


def at_limits(values: pd.Series | np.ndarray) -> np.ndarray:
    """The column as plain numbers, with each censored reading at its limit."""
    numbers = np.asarray(values, float)
    for reading, rows in censored_rows(values):
        numbers[rows] = reading.limit
    return numbers


def with_plain_numbers(features: pd.DataFrame) -> pd.DataFrame:
    """The table with a float for each censored reading, for a library that takes only numbers."""
    names = [name for name, values in features.items() if is_censored_column(values)]
    return features.astype(dict.fromkeys(names, float)) if names else features


def is_censored_column(values: pd.Series) -> bool:
    """Whether the column has the dtype `object`, and holds only floats and censored readings.

    Some rows of such a column may be all floats, and still have that dtype.
    """
    return values.dtype == object and set(map(type, values)) <= {float, Censored}
