"""The smallest change in one value that would turn the rules' verdict.

A verdict can only turn where a condition starts or stops holding, so the values worth trying are
the rules' bounds and their neighbours. All are tried for all patients at once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ruledx.data.cohort import is_measured
from ruledx.data.schema import Column, Schema
from ruledx.explanation.record import SmallestChange
from ruledx.rules.assessment import Assessment, assess
from ruledx.rules.coverage import Coverage
from ruledx.rules.rule import Condition
from ruledx.rules.rule_set import RuleSet

# The size of a change is a share of its column's spread. A change of category has size 1.
_CATEGORY = 1.0
# Filling in a missing value is offered only where no recorded value can turn the verdict.
_NOT_MEASURED = 1e9
_CELLS_AT_A_TIME = 100_000


def smallest_changes(
    assessment: Assessment, features: pd.DataFrame
) -> tuple[list[SmallestChange | None], np.ndarray]:
    """A list of changes, and each patient's index into it. None: no change turns the verdict."""
    changes: list[SmallestChange | None] = [None]
    outcome = assessment.rules.schema.outcome
    places, least = np.zeros(len(features), int), np.full(len(features), np.inf)
    for column in changeable(assessment.rules.schema):
        if values := _candidates(column, assessment.rules):
            for rows, positive, decided in _verdicts_with(assessment, features, column, values):
                turned = positive != assessment.positive[rows, None]
                turned = decided & (turned | ~assessment.decided[rows, None])
                recorded = features[column.name].iloc[rows]
                sizes = np.where(turned, _sizes(recorded, column, values), np.inf)
                best = np.arange(len(sizes)), sizes.argmin(axis=1)
                place = len(changes) + 2 * best[1] + positive[best]
                places[rows] = np.where(sizes[best] < least[rows], place, places[rows])
                least[rows] = np.minimum(sizes[best], least[rows])
            labels = outcome.negative, outcome.positive
            changes += [SmallestChange(column.name, *each) for each in product(values, labels)]
    return changes, places


def changeable(schema: Schema) -> list[Column]:
    """The columns declared modifiable; if there is none, all but those declared not to be."""
    declared = [column for column in schema.columns if column.modifiable]
    return declared or [column for column in schema.columns if column.modifiable is None]


def _verdicts_with(
    assessment: Assessment, features: pd.DataFrame, column: Column, values: Sequence[float | str]
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield, for a slice of patients, who is positive and who is decided with each of `values`.

    A rule on the column counts if the value meets its conditions on that column, and the patient
    meets the rest. So the two halves are assessed separately, and a matrix product joins them.
    """
    rules = assessment.rules
    weighted = np.flatnonzero(rules.signed_weights).tolist()
    touched = [place for place in weighted if column.name in rules[place].columns]
    untouched = [place for place in weighted if place not in touched]
    rest = assess(_part(rules, touched, lambda each: each.column != column.name), features)
    on_column = _part(rules, touched, lambda each: each.column == column.name)
    kind = "category" if column.kind == "category" else float
    tried = Coverage(pd.DataFrame({column.name: values}, dtype=kind))
    allows = np.array([tried.meets_all(rule.conditions) for rule in on_column])
    elsewhere = assessment.balance - assessment.contributions[:, touched].sum(axis=1)
    # For these patients, some rule can be judged whatever value is tried. Any other patient is
    # decided only if the tried value makes a rule fail.
    informed = (elsewhere.round(9) != 0) | ~assessment.unjudged[:, untouched].all(axis=1)
    informed |= rest.is_informed
    step = max(1, _CELLS_AT_A_TIME // len(values))
    for start in range(0, len(features), step):
        rows = slice(start, start + step)
        balance = elsewhere[rows, None] + rest.contributions[rows] @ allows
        decided = informed[rows, None] | ~allows.all(axis=0)
        yield rows, rules.policy.is_positive(rules.risk_at(balance)), decided


def _part(rules: RuleSet, places: list[int], keeps: Callable[[Condition], bool]) -> RuleSet:
    """The rules at these places, with only some of their conditions."""
    chosen = (rules[place] for place in places)
    parts = (replace(rule, conditions=tuple(filter(keeps, rule.conditions))) for rule in chosen)
    return replace(rules, rules=tuple(parts))


def _candidates(column: Column, rules: RuleSet) -> Sequence[float | str]:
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


def _sizes(recorded: pd.Series, column: Column, values: Sequence[float | str]) -> np.ndarray:
    measured = is_measured(recorded, column)[:, None]
    if column.kind == "category":
        return np.where(measured, _CATEGORY, _NOT_MEASURED + _CATEGORY)
    start = np.where(measured, recorded.to_numpy(float)[:, None], column.percentiles[50])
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
