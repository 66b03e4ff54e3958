"""Rules as text: in plain words, and in NiaARM's notation."""

import math

from ruledx.data.schema import Outcome, Schema, show_value
from ruledx.rules.rule import Condition, Rule, quoted


def outcome_condition(outcome: Outcome, positive: bool) -> Condition:
    return Condition(outcome.name, categories=(outcome.label(positive),))


def consequent(rule: Rule, outcome: Outcome) -> tuple[Condition, ...]:
    """All that the rule concludes, with its outcome as a condition on the outcome column."""
    concluded = None if rule.outcome is None else outcome_condition(outcome, rule.outcome)
    return rule.conclusions(concluded)


def plain_text(rule: Rule, schema: Schema) -> str:
    """`if Glucose >= 140 and BMI >= 30 then Outcome = 1`"""
    return f"if {rule.when} then {' and '.join(map(str, consequent(rule, schema.outcome)))}"


def niaarm_text(rule: Rule, schema: Schema) -> str:
    """`[Glucose([140, inf]), BMI([30, inf])] => [Outcome(1)]`"""
    sides = rule.antecedent, consequent(rule, schema.outcome)
    return " => ".join(f"[{', '.join(_term(term, schema) for term in side)}]" for side in sides)


def _closed_bounds(condition: Condition, schema: Schema) -> tuple[float, float]:
    """The range as NiaARM would write it, which has no way to say "above" or "below"."""
    low = -math.inf if condition.low is None else condition.low
    high = math.inf if condition.high is None else condition.high
    if condition.excludes_high:
        whole = schema[condition.column].integer
        high = math.ceil(high) - 1 if whole else float(f"{high - (abs(high) or 1) / 1e6:.7g}")
    if condition.is_above_zero:
        low = min(schema[condition.column].low or 0.0, high)
    return low, high


def _term(condition: Condition, schema: Schema) -> str:
    if condition.missing:
        values = ["missing"]
    elif condition.categories:
        values = [quoted(category) for category in condition.categories]
    else:
        values = [show_value(bound) for bound in dict.fromkeys(_closed_bounds(condition, schema))]
    inside = values[0] if len(values) == 1 else f"[{', '.join(values)}]"
    return f"{quoted(condition.column)}({inside})"
