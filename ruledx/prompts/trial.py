"""Made-up patients that take a template down its branches before any real one does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ruledx.data.schema import Column, Value
from ruledx.rules.rule import Condition

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

_MOST_RULES_TRIED = 20


def trial_patients(rules: RuleSet) -> Iterator[dict[str, Value]]:
    """One with nothing known; a low, a middling and a high one; and one to meet each rule."""
    columns = rules.schema.columns
    yield dict.fromkeys(rules.schema.names)
    for place in (0.0, 0.5, 1.0):
        yield {column.name: _value_at(column, place) for column in columns}
    for rule in rules.rules[:_MOST_RULES_TRIED]:
        middling = {column.name: _value_at(column, 0.5) for column in columns}
        yield middling | {condition.column: _meeting(condition) for condition in rule.conditions}


def _value_at(column: Column, place: float) -> Value:
    values = column.categories or column.percentiles
    return values[round(place * (len(values) - 1))] if values else None


def _meeting(condition: Condition) -> Value:
    if condition.categories:
        return condition.categories[0]
    return condition.low if condition.high is None else condition.high
