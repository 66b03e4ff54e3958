"""Rounding a list's weights to whole points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Schema
from ruledx.rules.counting import counted_on
from ruledx.rules.logistic import intercept_for
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet

_MOST_POINTS = 10  # for one rule
_LOST_SHARE = 0.002  # the share of the log-odds' variance that rounding may lose
_ENOUGH_ROWS = 20_000


def as_points(rules: Iterable[Rule], train: Cohort, options: MiningOptions) -> RuleSet:
    """Each weight becomes a whole multiple of one weight, and the mean risk stays the base rate."""
    exact = counted_on(rules, train)
    if not any(rule.weight for rule in exact):
        return counted_on(exact, train, options)
    holds = exact.holds(train.features)
    weights = np.array([rule.signed_weight for rule in exact])
    unit = _point_weight(weights, holds[:: 1 + len(holds) // _ENOUGH_ROWS])
    points = (weights / unit).round().astype(int)
    intercept = intercept_for(holds @ (points * unit), train.outcomes)
    rounded = [
        replace(rule, id="", points=each, weight=round(each * unit, 2))
        for rule, each in zip(exact, abs(points).tolist(), strict=True)
        if each
    ]
    scored = replace(exact, rules=_joined(rounded, train.schema), intercept=intercept)
    return counted_on(scored, train, options)


def _point_weight(weights: np.ndarray, holds: np.ndarray) -> float:
    """The weight of one point: the largest that loses little, or else the one that loses least."""
    hundredths = max(round(abs(weights).max() * 100), 1)
    units = np.arange(hundredths, -(-hundredths // _MOST_POINTS) - 1, -1) / 100
    errors = (weights / units[:, None]).round() * units[:, None] - weights
    covariance = np.atleast_2d(np.cov(holds.T))
    lost = ((errors @ covariance) * errors).sum(axis=1)
    return float(units[lost.clip(_LOST_SHARE * weights @ covariance @ weights).argmin()])


def _joined(rules: list[Rule], schema: Schema) -> tuple[Rule, ...]:
    """Merge adjacent bands that have the same points after rounding."""
    joined = rules[:1]
    for rule in rules[1:]:
        last = joined[-1]
        lower, upper = last.conditions[0], rule.conditions[0]
        alike = (last.columns, last.signed_points) == ((upper.column,), rule.signed_points)
        if (
            alike
            and len(rule.conditions) == 1
            and (both := lower.joined(upper, schema[upper.column]))
        ):
            joined[-1] = replace(last, conditions=(both,))
        else:
            joined.append(rule)
    return tuple(joined)
