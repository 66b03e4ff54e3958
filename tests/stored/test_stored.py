"""Each folder here was written by a release, from made-up patients and a scripted model."""

import json
import shutil
from pathlib import Path

import pytest

import ruledx
from ruledx.data.cohort import patient_values
from tests.tables import predictions, saved


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_it_explains_reports_and_replays(stored, ruledx_command):
    for row in predictions(stored).itertuples():
        explained = json.loads(ruledx_command("explain", stored, row.patient, "--json"))
        assert explained["verdict"] == row.verdict
        assert {reason["id"] for reason in explained["reasons"]} == set(row.rules.split())
        assert explained["model"]["prompt"]
    ruledx_command("report", stored)
    assert (stored / "report.html").exists()
    assert "identical" in ruledx_command("replay", stored)


def test_its_rules_give_the_same_risks(stored, ruledx_command, tmp_path):
    patients = saved(ruledx.RunFolder(stored).patients, tmp_path / "patients.csv")
    ruledx_command("diagnose", stored / "rules.json", patients, "--out", tmp_path / "again")
    assert predictions(tmp_path / "again").risk.equals(predictions(stored).risk)


def test_it_is_served(stored):
    run = ruledx.RunFolder(stored)
    _, values = next(patient_values(run.patients))
    with ruledx.serve(stored, port=0) as server:
        answer = server.app.test_client().post("/api/explain", json={"values": values})
    assert answer.json["risk"] == pytest.approx(run.results["risk"].iloc[0], abs=1e-12)
