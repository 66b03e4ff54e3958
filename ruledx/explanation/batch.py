"""One JSON shape for many patients at once: ordinary dicts and lists, with arrays as leaves.

The shape is built once with NumPy, however many patients there are. `row` reads one
patient's plain JSON out of it. The report stores the arrays, and its script reads rows likewise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ValuePerPatient:
    """A value for each patient: `choices[codes[patient]]`."""

    choices: Sequence[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, values: pd.Series | pd.Index | np.ndarray) -> Self:
        """A missing value becomes None."""
        codes, distinct = pd.factorize(values)
        return cls([None, *distinct.tolist()], codes + 1)

    def map(self, convert: Callable[[Any], Any]) -> Self:
        """With `convert` applied to every value but None."""
        choices = [None if each is None else convert(each) for each in self.choices]
        return replace(self, choices=choices)


@dataclass(frozen=True, eq=False)
class ListPerPatient:
    """A list for each patient: those of `items` that are marked in `marks[patient]`."""

    items: Sequence[Any]
    marks: np.ndarray


Shape = dict[str, object]


def row(shape: object, patient: int) -> Any:
    """One patient's plain JSON."""
    match shape:
        case ValuePerPatient(choices, codes):
            return choices[codes[patient]]
        case ListPerPatient(items, marks):
            return [row(items[place], patient) for place in np.flatnonzero(marks[patient]).tolist()]
        case dict():
            return {key: row(part, patient) for key, part in shape.items()}
        case list():
            return [row(part, patient) for part in shape]
    return shape
