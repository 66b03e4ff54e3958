"""Each folder here was written by a release, from made-up patients and a scripted model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jinja2 import nodes
from jinja2.compiler import CodeGenerator

import ruledx
from ruledx.data.cohort import patient_values
from ruledx.jobs import replay
from ruledx.rules.assessment import Assessment
from tests.tables import clinic, predictions, saved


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


@pytest.fixture
def with_other_verdicts(monkeypatch):
    """A later version, whose rules leave every patient undecided."""
    nobody = property(lambda assessment: np.zeros(len(assessment.risk), bool))
    monkeypatch.setattr(Assessment, "decided", nobody)
    monkeypatch.setattr(replay, "RESULTS_VERSION", replay.RESULTS_VERSION + 1)


@pytest.mark.usefixtures("with_other_verdicts")
def test_a_replay_names_the_verdicts_that_differ(stored, ruledx_command):
    run = ruledx.RunFolder(stored)
    shown = " ".join(ruledx_command("replay", stored).split())
    decided = run.results["rules_verdict"].dropna()
    assert f"gives {len(decided)} patients another verdict" in shown
    was = run.rules.schema.outcome.label(decided.iloc[0])
    assert f"patient {decided.index[0]}, the rules' verdict: was {was}, now undecided" in shown


def test_a_run_without_a_model_replays_in_a_later_version(tmp_path, request):
    run = ruledx.run(clinic(), target="ill", limit=5, out=tmp_path)
    request.getfixturevalue("with_other_verdicts")
    with pytest.warns(
        ruledx.DataWarning, match=r"gives 5 patients another verdict: patient \d+, v"
    ):
        assert ruledx.replay(run).results["verdict"].notna().all()


@pytest.mark.parametrize("files", [["csv"], ["parquet"], ["csv", "parquet"]])
def test_an_edited_risk_is_caught(stored, files):
    results, table = pd.read_parquet(stored / "results.parquet"), predictions(stored)
    risk = results["risk"] * 0.999
    if "parquet" in files:
        results.assign(risk=risk).to_parquet(stored / "results.parquet")
    if "csv" in files:
        saved(table.assign(risk=risk.round(10).to_numpy()), stored / "predictions.csv")
    with pytest.raises(ruledx.RuledxError, match=r"predictions\.csv.*A file was edited"):
        ruledx.replay(stored)


def test_reading_a_folder_compiles_no_template(stored, ruledx_command, monkeypatch, tmp_path):
    other = shutil.copytree(stored, tmp_path / "other")
    record = json.loads((stored / "run.json").read_text())
    record["template"]["source"] += "{% if false %}{% set large = 7 ** 900 %}{% endif %}"
    (stored / "run.json").write_text(json.dumps(record))
    generate, compiled = CodeGenerator.visit_Template, []

    def watched(self, tree, *rest):
        compiled.extend(tree.find_all(nodes.Pow))
        return generate(self, tree, *rest)

    monkeypatch.setattr(CodeGenerator, "visit_Template", watched)
    run = ruledx.RunFolder(stored)
    ruledx_command("report", stored)
    ruledx_command("explain", stored, run.patients.index[0])
    ruledx_command("diff", stored, other)
    assert run.template.source == record["template"]["source"]
    assert (run.examples is None) != (stored / "examples.parquet").exists()
    assert not compiled
    run.template.check(run.rules)
    assert compiled
