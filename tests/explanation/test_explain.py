import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ruledx import explain
from ruledx.explanation.batch import row
from ruledx.explanation.explain import Explanations
from ruledx.store.run_folder import RunFolder
from tests.report import clinic

HOLDING = ("reasons", "uncited", "against")


def everyone(run):
    batch = Explanations.of_run(run).batch()
    return [row(batch, patient) for patient in range(len(run.patients))]


def first(run, wanted):
    return next(each["patient"] for each in everyone(run) if wanted(each))


def test_a_reader_can_add_up_the_risk(any_run):
    for it in everyone(any_run):
        weights = [
            rule["weight"] if rule["outcome"] == it["outcome"]["positive"] else -rule["weight"]
            for group in HOLDING
            for rule in it[group]
        ]
        total = np.log(it["base_rate"] / (1 - it["base_rate"])) + sum(weights)
        assert it["sum"]["total"] == pytest.approx(total, abs=1e-5)
        assert it["risk"] == pytest.approx(1 / (1 + np.exp(-total)))


def test_reasons_are_those_of_the_predictions_file(any_run):
    written = pd.read_csv(any_run.path / "predictions.csv", dtype=str, keep_default_na=False)
    for it, line in zip(everyone(any_run), written.itertuples(), strict=True):
        assert {rule["id"] for rule in it["reasons"]} == set(line.rules.split())
        assert (it["verdict"] or "", "; ".join(it["review"])) == (line.verdict, line.review)


def test_each_rule_is_listed_as_it_judges_the_patient(any_run):
    for it in everyone(any_run):
        values = {each["column"]: each["value"] for each in it["values"]}
        judged = {rule.id: rule.judge(values) for rule in any_run.rules if rule.applicable}
        listed = [rule["id"] for group in HOLDING for rule in it[group]] + it["silent"]
        assert sorted(listed) == sorted(rule for rule, met in judged.items() if met)
        assert {rule["id"] for rule in it["unjudged"]} == {
            rule
            for rule, met in judged.items()
            if met is None and any_run.rules[rule].outcome is not None
        }


def test_one_patient_is_explained_as_in_the_batch(any_run, ruledx_command):
    last = everyone(any_run)[-1]
    printed = json.loads(ruledx_command("explain", any_run.path, last["patient"], "--json"))
    assert printed == {**last, "model": printed["model"]}
    text = ruledx_command("explain", any_run.path, last["patient"])
    assert ("No language model was used" in text) == (any_run.agent_identity is None)


def test_the_terminal_gives_each_reason_with_values_and_counts(plain_run, ruledx_command):
    patient = first(plain_run, lambda it: it["reasons"] and it["against"] and it["unjudged"])
    it, text = explain(plain_run, patient), ruledx_command("explain", plain_run.path, patient)
    for group in ("reasons", "against", "unjudged"):
        rule = plain_run.rules[it[group][0]["id"]]
        after = text[text.index(it["titles"][group]) :]
        assert f"{rule.id} " in after
        assert f"held for {rule.counts.held} training patients, {rule.counts.correct} of" in after
    assert "SHAP values" in text
    assert it["change_text"] in text


def test_shap_values_add_up_to_the_risk_of_lightgbm(plain_run):
    for it in everyone(plain_run):
        total = it["lightgbm"]["base"] + sum(part["log_odds"] for part in it["lightgbm"]["shap"])
        assert 1 / (1 + np.exp(-total)) == pytest.approx(it["lightgbm"]["risk"], abs=1e-3)


def test_votes_replies_and_rejected_citations_are_shown(agent_run, ruledx_command):
    patient = first(agent_run, lambda it: "split vote" in it["review"] and it["reasons"])
    it, text = explain(agent_run, patient), ruledx_command("explain", agent_run.path, patient)
    side = {"yes": "positive", "no": "negative"}[it["verdict"]]
    assert it["model"]["tally"].startswith(f"4 for screening {side}, 1 for screening")
    assert it["reasons"][0]["votes"] == 4
    assert it["model"]["votes"][1]["replies"][0]["text"] == clinic.UNUSABLE
    assert "- R999 (1 vote): not in the list" in text
    assert "[red]x[/] \\x1b[2J\\x1b]0;title\\x07 \\u202e" in text
    assert "\x1b" not in text


def test_an_undecided_patient_has_no_reasons_and_says_why(agent_run):
    it = explain(agent_run, first(agent_run, lambda it: it["verdict"] is None))
    assert (it["reasons"], it["model"]["tally"]) == ([], "5 unusable")
    assert "Neither outcome won more than half" in it["decided_by"]


def test_the_prompt_is_the_one_in_the_transcript(agent_run, tmp_path):
    copy = shutil.copytree(agent_run.path, tmp_path / "run")
    entries = [json.loads(line) for line in agent_run.transcript.read_bytes().splitlines()]
    entry = [each for each in entries if "request" in each][-1]
    entry["request"]["messages"][0]["content"] = "As an earlier release put it."
    (copy / "transcript.jsonl").write_text(json.dumps(entry) + '\n{"request": {"mess')
    shown = explain(RunFolder(copy), entry["patient"])["model"]["prompt"]
    assert shown == entry["request"]["messages"]
    (copy / "transcript.jsonl").unlink()
    assert explain(RunFolder(copy), entry["patient"])["model"]["prompt"] == []


def test_a_suspect_zero_is_not_a_reading(plain_run, ruledx_command):
    patient = first(plain_run, lambda it: it["values"][0]["value"] == 0)
    text = ruledx_command("explain", plain_run.path, patient)
    assert f"{clinic.SUGAR} = 0 (may mean not measured)" in text
    assert "outside the training range: " + clinic.SUGAR not in text
    assert f"{clinic.SUGAR} = 0\n" not in text


def test_values_unlike_the_training_rows_are_marked(diagnosed):
    it = explain(diagnosed, 0)
    notes = {each["column"]: each["note"] for each in it["values"]}
    assert notes["weight"] == "outside the training range"
    assert notes[clinic.WARD] == "not seen in training"
    assert (it["truth"], it["lightgbm"], it["model"]) == (None, None, None)


def test_bad_input_gets_one_message(agent_run, ruledx_command, tmp_path):
    assert "no patient 'nobody'" in ruledx_command("explain", agent_run.path, "nobody", fails=True)
    assert "not a run folder" in ruledx_command("explain", tmp_path, 1, fails=True)
    copy = shutil.copytree(agent_run.path, tmp_path / "run")
    (copy / "diagnoses.jsonl").write_text("")
    message = ruledx_command("explain", copy, agent_run.patients.index[0], fails=True)
    assert "diagnoses.jsonl" in message


def test_explain_loads_no_machine_learning_library(agent_run):
    heavy = "sklearn scipy lightgbm shap dalex niaarm niapy imblearn matplotlib openai flask"
    code = (
        "import sys; from ruledx.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        f"sys.exit(' '.join(set({heavy.split()}) & set(sys.modules)) or None)"
    )
    arguments = ["explain", agent_run.path, agent_run.patients.index[0]]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Votes:" in done.stdout
