import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_curve
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import ruledx
from ruledx import RuleClassifier, RuledxError
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.evaluation.selection.apriori import AprioriSelector, outcome_rules, roc_cutoff
from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
from ruledx.evaluation.selection.selector import measured_values

SELECTORS = [AprioriSelector, GainRatioSelector]


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "noise": rng.normal(size=900),
            "glucose": rng.normal(120, 30, 900),
            "ward": rng.choice(["a", "b", "c"], 900),
            "thirst": rng.choice(["yes", "no"], 900),
        }
    )
    ill = (table["glucose"] - 120) / 15 + 2 * (table["thirst"] == "yes") + rng.logistic(
        size=900
    ) > 1
    table.loc[::17, ["glucose", "thirst"]] = None
    return table, np.where(ill, "ill", "well")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("selector", SELECTORS)
def test_passes_scikit_learns_checks(selector):
    check_estimator(selector())


@pytest.mark.parametrize("selector", SELECTORS)
def test_keeps_the_informative_columns_of_a_frame_with_text_and_missing_values(selector, patients):
    table, labels = patients
    pd.testing.assert_frame_equal(
        selector().fit_transform(table, labels), table[["glucose", "thirst"]]
    )


@pytest.mark.parametrize("selector", SELECTORS)
def test_works_before_the_rules_in_a_pipeline(selector, patients):
    pipeline = make_pipeline(selector(), RuleClassifier())
    assert cross_val_score(pipeline, *patients, cv=2, scoring="roc_auc").min() > 0.8


def test_gain_ratio_is_information_gain_over_the_columns_entropy():
    table = pd.DataFrame(
        {"same": list("aabb"), "part": list("aaab"), "each": list("abcd"), "one": 1}
    )
    of_part = -(0.75 * math.log2(0.75) + 0.25 * math.log2(0.25))
    left = 0.75 * -(2 / 3 * math.log2(2 / 3) + 1 / 3 * math.log2(1 / 3))
    scores = GainRatioSelector().fit(table, [0, 0, 1, 1]).scores_
    assert scores == pytest.approx([1, (1 - left) / of_part, 0.5, 0])


def test_binning_stops_distinct_values_from_looking_informative(patients):
    table, labels = patients
    assert GainRatioSelector(bins=None).fit(table, labels).get_support()[0]
    assert not GainRatioSelector().fit(table, labels).get_support()[0]


@pytest.mark.parametrize("sign", [1, -1])
def test_binning_keeps_a_column_that_is_nearly_all_one_value(sign):
    dose = sign * np.r_[np.zeros(95), np.arange(1, 11)]
    assert GainRatioSelector().fit(dose[:, None], dose != 0).scores_[0] == pytest.approx(1)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.25, 0.9]))
def test_apriori_finds_what_counting_every_itemset_finds(seed, support):
    cells = np.random.default_rng(seed).random((20, 5)) < 0.6
    items, ill = pd.DataFrame(cells[:, :4], columns=list("abcd")), cells[:, 4]
    expected = {}
    for names in (each for size in range(1, 5) for each in combinations("abcd", size)):
        held = items[list(names)].all(axis=1)
        if (correct := (held & ill).sum()) and correct / 20 >= support:
            expected[names] = [correct / 20, ill[held].mean(), ill[held].mean() / ill.mean()]
    found = outcome_rules(items, ill, support).set_index("items")[["support", "confidence", "lift"]]
    assert set(found.index) == set(expected)
    for names, measures in found.iterrows():
        assert list(measures) == pytest.approx(expected[names])


def test_the_cutoff_has_the_best_youden_index(patients):
    table, labels = patients
    known = table["glucose"].notna().to_numpy()
    glucose, ill = table["glucose"].to_numpy(), labels == "ill"
    alarms, caught, _ = roc_curve(ill[known], glucose[known])
    above = glucose > roc_cutoff(glucose, ill)
    assert above[known & ill].mean() - above[known & ~ill].mean() == pytest.approx(
        max(caught - alarms)
    )


def test_apriori_rules_reach_each_minimum(patients):
    rules = AprioriSelector(0.1, 0.8, 1.6).fit(*patients).rules_
    assert len(rules)
    assert (rules[["support", "confidence", "lift"]] >= [0.1, 0.8, 1.6]).all(axis=None)


def test_apriori_stays_bounded_on_many_columns_that_all_go_together():
    rng = np.random.default_rng(0)
    ill = rng.random(200) < 0.5
    table = (ill[:, None] ^ (rng.random((200, 300)) < 0.1)).astype(float)
    assert 0 < AprioriSelector().fit(table, ill).get_support().sum() <= 150


def test_apriori_is_not_taken_in_by_many_columns_of_noise():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(800, 40))
    ill = table[:, 0] + table[:, 1] + rng.normal(size=800) > 1
    kept = AprioriSelector().fit(table, ill).get_support()
    assert kept[:2].all()
    assert kept[2:].sum() <= 2  # of the 18 that there is room for


def test_a_suspect_zero_is_missing_and_the_cohort_keeps_it(patients):
    table, labels = patients
    table = table.assign(glucose=table["glucose"].fillna(0), y=labels)
    cohort = load_cohort(table, TableOptions(target="y", positive="ill"))
    assert (
        measured_values(cohort)["glucose"].isna().sum()
        == (cohort.features["glucose"] == 0).sum()
        == 53
    )


@pytest.mark.parametrize(
    ("method", "threshold", "message"),
    [
        ("gain-ratio", 0.9, "the highest is"),
        ("gain-ratio", -1, r"threshold\) must be a number from 0 to 1"),
        ("apriori", 0.1, "--select gain-ratio"),
        ("lasso", None, "none, apriori or gain-ratio"),
    ],
)
def test_a_selection_that_cannot_work_says_why(patients, method, threshold, message):
    table, labels = patients
    options = {"target": "y", "positive": "ill", "select": method, "select_threshold": threshold}
    with pytest.raises(RuledxError, match=message):
        ruledx.run(table.assign(y=labels), **options)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (GainRatioSelector(-1), "^threshold must be a number from 0 to 1; got -1"),
        (AprioriSelector(max_length=0), "^max_length must be a whole number from 1 to 16; got 0"),
    ],
)
def test_a_selector_names_its_bad_parameter(patients, selector, message):
    with pytest.raises(RuledxError, match=message):
        selector.fit(*patients)
