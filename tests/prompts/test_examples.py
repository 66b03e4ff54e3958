"""Similar training patients: who is shown, who never is, and where they are kept."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx import Agent, DataWarning, RuledxError, RunFolder
from ruledx.prompts.template import Template
from tests.jobs.lab.scripted import Counted, table

SHOWS = Template(
    "shows",
    "{% settings examples=3 %}{{ patient | tojson }}\n"
    "{% for each in examples %}[{{ each | tojson }}, {{ each.outcome }}]\n{% endfor %}",
)
OPTIONS = {"target": "sepsis", "id": "mrn", "drop": ["ward"]}


def agent(template=SHOWS):
    model = Counted(lambda request: '{"outcome": "no", "risk": 0.1}')
    return model, Agent(model, template=template, votes=1, concurrency=1)


def shown(model):
    """Each request's patient, and the values and outcome of each example."""
    return [
        (patient, examples)
        for patient, *examples in (map(json.loads, r.text.splitlines()) for r in model.requests)
    ]


@pytest.fixture(scope="module")
def visits():
    """Each person comes twice, with nearly the same values."""
    first = table(200).assign(mrn=[f"MRN{n}" for n in range(200)])
    return pd.concat([first, first.assign(ferritin=first["ferritin"] + 0.5)], ignore_index=True)


@pytest.fixture(scope="module")
def ran(visits, tmp_path_factory):
    model, asking = agent()
    out = tmp_path_factory.mktemp("run")
    return model, ruledx.run(visits, agent=asking, balance="smote", limit=20, out=out, **OPTIONS)


def person(visits, values):
    (mrn,) = visits.loc[(visits[list(values)] == pd.Series(values)).all(axis=1), "mrn"]
    return mrn


def test_examples_are_real_training_patients_with_their_outcomes_and_nothing_else(visits, ran):
    model, run = ran
    tested = {label.split("#")[0] for label in run.info.split.test_patients}
    outcomes = dict(zip(visits["mrn"], visits["sepsis"], strict=True))
    assert len(model.requests) == 20
    for _, examples in shown(model):
        people = [person(visits, values) for values, _ in examples]
        assert len(set(people)) == 3
        assert not tested & set(people)
        assert [outcome for _, outcome in examples] == [outcomes[each] for each in people]
    assert not any(re.search("MRN|mrn|ward|east|west", each.text) for each in model.requests)


@pytest.mark.parametrize("known_by", ["id", "values", "most values"])
def test_a_patient_given_again_is_shown_none_of_their_own_rows(visits, ran, known_by):
    again, options = visits[:40].drop(columns="mrn"), {}
    if known_by == "most values":
        again = again.assign(sodium=np.nan)
    if known_by == "id":
        again, options = visits[:40].assign(sodium=visits["sodium"] + 0.1), {"id": "mrn"}
    model, asking = agent()
    ruledx.diagnose(ran[1].path, again, agent=asking, **options)
    for mrn, (_, examples) in zip(visits["mrn"][:40], shown(model), strict=True):
        assert mrn not in [person(visits, values) for values, _ in examples]


def test_an_id_that_ends_like_a_visit_is_still_one_person(tmp_path):
    model, asking = agent()
    cases = table(200).assign(mrn=[f"Case #{n}" for n in range(200)])
    run = ruledx.run(cases[:150], test=cases[147:], agent=asking, out=tmp_path, **OPTIONS)
    assert {len(examples) for _, examples in shown(model)} == {3}
    assert "3 of the 53 test patients" in str(run.record["findings"])


def test_the_columns_that_foretell_the_outcome_count_most():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((600, 8)).round(3), columns=list("abcdefgh"))
    rows = rows.assign(y=np.where(rows["a"] > rng.random(600), "yes", "no"))
    model, asking = agent()
    asking.diagnose(ruledx.mine(rows, target="y"), rows[:50], examples=rows)
    apart = pd.DataFrame([pd.Series(p) - pd.Series(e[0][0]) for p, e in shown(model)]).abs().mean()
    assert 0 < apart["a"] < apart.drop("a").mean() / 4


def test_a_blank_tick_box_is_like_another_blank():
    rows = table(300)
    rows["fever"] = np.where((rows["sepsis"] == "yes") ^ (rows.index % 5 == 0), "x", None)
    model, asking = agent()
    asking.diagnose(ruledx.mine(rows, target="sepsis"), rows[:30], examples=rows)
    assert all(patient["fever"] == examples[0][0]["fever"] for patient, examples in shown(model))


def test_any_values_find_as_many_other_patients_as_there_are():
    rng = np.random.default_rng(1)
    rows = table(120).assign(stage=rng.choice(["I", "II", "III"], 120))
    rows = rows.mask((rng.random(rows.shape) < 0.3) & (rows.columns != "sepsis"))
    rules, (model, asking) = ruledx.mine(rows, target="sepsis"), agent()
    asking.diagnose(rules, rows.assign(ward="new"), examples=rows[:2])
    assert {len(examples) for _, examples in shown(model)} == {2}
    model.requests.clear()
    asking.diagnose(rules, rows, examples=rows)
    for patient, examples in shown(model):
        assert len(examples) == 3
        assert patient not in [values for values, _ in examples]


def test_a_dry_run_says_that_training_patients_are_sent(ruledx_command):
    def said(template):
        printed = ruledx_command("run", "--dry-run", "--model", "m", "--template", template)
        return " ".join(printed.split())

    assert "the outcome of the 3 most similar ones" in said("second-opinion")
    assert "also sends training patients" not in said("evidence")


def test_only_a_run_that_shows_them_keeps_them_and_never_in_its_rules(visits, ran, tmp_path):
    run = ran[1]
    assert len(run.examples) == run.info.split.train.rows
    assert "MRN" not in (run.path / "rules.json").read_text()
    plain = ruledx.run(visits, agent=agent("evidence")[1], limit=4, out=tmp_path / "a", **OPTIONS)
    assert plain.examples is None
    assert not (plain.path / "examples.parquet").exists()
    model, asking = agent()
    for refused in (
        lambda: ruledx.diagnose(plain.path, visits, agent=asking),
        lambda: ruledx.diagnose(run.path / "rules.json", visits, agent=asking),
        lambda: ruledx.audit(plain, agent=asking),
        lambda: ruledx.serve(plain.path, agent=asking),
        lambda: ruledx.preview(SHOWS, plain),
        lambda: asking.diagnose(run.rules, visits),
    ):
        with pytest.raises(RuledxError, match=r"shows training patients.*--examples"):
            refused()
    assert not model.requests
    with pytest.raises(RuledxError, match="--examples has no effect"):
        ruledx.diagnose(run.path, visits, examples=visits)


def test_a_run_replays_and_is_shown_with_the_same_examples(ran):
    model, run = ran
    ruledx.replay(RunFolder(run.path))
    assert ruledx.preview(SHOWS, run.path).messages[0].content == model.requests[0].text


def test_diagnose_takes_a_table_of_examples_and_another_table_is_another_run(visits, ran):
    rules, asking = ran[1].rules, agent()[1]
    with pytest.warns(DataWarning, match="also sends training patients"):
        first = ruledx.diagnose(rules, visits[:3], agent=asking, examples=visits[10:60])
    second = ruledx.diagnose(rules, visits[:3], agent=asking, examples=visits[10:61])
    assert (len(first.examples), len(second.examples)) == (50, 51)
    ruledx.replay(first)


def test_the_page_says_that_it_sends_them_and_does(ran):
    model, asking = agent()
    with ruledx.serve(ran[1].path, agent=asking, port=0) as server:
        client = server.app.test_client()
        assert "most similar training patients" in client.get("/").text
        assert client.post("/api/ask", json={"values": {"lactate": 70}}).status_code == 200
    ((_, examples),) = shown(model)
    assert all(values["lactate"] > 62 for values, _ in examples)


def test_an_audit_hides_the_names_in_examples_too(ran):
    model, asking = agent()
    ruledx.audit(ran[1], agent=asking, limit=4)
    masked = [each.text for each in model.requests if '"x1"' in each.text]
    assert len(masked) == 4
    assert not any(re.search("lactate|yes|no", text) for text in masked)


def test_comparisons_and_benchmarks_show_their_own_training_rows(visits):
    model, asking = agent()
    ruledx.compare(visits, agents=[asking], **OPTIONS)
    asked = {person(visits, patient) for patient, _ in shown(model)}
    assert not asked & {person(visits, v) for _, examples in shown(model) for v, _ in examples}
    model, asking = agent()
    ruledx.benchmark(visits, agent=asking, models=["rules"], splits=2, limit=4, jobs=1, **OPTIONS)
    assert {len(examples) for _, examples in shown(model)} == {3}
