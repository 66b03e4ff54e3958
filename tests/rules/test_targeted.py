import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ruledx import RuleClassifier
from ruledx.data.load import load_cohort, load_patients
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import NO_RULES
from ruledx.rules.targeted import levels, objective, screening
from ruledx.rules.targeted.problem import TargetedProblem


def fitted(table, truth, **options):
    return RuleClassifier(**options).fit(pd.DataFrame(table), truth).rules_


def columns_of(rules):
    return [condition.column for rule in rules for condition in rule.conditions]


def assert_promises(rules, features, truth, max_rules=20, max_conditions=3):
    assert len(rules) <= max_rules
    holds = rules.holds(features)
    for rule, held in zip(rules, holds.T, strict=True):
        assert 1 <= len(rule.conditions) <= max_conditions
        assert rule.weight > 0
        assert rule.weight == round(rule.weight, 2)
        assert (rule.counts.held, rule.counts.rows) == (held.sum(), len(truth))
        assert rule.counts.correct == (truth[held] == rule.outcome).sum()
        assert rule.counts.lift > 1
        assert not held.all()
    for one, other in itertools.combinations(holds.T, 2):
        assert (one & other).sum() <= 0.82 * (one | other).sum()
    if len(rules):
        assert 0.3 <= np.mean([rule.outcome for rule in rules]) <= 0.7


@pytest.mark.parametrize(
    ("max_rules", "max_conditions"), [(20, 3), (2, 3), (3, 1), (4, 2), (7, 5), (60, 2)]
)
def test_a_list_keeps_its_promises(cohort, max_rules, max_conditions):
    rules = mine(cohort, MiningOptions(max_rules=max_rules, max_conditions=max_conditions))
    assert len(rules) >= min(max_rules - 1, 10)
    assert_promises(rules, cohort.features, cohort.truth, max_rules, max_conditions)
    assert rules.decide(cohort.features)[2].mean() >= 0.99


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([4, 12, 40, 300]), st.integers(2, 20))
@example(seed=4691, rows=12, max_rules=2)  # a signal, but no rule that is allowed
def test_odd_tables_keep_them_too(seed, rows, max_rules):
    table, truth = odd_table(np.random.default_rng(seed), rows)
    assert_promises(fitted(table, truth, max_rules=max_rules), table, truth, max_rules)


def odd_table(rng, rows):
    signal = rng.normal(size=rows)
    truth = signal * rng.choice([0.5, 3, 100]) + rng.logistic(size=rows) > rng.choice([0, 3])
    truth[:2] = True, False
    noisy = signal + rng.normal(size=rows)
    columns = {
        "plain": signal,
        "copy": signal,
        "huge": noisy * 1e200,
        "tiny": noisy * 1e-200,
        "narrow": 1e9 + noisy / 1e4,
        "constant": np.full(rows, 3.0),
        "empty": np.full(rows, np.nan),
        "only_when_ill": np.where(truth, 7.0, np.nan),
        "mostly_missing": np.where(rng.random(rows) < 0.8, np.nan, signal),
        "mostly_zero": np.where(noisy > 1.5, noisy, 0),
        "flag": noisy > 2,
        "few": noisy.round(),
        "many": pd.Categorical([f"c{value:.0f}" for value in noisy * 15]),
    }
    names = rng.choice(list(columns), rng.integers(1, 5), replace=False)
    return pd.DataFrame({str(name): columns[name] for name in names}), truth


def test_new_patients_get_a_calibrated_risk_and_a_supporting_rule(rules, clinic):
    new = load_patients(clinic(20_000, seed=1), rules.schema, TableOptions(), need_truth=True)
    risk, verdict, decided = rules.decide(new.features)
    # No model can do better than the formula that made the outcomes, on the values left of it.
    known = new.features.replace({"Insulin": {0: 150}}).fillna({"BMI": 31})
    ideal = known.Glucose / 18 + known.BMI / 7 + known.Insulin / 40 + (known.Smoking == "current")
    assert roc_auc_score(new.truth, risk) > roc_auc_score(new.truth, ideal) - 0.025
    for fifth in np.array_split(risk.argsort(), 5):
        assert risk[fifth].mean() == pytest.approx(new.truth[fifth].mean(), abs=0.07)
    agrees = verdict[:, None] == [rule.outcome for rule in rules]
    assert (decided & (rules.holds(new.features) & agrees).any(axis=1)).mean() >= 0.99


def test_the_order_and_names_of_columns_and_labels_change_nothing(clinic, rules):
    table = clinic().iloc[:, ::-1].rename(columns={"Glucose": "Ω [mg/dl]"})
    table["Smoking"] = table["Smoking"].str[::-1]
    other = mine(load_cohort(table, TableOptions(target="Outcome", positive=("no",))))
    assert [(rule.weight, rule.counts, not rule.outcome) for rule in other] == [
        (rule.weight, rule.counts, rule.outcome) for rule in rules
    ]


def test_a_suspect_zero_meets_no_range(cohort, rules):
    assert cohort.schema["Insulin"].zero == "suspect"
    ranges = [c for rule in rules for c in rule.conditions if c.column == "Insulin" and c.high != 0]
    assert any(condition.high for condition in ranges)
    assert all(condition.judge(0.0) is None for condition in ranges)


def test_a_zero_that_matters_is_a_condition_of_its_own(clinic):
    table = clinic().drop(columns="Outcome")
    truth = (table.Insulin == 0) ^ (np.arange(len(table)) % 10 == 0)
    assert "Insulin = 0" in [rule.when for rule in fitted(table, truth) if rule.outcome]


def test_a_sharp_cut_off_is_found_exactly():
    rng = np.random.default_rng(0)
    table = {"HbA1c": rng.normal(5.8, 0.8, 1000).round(1), "Age": rng.normal(50, 10, 1000)}
    rules = fitted(table, table["HbA1c"] >= 6.5)
    assert {rule.when for rule in rules.rules[:2]} == {"HbA1c >= 6.5", "HbA1c <= 6.4"}
    assert len(rules) <= 4


def test_an_interaction_without_main_effects_is_found():
    numbers = np.random.default_rng(0).normal(size=(3000, 6))
    truth = (numbers[:, 0] > 0) ^ (numbers[:, 1] > 0)
    model = RuleClassifier().fit(numbers[:1000], truth[:1000])
    assert model.score(numbers[1000:], truth[1000:]) > 0.95


@pytest.mark.parametrize(("rows", "columns"), [(400, 3), (2000, 8), (400, 200)])
def test_noise_yields_few_rules_or_none(rows, columns):
    rng = np.random.default_rng(columns)
    lists = [fitted(rng.normal(size=(rows, columns)), rng.random(rows) < 0.3) for _ in range(10)]
    assert max(map(len, lists)) <= 5
    assert [str(rules) for rules in lists].count(NO_RULES) >= 7


def test_columns_that_speak_only_together_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    size, difference = rng.normal(size=(2, 1500))
    table = np.column_stack([size + difference / 8, size - difference / 8])
    model = RuleClassifier().fit(table[:300], difference[:300] > 0)
    assert roc_auc_score(difference[300:] > 0, model.predict_proba(table[300:])[:, 1]) > 0.7


def test_glucose_is_found_among_120_noise_columns(pima):
    noise = np.random.default_rng(0).normal(size=(len(pima), 120))
    table = pima.features.join(pd.DataFrame(noise, pima.features.index).add_prefix("noise"))
    rules = fitted(table, pima.truth)
    used = columns_of(rules)
    risk = rules.risk(table)
    assert table.corrwith(pd.Series(risk, table.index)).idxmax() == "Glucose"
    assert len({name for name in used if name.startswith("noise")}) <= 1  # one may pass by chance


def test_pima_is_predicted_well(pima):
    parts = [split(pima, seed=seed) for seed in range(5)]
    aucs = [roc_auc_score(test.truth, mine(train).risk(test.features)) for train, test in parts]
    assert np.mean(aucs) > 0.81


def test_a_long_table_with_a_rare_outcome_is_sampled_without_bias(monkeypatch):
    monkeypatch.setattr(screening, "MAX_ROWS", 2000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40_000, 3)).round(2), columns=["a", "b", "c"])
    truth = (table.a + table.b + rng.logistic(size=len(table)) > 5).to_numpy()
    rules = fitted(table, truth)
    assert_promises(rules, table, truth)
    assert rules.risk(table).mean() == pytest.approx(truth.mean(), rel=0.15)


def test_smote_leaves_counts_and_base_rate_real(cohort, rules):
    balanced = mine(cohort, MiningOptions(balance="smote"))
    assert balanced.rules != rules.rules
    assert balanced.base_rate == cohort.truth.mean()
    assert_promises(balanced, cohort.features, cohort.truth)


@pytest.mark.parametrize("sensitivity", [0.5, 0.9, 0.99])
def test_min_sensitivity_is_met_and_no_more(cohort, sensitivity):
    rules = mine(cohort, MiningOptions(min_sensitivity=sensitivity))
    risk, verdict, _ = rules.decide(cohort.features)
    assert (
        verdict[cohort.truth].mean() >= sensitivity > (risk > rules.threshold)[cohort.truth].mean()
    )


def test_threshold_moves_the_verdict_and_not_the_rules(cohort, rules):
    strict = mine(cohort, MiningOptions(threshold=0.8))
    risk, verdict, _ = strict.decide(cohort.features)
    assert strict.rules == rules.rules
    np.testing.assert_array_equal(verdict, risk >= 0.8)


def test_one_class_is_refused(cohort):
    with pytest.raises(RuledxError, match="only one class"):
        mine(replace(cohort, truth=np.ones(len(cohort), bool)))


def test_the_search_counts_the_patients_that_the_printed_rule_holds_for(cohort, rules):
    rng = np.random.default_rng(0)
    problem = TargetedProblem(
        objective.objective_of(screening.sample_of(cohort, len(cohort), rng), 3, rng), 20
    )
    problem.fitness(rng.random((1, 3000, problem.dimension)))
    space, found = problem.objective.space, replace(rules, rules=tuple(problem.found()))
    assert len(found) > 300
    searched = space.dense(space.masks(problem.best()), len(cohort))
    np.testing.assert_array_equal(found.holds(cohort.features), searched.T)


@pytest.mark.parametrize(
    ("above", "at_most", "expected"),
    [
        (137, 146, 140),
        (141, 146, 145),
        (141, 143, 142),
        (0.28, 0.31, 0.3),
        (-3, 7, 0),
        (-2.6, -2.41, -2.5),
    ],
)
def test_bounds_are_the_roundest_numbers(above, at_most, expected):
    assert levels.roundest(above, at_most) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_bound_always_lies_between_its_readings(pair):
    low, high = sorted(pair)
    cut = levels.roundest(low, high)
    assert low < cut <= high
    assert low <= levels.upper_bound(cut, low, high) < high
