"""Altered rule lists for the audit, each consistent in all that a prompt can show of it."""

from __future__ import annotations

import random
from collections.abc import Collection, Mapping
from dataclasses import replace

from ruledx.data.schema import Column, Outcome, Schema, Value
from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

# A risk that just reaches the threshold is positive, so its mirror image must just miss.
_NUDGE = 1e-8


def without(rules: RuleSet, ids: Collection[str]) -> RuleSet:
    return replace(rules, rules=tuple(rule for rule in rules if rule.id not in ids))


def reverse(rules: RuleSet) -> RuleSet:
    """The list for a world in which every training patient had the other outcome.

    There each rule has the same counts and weight, the base rate and threshold are mirrored, and
    the rules' verdict on every patient is the opposite one.
    """
    outcome = rules.schema.outcome

    def mirrored(rule: Rule) -> Rule:
        given = rule.given and outcome_condition(outcome, not _presumes_positive(rule, outcome))
        return replace(
            rule, outcome=None if rule.outcome is None else not rule.outcome, given=given
        )

    base_rate = threshold = 1 - rules.base_rate
    if rules.threshold != rules.base_rate:
        threshold = min(1 - rules.threshold + _NUDGE, 1.0)
    return replace(
        rules, rules=tuple(map(mirrored, rules)), base_rate=base_rate, threshold=threshold
    )


class Mask:
    """Rules and patients with every name, category, meaning and unit hidden; numbers stay.

    Columns are shuffled too, since their order is enough to tell a famous table by.
    """

    def __init__(self, rules: RuleSet, seed: int) -> None:
        self._original = rules.schema
        columns = list(rules.schema.columns)
        random.Random(seed).shuffle(columns)
        self._names = {column.name: f"x{place}" for place, column in enumerate(columns, 1)}
        self._codes = {
            column.name: {name: f"c{place}" for place, name in enumerate(column.categories, 1)}
            for column in columns
        }
        self._outcome = Outcome("y", positive="1", negative="0")
        schema = Schema(tuple(map(self._column, columns)), self._outcome)
        self.rules = replace(rules, rules=tuple(map(self._rule, rules)), schema=schema)

    def values(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {
            # A category that training never saw stays one that no rule can judge.
            self._names[name]: self._codes[name].get(value, "c0")
            if isinstance(value, str)
            else value
            for name, value in values.items()
        }

    def _column(self, column: Column) -> Column:
        codes = tuple(self._codes[column.name].values())
        return replace(column, name=self._names[column.name], categories=codes, meaning="", unit="")

    def _rule(self, rule: Rule) -> Rule:
        presumed = _presumes_positive(rule, self._original.outcome)
        return replace(
            rule,
            conditions=tuple(map(self._condition, rule.conditions)),
            also=tuple(map(self._condition, rule.also)),
            given=rule.given and outcome_condition(self._outcome, presumed),
        )

    def _condition(self, condition: Condition) -> Condition:
        codes = self._codes[condition.column]
        return replace(
            condition,
            column=self._names[condition.column],
            categories=tuple(codes[name] for name in condition.categories),
            others=tuple(codes[name] for name in condition.others),
        )


def _presumes_positive(rule: Rule, outcome: Outcome) -> bool:
    return rule.given is not None and outcome.positive in rule.given.categories
