"""Censored readings, such as `>60`, of which only a limit is known.

Each is held as a float just beyond its limit, whose last bits are a tag that names its sign. So it
sorts where it belongs, and passes through DataFrames and Parquet files like any other reading.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

SIGNS = ("<", "<=", ">", ">=")
# The last 24 bits are these plus the sign's place. They move a number by under 1 in 100 million.
_TAG, _TAG_BITS = 0x9E3778, 24
_DIGITS = 6  # of a limit


class Censored(NamedTuple):
    sign: str
    limit: float

    @property
    def number(self) -> float:
        """The float that stands for it."""
        limit, way = _short(self.limit), 1 if ">" in self.sign else -1
        side = math.copysign(1, limit or way)
        head = (int(np.float64(abs(limit)).view(np.int64)) >> _TAG_BITS) + int(way * side)
        bits = head << _TAG_BITS | _TAG + SIGNS.index(self.sign)
        return side * float(np.int64(bits).view(np.float64))

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest reading that it allows."""
        far = math.inf if ">" in self.sign else -math.inf
        near = self.limit if "=" in self.sign else math.nextafter(self.limit, far)
        return min(near, far), max(near, far)


@lru_cache(maxsize=4096)
def censored(number: float) -> Censored | None:
    """What a number stands for, or None if it is a plain reading."""
    place = int(np.float64(number).view(np.int64)) % 2**_TAG_BITS - _TAG
    if not 0 <= place < len(SIGNS):
        return None
    found = Censored(SIGNS[place], _short(number))
    return found if found.number == number else None


def censored_rows(numbers: np.ndarray) -> list[tuple[Censored, np.ndarray]]:
    """Each censored reading among these floats, with its rows."""
    rows = np.flatnonzero((numbers.view(np.int64) & 2**_TAG_BITS - len(SIGNS)) == _TAG)
    if not len(rows):
        return []
    rows = rows[numbers[rows].argsort(kind="stable")]
    tagged, starts = np.unique(numbers[rows], return_index=True)
    found = zip(map(censored, tagged.tolist()), np.split(rows, starts[1:]), strict=True)
    return [(each, at) for each, at in found if each]


def at_limits(numbers: np.ndarray) -> np.ndarray:
    """With each censored reading at its limit. The same array if there is none."""
    found = censored_rows(numbers)
    plain = numbers.copy() if found else numbers
    for each, rows in found:
        plain[rows] = each.limit
    return plain


def _short(number: float) -> float:
    return 0.0 if abs(number) < 1e-300 else float(f"{number:.{_DIGITS}g}")
