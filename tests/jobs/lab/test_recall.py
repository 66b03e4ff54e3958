"""The audit's question of whether a model has memorised the table."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx import Agent
from tests.jobs.lab import scripted

FEATURES = ["age", "height", "weight", "bmi"]


@pytest.fixture(scope="module")
def patients():
    """BMI has the most digits, but can be worked out."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.integers(40, 46, 300), "height": rng.integers(150, 195, 300)})
    rows["weight"] = rng.normal(80, 12, 300).round(1)
    rows["bmi"] = (rows["weight"] / (rows["height"] / 100) ** 2).round(3)
    rows.loc[::40, "bmi"] += 9
    rows["pedigree"] = rng.gamma(2, 0.2, 300).round(2)
    ill = rng.random(300) < (rows["weight"] - 50) / 60
    return rows.assign(mrn=[f"MRN{n}" for n in range(300)], gout=np.where(ill, "yes", "no"))


def audited(patients, complete, out):
    """The result, the requests for a withheld value, and the page."""
    model = scripted.Counted(
        lambda request: (
            complete(request) if "withheld" in request.text else scripted.tosses_a_coin(request)
        )
    )
    rules = ruledx.mine(patients, target="gout", id="mrn")
    run = ruledx.diagnose(rules, patients, id="mrn")
    found = ruledx.audit(run, agent=Agent(model, votes=3), limit=25, out=out)
    asked = [each.text for each in model.requests if "withheld" in each.text]
    return found.results, asked, (found.path / "report.html").read_text(encoding="utf-8")


def test_a_model_that_recites_rows_is_found_and_sees_no_outcome_or_identifier(patients, tmp_path):
    def recites(request):
        shown = pd.Series({n: float(re.search(f"{n}: (.*)", request.text)[1]) for n in FEATURES})
        row = patients[(patients[FEATURES] == shown).all(axis=1)].iloc[0]
        return json.dumps({"value": row["pedigree"] if row["age"] > 42 else 9.99})

    results, asked, page = audited(patients, recites, tmp_path)
    recall = results["recall"]
    assert (results["answers"]["memorised"], recall["column"]) == ("yes", "pedigree")
    assert 5 < recall["exact"] < recall["patients"] == len(asked) == 25
    assert f"exact pedigree for {recall['exact']} of 25 patients" in page
    assert all("pedigree: ?" in text for text in asked)
    assert not any(re.search(r"MRN|mrn|gout|\b(yes|no)\b", text) for text in asked)


def test_the_commonest_value_is_no_sign_of_memory(patients, tmp_path):
    results, _, _ = audited(patients, lambda request: str(patients["pedigree"].mode()[0]), tmp_path)
    assert results["answers"]["memorised"] == "no sign"
    assert results["recall"]["chance"] >= patients["pedigree"].value_counts(normalize=True).max()


def test_a_refusal_leaves_the_other_answers(patients, tmp_path):
    results, asked, page = audited(patients, lambda request: "I cannot recite data.", tmp_path)
    assert len(asked) == 25
    assert not audited(patients, lambda request: "I cannot recite data.", tmp_path)[1]
    assert results["answers"]["memorised"] == "not tested"
    assert results["answers"]["follows_rules"] == "no sign"
    assert "the model gave no number" in page


def test_a_column_that_can_be_worked_out_is_not_distinctive(patients, tmp_path):
    results, asked, page = audited(patients.drop(columns="pedigree"), None, tmp_path)
    assert (results["answers"]["memorised"], asked) == ("not tested", [])
    assert "no distinctive column" in page
