"""Comparing rules with the directions that the data dictionary gives for their columns."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from ruledx.data.schema import Column, Schema
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet


def obeys(rule: Rule, schema: Schema) -> bool:
    """Whether the rule, on its own, can move the risk only in each column's firm direction."""
    directed = (each for each in rule.conditions if schema[each.column].sign)
    return rule.outcome is None or all(
        _slope(rule, each, schema) == schema[each.column].sign for each in directed
    )


def runs_against(rules: RuleSet, signs: Mapping[str, float]) -> list[Rule]:
    """The rules by which the risk falls with a column whose sign is positive, or the reverse."""
    slopes: dict[tuple[str, bool | None], set[int]] = {}
    for rule in (rule for rule in rules if len(rule.conditions) == 1):
        slope = _slope(rule, rule.conditions[0], rules.schema)
        slopes.setdefault((rule.columns[0], rule.outcome), set()).add(slope)

    def against(rule: Rule, condition: Condition) -> bool:
        if condition.is_pile(rules.schema[condition.column]):
            return False
        # A band with two bounds takes the direction of the open-ended band for the same outcome.
        outer = sum(slopes.get((condition.column, rule.outcome), ()))
        return (_slope(rule, condition, rules.schema) or outer) * signs.get(condition.column, 0) < 0

    return [r for r in rules if r.weight and any(against(r, each) for each in r.conditions)]


def monotone_steps(rules: RuleSet, holds: np.ndarray) -> np.ndarray:
    """A [rules, rules] matrix with 1 where the row's rule must weigh at least the column's rule.

    This applies to bands of one column and outcome, if the dictionary gives the column a direction.
    """
    places = [_place(rule, rules.schema) for rule in rules]
    steps = np.eye(len(rules))
    for (outer, far), (inner, near) in permutations(enumerate(places), 2):
        if far and near and far[0] == near[0] and far[1] > near[1]:
            steps[outer, inner] = not (holds[:, outer] & holds[:, inner]).any()
    return steps


def _place(rule: Rule, schema: Schema) -> tuple[tuple[str, bool | None], float] | None:
    """A band's (column, outcome), and a number that is greater for a more extreme band."""
    condition = rule.conditions[0]
    column = schema[condition.column]
    if (
        len(rule.conditions) > 1
        or not column.sign
        or condition.missing
        or condition.is_pile(column)
    ):
        return None
    start = -np.inf if condition.low is None else condition.low
    if condition.categories:
        start = min(_ranks(condition, column), default=0)
    return (column.name, rule.outcome), start * column.sign * (1 if rule.outcome else -1)


def _slope(rule: Rule, condition: Condition, schema: Schema) -> int:
    """1 if by this condition higher values raise the risk, -1 if they lower it, and else 0."""
    column = schema[condition.column]
    lowest = condition.low is None or condition.is_above_zero
    highest = condition.high is None
    if condition.categories:
        ranks, size = _ranks(condition, column), len(column.order or ())
        lowest, highest = ranks == [*range(len(ranks))], ranks == [*range(size - len(ranks), size)]
    return (highest - lowest) * (1 if rule.outcome else -1)


def _ranks(condition: Condition, column: Column) -> list[int]:
    return [at for at, name in enumerate(column.order or ()) if name in condition.categories]
