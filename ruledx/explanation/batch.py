"""Records for many patients at once, in which a field holds an array in place of one value.

A batch is built once with NumPy, however many patients there are, and `row` reads one patient's
plain JSON out of it. Nothing here knows the fields. The two array classes derive from `Any`, so
that the type checker lets them stand in any field of a record, and still checks the fields' names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ValuePerPatient(Any):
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
class ListPerPatient(Any):
    """A list for each patient: those of `items` that are marked in `marks[patient]`."""

    items: Sequence[Any]
    marks: np.ndarray


Shape = dict[str, object]


def row(shape: object, patient: int) -> Any:
    """One patient's plain JSON."""
    match shape:
        case ValuePerPatient(choices, codes):
            return row(choices[codes[patient]], patient)
        case ListPerPatient(items, marks):
            return [row(items[place], patient) for place in np.flatnonzero(marks[patient]).tolist()]
        case dict():
            return {key: row(part, patient) for key, part in shape.items()}
        case list() | tuple():
            return [row(part, patient) for part in shape]
    return row(vars(shape), patient) if is_dataclass(shape) else shape
