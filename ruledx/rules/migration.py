"""The missing codes of a rules file from before 0.3.0, which did not store them all.

Those releases looked for codes among the new patients. These are the codes that they found in a
patient who was diagnosed alone. Never change this module: stored files would give other risks.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.schema import Column

_SHAPES = {
    *(int(digit * length) for digit in "789" for length in range(1, 9)),
    *(10**length - less for length in range(2, 9) for less in (2, 3, 4, 5)),
    *(round(10**length - less, 2) for length in range(1, 5) for less in (0.1, 0.01)),
    *(*range(990, 995), 77.7, 88.8, 777.7, 888.8, 555, 666, 6666),
}


def with_impossible_codes(column: Column) -> Column:
    if column.impossible is not None or not column.percentiles or column.real_zero:
        return column
    readings = np.array(column.percentiles)
    above, below = _beyond(readings), _beyond(-readings[::-1])
    negative = {*_SHAPES, *range(1, 7), *[0] * (column.zero == "real")}
    codes = [x for x in _SHAPES if x > above and (x > 9.5 or _is_past_a_scale(readings, x))]
    codes += [0 - x for x in negative if x > below and (x > 9.5 or readings[0] >= 0)]
    return replace(column, impossible=tuple(sorted(map(float, codes))))


def without_readings(column: Column, patients: pd.DataFrame) -> Column:
    """Without the codes that a stored run took for readings, so that its risks stay the same."""
    if not column.impossible or not column.percentiles or column.name not in patients:
        return column
    values = patients[column.name].to_numpy(float)
    outside = set(values[(values < column.low) | (values > column.high)].tolist())
    return replace(column, impossible=tuple(x for x in column.impossible if x not in outside))


def _beyond(readings: np.ndarray) -> float:
    """The number above which one more reading is too unlikely, if the tail goes on as it ends."""
    if len(levels := np.unique(readings)[-10:]) < 2:
        return math.inf
    step, tail = float(np.median(np.diff(levels))), readings[-10:]
    scale = max(tail.mean() - tail[0], step / math.log1p((readings == readings[-1]).sum()))
    if readings[-1] > 0:
        scale = max(scale, (readings[len(readings) * 9 // 10] - readings[len(readings) // 10]) / 10)
    return float(readings[-1] + max(12 * scale, 2 * step))


def _is_past_a_scale(readings: np.ndarray, code: float) -> bool:
    """A 7, 8 or 9 was a code only above a short scale of answers."""
    levels = np.unique(readings)
    is_scale = (np.diff(levels) == 1).all() and levels[0] <= 1
    thins_out = levels[0] == 0 and (readings == levels[-1]).mean() < 0.05
    return bool(is_scale and (code - levels[-1] >= 4 or (code == 9 and not thins_out)))
