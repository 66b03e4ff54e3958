"""The training patients who are most like a patient, for a template that shows examples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort, is_measured
from ruledx.data.load import Source, load_patients
from ruledx.data.options import TableOptions
from ruledx.data.people.rows import LATER_VISIT, first_visits
from ruledx.data.schema import Column, Schema, Value
from ruledx.errors import RuledxError
from ruledx.messages import counted

# A saved reply is found by its prompt, so a change to the distance would stop runs from replaying.
# Distances are whole numbers, which are the same on every processor.
_FARTHEST, _NO_VALUE = 100, 50
_BANDS = 10
_LEAST_WEIGHT = 1


class Example(NamedTuple):
    values: Mapping[str, Value]
    outcome: bool


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Finds similar patients by Gower's distance on percentiles, weighted by `train` alone."""

    train: Cohort
    count: int

    def nearest(self, patient: str, values: Mapping[str, Value]) -> tuple[Example, ...]:
        """One row each of `count` other people, the most similar first.

        A row with the patient's id or the same values is left out, along with its whole group.
        """
        train, distance = self.train, np.zeros(len(self.train), np.int32)
        for scale in self._scales:
            distance += scale.distances(values.get(scale.column.name))
        own = np.flatnonzero(distance == 0)
        # A training row may be entered again with a few values blank, and must still be found.
        known = [x for x in self._scales if values.get(x.column.name) is not None]
        for scale in known if 2 * len(known) > len(self._scales) else self._scales:
            own = own[scale.equals(values.get(scale.column.name), own)]
        whole, first = self._rows_by_id
        for rows_of, label in (
            (whole, patient),
            (first, patient),
            (whole, re.sub(LATER_VISIT, "", patient)),
        ):
            own = np.append(own, rows_of.get(label, own[:0]))
        never, rows = np.iinfo(np.int32).max, list[int]()
        distance[np.isin(train.groups, train.groups[own])] = never
        while len(rows) < self.count and distance[row := int(distance.argmin())] < never:
            rows.append(row)
            distance[train.groups == train.groups[row]] = never
        return tuple(
            Example(
                {each.column.name: each.value(row) for each in self._scales},
                bool(train.outcomes[row]),
            )
            for row in rows
        )

    @cached_property
    def _scales(self) -> list[_Scale]:
        train = self.train
        return [_Scale(c, train.features[c.name], train.outcomes) for c in train.schema.columns]

    @cached_property
    def _rows_by_id(self) -> list[Mapping[str, np.ndarray]]:
        """The training rows of each id: first by the whole id, then without its visit suffix.

        An unnamed integer index holds row numbers, which do not identify a person.
        """
        labels = self.train.features.index
        if labels.name is None and labels.inferred_type == "integer":
            return [{}, {}]
        texts = labels.astype(str)
        return [texts.to_series().groupby(each).indices for each in (texts, first_visits(texts))]


def load_examples(
    source: Source | Cohort | None, schema: Schema, options: TableOptions | None = None
) -> Cohort | None:
    """Patients with outcomes, in the columns of `schema` and no other."""
    if source is None or not isinstance(source, Cohort):
        options = options.replace(subgroup=()) if options else TableOptions()
        return None if source is None else load_patients(source, schema, options, need_truth=True)
    if source.schema.outcome != schema.outcome or set(schema.names) - set(source.schema.names):
        raise RuledxError(
            "The examples have other columns or another outcome than the rules. "
            "Give the table that the rules were mined from."
        )
    return source.select(schema.names)


def what_examples_send(template: str, count: int) -> str:
    return (
        f"The template {template} also sends training patients: with each patient, the values "
        f"and the outcome of the {counted(count, 'most similar one')}."
    )


class _Scale:
    """One column, in which each row has a level: its percentile, or its category's number."""

    def __init__(self, column: Column, cells: pd.Series, truth: np.ndarray) -> None:
        self.column, measured = column, is_measured(cells, column)
        self._codes, distinct = pd.factorize(cells)
        # A missing value has the code -1, so its entry is the last of each lookup table.
        self._values: list[Value] = [*distinct.tolist(), None]
        self._code_of = {value: code for code, value in enumerate(self._values[:-1])} | {None: -1}
        if column.kind == "number":
            numbers = cells.to_numpy(float)
            self._sorted = np.sort(numbers[measured])
            levels = self._percentile(numbers)
            bands = levels * _BANDS // (_FARTHEST + 1)
        else:
            bands = levels = self._codes
        self._levels = np.where(measured, levels, -1)
        self._weight = _weight(np.where(measured, bands + 1, 0), truth)

    def value(self, row: int) -> Value:
        return self._values[self._codes[row]]

    def equals(self, value: Value, rows: np.ndarray) -> np.ndarray:
        return self._codes[rows] == self._code_of.get(value, len(self._values))

    def distances(self, value: Value) -> np.ndarray | int:
        """The weighted distance from `value` to each row. It is 0 if `value` is missing."""
        if self.column.is_tick_box:  # a blank means no
            return ((self._levels < 0) != (value is None)) * np.int32(_FARTHEST * self._weight)
        if value is None or (value == 0 and self.column.zero != "real"):
            return 0
        order = self.column.order or ()
        if not isinstance(value, str):
            apart = abs(np.arange(_FARTHEST + 1) - self._percentile(float(value)))
        elif value in order and set(self._values[:-1]) <= set(order):
            steps = [abs(order.index(each) - order.index(value)) for each in self._values[:-1]]
            apart = np.array(steps, int) * _FARTHEST // max(len(order) - 1, 1)
        else:
            apart = np.array([each != value for each in self._values[:-1]], int) * _FARTHEST
        return (np.append(apart, _NO_VALUE) * self._weight).astype(np.int32).take(self._levels)

    def _percentile(self, numbers: np.ndarray | float) -> np.ndarray:
        twice = self._sorted.searchsorted(numbers) + self._sorted.searchsorted(numbers, "right")
        return np.asarray(twice * _FARTHEST // max(2 * len(self._sorted), 1))


def _weight(bands: np.ndarray, truth: np.ndarray) -> int:
    """The correlation ratio of a column's bands with the outcome, less chance, in hundredths."""
    rows = np.bincount(bands)
    rows, positives = rows[rows > 0], np.bincount(bands, truth)[rows > 0]
    between = ((positives - rows * truth.mean()) ** 2 / rows).sum() / (truth.var() or 1)
    # For pure noise, `between` is chi-squared, and seldom two standard deviations above its mean.
    by_chance = (freedom := len(rows) - 1) + 2 * (2 * freedom) ** 0.5
    return max(round(100 * (max(between - by_chance, 0) / len(truth)) ** 0.5), _LEAST_WEIGHT)
