"""Bands, points, screening and caveats, as each output gives them."""

import html
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import ruledx
from ruledx.data.cohort import patient_values
from ruledx.explanation.explain import explain_values
from ruledx.rules.search import LIKE_CHANCE, Search
from ruledx.server.app import create_app
from ruledx.store.identity import rules_digest
from tests import tables
from tests.mock_server import follow_rules
from tests.report import score
from tests.report.browser import PHONE, visit


def flat(text):
    return " ".join(html.unescape(text).split())


def applied(rules, folder, patients=score.PATIENTS, **options):
    run = ruledx.diagnose(rules, patients, out=folder, **options)
    ruledx.write_report(run)
    return run


@pytest.mark.parametrize(
    "threshold", [0.2, 0.01, 0.5, float(score.POINTS.risk(score.PATIENTS)[20])]
)
def test_the_printed_card_is_the_model(threshold):
    rules = replace(score.POINTS, threshold=threshold)
    card = rules.card()
    points = {id: int(size) for id, size in re.findall(r" (R\d+) +([+-]\d+) ", card)}
    table = dict(re.findall(r"(-?\d+) +(\S+%)", card.split("diagnosis.")[1]))
    least = int(re.search(r"A total of (-?\d+) or more screens positive", card)[1])
    totals = rules.holds(score.PATIENTS) @ [points[rule.id] for rule in rules]
    risk, verdict, decided = rules.decide(score.PATIENTS)
    assert [table[str(total)] for total in totals[decided]] == [f"{x:.1%}" for x in risk[decided]]
    assert (verdict == decided & (totals >= least)).all()
    assert "In bmi, 0 is a missing value" in flat(card)


def test_a_card_of_twenty_rules_fits_a_page():
    lines = score.longest_card().card().splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 80


def test_a_card_says_when_no_total_is_positive_and_needs_points():
    assert "No total screens positive" in replace(score.POINTS, threshold=1.0).card()
    with pytest.raises(ruledx.RuledxError, match="--points"):
        score.BANDS.card()


@pytest.mark.parametrize("command", ["mine", "run"])
def test_the_terminal_gives_the_list_by_column_or_the_card(command, ruledx_command, tmp_path):
    data = tables.saved(tables.clinic().drop(columns="mrn"), tmp_path / "clinic.csv")
    text = ruledx_command(command, data, *tables.TARGET, "--out", tmp_path / "weights")
    assert len(re.findall(r"(?m)^age\b", text)) == 1
    assert set(re.findall(r"(R\d+) +[+-]\d\.\d\d ", text)) == set(
        ruledx.RuleSet.load(tmp_path / "weights").by_id
    )
    assert "screens positive for ill from a risk of" in text
    text = ruledx_command(command, data, *tables.TARGET, "--points", "--out", tmp_path / "points")
    assert ruledx.RuleSet.load(tmp_path / "points").card() in text


@pytest.mark.parametrize("rules", [score.BANDS, score.POINTS])
def test_an_explanation_adds_up(rules):
    for _, values in patient_values(score.PATIENTS):
        it = explain_values(rules, values)
        assert it.risk == pytest.approx(1 / (1 + np.exp(-it.sum.total)), abs=1e-6)
        if rules is score.BANDS or it.verdict is None:
            assert it.points is None
        else:
            assert it.points.total == sum(r.signed_points for r in rules if r.judge(values))
            assert (it.points.total >= it.points.positive_from) == (it.verdict == "ill")


def test_a_total_of_zero_is_decided_and_an_empty_form_is_not():
    assert explain_values(score.POINTS, {"age": 45}).verdict_text == "screens negative for diabetes"
    empty = explain_values(score.POINTS, {})
    assert (empty.verdict_text, empty.risk) == ("undecided", 0.2)
    assert "no usable value" in empty.decided_by


def test_explain_tells_the_models_verdict_from_the_rules(ruledx_command, tmp_path):
    agent = ruledx.Agent(lambda request: '{"outcome": "ill"}')
    patient = pd.DataFrame({"age": [30], "bmi": [27], "smoking": ["never"]})
    ruledx.diagnose(score.POINTS, patient, agent=agent, out=tmp_path)
    text = ruledx_command("explain", tmp_path, 0)
    assert "Patient 0: screens positive for diabetes" in text
    assert "alone: screens negative, with a risk of 4.5%, below the threshold of 20.0%" in text
    assert "-6 points" in text
    assert "a total of -5, which is a risk of 4.5%. A total of 2 or more screens positive" in text


def test_the_papers_list_is_printed_whole_with_its_caveat(ruledx_command, tmp_path):
    data = tables.saved(tables.clinic().drop(columns="mrn"), tmp_path / "clinic.csv")
    options = "--miner", "paper", "--restarts", 20, "--out", tmp_path / "rules.json"
    text = flat(ruledx_command("mine", data, *tables.TARGET, *options))
    assert re.search(r"Right if .* then ", text)
    assert "assembled" in text


def test_the_papers_risk_is_called_a_ranking(paper_run, ruledx_command):
    text = ruledx_command("explain", paper_run.path, paper_run.patients.index[0])
    assert "only ranks patients" in text
    assert "only ranks patients" in (paper_run.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rules", [score.LIKE_CHANCE, score.POINTS])
def test_every_view_of_a_list_has_its_caveat(rules, ruledx_command, tmp_path):
    agent = ruledx.Agent(lambda request: follow_rules(request.body), votes=1)
    run = applied(rules, tmp_path / "run", agent=agent)
    audit = ruledx.audit(run, agent=agent, limit=4, out=tmp_path / "audit")
    patients = tables.saved(score.PATIENTS.dropna(), tmp_path / "patients.csv")
    client = create_app(run.rules, "run").test_client()
    views = [
        rules.card(),
        ruledx_command("diagnose", run.path, patients, "--out", tmp_path / "again"),
        ruledx_command("explain", run.path, run.patients.index[0]),
        json.loads(ruledx_command("explain", run.path, run.patients.index[0], "--json"))["caveat"],
        ruledx_command("replay", run.path),
        ruledx_command("prompts", "show", "evidence", run.path),
        ruledx_command("prompts", "show", "stepwise", run.path),
        *((each.path / "report.html").read_text(encoding="utf-8") for each in (run, audit)),
        client.get("/").text,
        client.get("/api/columns").json["caveat"],
        client.post("/api/explain", json={"values": {}}).json["caveat"],
    ]
    assert {LIKE_CHANCE in flat(view) for view in views} == {rules is score.LIKE_CHANCE}


@pytest.fixture
def like_chance(monkeypatch):
    """Every list fails its test against chance, however well it does afterwards."""
    monkeypatch.setattr(Search, "caveat", LIKE_CHANCE)


@pytest.mark.usefixtures("like_chance")
def test_python_jobs_warn_and_no_page_praises_such_a_list(ruledx_command, tmp_path):
    table, agent = tables.clinic().drop(columns="mrn"), ruledx.Agent(lambda _: '{"outcome": "no"}')
    models = {"models": ["rules", "logistic"], "select": "none", "splits": 2, "jobs": 1}
    jobs = {"run": {"agent": agent}, "compare": {"agents": [agent]}, "benchmark": models}
    for name, options in jobs.items():
        with pytest.warns(ruledx.DataWarning, match="told from chance"):
            getattr(ruledx, name)(table, target="ill", out=tmp_path / name, **options)
        page = flat((tmp_path / name / "report.html").read_text(encoding="utf-8"))
        assert LIKE_CHANCE in page
        assert not re.search("rules did better|did worse", page)
        assert name == "benchmark" or "may be luck" in page
    with pytest.warns(ruledx.DataWarning, match="told from chance"):
        ruledx.mine(table, target="ill")
    data = tables.saved(table, tmp_path / "clinic.csv")
    assert LIKE_CHANCE in ruledx_command("mine", data, *tables.TARGET)


def test_lists_that_differ_in_start_points_or_caveat_are_different_jobs():
    others = replace(score.POINTS, intercept=0.0), score.BANDS, score.LIKE_CHANCE
    assert len(set(map(rules_digest, [score.POINTS, *others]))) == 4


@pytest.mark.parametrize("tested", [True, None])
def test_methods_describe_the_miner_that_made_the_list(tested, tmp_path):
    run = applied(replace(score.BANDS, search=Search(beats_chance=tested)), tmp_path)
    assert ("Bayesian" in (run.path / "report.html").read_text(encoding="utf-8")) == bool(tested)


@pytest.mark.browser
def test_the_report_shows_points(page, tmp_path):
    patient = pd.DataFrame({"age": [70], "bmi": [20], "smoking": ["former"]})
    address = (applied(score.POINTS, tmp_path, patient).path / "report.html").as_uri()
    page.goto(f"{address}#patients?id=0")
    expect(page.locator(".verdict")).to_have_text("screens positive for diabetes")
    expect(page.locator(".evidence b")).to_have_text(["+7", "−3"])
    expect(page.locator(".sum b")).to_have_text(["4", "31.0%", "2 or more"])


@pytest.mark.browser
def test_a_total_stays_beside_its_own_risk_on_a_phone(page, tmp_path):
    patient = pd.DataFrame(dict.fromkeys(score.longest_card().schema.names, (1,)))
    page.set_viewport_size(PHONE)
    visit(page, applied(score.longest_card(), tmp_path, patient), "card")
    risks = page.locator(".scroll:visible").last
    risks.evaluate("(box) => { box.scrollLeft = box.scrollWidth; }")
    assert risks.locator("tbody th").first.bounding_box()["x"] < 0


@pytest.mark.browser
def test_the_card_prints_on_one_page(page, tmp_path):
    rules = replace(score.longest_card(), search=Search(beats_chance=False))
    patient = pd.DataFrame(dict.fromkeys(rules.schema.names, (1,)))
    page.goto(f"{(applied(rules, tmp_path, patient).path / 'report.html').as_uri()}#card")
    expect(page.locator(".view:visible h1")).to_have_text("Card")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
