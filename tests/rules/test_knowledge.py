"""What a data dictionary does to the miners."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ruledx import RuleClassifier, RuledxError
from ruledx.rules.knowledge import runs_against


def dictionary(**rows):
    return pd.DataFrame([{"column": name, **entries} for name, entries in rows.items()])


def fitted(table, truth, options=None, **rows):
    return RuleClassifier(dictionary=dictionary(**rows), **options or {}).fit(table, truth).rules_


def assert_never_falls(rules, table, name, values):
    risks = [rules.risk(table.assign(**{name: value})) for value in values]
    assert (np.diff(risks, axis=0) >= -1e-12).all()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([60, 1500]),
    st.sampled_from([{}, {"points": True}, {"max_rules": 4}, {"missing_rules": True}]),
)
def test_a_direction_is_firm_whatever_the_data_say(seed, rows, options):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows)).round(1)
    grade = rng.integers(4, size=rows)
    shapes = np.array(
        [a, b, a**2, 3 * ((a > 0) ^ (b > 0)), 3 * (a < 0) * (c > 0), grade % 2, c > 0]
    )
    log_odds = rng.choice([-1.5, 0, 1.5], len(shapes)) @ shapes
    truth = rng.logistic(size=rows) < log_odds - np.quantile(log_odds, rng.choice([0.3, 0.7]))
    grades = np.array(["none", "mild", "bad", "worst"])
    table = pd.DataFrame(
        {"a": a, "b": b, "c": np.where(c > 0, "yes", "no"), "grade": grades[grade]}
    )
    up, ordered = {"direction": "up"}, {"direction": "down", "order": "; ".join(grades)}
    rules = fitted(table, truth, options, a=up, c=up, grade=ordered)
    assert_never_falls(rules, table, "a", np.linspace(-4, 4, 33))
    assert_never_falls(rules, table, "c", ["no", "yes"])
    assert_never_falls(rules, table, "grade", grades[::-1])


def test_a_direction_keeps_what_agrees_with_it_and_holds_for_the_papers_miner(clinic):
    table = clinic()
    truth = table.pop("Outcome")
    rows = {"Glucose": {"direction": "up"}, "BMI": {"direction": "down"}}
    assert "BMI" not in {name for rule in fitted(table, truth, **rows) for name in rule.columns}
    for options in ({}, {"miner": "paper"}):
        rules = fitted(table, truth, options, **rows)
        assert sum("Glucose" in rule.columns for rule in rules if rule.weight) > 2
        assert_never_falls(rules, table, "Glucose", range(60, 220, 5))
        assert_never_falls(rules, table, "BMI", range(50, 10, -1))


def test_cutoffs_are_the_only_bounds(clinic):
    table = clinic(2000).drop(columns="Outcome")
    truth = ((table.Glucose >= 120) ^ (table.Age >= 50)) | (table.BMI > 36)
    rules = fitted(table, truth, Glucose={"cutoffs": "100; 126; 999"}, BMI={"cutoffs": "25;30"})
    bounds = {"Glucose": set(), "BMI": set()}
    for condition in (each for rule in rules for each in rule.conditions):
        bounds.get(condition.column, set()).update({condition.low, condition.high} - {None})
    assert 126 in bounds["Glucose"] <= {100, 126}
    assert 30 in bounds["BMI"] <= {25, 30}
    assert any(len(rule.columns) == 2 for rule in rules)


def test_ordered_categories_are_grouped_only_with_their_neighbours():
    rng = np.random.default_rng(0)
    stage = rng.integers(1, 6, 300)
    truth = rng.logistic(size=300) < stage - 3.0
    rules = fitted(pd.DataFrame({"stage": stage}), truth, stage={"order": "1; 2; 3; 4; 5"})
    listed = [name for rule in rules for name in rule.conditions[0].categories]
    assert listed == sorted(listed)
    assert [rule.signed_weight for rule in rules] == sorted(rule.signed_weight for rule in rules)


EFFECTS = np.array([3, -2, 2, -2, 1, -1, 1, 0, 0, 0])


def spread_signal(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, len(EFFECTS))).round(2)).add_prefix("x")
    return table, (rng.logistic(size=rows) < table @ EFFECTS / 4 + seed % 2 * 2 - 1).to_numpy()


def advised(table, truth, advice):
    return fitted(table, truth, **{f"x{at}": {"expect": each} for at, each in enumerate(advice)})


def test_good_advice_helps_few_patients_and_bad_advice_costs_little():
    aucs = []
    for seed in range(40):
        table, truth = spread_signal(1050, seed)
        random = np.random.default_rng(seed).integers(-3, 4, len(EFFECTS))
        lists = [RuleClassifier().fit(table[:50], truth[:50]).rules_]
        lists += [advised(table[:50], truth[:50], each) for each in (EFFECTS, -EFFECTS, random)]
        aucs.append([roc_auc_score(truth[50:], rules.risk(table[50:])) for rules in lists])
    none, good, reverse, random = np.mean(aucs, axis=0)
    assert good > none + 0.04
    assert min(reverse, random) > none - 0.008


@pytest.mark.parametrize("seed", [0, 1])
def test_the_data_decide_the_trust_and_may_overrule_the_advice(seed):
    table, truth = spread_signal(2000, seed)
    good, reverse = advised(table, truth, EFFECTS), advised(table, truth, -EFFECTS)
    assert good.search.trust == pytest.approx(0.25, abs=0.05)
    assert reverse.search.trust == 0
    assert good.search.found == reverse.search.found
    assert [good.search.found[name] for name in table] == pytest.approx(EFFECTS / 4, abs=0.15)
    wrong = dict(zip(table, -EFFECTS, strict=True))
    assert runs_against(reverse, wrong) == [rule for rule in reverse if wrong[rule.columns[0]]]
    assert not runs_against(good, dict(zip(table, EFFECTS, strict=True)))


def test_labels_that_do_not_say_which_is_positive_are_refused():
    table, truth = spread_signal(100, 0)
    with pytest.raises(RuledxError, match=r"dictionary needs to know .* positive="):
        advised(table, np.where(truth, "ckd", "healthy"), EFFECTS)
