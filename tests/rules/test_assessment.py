"""Every way of scoring a patient agrees with the one assessment."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.data.cohort import patient_values
from ruledx.data.columns.reader import conform
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.explanation.explain import explain_values
from ruledx.prompts.template import Template
from ruledx.rules.assessment import assess_patient
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet, expit

RANKS = tuple(np.linspace(1, 11, 101))
A = Column("a", "number", percentiles=RANKS)
B = Column("b", "number", percentiles=RANKS, zero="suspect")
C = Column("c", "category", categories=("x", "y", "z"))
SCHEMA = Schema((A, B, C), Outcome("ill", "yes", "no"))
RISK = Template("risk", '{{ "%.9f" | format(risk) }}')

bounds = st.tuples(st.integers(1, 11), st.integers(1, 11)).map(sorted)
conditions = st.one_of(
    bounds.map(lambda ends: Condition("a", *map(float, ends))),
    bounds.map(lambda ends: Condition("b", float(ends[0]), skips_zero=True)),
    st.just(Condition("a", missing=True)),
    st.sampled_from("xyz").map(lambda name: Condition.among(C, [name])),
)
rules = st.builds(
    Rule,
    st.just(""),
    st.lists(conditions, min_size=1, max_size=2).map(tuple),
    st.booleans(),
    st.sampled_from([0, 0.1, 0.2, 0.3]),
)
lists = st.builds(
    RuleSet,
    st.lists(rules, max_size=5).map(tuple),
    st.just(SCHEMA),
    st.just(0.3),
    st.sampled_from([0.3, 0.32]),
    intercept=st.sampled_from([None, -0.9]),
)
readings = st.sampled_from(["", "0", "3", "7.5", "12", ">5", "<=4"])
patients = st.tuples(readings, readings, st.sampled_from(["", "x", "y", "new"]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(lists, st.lists(patients, min_size=1, max_size=3))
def test_a_table_a_patient_a_prompt_and_an_explanation_agree(rules, rows):
    features = conform(pd.DataFrame(rows, columns=SCHEMA.names), SCHEMA.columns)
    together = rules.assess(features)
    np.testing.assert_allclose(together.contributions.sum(axis=1), together.balance, atol=1e-12)
    for row, (_, values) in enumerate(patient_values(features)):
        alone, risk = assess_patient(rules, values), together.risk[row]
        for part in ("holds", "unjudged", "contributions", "risk", "positive", "decided"):
            np.testing.assert_array_equal(getattr(alone, part)[0], getattr(together, part)[row])
        assert RISK.render(rules, values)[0].content == f"{risk:.9f}"
        explanation = explain_values(rules, values)
        assert explanation.risk == risk
        assert abs(expit(explanation.sum.total) - risk) < 1e-6
        assert explanation.verdict == (together.verdict[row] if together.decided[row] else None)
