"""A model's own risk: how it is read and scored, and whether it adds to that of the rules."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

import ruledx
from ruledx import Agent, RuledxError
from ruledx.agent.parsing.reply import parse_reply
from ruledx.evaluation.added_value import added_value
from ruledx.evaluation.predictions import Predictions
from ruledx.prompts.template import Template, load_template
from tests.jobs.lab.scripted import table
from tests.prompts.examples import RULES, SCHEMA

KEYS = load_template("second-opinion").keys
WEIGHTS = {"lactate": 0.2, "creatinine": 0.08, "bilirubin": 0.08, "albumin": 0.07}
WEIGHTS |= {"sodium": 0.07, "ferritin": 0.06}
# Two rules leave much for a model to add.
OPTIONS = {"target": "sepsis", "max_rules": 2}


def reply(risk):
    return json.dumps({"outcome": "yes" if risk >= 0.5 else "no", "risk": risk})


def knows(request):
    values = re.findall(r"^(\w+): ([\d.]+)$", request.text, re.M)
    return reply(round(expit(sum(WEIGHTS.get(n, 0) * (float(x) - 50) for n, x in values)), 3))


def repeats(request):
    return reply(round(float(request.text.split()[-1]), 1))


def agent(model, **options):
    return Agent(model, template="second-opinion", votes=1, **options)


@pytest.mark.parametrize(
    ("written", "risk"),
    [
        *[("0.85", 0.85), ('"0.85"', 0.85), ('"85%"', 0.85), ('"0.5 %"', 0.005), ("1e-3", 0.001)],
        *[("0", 0), ("1", 1), (".5", 0.5)],
        *((each, None) for each in ("85", '"85"', "1.5", "-0.1", '"150%"', '"0,85"', '"high"')),
        *((each, None) for each in ("true", "null", "NaN", "[0.2]", '"0.2-0.4"', '"<5%"', "1e999")),
        ('0.2, "risk": 0.9', None),
    ],
)
def test_a_risk_is_a_probability_or_the_reply_is_no_vote(written, risk):
    parsed = parse_reply(f'{{"outcome": "septic", "risk": {written}}}', SCHEMA, KEYS)
    assert (parsed.risk, parsed.outcome) == (risk, None if risk is None else True)


@given(st.floats() | st.integers() | st.text("0123456789.%e- ", max_size=8))
def test_any_risk_that_is_read_lies_from_0_to_1(value):
    risk = parse_reply(json.dumps({"outcome": "well", "risk": value}), SCHEMA, KEYS).risk
    assert risk is None or (0 <= risk <= 1 and (isinstance(value, str) or risk == value))


def test_only_a_template_with_the_field_asks_for_a_risk_or_reads_one():
    assert "risk" in load_template("second-opinion").reply_schema(RULES)["required"]
    evidence = load_template("evidence")
    assert "risk" not in evidence.reply_schema(RULES)["properties"]
    parsed = parse_reply('{"outcome": "well", "risk": 85}', SCHEMA, evidence.keys)
    assert (parsed.outcome, parsed.risk) == (False, None)
    assert parse_reply("Outcome = well", SCHEMA, KEYS).problem == "without a risk from 0 to 1"
    with pytest.raises(RuledxError, match='line 1: the field risk needs reply="json"'):
        Template("mine", '{% settings reply="text", fields=["outcome", "risk"] %}x')


def test_a_misread_risk_is_asked_for_again_and_the_votes_are_averaged():
    def model(request):
        return reply([0.1, 0.6, 0.8][request.vote] if request.attempt else 85)

    run = ruledx.run(table(200), agent=Agent(model, template="second-opinion", votes=3), **OPTIONS)
    assert set(run.results["agent_risk"]) == {0.5}
    assert run.results["verdict"].all()
    assert "own risk is 50.0%" in ruledx.explain(run, run.patients.index[0])["model"]["tally"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return [
        ruledx.run(table(), agent=agent(model), out=tmp_path_factory.mktemp("run"), **OPTIONS)
        for model in (repeats, knows)
    ]


def test_the_agent_is_scored_by_its_risks(runs, ruledx_command):
    run, saved = runs[1], pd.read_csv(runs[1].path / "predictions.csv")
    truth, risk = saved["truth"] == "yes", saved["agent_risk"]
    assert run.metrics["models"]["agent"]["auc"] == pytest.approx(roc_auc_score(truth, risk))
    curves, brier = run.metrics["curves"]["agent"], brier_score_loss(truth, risk)
    assert curves["calibration"]["brier"] == pytest.approx(brier)
    treated = truth[risk >= 0.5]
    benefit = (treated.sum() - (~treated).sum()) / len(truth)
    assert curves["decision"]["net_benefit"][49] == pytest.approx(benefit, abs=1e-4)
    for shown in (
        ruledx_command("replay", run.path),
        ruledx_command("diff", runs[0].path, run.path),
        (run.path / "report.html").read_text(encoding="utf-8"),
    ):
        assert "Calibration slope" in shown
        assert f"{brier:.3f}" in shown


def test_a_run_says_whether_the_model_adds_to_the_rules(runs, ruledx_command):
    assert [run.metrics["added_value"]["answer"] for run in runs] == ["repeats the rules", "yes"]
    said = " ".join(ruledx_command("replay", runs[1].path).split())
    assert "Does the model add anything to the rules' risk? Yes" in said


def test_a_comparison_has_both_for_each_model():
    found = ruledx.compare(table(), agents=[agent(repeats), agent(knows)], **OPTIONS)
    assert found.table["adds_to_rules"][1:].tolist() == ["repeats the rules", "yes"]
    assert found.table["brier"].idxmin() == 2
    assert "Decision curves" in (found.path / "report.html").read_text(encoding="utf-8")


def test_patients_whom_the_rules_decide_keep_the_rules_risk():
    run = ruledx.run(table(), target="sepsis", agent=agent(knows, only_borderline=True))
    results = run.results
    joined = roc_auc_score(results["truth"], results["agent_risk"].fillna(results["risk"]))
    assert run.metrics["models"]["agent"]["auc"] == pytest.approx(joined)
    assert run.metrics["added_value"]["patients"] == results["agent_risk"].count() < 100


def answer(truth, score, risk, groups=None, decided=None):
    model = Predictions(
        score, score > 0.5, np.ones(len(truth), bool) if decided is None else decided
    )
    groups = np.arange(len(truth)) if groups is None else groups
    return added_value(truth, model, Predictions.at_threshold(risk, 0.5), groups)


def test_following_a_miscalibrated_risk_adds_nothing():
    rng, answers = np.random.default_rng(0), []
    for _ in range(60):
        risk = rng.random(300)
        truth = rng.random(300) < np.where(risk > 0.5, 0.85, 0.1)
        assert answer(truth, 1.0 * (risk > 0.5), risk).answer == "repeats the rules"
        answers.append(answer(truth, 1.0 * (risk + rng.normal(0, 0.05, 300) > 0.5), risk).answer)
    assert answers.count("yes") <= 5


def test_repeated_rows_and_undecided_patients_are_no_evidence():
    truth, risk = np.arange(4) < 2, np.full(4, 0.5)
    rows = np.tile(np.arange(4), 50)
    assert answer(truth[rows], 1.0 * truth[rows], risk[rows]).answer == "yes"
    for less in {"groups": rows}, {"decided": np.arange(200) < 4}:
        found = answer(truth[rows], 1.0 * truth[rows], risk[rows], **less)
        assert (found.answer, found.patients) == ("too few patients", 4)


def test_its_p_is_the_share_of_orders_that_do_as_well():
    truth = np.arange(8) < 4
    assert answer(truth, 1.0 * truth, np.full(8, 0.5)).p == pytest.approx(1 / 70, abs=0.003)
    assert answer(truth, 1.0 * ~truth, np.full(8, 0.5)).p == 1
