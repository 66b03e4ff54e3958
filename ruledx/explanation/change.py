"""The smallest change in one value that would turn the rules' verdict.

A verdict can only turn where a condition starts or stops holding, so the values worth trying are
the rules' bounds and their neighbours. All are tried for all patients at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruledx.data.cohort import is_measured
from ruledx.data.schema import Column, Schema, Value
from ruledx.rules.coverage import Coverage
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

# The size of a change is a share of its column's spread. A change of category has size 1.
_CATEGORY = 1.0
# Filling in a missing value is offered only where no recorded value can turn the verdict.
_NOT_MEASURED = 1e9
_CELLS_AT_A_TIME = 100_000


@dataclass(frozen=True)
class Change:
    column: str
    value: Value
    verdict: bool


def smallest_changes(
    rules: RuleSet, features: pd.DataFrame, holds: np.ndarray
) -> tuple[list[Change | None], np.ndarray]:
    """A list of changes, and each patient's index into it. None: no change turns the verdict."""
    search = _Search(rules, features, holds)
    changes: list[Change | None] = [None]
    places, least = np.zeros(len(features), int), np.full(len(features), np.inf)
    for column in changeable(rules.schema):
        if values := _candidates(column, rules):
            for rows, verdict, turned in search.trials(column, values):
                recorded = features[column.name].iloc[rows]
                sizes = np.where(turned, _sizes(recorded, column, values), np.inf)
                best = np.arange(len(sizes)), sizes.argmin(axis=1)
                place = len(changes) + 2 * best[1] + verdict[best]
                places[rows] = np.where(sizes[best] < least[rows], place, places[rows])
                least[rows] = np.minimum(sizes[best], least[rows])
            changes += [Change(column.name, v, side) for v in values for side in (False, True)]
    return changes, places


def changeable(schema: Schema) -> list[Column]:
    """The columns declared modifiable; if there is none, all but those declared not to be."""
    declared = [column for column in schema.columns if column.modifiable]
    return declared or [column for column in schema.columns if column.modifiable is None]


class _Search:
    def __init__(self, rules: RuleSet, features: pd.DataFrame, holds: np.ndarray) -> None:
        self._rules, self._holds, self._coverage = rules, holds, Coverage(features)
        self._weights = np.array([rule.signed_weight for rule in rules])
        self._weighted = np.flatnonzero(self._weights).tolist()
        self._expected = rules.expected(self._coverage)
        self._balance, self._informing = self._totals(self._weighted)
        _, self._verdict, self._decided = rules.weigh(self._balance, self._informing > 0)

    def trials(
        self, column: Column, values: list[Value]
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For some patients at a time, by [patient, value]: the verdict, and whether it turned."""
        touched = [place for place in self._weighted if self._split(place, column)[0]]
        on, off = zip(*(self._split(place, column) for place in touched), strict=True)
        kind = "category" if column.kind == "category" else float
        tried = Coverage(pd.DataFrame({column.name: values}, dtype=kind))
        # A rule holds if the value is one that it allows and the patient meets the rest of it.
        allows = np.array([tried.meets_all(conditions) for conditions in on], dtype=float)
        meets_rest = np.array([self._coverage.holds(rest) for rest in off]).T
        rest_informs = np.array([self._informs(rest) for rest in off]).T
        # A rule that the value does not allow is judged, whatever the rest of it says.
        ruled_out = (1 - allows).sum(axis=0) * (self._rules.intercept is not None)
        balance, informing = np.subtract((self._balance, self._informing), self._totals(touched))
        step = max(1, _CELLS_AT_A_TIME // len(values))
        for rows in (slice(start, start + step) for start in range(0, len(balance), step)):
            _, verdict, decided = self._rules.weigh(
                balance[rows, None] + (meets_rest[rows] * self._weights[touched]) @ allows,
                informing[rows, None] + rest_informs[rows] @ allows + ruled_out > 0,
            )
            differs = (verdict != self._verdict[rows, None]) | ~self._decided[rows, None]
            yield rows, verdict, decided & differs

    def _split(self, place: int, column: Column) -> tuple[list[Condition], Rule]:
        """A rule's conditions on the column, and the rule without them."""
        rule = self._rules[place]
        on = [each for each in rule.conditions if each.column == column.name]
        return on, replace(rule, conditions=tuple(c for c in rule.conditions if c not in on))

    def _informs(self, rule: Rule) -> np.ndarray:
        """The patients whom the rule gives something to go on, as in `RuleSet.decide`."""
        if self._rules.intercept is None:
            return self._coverage.holds(rule)
        return ~self._coverage.undecidable(rule)

    def _totals(self, places: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """For each patient, the signed weight of the rules that hold, and how many inform."""
        balance, informing = np.zeros((2, len(self._holds)))
        for place in places:
            balance += self._holds[:, place] * self._weights[place]
            balance += (expected := self._expected.get(place, 0))
            informing += self._informs(self._rules[place]) | (expected != 0)
        return balance, informing


def _candidates(column: Column, rules: RuleSet) -> list[Value]:
    """The values to try: categories, or numbers near a bound and within the training range."""
    conditions = [
        condition
        for rule in rules
        if rule.signed_weight
        for condition in rule.conditions
        if condition.column == column.name
    ]
    if not conditions or column.kind == "category":
        return list(column.categories) if conditions else []
    if not column.percentiles:
        return []
    # A change that a patient might make should not ask for a value that almost no one has.
    ranks = (5, 50, 95) if column.modifiable else (0, 50, -1)
    low, middle, high = (column.percentiles[rank] for rank in ranks)
    places = decimals(column)
    bounds = {bound for each in conditions for bound in (each.low, each.high) if bound is not None}
    steps = {round(bound * 10**places) + k for bound in bounds for k in (-1, 0, 1)}
    near = {step / 10**places for step in steps}
    found = near | {low, high, round(middle, places)} | (set() if column.integer else bounds)
    real = (
        value
        for value in found
        if (value or column.zero == "real") and value not in column.set_apart
    )
    return [value + 0.0 for value in sorted(real) if low <= value <= high]


def _sizes(recorded: pd.Series, column: Column, values: list[Value]) -> np.ndarray:
    measured = is_measured(recorded, column)[:, None]
    if column.kind == "category":
        return np.where(measured, _CATEGORY, _NOT_MEASURED + _CATEGORY)
    start = np.where(measured, recorded.to_numpy()[:, None], column.percentiles[50])
    return np.abs(np.array(values) - start) / _spread(column) + _NOT_MEASURED * ~measured


def decimals(column: Column) -> int:
    """The decimal places of a step that is small against the column's spread."""
    if column.integer or not column.percentiles:
        return 0
    return max(0, -math.floor(math.log10(_spread(column) / 100)))


def _spread(column: Column) -> float:
    """From the 5th to the 95th percentile of the training rows, and never 0."""
    ranks = column.percentiles
    return (ranks[95] - ranks[5] or ranks[-1] - ranks[0] or 1.0) if ranks else 1.0
