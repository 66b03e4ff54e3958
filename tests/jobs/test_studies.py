import json

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.data.options import TableOptions
from ruledx.jobs.studies.tables import PIMA, STUDIES, SYMPTOMS, compare_with, load_for
from tests.mock_server import MockServer


def like_pima(rows=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 10, (rows, 8)).round(), columns=PIMA)
    table["Outcome"] = (table["Glucose"] + rng.normal(0, 2, rows) > 53).astype(int)
    return table


def like_sylhet(rows=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["Yes", "No"], (rows, 14), p=[0.35, 0.65]), columns=SYMPTOMS)
    return table.assign(
        Age=rng.integers(20, 80, rows),
        Gender=rng.choice(["Female", "Male"], rows),
        **{"class": np.where(table["Polyuria"] == "Yes", "Positive", "Negative")},
    )


def figures_in(folder):
    """results.json, after checking the shape that scripts rely on."""
    rows = json.loads((folder / "results.json").read_text())["figures"]
    assert all(list(row) == ["name", "published", "reproduced", "held_out"] for row in rows)
    values = [value for row in rows for value in list(row.values())[1:]]
    assert all(value is None or type(value) in (int, float) for value in values)
    assert "<img" in (folder / "report.html").read_text()
    table = pd.DataFrame(rows).set_index("name").astype(float)
    assert table.index.is_unique
    return table


def assert_reproduced(rows, within):
    assert len(rows)
    assert list(rows["reproduced"]) == pytest.approx(list(rows["published"]), abs=within)


def test_rules_gpt_on_pima(ruledx_command, real_table, tmp_path):
    with MockServer() as server:
        command = ["reproduce", "rules-gpt", real_table("pima.csv"), "--out", tmp_path]
        command += [*server.options, "--limit", 6, "--votes", 3]
        ruledx_command(*command, "--max-requests", 5, fails=True)
        assert "13, and more" in ruledx_command(*command, "--dry-run")
        assert "holds the study's 768 patients" in ruledx_command(*command)
        assert [len(body["messages"]) for body in server.requests] == [3] * 18
    figures = figures_in(tmp_path)
    assert_reproduced(figures.filter(regex=", mean with", axis=0), 0.051)
    assert_reproduced(figures.filter(regex="Wilcoxon", axis=0), 0.0006)
    assert_reproduced(figures.filter(regex="^(Training|Test) ", axis=0), 0)
    balanced = figures.loc["LightGBM balanced accuracy (the paper's AUC)"]
    assert balanced["held_out"] == pytest.approx(0.73, abs=0.02)
    assert balanced["reproduced"] == pytest.approx(0.69, abs=0.04)
    reproduced = figures["reproduced"]
    assert reproduced["Rules in the list"] <= 400
    assert not ruledx.RuleSet.load(tmp_path).search.assembled
    assert reproduced["Importance rank of Glucose"] == 1
    assert reproduced.filter(like="Winning votes").sum() == 18
    assert 0 <= reproduced["GPT accuracy"] <= 1


def test_apriori_on_sylhet(real_table, tmp_path):
    assert ruledx.reproduce("apriori", real_table("sylhet.csv"), out=tmp_path).comparable
    figures = figures_in(tmp_path)
    assert_reproduced(figures.filter(regex="^Table 1|age$", axis=0), 0)
    rule = figures.filter(like="Eight-symptom", axis=0)["reproduced"]
    assert list(rule) == pytest.approx([17 / 520, 1, 1.625])
    whole, eight = (
        figures.loc[f"SVM accuracy, {features}"] for features in ("all features", "eight symptoms")
    )
    assert list(whole) == pytest.approx([0.918, 0.967, 0.91], abs=0.025)
    assert list(eight) == pytest.approx([0.970, 0.920, 0.86], abs=0.025)
    assert figures.loc["SVM accuracy: Welch's t", "reproduced"] < -2
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("beat all features, reverses here") < page.index("Reproduced")
    assert "of every split" not in page


def test_gain_ratio_on_the_filled_in_pima(real_table, tmp_path):
    result = ruledx.reproduce("gain-ratio", real_table("pima_kaggle_imputed.csv"), out=tmp_path)
    figures = figures_in(tmp_path)
    printed = figures.dropna(subset="published")
    assert len(printed) == 36 + 10 + 3 + 6
    assert_reproduced(printed, 0.00005)
    held_out = figures.loc["Best model, threshold 0.02: accuracy", "held_out"]
    assert held_out == pytest.approx(0.84, abs=0.025)
    assert any("Insulin" in finding.columns for finding in result.findings)


@pytest.mark.parametrize(
    ("study", "table"), [("apriori", like_sylhet()), ("gain-ratio", like_pima(60))]
)
def test_other_patients_give_other_figures_and_a_note(study, table, tmp_path):
    table = table.copy()
    table.loc[::9, "Age"] = None
    result = ruledx.reproduce(study, table, out=tmp_path)
    assert not result.comparable
    assert "published figures do not apply" in result.note
    assert "not comparable" in (tmp_path / "report.html").read_text()
    figures = figures_in(tmp_path).dropna(subset=["published", "reproduced"])
    assert np.isclose(figures["published"], figures["reproduced"], atol=1e-3).mean() < 0.2


def test_svm_mlp_places_and_classifies_a_new_patient(ruledx_command, tmp_path):
    like_pima().to_csv(tmp_path / "patients.csv", index=False)
    command = ["reproduce", "svm-mlp", tmp_path / "patients.csv", "--target", "Outcome"]
    printed = ruledx_command(*command, "--patient", "glucose=80", "--out", tmp_path / "high")
    assert "not comparable" in printed
    assert printed.count("screens positive for Outcome") == 2
    low = ruledx.reproduce(
        "svm-mlp",
        like_pima(),
        target="Outcome",
        patient={"Glucose": 20},
        jobs=1,
        out=tmp_path / "low",
    )
    figures = figures_in(tmp_path / "high")
    margin = "New patient: SVM margin"
    assert low.figures.loc[margin, "reproduced"] < 0 < figures.loc[margin, "reproduced"]
    pd.testing.assert_frame_equal(low.figures[:-2], figures[:-2])
    svm = figures["reproduced"].rename(lambda name: name.removeprefix("SVM "))
    assert svm["accuracy"] == (svm["true positives"] + svm["true negatives"]) / 36
    assert svm["recall, negative class"] == svm["true negatives"] / svm["Negative test patients"]
    assert figures.loc["SVM accuracy", "published"] == 0.89
    plot = (tmp_path / "high" / "plots" / "pca-svm.svg").read_text()
    assert all(label in plot for label in ("Boundary", "Margins", "New patient"))


@pytest.mark.parametrize(
    ("study", "name", "comparable"),
    [
        ("apriori", "sylhet_semicolon.csv", True),
        ("gain-ratio", "pima.csv", False),
        ("rules-gpt", "pima_kaggle_imputed.csv", False),
    ],
)
def test_a_file_is_known_by_its_values(real_table, study, name, comparable):
    cohort = load_for(STUDIES[study], real_table(name), TableOptions())
    assert compare_with(STUDIES[study], cohort)[0] is comparable


def test_another_order_of_rows_is_noted(real_table):
    table = pd.read_csv(real_table("pima.csv")).iloc[::-1, ::-1]
    cohort = load_for(STUDIES["rules-gpt"], table, TableOptions())
    assert "in another order" in compare_with(STUDIES["rules-gpt"], cohort)[1]


@pytest.mark.parametrize(
    ("study", "table", "options", "message"),
    [
        ("rules-gpt", None, {}, "needs the 768-row Pima"),
        ("gain-ratio", like_pima().drop(columns=["BMI", "Age"]), {}, "Missing columns: BMI, Age"),
        ("apriori", like_pima(), {}, "Missing columns: class, Gender, Polyuria"),
        ("gain-ratio", like_pima(), {"drop": "BMI"}, "Missing columns: BMI"),
        ("gain-ratio", like_pima(5001), {}, "at most 5,000"),
        ("apriori", like_sylhet().replace("Female", "Other"), {}, "Female or Male in Gender"),
        ("gain-ratio", like_pima(), {"patient": {"Age": 3}}, "--patient is for svm-mlp"),
        ("svm-mlp", like_pima(), {"target": "Outcome", "patient": {"Pulse": 3}}, "none of: Preg"),
        ("svm-mlp", like_pima(), {"target": "Outcome", "patient": {"Age": "old"}}, "--patient Age"),
        ("svm-mlp", None, {"patient": {"smoking": "pipe"}}, "--patient smoking takes"),
        ("lasso", None, {}, "Choose from: rules-gpt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_is_named(study, table, options, message, tmp_path):
    with pytest.raises(ruledx.RuledxError, match=message):
        ruledx.reproduce(study, table, out=tmp_path, **options)
