import json
import re

import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuledxError
from ruledx.agent.agent import RequestLimitReached
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.jobs.lab.compare import Comparison
from ruledx.jobs.options import CompareOptions
from ruledx.prompts.template import Template
from ruledx.report.blocks import Paragraph
from ruledx.report.lab.compare import comparison_blocks
from tests.jobs.lab import scripted
from tests.mock_server import MockServer

TABLE = scripted.table(500)
OPTIONS = TableOptions(target="sepsis")


def comparison(out, *agents, **options):
    return Comparison(CompareOptions(target="sepsis", **options), out, None, agents, TABLE, None)


def findings(found):
    return " ".join(each.text for each in comparison_blocks(found) if isinstance(each, Paragraph))


def test_validation_patients_are_neither_tested_nor_mined_on(tmp_path):
    agent = Agent(scripted.follows_the_rules, votes=1)
    train, test = (
        set(side.features.index.astype(str)) for side in split(load_cohort(TABLE, OPTIONS), seed=0)
    )
    found = comparison(tmp_path / "validation", agent).execute()
    asked = set(found.patients["patient"])
    assert asked < train
    assert ruledx.RuleSet.load(found.path)[0].counts.rows == len(train - asked) == 300
    assert (
        set(comparison(tmp_path / "test", agent, on="test").execute().patients["patient"]) == test
    )


def test_a_real_difference_is_found_and_conduct_is_counted(tmp_path):
    def stutters(request):
        return (
            "Hm." if (request.vote, request.attempt) == (0, 0) else scripted.tosses_a_coin(request)
        )

    good = Agent(scripted.Counted(scripted.follows_the_rules, "good"), votes=3)
    bad = Agent(scripted.Counted(stutters, "bad"), votes=3)
    found = ruledx.compare(TABLE, target="sepsis", agents=[good, bad], out=tmp_path)
    table = found.table.set_index("name")
    assert list(table.index) == ["rules alone", "good", "bad"]
    assert table.loc["good", ["verified_rate", "vote_agreement", "unusable"]].tolist() == [1, 1, 0]
    assert table.loc["bad", "unusable"] == 100
    assert table.loc["bad", "verified_rate"] < 0.7 < table.loc["bad", "vote_agreement"] < 0.85
    _, conclusion, ranking, *_ = comparison_blocks(found)
    assert (
        "bad did worse than rules alone. Within noise of it, on 100 patients: good."
        in conclusion.text
    )
    assert [(name, against, requests) for name, _, against, _, requests, *_ in ranking.rows] == [
        ("rules alone", "", "0"),
        ("good", "within noise", "300"),
        ("bad", "worse", "400"),
    ]
    patients = found.patients
    assert (patients["changed"] == (patients["good"] != patients["bad"])).all()
    assert found.results["differences"][-1]["changed"] == patients["changed"].sum()


def test_more_rows_widen_the_interval_of_each_difference(tmp_path):
    agents = [Agent(scripted.Counted(scripted.tosses_a_coin, name), votes=1) for name in "abc"]
    one, six = (comparison(tmp_path, *agents[:n]).execute() for n in (1, 3))
    alone, among = (each.record.differences[0].metrics["balanced_accuracy"] for each in (one, six))
    assert among.interval[0] < alone.interval[0] < alone.interval[1] < among.interval[1]
    assert "allow for 9 comparisons" in str(comparison_blocks(six))


def test_a_model_that_gives_no_verdict_is_said_to(tmp_path):
    found = comparison(tmp_path, Agent(lambda request: "Hm.", votes=1), limit=5).execute()
    row = found.results["rows"]["evidence"]
    assert row["replies"] == row["usage"]["unusable"] == 15
    assert "evidence left 5 undecided" in findings(found)


def test_16_against_17_of_20_is_within_noise(tmp_path):
    first = comparison(tmp_path, Agent(scripted.follows_the_rules, votes=1), limit=20).execute()
    rows = TABLE.iloc[first.patients["patient"].astype(int) - 1]
    known = list(zip(rows["lactate"], rows["sodium"], rows["sepsis"], strict=True))

    def right_for(count):
        def model(request):
            seen = [
                float(re.search(rf"(?m)^{n}: (.*)", request.text)[1]) for n in ("lactate", "sodium")
            ]
            place, truth = next((i, row[2]) for i, row in enumerate(known) if list(row[:2]) == seen)
            return json.dumps({"outcome": "yes" if (truth == "yes") == (place < count) else "no"})

        return Agent(scripted.Counted(model, f"right for {count}"), votes=1)

    found = comparison(tmp_path, right_for(16), right_for(17), limit=20).execute()
    assert found.table["accuracy"].tolist()[1:] == [0.8, 0.85]
    assert all(
        each["within_noise"] for each in found.results["differences"][-1]["metrics"].values()
    )
    assert "Within noise" in findings(found)
    assert "than right for 16" not in findings(found)


def test_adding_a_template_costs_only_its_requests_and_loses_nothing(tmp_path):
    model = scripted.Counted(scripted.follows_the_rules)
    agent = Agent(model, votes=2)
    comparison(tmp_path, agent, limit=10).execute()
    both = comparison(tmp_path, agent.replace(template="stepwise"), agent, limit=10)
    assert both.plan().requests == 20
    found = both.execute()
    assert found.sent == 20 == len(model.requests) - 20
    assert found.table["requests"].tolist()[1:] == [20, 20]
    assert both.execute().results == found.results
    assert [path.name for path in (tmp_path / "earlier").iterdir()] == ["1"]
    assert pd.read_csv(tmp_path / "earlier/1/table.csv")["name"].tolist() == [
        "rules alone",
        "evidence",
    ]
    with pytest.raises(RuledxError, match="different run"):
        comparison(tmp_path, agent, seed=1).execute()


def test_the_request_limit_spans_templates_and_can_be_resumed(tmp_path):
    model = scripted.Counted(scripted.follows_the_rules)

    def execute(**settings):
        agent = Agent(model, votes=1, **settings)
        return comparison(tmp_path, agent, agent.replace(template="no-rules"), limit=10).execute()

    with pytest.raises(RequestLimitReached):
        execute(max_requests=15)
    assert execute().sent == 5


def test_a_mistake_in_the_last_template_costs_no_request(tmp_path):
    model = scripted.Counted(scripted.follows_the_rules)
    agent = Agent(model)
    with pytest.raises(RuledxError, match=r"line 1.*lactate"):
        comparison(
            tmp_path, agent, agent.replace(template=Template("t", "{{ patient.lactat }}"))
        ).execute()
    assert not model.requests


def test_templates_with_one_name_get_a_row_each(tmp_path):
    agents = [
        Agent(scripted.follows_the_rules, votes=1, template=Template("truth", source))
        for source in ("{{ rules }}", "Rules:\n{{ rules }}", "{{ rules }}")
    ]
    found = comparison(tmp_path, *agents, limit=4).execute()
    assert found.table["name"].tolist() == ["rules alone", "truth (2)", "truth (3)"]


def test_from_a_new_template_to_a_comparison(tmp_path, ruledx_command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("ward.csv", index=False)
    data = ("ward.csv", "--target", "sepsis")
    assert all(name in ruledx_command("prompts", "list") for name in ("evidence", "no-rules"))
    ruledx_command("prompts", "new", "mine.jinja")
    assert "already exists" in ruledx_command("prompts", "new", "mine.jinja", fails=True)
    shown = [
        ruledx_command("prompts", "show", t, *data, "--patient", 3)
        for t in ("mine.jinja", "evidence")
    ]
    assert shown[0].replace("mine.jinja", "evidence") == shown[1]
    assert f"lactate: {TABLE['lactate'][2]:g}" in shown[0]
    assert "no patient 'x'" in ruledx_command(
        "prompts", "show", "paper", *data, "--patient", "x", fails=True
    )

    (tmp_path / "mine.jinja").write_text("<script>{{ patient }}\n{{ rules }}")
    compare = ("prompts", "compare", *data, "--limit", 6, "--votes", 1, "--template", "evidence")
    assert "--model" in ruledx_command(*compare, fails=True)
    with MockServer() as server:
        assert "nothing was sent" in ruledx_command(*compare, *server.options, "--dry-run")
        assert not server.count
        assert not (tmp_path / "runs").exists()
        ruledx_command(*compare, *server.options)
        output = ruledx_command(*compare, *server.options, "--template", "mine.jinja")
        assert server.count == 12
        assert re.search(r"mine.jinja - evidence .* within noise", output)
        (page,) = tmp_path.glob("runs/*/report.html")
        assert "&lt;script&gt;{{ patient }}" in page.read_text()
        assert "other - mock" in ruledx_command(*compare, *server.options, "--model", "other")


def test_the_papers_way_stands_beside_the_default(tmp_path, real_table):
    with MockServer() as server:
        agents = [Agent("mock", base_url=server.url, votes=1)]
        found = ruledx.compare(
            real_table("pima.csv"),
            target="Outcome",
            agents=agents,
            paper_way=30,
            limit=5,
            out=tmp_path,
        )
    assert list(found.results["rows"]) == [
        "rules alone",
        "paper's rules alone",
        "evidence",
        "paper's way",
    ]
    assert server.requests[-1]["messages"][1]["content"].count("=>") == 30
