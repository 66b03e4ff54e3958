import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ruledx
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.evaluation import models
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.statistics import MEASURES, corrected_test, differences, holm, measure
from ruledx.jobs.options import MODELS
from ruledx.jobs.split import repeated_splits
from tests.mock_server import MockServer

TABLES = ("summary.csv", "scores.csv", "differences.csv", "features.csv", "rules.csv")


def made_up(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "glucose": rng.normal(120, 30, rows).round(1),
            "<b>noise</b>": rng.normal(size=rows).round(2),
            "thirst": rng.choice(["yes", "no"], rows),
            "=ward": rng.choice(["a", "b", "c"], rows),
        }
    )
    odds = (table["glucose"] - 120) / 12 + 2 * (table["thirst"] == "yes") - 1.7
    table["ill"] = (odds + rng.logistic(size=rows) > 0).astype(int)
    table.loc[::23, ["glucose", "thirst"]] = None
    return table


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "patients.csv"
    made_up().to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def every_model(data):
    return [data, "--target", "ill", "--splits", 2, "--select", "none,apriori"]


@pytest.fixture(scope="module")
def alone(ruledx_command, every_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    return out, ruledx_command("benchmark", *every_model, "--jobs", 1, "--out", out)


def assert_same_tables(first, second):
    for name in TABLES:
        assert (first / name).read_text() == (second / name).read_text(), name


def test_every_model_learns_and_is_summarised(alone):
    out, printed = alone
    summary, scores = pd.read_csv(out / "summary.csv"), pd.read_csv(out / "scores.csv")
    assert list(summary["model"]) == [*MODELS] * 2
    assert summary["auc"].min() > 0.75
    kappas = scores.query("model == 'knn' and selector == 'apriori'")["kappa"]
    row = summary.query("model == 'knn' and selector == 'apriori'").iloc[0]
    assert (row["kappa"], row["kappa_sd"]) == pytest.approx((kappas.mean(), kappas.std()))
    assert all(title in printed for title in [*MODELS.values(), "Kappa", "No language model"])


def test_differences_are_paired_by_split(alone):
    scores = (
        pd.read_csv(alone[0] / "scores.csv").set_index(["selector", "model", "split"]).sort_index()
    )
    table = pd.read_csv(alone[0] / "differences.csv")
    assert len(table) == (2 * 8 + 9) * len(MEASURES)
    unseen = 0.5 / made_up()["ill"].value_counts().min() ** 2
    for row in table.query("metric == 'auc'").itertuples():
        paired = (
            scores["auc"][row.selector, row.model]
            - scores["auc"][row.versus_selector, row.versus_model]
        )
        expected = corrected_test(paired.to_numpy(), 0.2, unseen=unseen)
        assert (row.difference, row.low, row.high, row.p) == pytest.approx(expected, nan_ok=True)
        joint = corrected_test(paired.to_numpy(), 0.2, unseen=unseen, comparisons=2 * 25)[1:3]
        assert (row.joint_low, row.joint_high) == pytest.approx(joint, nan_ok=True)


def test_stability_names_the_features_and_rules_that_recur(alone):
    features = pd.read_csv(alone[0] / "features.csv").set_index(["selector", "feature"])
    assert list(features.loc["apriori", "glucose"]) == [1, 1]
    assert list(features.loc["apriori", "'=ward"]) == [0, 0]
    rules = pd.read_csv(alone[0] / "rules.csv")
    assert rules[rules["features"].str.contains("glucose")]["share"].max() == 1


def test_the_page_has_plots_and_keeps_names_as_text(alone):
    page = (alone[0] / "report.html").read_text()
    assert page.count("<img") == len(list((alone[0] / "plots").glob("*.svg"))) == 5
    assert "&lt;b&gt;noise" in page
    assert "<b>noise" not in page


def test_two_workers_give_the_same_results_as_one(ruledx_command, every_model, alone, tmp_path):
    ruledx_command("benchmark", *every_model, "--jobs", 2, "--out", tmp_path)
    assert_same_tables(alone[0], tmp_path)


def test_a_dask_cluster_gives_the_same_results(ruledx_command, every_model, alone, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        ruledx_command(
            "benchmark", *every_model, "--dask", cluster.scheduler_address, "--out", tmp_path
        )
        assert cluster.scheduler.n_tasks >= 2
    assert_same_tables(alone[0], tmp_path)


def test_the_test_allows_for_overlap():
    paired = np.array([0.01, 0.03, 0.02, 0.05, -0.01])
    error = math.sqrt((1 / 5 + 2 * 25 / 75) * 0.0005)
    mean, low, high, p = corrected_test(paired, 0.25)
    assert (mean, low, high) == pytest.approx(
        (0.02, 0.02 - 2.776445 * error, 0.02 + 2.776445 * error)
    )
    assert p == pytest.approx(2 * stats.t.sf(0.02 / error, 4))
    assert p > stats.ttest_1samp(paired, 0).pvalue
    for same in 0, 0.1:
        found = corrected_test(np.full(5, same), 0.25)
        assert found == pytest.approx((same, math.nan, math.nan, math.nan), nan_ok=True)


def test_models_that_learn_noise_from_overlapping_splits_seldom_differ():
    def scores():
        for model, values in enumerate(rng.normal(size=(2, 100, 3))):
            for split, tested in enumerate(splits):
                ill, well = (values[~tested & side].mean(axis=0) for side in (truth, ~truth))
                found = Predictions.at_threshold(values[tested] @ (ill - well), 0)
                row = {"split": split, "selector": "none", "model": str(model)}
                yield row | measure(truth[tested], found)

    rng, truth = np.random.default_rng(0), np.arange(100) < 50
    splits = [np.r_[rng.permutation(50), rng.permutation(50)] < 10 for _ in range(10)]
    table = pd.concat(differences(pd.DataFrame(scores()), 0.2, 50).head(2) for _ in range(150))
    claims = (table["joint_low"] > 0) | (table["joint_high"] < 0)
    assert claims.to_numpy().reshape(-1, 2).any(axis=1).mean() <= 0.06


def test_a_real_difference_is_found_and_the_words_follow_the_joint_interval(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2)).round(2), columns=["a", "b"])
    table["ill"] = (table["a"] * table["b"] > 0).astype(int)
    models = "logistic,svm-linear,knn"
    ruledx.benchmark(table, target="ill", models=models, select="none", jobs=1, out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    said = re.findall(r"\((\S+),\s(\S+)\)(?:<[^>]*>|\s)+(better|worse|within noise)", page)
    assert [words for *_, words in said] == ["within noise"] * 2 + ["better"] * 2
    assert [float(low) > 0 for low, *_ in said] == [False, False, True, True]
    assert "all 4 comparisons" in page
    assert page.index("Highest mean AUC: KNN") < page.index("KNN did better") < page.index("seed 0")


def test_holm_steps_down():
    adjusted = holm(pd.Series([0.04, math.nan, 0.01, 0.03, 0.6]))
    assert list(adjusted) == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.6], nan_ok=True)


@pytest.mark.parametrize("design", [{"rounds": 3}, {"fold_count": 3, "rounds": 2}])
def test_copies_stay_on_one_side(design):
    cohort = load_cohort(
        pd.concat([made_up(80)] * 2, ignore_index=True), TableOptions(target="ill")
    )
    tested = []
    for train, test, _ in repeated_splits(cohort, seed=0, **design):
        assert train.features.merge(test.features).empty
        tested += list(test.features.index)
    if "fold_count" in design:
        assert sorted(tested) == sorted([*cohort.features.index] * 2)


def test_selection_inside_the_split_finds_nothing_in_noise(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(100, 300)).round(2)).assign(ill=[0, 1] * 50)
    result = ruledx.benchmark(
        noise,
        target="ill",
        models="logistic",
        select="gain-ratio",
        select_threshold=0.03,
        folds=4,
        jobs=1,
        out=tmp_path,
    )
    assert result.scores["features"].min() > 5
    assert result.summary["auc"].item() < 0.65


def test_a_selector_that_keeps_nothing_scores_as_chance_and_says_so(data, tmp_path):
    result = ruledx.benchmark(
        data,
        target="ill",
        select="gain-ratio",
        select_threshold=0.9,
        splits=2,
        jobs=1,
        out=tmp_path,
    )
    assert (result.summary[["auc", "balanced_accuracy"]] == 0.5).all(axis=None)
    assert "kept no feature in 2 of 2 splits" in result.notes[-1]


def test_a_costly_model_learns_from_a_sample_and_says_so(data, tmp_path, monkeypatch):
    sizes, estimator = [], models.estimator
    monkeypatch.setitem(models.MOST_ROWS, "svm-rbf", 60)
    monkeypatch.setattr(models, "estimator", lambda *a: sizes.append(a[1]) or estimator(*a))
    result = ruledx.benchmark(
        data, target="ill", models="svm-rbf,logistic", select="none", splits=2, jobs=1, out=tmp_path
    )
    assert sizes == [60, 192] * 2
    assert "SVM, RBF: 60" in result.notes[-1]


@pytest.mark.parametrize("point", [{"min_sensitivity": 0.98}, {"threshold": 0.05}])
def test_an_operating_point_moves_every_model(data, alone, tmp_path, point):
    result = ruledx.benchmark(
        data,
        target="ill",
        models="svm-rbf,knn",
        select="none",
        splits=2,
        jobs=1,
        balance="smote",
        out=tmp_path,
        **point,
    )
    usual = pd.read_csv(alone[0] / "summary.csv").query("selector == 'none'").set_index("model")
    moved = result.summary.set_index("model")["sensitivity"]
    assert (moved > usual["sensitivity"][moved.index]).all()


def test_the_agent_is_planned_limited_resumed_and_never_asked_twice(ruledx_command, data, tmp_path):
    out = tmp_path / "out"
    with MockServer() as server:
        command = ["benchmark", data, "--target", "ill", "--models", "logistic", "--splits", 2]
        command += ["--select", "none,apriori,gain-ratio", "--limit", 10, "--votes", 1]
        # At this threshold gain ratio keeps every feature, so its questions are not new.
        command += ["--select-threshold", 0, "--jobs", 1]
        command += ["--out", out, *server.options]
        planned = ruledx_command(*command, "--dry-run")
        assert (server.count, out.exists()) == (0, False)
        ruledx_command(*command, "--max-requests", 7, fails=True)
        assert server.count == 7
        assert "Agent − Rules alone" in ruledx_command(*command)
        sent = server.count
        ruledx_command(*command)
        # One patient lacks the only value that Apriori selects, and is not asked about.
        assert server.count == sent == 39
    assert "39, and more" in planned
    assert json.loads((out / "run.json").read_text())["usage"]["requests"] == 39
    # The scripted model sides with the heavier rules, so its verdicts are theirs.
    scores = pd.read_csv(out / "scores.csv").set_index(["model", "selector", "split"]).sort_index()
    sure = scores.loc["rules", "undecided"] == 0
    assert sure.any()
    assert scores.loc["agent", "accuracy"][sure].equals(scores.loc["rules", "accuracy"][sure])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "xgboost"], "--models takes rules, lightgbm"),
        (["--models", "agent"], "--model names a language model"),
        (["--splits", 1], "--splits must be a whole number from 2"),
        (["--folds", 5, "--splits", 5], "one or the other"),
        (["--repeats", 2], "Give --folds"),
        (["--select", "none", "--min-lift", 2], "without --select apriori"),
        (["--jobs", 0], "--jobs must be"),
    ],
)
def test_bad_settings_get_one_message(ruledx_command, data, tmp_path, options, message):
    out = tmp_path / "out"
    assert message in ruledx_command(
        "benchmark", data, "--target", "ill", *options, "--out", out, fails=True
    )
    assert not out.exists()


def test_another_benchmark_is_not_overwritten(ruledx_command, every_model, alone):
    printed = ruledx_command("benchmark", *every_model, "--seed", 1, "--out", alone[0], fails=True)
    assert "holds a different run" in printed
