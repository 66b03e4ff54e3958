from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from ruledx.evaluation.curves import curves
from ruledx.evaluation.metrics import METRICS, difference, score
from ruledx.evaluation.predictions import Predictions


def said(calls):
    """From text such as "110?": positive, positive, negative, undecided."""
    calls = np.array(list(calls))
    return Predictions(
        np.select([calls == "1", calls == "0"], [1, 0], 0.5), calls == "1", calls != "?"
    )


def truth_of(labels):
    return said(labels).verdict


def test_an_undecided_patient_stays_in_the_denominators_and_is_never_right():
    found = score(truth_of("111100000"), said("110?0001?"))
    assert found["sensitivity"] == 2 / 4
    assert found["specificity"] == 3 / 5
    assert found["balanced_accuracy"] == (2 / 4 + 3 / 5) / 2
    assert found["precision"] == 2 / 3
    assert found["f1"] == 4 / 7
    assert found["accuracy"] == 5 / 9
    assert found.undecided == 2
    assert sum(dict(found.confusion).values()) == 9


def test_auc_comes_from_scores_and_not_from_verdicts():
    found = score(truth_of("0011"), Predictions.at_threshold(np.array([0.1, 0.2, 0.3, 0.9]), 0.5))
    assert (found["auc"], found["balanced_accuracy"]) == (1, 0.75)
    assert found.intervals["auc"][0] < 0.5


def test_one_class_gives_no_auc_rather_than_an_error():
    found = score(truth_of("000"), said("001"))
    assert [found["auc"], found["sensitivity"], found["specificity"]] == [None, None, 2 / 3]
    assert difference(truth_of("000"), said("001"), said("000"))["auc"] is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=40))
def test_metrics_match_scikit_learn_and_lie_in_their_intervals(rows):
    truth, votes = map(np.array, zip(*rows, (True, 4), (False, 1), strict=True))
    predictions = Predictions.at_threshold(votes / 5, 0.5)
    found = score(truth, predictions)
    assert found["auc"] == pytest.approx(reference.roc_auc_score(truth, votes))
    assert found["f1"] == pytest.approx(reference.f1_score(truth, predictions.verdict))
    assert found["kappa"] == pytest.approx(reference.cohen_kappa_score(truth, predictions.verdict))
    for name in METRICS:
        low, high = found.intervals[name]
        assert -1e-12 <= low <= found[name] + 1e-12
        assert found[name] - 1e-12 <= high <= 1 + 1e-12


def simulated(rng, patients):
    truth = rng.random(patients) < 0.35
    return truth, *(
        Predictions.at_threshold(truth + rng.normal(size=patients), 0.4) for _ in range(2)
    )


def test_intervals_cover_the_true_values_about_95_times_in_100():
    rng = np.random.default_rng(0)
    true = score(*simulated(rng, 500_000)[:2])
    found = [score(*simulated(rng, 154)[:2]).intervals for _ in range(400)]
    for name in METRICS:
        covered = np.mean([each[name][0] <= true[name] <= each[name][1] for each in found])
        assert 0.92 <= covered <= 0.98, name


def test_equally_good_models_seldom_look_different():
    rng = np.random.default_rng(0)
    differences = [difference(*simulated(rng, 154)) for _ in range(200)]
    for name in METRICS:
        assert np.mean([paired[name].within_noise for paired in differences]) >= 0.91, name


@pytest.mark.parametrize(("repeats", "within_noise"), [(1, True), (30, False)])
def test_17_against_16_of_20_is_noise_until_there_are_many_more_patients(repeats, within_noise):
    truth = truth_of(("1" * 10 + "0" * 10) * repeats)
    better, worse = (said(("0" * n + "1" * (10 - n) + "0" * 10) * repeats) for n in (3, 4))
    paired = difference(truth, better, worse)["accuracy"]
    assert paired.difference == pytest.approx(0.05)
    assert paired.within_noise is within_noise


def test_copies_of_a_patient_do_not_narrow_an_interval():
    once = score(truth_of("111000"), said("110001"))
    copied = score(truth_of("111000" * 5), said("110001" * 5), np.tile(np.arange(6), 5))
    assert copied.intervals["accuracy"] == pytest.approx(once.intervals["accuracy"])


def test_a_share_has_the_exact_interval():
    found = score(truth_of("1" * 10), said("1111111110")).intervals["sensitivity"]
    assert found == pytest.approx(stats.binomtest(9, 10).proportion_ci())


@pytest.mark.parametrize("area", [0.5, 0.85, 0.97])
@pytest.mark.parametrize("votes", [False, True])
def test_auc_intervals_cover_with_ten_positives(area, votes):
    def models(truth):
        noise = rng.normal(size=len(truth))
        for shift in (2**0.5 * stats.norm.ppf(area), 0.8 * 2**0.5 * stats.norm.ppf(area)):
            scores = shift * truth + noise
            yield Predictions.at_threshold(1.0 * (scores > 1) if votes else scores, 1)

    rng, truth = np.random.default_rng(0), np.arange(200) < 10
    everyone = np.tile(truth, 500)
    one, other = (score(everyone, each).auc for each in models(everyone))
    pairs = [list(models(truth)) for _ in range(300)]
    alone = [score(truth, first).intervals["auc"] for first, _ in pairs]
    paired = [difference(truth, *pair)["auc"].interval for pair in pairs]
    for true, intervals in (one, alone), (one - other, paired):
        assert np.mean([low <= true <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize(("positives", "negatives"), [(2, 4), (2, 198), (10, 20)])
def test_noise_is_seldom_better_or_worse_than_a_constant(positives, negatives):
    rng, truth = np.random.default_rng(0), np.arange(positives + negatives) < positives
    constant = Predictions.at_threshold(np.zeros(len(truth)), 0.5)
    noise = (Predictions.at_threshold(rng.random(len(truth)), 0.5) for _ in range(300))
    found = [difference(truth, constant, each) for each in noise]
    for name in "auc", "balanced_accuracy":
        assert np.mean([not each[name].within_noise for each in found]) <= 0.06


def test_ten_comparisons_seldom_hold_a_false_claim_and_still_find_a_real_one():
    def any_claim(signals):
        models = [Predictions.at_threshold(s * truth + rng.normal(size=300), 0.5) for s in signals]
        found = (difference(truth, *pair, comparisons=10) for pair in combinations(models, 2))
        return any(not each["balanced_accuracy"].within_noise for each in found)

    rng, truth = np.random.default_rng(0), np.arange(300) < 100
    assert np.mean([any_claim([1] * 5) for _ in range(200)]) <= 0.06
    assert np.mean([any_claim([1, 1, 1, 1, 0]) for _ in range(30)]) >= 0.9


def test_a_few_patients_with_many_rows_count_as_few_among_many_others():
    groups = np.r_[np.repeat(np.arange(3), 10), np.arange(3, 1003)]
    truth = groups < 3
    right, blind = (Predictions.at_threshold(1.0 * truth, at) for at in (0.5, 2))
    assert score(truth, right, groups).intervals["sensitivity"][0] < 0.3
    assert difference(truth, right, blind, groups)["sensitivity"].within_noise


def test_calibration_slope_and_net_benefit():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=50_000)
    truth = rng.random(50_000) < 1 / (1 + np.exp(-log_odds))
    overconfident = 1 / (1 + np.exp(-2 * log_odds))
    found = curves(truth, overconfident, is_risk=True)
    assert found.calibration.slope == pytest.approx(0.5, abs=0.02)
    treated = overconfident >= 0.2
    benefit = (treated & truth).mean() - (treated & ~truth).mean() * 0.2 / 0.8
    at = found.decision.threshold.index(0.2)
    assert found.decision.net_benefit[at] == pytest.approx(benefit, abs=1e-4)


@pytest.mark.parametrize(("patients", "decimals"), [(2, 9), (9, 0), (60, 1), (250, 2), (250, 9)])
def test_the_curves_are_those_of_scikit_learn(patients, decimals):
    truth = np.arange(patients) % 3 == 0
    risk = expit(np.random.default_rng(0).normal(truth)).round(decimals)
    found = curves(truth, risk, is_risk=True)
    false_rate, true_rate, _ = reference.roc_curve(truth, risk)
    assert found.roc.false_positive_rate == false_rate.round(4).tolist()
    assert found.roc.true_positive_rate == true_rate.round(4).tolist()
    bins = max(patients // 25, 2)
    observed, predicted = calibration_curve(truth, risk, n_bins=bins, strategy="quantile")
    assert found.calibration.observed == observed.round(4).tolist()
    assert found.calibration.predicted == predicted.round(4).tolist()


@pytest.mark.parametrize(("centre", "spread", "slope"), [(0, 1, 1), (-5, 0.05, 0), (0, 4, 3)])
def test_the_calibration_slope_has_the_greatest_likelihood(centre, spread, slope):
    """The second case is a rare outcome with narrow risks, where a solver can stop early."""
    random = np.random.default_rng(0)
    risk = expit(centre + (deviation := random.normal(0, spread, 5000)))
    truth = random.random(5000) < expit(centre + slope * deviation)
    exact = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    expected = exact.fit(logit(risk)[:, None], truth).coef_[0, 0]
    assert curves(truth, risk, is_risk=True).calibration.slope == pytest.approx(expected, rel=1e-6)


def test_the_interval_of_auc_narrows_with_a_persons_different_rows_and_not_with_copies():
    random, person = np.random.default_rng(0), np.arange(100).repeat(5)
    truth = person % 3 == 0

    def width(scores, truth, groups):
        predictions = Predictions(scores, scores > 0, np.ones(len(truth), bool))
        return np.ptp(score(truth, predictions, groups).intervals["auc"])

    scores = truth + random.normal(size=500)
    once = width(scores[::5], truth[::5], None)
    assert width(scores[::5].repeat(5), truth, person) == pytest.approx(once, rel=0.02)
    assert width(scores, truth, person) < 0.7 * once
