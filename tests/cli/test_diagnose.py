import json

import numpy as np
import pytest

import ruledx
from tests.mock_server import MockServer
from tests.tables import TARGET, clinic, predictions, saved


@pytest.fixture(scope="module")
def rules(tmp_path_factory, ruledx_command):
    folder = tmp_path_factory.mktemp("mined")
    ruledx_command(
        "mine", saved(clinic(), folder / "clinic.csv"), *TARGET, "--out", folder / "list.json"
    )
    return folder / "list.json"


@pytest.fixture
def diagnose(rules, ruledx_command, tmp_path):
    def call(table, *arguments, **expected):
        patients = saved(table, tmp_path / "new.csv")
        out = ["--out", tmp_path / "out"]
        return ruledx_command("diagnose", rules, patients, *arguments, *out, **expected)

    return call


def test_mine_uses_all_rows_and_python_gives_the_same_list(rules):
    mined = ruledx.RuleSet.load(rules)
    assert mined[0].counts.rows == 300
    assert mined == ruledx.mine(clinic(), target="ill")


def test_columns_match_by_name_and_an_extreme_value_is_flagged(diagnose, tmp_path):
    new = clinic(2, seed=1).drop(columns="ill").iloc[:, ::-1]
    new["sugar [mg/dL]"], new["age"], new["smoker"] = [400, 70], [70, 25], ["yes", "no"]
    diagnose(new, "--id", "mrn")
    high, low = predictions(tmp_path / "out").itertuples()
    assert (high.patient, high.truth, high.verdict) == ("MRN7000", "", "yes")
    assert high.review == "outside the training range: sugar [mg/dL]"
    assert (low.verdict, low.review) == ("no", "")
    assert not (tmp_path / "out" / "metrics.json").exists()


def test_a_missing_column_is_named(diagnose):
    assert "sugar [mg/dL]" in diagnose(clinic(5).drop(columns="sugar [mg/dL]"), fails=True)


def test_patients_with_outcomes_are_measured(diagnose, tmp_path, ruledx_command):
    diagnose(clinic(200, seed=1))
    assert ruledx.RunFolder(tmp_path / "out").metrics["models"]["rules"]["auc"] > 0.8
    ruledx_command("report", tmp_path / "out")
    assert (tmp_path / "out" / "report.html").exists()


def test_a_patient_without_an_outcome_still_gets_a_verdict(diagnose, tmp_path):
    diagnose(clinic(4, seed=1).assign(ill=["yes", np.nan, "no", np.nan]))
    assert list(predictions(tmp_path / "out").patient) == ["1", "2", "3", "4"]


def test_a_model_diagnoses_new_patients(diagnose, tmp_path, ruledx_command):
    with MockServer() as server:
        assert "15" in diagnose(clinic(9, seed=1), *server.options, "--limit", 3, "--dry-run")
        assert server.count == 0
        assert not (tmp_path / "out").exists()
        diagnose(clinic(9, seed=1), *server.options, "--limit", 3)
    assert server.count == 15
    assert set(predictions(tmp_path / "out").vote_share) <= {"0.0", "1.0"}
    assert "identical" in ruledx_command("replay", tmp_path / "out")


def test_an_id_that_looks_like_a_formula_stays_text(diagnose, tmp_path):
    diagnose(clinic(4).assign(mrn=["=1+1", "@SUM(A1)", "-2+3", "-7"]), "--id", "mrn")
    assert list(predictions(tmp_path / "out").patient) == ["'=1+1", "'@SUM(A1)", "'-2+3", "-7"]


@pytest.mark.parametrize("text", ["", "{", "[]", json.dumps({"format": 1}), '{"format": 99}'])
def test_a_broken_rules_file_is_named(ruledx_command, tmp_path, text):
    (tmp_path / "broken.json").write_text(text)
    patients = saved(clinic(5), tmp_path / "new.csv")
    assert "broken.json" in ruledx_command(
        "diagnose", tmp_path / "broken.json", patients, fails=True
    )


def test_mine_never_writes_over_data_or_a_runs_rules(diagnose, ruledx_command, tmp_path):
    diagnose(clinic())
    data = tmp_path / "new.csv"
    for precious in (data, tmp_path / "out" / "rules.json"):
        before = precious.read_bytes()
        ruledx_command("mine", data, *TARGET, "--seed", 3, "--out", precious, fails=True)
        assert precious.read_bytes() == before
