"""Altered rule lists for the audit. Counts, weights and names are altered to match."""

import random
from collections.abc import Collection, Mapping
from dataclasses import replace

from ruledx.agent.agent import Case
from ruledx.data.schema import Column, Outcome, Schema, Value
from ruledx.rules.rule import Condition
from ruledx.rules.rule_set import RuleSet

# A risk equal to the threshold is positive, so the reversed threshold is set slightly higher.
_JUST_ABOVE = 1e-8


def without(rules: RuleSet, ids: Collection[str]) -> RuleSet:
    return replace(rules, rules=tuple(rule for rule in rules if rule.id not in ids))


def reverse(rules: RuleSet) -> RuleSet:
    """The list as it would be if every training patient had the other outcome.

    Each rule has the same counts and weight, the starting risk and threshold are mirrored, and
    the rules' verdict is the opposite one. Only a patient exactly at the default threshold stays
    positive, so that the prompt's wording does not change.
    """
    mirrored = tuple(rule.reversed(rules.schema.outcome) for rule in rules)
    base_rate = threshold = 1 - rules.base_rate
    intercept = rules.intercept and -rules.intercept
    if not rules.policy.is_default or intercept is not None:
        threshold = min(1 - rules.threshold + _JUST_ABOVE, 1.0)
    return replace(
        rules, rules=mirrored, base_rate=base_rate, threshold=threshold, intercept=intercept
    )


class Mask:
    """Rules and patients with every name, category, meaning and unit hidden; numbers stay.

    Columns are shuffled too, because a model could recognise a well-known table by their order.
    """

    def __init__(self, rules: RuleSet, seed: int) -> None:
        columns = list(rules.schema.columns)
        random.Random(seed).shuffle(columns)
        self._names = {column.name: f"x{number}" for number, column in enumerate(columns, 1)}
        self._codes = {
            column.name: {name: f"c{number}" for number, name in enumerate(column.categories, 1)}
            for column in columns
        }
        outcome = rules.schema.outcome
        self._names[outcome.name] = "y"
        self._codes[outcome.name] = {outcome.positive: "1", outcome.negative: "0"}
        schema = Schema(tuple(map(self._column, columns)), Outcome("y", positive="1", negative="0"))
        hidden = tuple(rule.reworded(self._condition) for rule in rules)
        self.rules = replace(rules, rules=hidden, schema=schema)

    def case(self, case: Case) -> Case:
        examples = case.examples and tuple(
            each._replace(values=self.values(each.values)) for each in case.examples
        )
        return replace(case, values=self.values(case.values), rules=self.rules, examples=examples)

    def values(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {
            # A category that is not in the training rows becomes c0, which no rule names.
            self._names[name]: self._codes[name].get(value, "c0")
            if isinstance(value, str)
            else value
            for name, value in values.items()
        }

    def _column(self, column: Column) -> Column:
        codes = tuple(self._codes[column.name].values())
        return replace(column, name=self._names[column.name], categories=codes, meaning="", unit="")

    def _condition(self, condition: Condition) -> Condition:
        codes = self._codes[condition.column]
        return replace(
            condition,
            column=self._names[condition.column],
            categories=tuple(codes[name] for name in condition.categories),
            others=tuple(codes[name] for name in condition.others),
        )
