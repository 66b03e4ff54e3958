import itertools
from dataclasses import replace

import niaarm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ruledx import RuleClassifier
from ruledx.data.load import load_cohort, load_patients
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.points import as_points
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet, expit
from ruledx.rules.search import LIKE_CHANCE
from ruledx.rules.targeted import levels, screening
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.interactions import InteractionProblem


def fitted(table, truth, **options):
    return RuleClassifier(**options).fit(pd.DataFrame(table), truth).rules_


def columns_of(rules):
    return [condition.column for rule in rules for condition in rule.conditions]


def effects(rules, features):
    """What each column, or each combination of columns, adds for each patient."""
    added = rules.holds(features) * [rule.signed_weight for rule in rules]
    return pd.DataFrame(added.T).groupby([" ".join(rule.columns) for rule in rules]).sum().T


def assert_promises(rules, features, truth, max_rules=20, max_conditions=3):
    assert len(rules) <= max_rules
    holds = rules.holds(features)
    measured = features.notna()
    for column in rules.schema.columns:
        neutral = set(column.set_apart).difference(column.predictive or ())
        measured[column.name] &= ~features[column.name].isin(neutral)
    for rule, held in zip(rules, holds.T, strict=True):
        assert 1 <= len(rule.conditions) <= max_conditions
        assert rule.weight > 0
        assert rule.weight == round(rule.weight, 2)
        assert (rule.counts.held, rule.counts.rows) == (held.sum(), len(truth))
        assert rule.counts.correct == (truth[held] == rule.outcome).sum()
        judged = measured[list(rule.columns)].all(axis=1).to_numpy()
        assert rule.counts.confidence > (truth[judged] == rule.outcome).mean()
        assert not held.all()
        assert not any(each.missing for each in rule.conditions)
    groups = [columns for columns, _ in itertools.groupby(rule.columns for rule in rules)]
    assert len(groups) == len(set(groups))
    for columns in groups:
        if len(columns) == 1:
            assert holds[:, [rule.columns == columns for rule in rules]].sum(axis=1).max() == 1


@pytest.mark.parametrize(
    ("max_rules", "max_conditions"), [(20, 3), (2, 3), (3, 1), (4, 2), (7, 5), (60, 2)]
)
def test_a_list_keeps_its_promises(cohort, max_rules, max_conditions):
    rules = mine(cohort, MiningOptions(max_rules=max_rules, max_conditions=max_conditions))
    assert len(rules) >= min(max_rules - 1, 10)
    assert_promises(rules, cohort.features, cohort.truth, max_rules, max_conditions)
    assert rules.holds(cohort.features).any(axis=1).mean() >= 0.995


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([4, 12, 40, 300]), st.integers(2, 20))
def test_odd_tables_keep_them_too(seed, rows, max_rules):
    table, truth = odd_table(np.random.default_rng(seed), rows)
    for points in (False, True):
        rules = fitted(table, truth, max_rules=max_rules, points=points)
        assert_promises(rules, table, truth, max_rules)
    assert len(fitted(table, truth, max_rules=max_rules, missing_rules=True)) <= max_rules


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


def test_the_list_goes_by_column_with_the_strongest_first(cohort, rules):
    strength = effects(rules, cohort.features).abs().mean().sort_values(ascending=False)
    assert list(dict.fromkeys(columns_of(rules))) == list(strength.index)
    assert strength.index[0] == "Glucose"


def test_weights_rise_steadily_between_round_cut_offs(rules):
    for name, stride in [("Glucose", 5), ("Insulin", 10), ("BMI", 1)]:
        bands = [rule for rule in rules if rule.columns == (name,)]
        weights = [rule.signed_weight for rule in bands]
        assert weights == sorted(weights)
        assert weights[0] < 0 < weights[-1]
        bounds = [
            each for rule in bands for each in (rule.conditions[0].low, rule.conditions[0].high)
        ]
        assert all(bound % stride == 0 for bound in bounds if bound is not None)


def test_no_reading_falls_between_two_bands(rules):
    bands = [rule.conditions[0] for rule in rules if rule.columns == ("Glucose",)]
    cut = bands[0].high
    assert (str(bands[0]), bands[1].low) == (f"Glucose < {cut:g}", cut)
    for value, met in [(cut - 1e-9, 0), (cut, 1)]:
        assert [at for at, band in enumerate(bands) if band.judge(value)] == [met]


def test_an_effect_that_plainly_turns_is_kept():
    rng = np.random.default_rng(0)
    sodium = rng.normal(140, 5, 3000).round()
    rules = fitted({"sodium": sodium}, rng.logistic(size=3000) < ((sodium - 140) / 5) ** 2 - 2)
    low, middle, high = rules.risk(pd.DataFrame({"sodium": [128, 140, 152]}))
    assert middle < 0.2 < 0.7 < min(low, high)
    assert len(fitted({"sodium": sodium}, abs(sodium - 140) > 5, max_rules=3)) == 3


def test_categories_with_the_same_risk_share_a_rule():
    rng = np.random.default_rng(0)
    group = rng.choice(list("abcdef"), 600)
    rules = fitted(
        {"group": group}, rng.random(600) < np.where(np.isin(group, ["b", "e"]), 0.8, 0.2)
    )
    assert {(rule.when, rule.outcome) for rule in rules} == {
        ("group in {b, e}", True),
        ("group in {a, c, d, f}", False),
    }


def test_the_seed_does_not_move_the_list_and_other_patients_hardly_do(cohort, rules, clinic):
    assert all(mine(cohort, seed=seed).rules == rules.rules for seed in (1, 2))
    one, other = (
        {(c.column, c.low) for rule in each for c in rule.conditions}
        | {(c.column, c.high) for rule in each for c in rule.conditions}
        for each in (mine(split(cohort, seed=seed)[0]) for seed in (1, 2))
    )
    assert 2 * len(one & other) / (len(one) + len(other)) > 0.65


@pytest.mark.parametrize(("unmeasured", "shares"), [(0.0, (0.6, 0.6)), (np.nan, (0.9, 0.3))])
def test_a_blank_and_a_zero_with_no_plain_effect_are_neutral(clinic, unmeasured, shares):
    table = clinic(2000)
    truth, rng = (table.pop("Outcome") == "yes").to_numpy(), np.random.default_rng(0)
    tested = rng.random(len(table)) < np.where(truth, *shares)
    table["Insulin"] = np.where(tested & (table.Insulin > 0), table.Insulin, unmeasured)
    rules = fitted(table, truth)
    assert rules.schema["Insulin"].zero == ("suspect" if unmeasured == 0 else "real")
    insulin, measured = effects(rules, table)["Insulin"], table.Insulin > 0
    assert (insulin[~measured] == 0).all()
    assert insulin[measured].min() < 0 < insulin[measured].max()
    assert abs(insulin[measured].mean()) < 0.25
    risk, _, decided = rules.decide(table[:1].assign(**dict.fromkeys(table, np.nan)))
    assert (risk.item(), decided.item()) == (rules.base_rate, False)
    if unmeasured != 0:
        allowed = fitted(table, truth, missing_rules=True)
        assert ("Insulin is missing", False) in [(rule.when, rule.outcome) for rule in allowed]


@pytest.mark.parametrize("tick", ["x", "yes", 1])
def test_a_box_that_is_ticked_or_blank_is_an_answer(tick):
    ticked = np.arange(400) % 3 == 0
    table = pd.DataFrame({"smoker": [tick if each else None for each in ticked]})
    risk = fitted(table, ticked ^ (np.arange(400) % 10 == 0)).risk(table)
    assert risk[~ticked].max() < 0.2 < 0.8 < risk[ticked].min()


def test_a_sharp_cut_off_is_found_exactly():
    rng = np.random.default_rng(0)
    table = {"HbA1c": rng.normal(5.8, 0.8, 1000).round(1), "Age": rng.normal(50, 10, 1000)}
    rules = fitted(table, table["HbA1c"] >= 6.5)
    assert [rule.when for rule in rules] == ["HbA1c < 6.5", "HbA1c >= 6.5"]


COMBINATIONS = {
    "xor": (lambda a, b, _: a ^ b, 2),
    "three-way xor": (lambda a, b, c: a ^ b ^ c, 3),
    "all three": (lambda a, b, c: a & b & ~c, 3),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("flags", [False, True])
@pytest.mark.parametrize("name", COMBINATIONS)
def test_a_combination_among_a_dozen_columns_is_found(name, flags, seed):
    (combine, size), rng = COMBINATIONS[name], np.random.default_rng(seed)
    numbers = rng.normal(100, 15, (4000, 12)).round(1)
    holds = combine(*(numbers[:, [3, 7, 10]] >= 100).T)
    truth = rng.random(4000) < np.where(holds, 0.85, 0.15)
    table = pd.DataFrame(numbers >= 100 if flags else numbers).add_prefix("x")
    rules = fitted(table[:2000], truth[:2000], random_state=seed)
    assert {frozenset(rule.columns) for rule in rules if len(rule.columns) > 1} == {
        frozenset(["x3", "x7", "x10"][:size])
    }
    assert len(rules[0].columns) == size
    ideal = roc_auc_score(truth[2000:], holds[2000:])
    assert roc_auc_score(truth[2000:], rules.risk(table[2000:])) > ideal - 0.02
    assert max(len(r.columns) for r in fitted(table, truth, max_conditions=size - 1)) < size


def test_effects_that_only_add_up_get_no_combination(clinic):
    table = clinic(20_000)
    rules = fitted(table.drop(columns="Outcome"), table["Outcome"])
    assert {len(rule.conditions) for rule in rules} == {1}


@pytest.mark.parametrize(("rows", "columns"), [(30, 5), (400, 3), (2000, 8), (400, 100)])
def test_noise_gives_a_cautious_list_that_says_so(rows, columns, tmp_path):
    rng, flagged = np.random.default_rng(columns), []
    for _ in range(20):
        table, truth = rng.normal(size=(rows, columns)), np.arange(rows) < 0.3 * rows
        model = RuleClassifier().fit(table, truth)
        if not model.rules_.search.beats_chance:
            flagged.append(rules := model.rules_)
            assert len(rules)
            assert str(rules).endswith(LIKE_CHANCE)
            assert abs(model.predict_proba(table)[:, 1] - 0.3).max() < 0.15
    assert len(flagged) >= 18
    rules.save(tmp_path / "rules.json")
    assert RuleSet.load(tmp_path).search.caveat == LIKE_CHANCE


def test_a_clear_signal_has_no_caveat(rules):
    assert (rules.search.beats_chance, rules.search.caveat) == (True, "")


def test_fifty_patients_rank_others_nearly_as_well_as_ridge_regression(clinic):
    table = clinic(3000).drop(columns=["Smoking", "Insulin"]).dropna()
    truth, gains = (table.pop("Outcome") == "yes").to_numpy(), []
    for start in range(0, 1500, 50):
        rows = slice(start, start + 50)
        models = RuleClassifier(), make_pipeline(StandardScaler(), LogisticRegression())
        risks = (m.fit(table[rows], truth[rows]).predict_proba(table[1500:])[:, 1] for m in models)
        gains.append(np.subtract(*(roc_auc_score(truth[1500:], risk) for risk in risks)))
    assert np.mean(gains) > -0.02


@pytest.mark.parametrize("max_rules", [3, 10, 20])
def test_points_are_the_model(cohort, max_rules, tmp_path):
    rules = mine(cohort, MiningOptions(points=True, max_rules=max_rules))
    assert_promises(rules, cohort.features, cohort.truth, max_rules)
    assert all(type(rule.points) is int and 1 <= rule.points <= 10 for rule in rules)
    totals = rules.holds(cohort.features) @ [rule.signed_points for rule in rules]
    risk, verdict, decided = rules.decide(cohort.features)
    np.testing.assert_allclose(risk, expit(rules.intercept + rules.point_weight * totals))
    np.testing.assert_array_equal(verdict, risk >= rules.threshold)
    assert decided.all()
    assert (totals == 0).any()
    assert risk.mean() == pytest.approx(rules.base_rate, abs=0.005)
    exact = mine(cohort, MiningOptions(max_rules=max_rules)).risk(cohort.features)
    assert roc_auc_score(cohort.truth, risk) > roc_auc_score(cohort.truth, exact) - 0.005
    assert rules.to_frame()["points"].tolist() == [rule.points for rule in rules]
    rules.save(tmp_path / "rules.json")
    assert RuleSet.load(tmp_path) == rules


def test_points_that_disagree_with_the_weights_are_refused(cohort, tmp_path):
    rules = mine(cohort, MiningOptions(points=True))
    edited = replace(rules[1], points=rules[1].points + 1)
    replace(rules, rules=(rules[0], edited, *rules.rules[2:])).save(tmp_path / "rules.json")
    with pytest.raises(RuledxError, match=r'"weight" of R2 must be [\d.]+ times its "points"'):
        RuleSet.load(tmp_path)


def test_bands_that_get_the_same_points_become_one(cohort):
    bands = [(None, 100, -2.0), (100, 120, 1.0), (120, 140, 1.01), (160, None, 1.0)]
    rules = [
        Rule(
            "",
            (Condition("Glucose", low, high, excludes_high=bool(high)),),
            weight > 0,
            abs(weight),
        )
        for low, high, weight in bands
    ]
    assert [(r.id, r.when, r.signed_points) for r in as_points(rules, cohort, MiningOptions())] == [
        ("R1", "Glucose < 100", -2),
        ("R2", "100 <= Glucose < 140", 1),
        ("R3", "Glucose >= 160", 1),
    ]


@pytest.mark.parametrize("option", ["points", "missing_rules"])
def test_the_papers_miner_refuses_the_default_miners_options(option):
    with pytest.raises(RuledxError, match="for the default miner"):
        MiningOptions(miner="paper", **{option: True})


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


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize("sensitivity", [0.5, 0.9, 0.99])
def test_min_sensitivity_is_met_and_no_more(cohort, sensitivity, points):
    rules = mine(cohort, MiningOptions(min_sensitivity=sensitivity, points=points))
    risk, verdict, _ = rules.decide(cohort.features)
    stricter = verdict & (risk > risk[verdict].min())
    assert verdict[cohort.truth].mean() >= sensitivity > stricter[cohort.truth].mean()


def test_threshold_moves_the_verdict_and_not_the_rules(cohort, rules):
    strict = mine(cohort, MiningOptions(threshold=0.8))
    risk, verdict, _ = strict.decide(cohort.features)
    assert strict.rules == rules.rules
    np.testing.assert_array_equal(verdict, risk >= 0.8)


def test_one_class_is_refused(cohort):
    with pytest.raises(RuledxError, match="only one class"):
        mine(replace(cohort, truth=np.ones(len(cohort), bool)))


def test_the_search_and_niaarm_count_the_patients_that_a_printed_rule_holds_for(cohort, rules):
    bases = screening.screen(screening.sample_of(cohort, len(cohort)), missing=False)[0]
    model = AdditiveModel(bases, cohort.truth)
    problem = InteractionProblem(cohort, [basis.levels for basis in bases], model, 3)
    problem.fitness(np.random.default_rng(0).random((1, 300, problem.dimension)))
    assert isinstance(problem, niaarm.NiaARM)
    found = replace(rules, rules=tuple(problem.found()))
    assert len(found) > 150
    held = found.holds(cohort.features)
    assert problem.rules.get("antecedent_count").tolist() == held.sum(axis=0).tolist()
    (best, *_) = problem.interactions(problem.best()[0])
    np.testing.assert_array_equal(held[:, 0], best.held)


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
