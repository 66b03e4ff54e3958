"""What a reviewer asks for: Table 1, predictive values, and calibration, also by subgroup."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import ruledx
from ruledx.evaluation.calibration import fit
from ruledx.evaluation.metrics import Score, score
from ruledx.evaluation.predictions import Predictions
from tests.report import clinic


def table_of(run, name):
    return pd.read_csv(run.path / "tables" / f"{name}.csv", dtype=str, keep_default_na=False)


def table_1(run):
    table = table_of(run, "table-1")
    names = table["Characteristic"].mask(table["Characteristic"] == "").ffill()
    return table.iloc[:, 2:].set_axis([*zip(names, table.iloc[:, 1], strict=True)]).T


def kidneys(rows, seed):
    rng = np.random.default_rng(seed)
    rate = rng.normal(70, 20, rows).round()
    return pd.DataFrame(
        {
            "egfr": [">60" if each > 60 else f"{each:g}" for each in rate],
            "glucose": np.where(np.arange(rows) % 5 == 0, 0, rng.normal(120, 15, rows).round()),
            "weight": np.where(np.arange(rows) % 10 == 0, -999, rng.normal(80, 9, rows).round(1)),
            "site": rng.choice(["north", "south"], rows),
            "smoker": np.where(np.arange(rows) % 4 == 0, "x", None),
            "ill": (rate + rng.normal(0, 10, rows) < 60).astype(int),
        }
    )


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    train, test = kidneys(400, 0), kidneys(100, 1)
    test.loc[:9, "site"], test.loc[10:29, "site"] = "east", None
    test.loc[1, "glucose"] = None
    out = tmp_path_factory.mktemp("external")
    return ruledx.run(train, test=test, target="ill", missing="-999", out=out), train, test


def test_table_1_agrees_with_pandas_and_counts_what_is_treated_as_missing(external):
    run, train, test = external
    found = table_1(run)
    for name, patients in ("Training", train), ("Test", test):
        for side, rows in ("all", patients), ("positive", patients[patients["ill"] == 1]):
            cells, glucose = found.loc[f"{name}: {side}"], rows["glucose"][rows["glucose"] > 0]
            assert cells["Patients", "n"] == str(len(rows))
            assert cells["glucose", "mean (SD)"] == f"{glucose.mean():.1f} ({glucose.std():.1f})"
            assert cells["glucose", "median (IQR)"].startswith(f"{glucose.median():g} (")
            assert cells["glucose", "missing"].startswith(f"{len(rows) - len(glucose)} (")
    cells = found.loc["Test: all"]
    assert cells["glucose", "of these, recorded as 0"] == "20"
    assert cells["site", "missing"] == "20 (20.0%)"
    assert cells["weight", "missing"] == "10 (10.0%)"
    assert cells["site", "other"] == "10 (12.5%)"
    assert cells["smoker", "x"] == "25 (25.0%)"
    assert cells["egfr", "median (IQR)"].startswith(">60 (")
    assert {("egfr", "mean (SD)"), ("smoker", "missing")}.isdisjoint(cells.index)


def test_methods_gives_the_same_missing_values(external):
    found, methods = table_1(external[0]), table_of(external[0], "predictors")
    for cohort in "training", "test":
        for name, said in methods.set_index("Predictor")[f"Missing in {cohort} patients"].items():
            assert said == found.loc[f"{cohort.title()}: all"].get((name, "missing"), "0 (0.0%)")


def test_diagnosed_patients_have_a_table_1(diagnosed, external, tmp_path):
    assert table_1(diagnosed)["Patients", "n"].to_dict() == {"Screened: all": "30"}
    run, _, test = external
    ruledx.write_report(again := ruledx.diagnose(run.rules, test, out=tmp_path))
    own = table_1(again).loc["Screened: positive"]
    assert own.equals(table_1(run).loc["Test: positive"])


def test_an_older_folder_gets_a_table_1_of_its_test_patients(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "old")
    ruledx.write_report(run := ruledx.RunFolder(folder))
    assert list(table_1(run).index) == ["Test: all", "Test: positive", "Test: negative"]
    assert run.characteristics.cohorts["test"]["all"].patients == len(run.patients)
    assert not (folder / "characteristics.json").exists()


def test_the_same_command_adds_the_training_patients_to_table_1(tmp_path):
    options = {"target": "ill", "id": "code", "out": tmp_path}
    before = table_1(ruledx.run(clinic.table(200), **options))
    (tmp_path / "characteristics.json").unlink()
    ruledx.write_report(tmp_path)
    assert "Training: all" not in table_1(ruledx.RunFolder(tmp_path)).index
    assert table_1(ruledx.run(clinic.table(200), **options)).equals(before)


@pytest.mark.parametrize("risk", [0, 0.3])
def test_an_agents_own_risks_are_measured_too(tmp_path, risk):
    reply = json.dumps({"outcome": "0", "risk": risk})
    agent = ruledx.Agent(lambda request: reply, template="second-opinion", votes=1)
    options = {"target": "ill", "id": "code", "subgroup": "site", "limit": 60}
    table = kidneys(400, 0).assign(code=range(400))
    run = ruledx.run(table, agent=agent, out=tmp_path, **options)
    assert (tmp_path / "plots/risks-agent.svg").exists()
    by_site = table_of(run, "calibration-by-site").query("Model == 'Agent'")
    assert by_site["Predicted"].tolist() == [f"{risk:.0%}"] * 2
    intercept = run.metrics["curves"]["agent"]["calibration"]["intercept"]
    assert expit(intercept + logit(risk or 1e-9)) == pytest.approx(run.results["truth"].mean())


def verdicts(text):
    marks = np.array([*text])
    return Predictions(np.zeros(len(marks)), marks == "+", marks != "?")


def test_predictive_values_as_fractions():
    found = score(np.arange(11) < 5, verdicts("+++-?" + "+----?"))
    assert found.npv == 4 / 5
    assert found.lr_positive == pytest.approx((3 / 5) / (1 / 6))
    assert found.lr_negative == pytest.approx((1 / 5) / (4 / 6))
    assert score(np.arange(4) < 2, verdicts("++++")).npv is None
    assert score(np.ones(2, bool), verdicts("+-")).lr_positive is None


def test_a_ratio_with_no_false_positive_is_infinite_also_in_json():
    stored = json.dumps(score(np.arange(20) < 10, verdicts("+" * 10 + "-" * 10)).as_json())
    found = Score(**json.loads(stored, parse_constant=pytest.fail))
    assert 1 < found.intervals["lr_positive"][0] < found.lr_positive == math.inf
    assert found.intervals["lr_negative"][0] == found.lr_negative == 0


def test_the_intervals_cover_with_risks_that_are_too_low():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        truth = rng.random(200) < expit(odds := rng.normal(0, 1.5, 200))
        found = fit(truth, expit(odds - 1))
        ends = found.intercept_interval, found.slope_interval
        covered.append([low < 1 < high and high - low < 1.2 for low, high in ends])
    assert (np.mean(covered, axis=0) >= 0.93).all()


def test_an_interval_that_would_mislead_is_left_out():
    truth, risk = np.arange(100) % 2 == 0, np.linspace(0.1, 0.9, 100)
    assert fit(truth, risk).slope_interval
    assert fit(truth[:30], risk[:30]).intercept_interval is None
    assert fit(truth, risk, np.arange(100) % 20).intercept_interval is None
    assert fit(truth, np.r_[0, risk[1:]]).slope_interval is None
    assert fit(truth, truth * 1.0).intercept_interval is None
    assert fit(truth, np.full(100, 0.2)).intercept == pytest.approx(-logit(0.2))


def test_a_subgroup_whose_risks_are_off_is_marked(tmp_path):
    options = {"target": "ill", "id": "code", "drop": clinic.WARD, "subgroup": clinic.WARD}
    run = ruledx.run(clinic.table(2000), out=tmp_path, **options)
    row = table_of(run, "calibration-by-ward").set_index(f"'{clinic.WARD}").loc[clinic.MARKUP]
    ward = clinic.table(2000).set_index("code")[clinic.WARD]
    there = run.results[ward[run.results.index] == clinic.MARKUP]
    assert row["Observed"].startswith(f"{there['truth'].mean():.0%}")
    assert row.iloc[2:5].tolist() == ["Rules alone", f"{there['risk'].mean():.0%}", "too low"]
    page = (run.path / "report.html").read_text("utf-8")
    assert f"Rules alone predicted {there['risk'].mean():.0%} where" in page
    median = run.results["risk"][run.results["truth"]].median()
    assert table_of(run, "risk-by-outcome")["Positive patients"][0].startswith(f"{median:.1%}")
