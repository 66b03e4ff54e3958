"""The totals of points that patients can reach, and the risk at each."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ruledx.data.schema import Column, Value
from ruledx.rules.rule import Rule

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet


def positive_from(rules: RuleSet) -> int | None:
    """The lowest total that screens positive; None if no patient can reach one."""
    return next((total for total, _, verdict in by_total(rules) if verdict), None)


def by_total(rules: RuleSet) -> Iterator[tuple[int, float, bool]]:
    """Every total that a patient can reach, with the model's own risk and verdict."""
    alone: dict[str, list[Rule]] = {}
    totals = {0}
    for rule in rules:
        if len(rule.columns) == 1:
            alone.setdefault(rule.columns[0], []).append(rule)
        else:
            totals |= {total + rule.signed_points for total in totals}
    for name, group in alone.items():
        scores = {
            sum(rule.signed_points for rule in group if rule.judge({name: value}))
            for value in representative_values(rules.schema[name], group)
        }
        totals = {total + score for total in totals for score in scores}
    ordered = np.array(sorted(totals))
    risk = rules.risk_at(ordered * (rules.point_weight or 0))
    positive = rules.policy.is_positive(risk)
    return zip(ordered.tolist(), risk.tolist(), positive.tolist(), strict=True)


def representative_values(column: Column, group: Sequence[Rule]) -> list[Value]:
    """A value from each interval or category of the column within which the same rules hold."""
    conditions = (condition for rule in group for condition in rule.conditions)
    ends = {end or 0.0 for c in conditions for end in (c.low, c.high, *c.excludes)}
    near = (math.nextafter(end, way) for end in {0.0, *ends} for way in (-math.inf, end, math.inf))
    return [None, *column.categories, *near]
