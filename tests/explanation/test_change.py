"""The smallest change that turns the verdict, against trying every value."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.data.schema import Column, Outcome, Schema
from ruledx.explanation.change import smallest_changes
from ruledx.explanation.explain import explain_values
from ruledx.rules.counts import Counts
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

RANKS = tuple(np.linspace(1, 11, 101))
A = Column("a", "number", percentiles=RANKS, integer=True)
B = Column("b", "number", percentiles=RANKS, integer=True, zero="suspect")
C = Column("c", "category", categories=("x", "y", "z"))
BMI = Column("bmi", "number", percentiles=tuple(np.linspace(15, 55, 101)), unit="kg/m2")
OUTCOME = Outcome("ill", "yes", "no")
POSSIBLE = {"a": range(1, 12), "b": range(1, 12), "c": C.categories}


def rule_set(specs, columns=(A, B, C), threshold=0.3, intercept=None):
    rules = (
        Rule(f"R{place}", tuple(conditions), outcome, weight, Counts(2, 1, 4, 2))
        for place, (conditions, outcome, weight) in enumerate(specs)
    )
    return RuleSet(tuple(rules), Schema(columns, OUTCOME), 0.3, threshold, intercept=intercept)


def frame(rows):
    return pd.DataFrame(rows, columns=["a", "b", "c"]).astype(
        {"a": float, "b": float, "c": "category"}
    )


bounds = st.tuples(st.integers(1, 11), st.integers(1, 11)).map(sorted)
conditions = st.one_of(
    bounds.map(lambda ends: Condition("a", *map(float, ends))),
    bounds.map(lambda ends: Condition("a", ends[0] + 0.5)),
    bounds.map(lambda ends: Condition("b", 0.0, float(ends[1]), skips_zero=True)),
    bounds.map(lambda ends: Condition("a", ends[0], ends[1] + 1.0, excludes_high=True)),
    st.just(Condition("b", 0.0, 0.0)),
    st.just(Condition("a", missing=True)),
    st.sampled_from("xyz").map(lambda name: Condition.among(C, [name])),
)
specs = st.tuples(
    st.lists(conditions, min_size=1, max_size=3), st.booleans(), st.sampled_from([0.1, 0.2, 0.3, 1])
)
patients = st.tuples(
    st.none() | st.integers(-2, 14), st.integers(0, 11), st.sampled_from([None, "x", "y", "new"])
)


def size(column, old, new):
    if old is None or (column == "b" and old == 0):
        return 100 + (1 if column == "c" else abs(new - 6) / 9)
    return 1 if column == "c" else abs(new - old) / 9


@pytest.mark.parametrize("intercept", [None, -0.9, -0.5])
@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(specs, max_size=6), st.lists(patients, min_size=1, max_size=4), st.booleans())
def test_no_smaller_change_turns_the_verdict(intercept, specs, rows, default_threshold):
    threshold = 0.3 if default_threshold else 0.4
    rules, features = rule_set(specs, threshold=threshold, intercept=intercept), frame(rows)
    changes, places = smallest_changes(rules.assess(features), features)
    _, verdicts, decisions = rules.decide(features)
    tries = [(column, value) for column, values in POSSIBLE.items() for value in values]
    for row, place, verdict, decided in zip(rows, places, verdicts, decisions, strict=True):
        own = dict(zip("abc", row, strict=True))
        _, new, settled = rules.decide(frame([{**own, column: value} for column, value in tries]))
        turning = {
            (column, value, after): size(column, own[column], value)
            for (column, value), after, is_settled in zip(tries, new, settled, strict=True)
            if is_settled and (after != verdict or not decided)
        }
        change = changes[place]
        if not turning:
            assert change is None
            continue
        found = turning[change.column, change.value, change.verdict == "yes"]
        assert found == pytest.approx(min(turning.values()))


@pytest.mark.parametrize(
    ("bmi", "text"),
    [
        (33.3, "it would be negative with bmi = 29.9 kg/m2 instead of 33.3 kg/m2."),
        (21.0, "it would be positive with bmi = 30 kg/m2 instead of 21 kg/m2."),
    ],
)
def test_a_measurement_moves_to_the_bound_or_one_step_past_it(bmi, text):
    specs = [([Condition("bmi", 30.0)], True, 1), ([Condition("bmi", None, 50.0)], False, 0.5)]
    assert explain_values(rule_set(specs, (BMI,)), {"bmi": bmi}).change_text.endswith(text)
