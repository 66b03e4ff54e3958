"""A patient's risk depends on that patient's values and the stored rules, and on nothing else."""

import json
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruledx
from ruledx.server.app import create_app

NUMBERS = st.sampled_from([None, -999, -9, -1, 0, 1, 2, 9, 50, 88, 92, 97, 99, 100, 140, 999])
LABELS = st.sampled_from(
    [None, "GP", "gp", "self", "-", "+", "Y", "yes", "t", "0", "1", "2", "Ann"]
)
PATIENTS = st.fixed_dictionaries(
    dict.fromkeys(["spo2", "glucose", "bypass", "score"], NUMBERS)
    | dict.fromkeys(["referred", "smoker"], LABELS)
)


@cache
def model():
    random, rows = np.random.default_rng(0), 900
    table = pd.DataFrame(
        {
            "spo2": random.normal(89, 3, rows).round().clip(81, 95),
            "glucose": np.where(
                random.random(rows) < 0.1, 999, random.normal(120, 20, rows).round()
            ),
            "bypass": random.normal(110, 20, rows).round() * (random.random(rows) < 0.5),
            "score": random.integers(0, 5, rows),
            "referred": random.choice(["GP", "self"], rows),
            "smoker": random.choice(["yes", "no"], rows),
        }
    )
    log_odds = (89 - table.spo2) / 3 + table.glucose.replace(999, 120) / 25 + table.bypass / 60
    log_odds += table.score / 2 + (table.referred == "GP") + (table.smoker == "yes") - 7.5
    return ruledx.RuleClassifier().fit(table, log_odds + random.logistic(size=rows) > 0)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(PATIENTS, st.lists(PATIENTS, min_size=1, max_size=4), st.integers(1, 30))
def test_alone_or_among_others_and_through_every_interface(patient, others, times):
    rules, alone = model().rules_, pd.DataFrame([patient])
    batch = pd.DataFrame([patient] * times + others * times)
    floats = batch.astype(dict.fromkeys(["spo2", "glucose", "bypass", "score"], float))
    with TemporaryDirectory() as folder:
        batch.assign(row=batch.index).to_csv(file := f"{folder}/new.csv", index=False)
        run = ruledx.diagnose(rules, file, keep=list(patient), out=f"{folder}/run")
        risks = [run.results.risk.iloc[0], run.rules.risk(alone)[0]]
    risks += [rules.risk(each)[0] for each in (batch, floats)]
    risks += [model().predict_proba(each)[0, 1] for each in (alone, batch)]
    risks.append(ruledx.explain(model(), alone)["risk"])
    served = create_app(rules, "run").test_client().post("/api/explain", json={"values": patient})
    risks += [served.json["risk"]] if served.status_code == 200 else []  # it refuses an empty form
    assert risks == pytest.approx([rules.risk(alone)[0]] * len(risks), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "value", "is_missing"),
    [
        ("spo2", 99, False),
        ("spo2", 999, True),
        ("spo2", 0, True),
        ("score", -9, True),
        ("score", 5, False),
    ],
)
def test_a_rules_file_without_stored_codes_reads_a_patient_as_its_release_did(
    name, value, is_missing, tmp_path
):
    model().rules_.save(path := tmp_path / "rules.json")
    content = json.loads(path.read_text())
    for column in content["columns"]:
        column.pop("impossible", None)
    path.write_text(json.dumps(content))
    rules, blank = (
        ruledx.RuleSet.load(path),
        pd.DataFrame([dict.fromkeys(model().feature_names_in_)] * 40),
    )
    assert rules.decide(blank.assign(**{name: value}))[2].tolist() == [not is_missing] * 40


def test_a_stored_run_that_took_a_code_for_a_reading_still_replays(tmp_path):
    model().rules_.save(path := tmp_path / "rules.json")
    content = json.loads(path.read_text())
    content["columns"][0]["impossible"] = []
    path.write_text(json.dumps(content))
    patients = pd.DataFrame([dict.fromkeys(model().feature_names_in_)] * 3).assign(
        spo2=[85, 90, 999]
    )
    run = ruledx.diagnose(path, patients, out=tmp_path / "run")
    del content["columns"][0]["impossible"]
    (run.path / "rules.json").write_text(json.dumps(content))
    assert ruledx.replay(run.path).patients.spo2.tolist() == [85, 90, 999]
