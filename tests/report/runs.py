"""Finished runs, as fixtures for the tests of explanations, the report and the server."""

import pandas as pd
import pytest

import ruledx
from ruledx import write_report
from ruledx.agent.agent import Agent
from tests.mock_server import follow_rules
from tests.report import clinic


@pytest.fixture(scope="session")
def plain_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    return ruledx.run(clinic.table(), target="ill", id="code", subgroup=clinic.WARD, out=out)


@pytest.fixture(scope="session")
def agent_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("agent")
    agent = Agent(clinic.erratic)
    return ruledx.run(clinic.table(), target="ill", id="code", agent=agent, limit=60, out=out)


@pytest.fixture(scope="session")
def misstated_run(tmp_path_factory):
    out, agent = tmp_path_factory.mktemp("misstated"), Agent(clinic.misstates, votes=3)
    return ruledx.run(clinic.table(), target="ill", id="code", agent=agent, limit=12, out=out)


@pytest.fixture(scope="session")
def worldwide_run(tmp_path_factory):
    out, agent = tmp_path_factory.mktemp("worldwide"), Agent(clinic.careless, votes=3)
    options = {"target": "ill", "id": "code", "subgroup": clinic.HEBREW}
    return ruledx.run(clinic.worldwide(), **options, agent=agent, out=out)


@pytest.fixture(scope="session")
def paper_run(tmp_path_factory):
    table = clinic.table().drop(columns=["code", clinic.WARD]).dropna()
    table.columns = ["sugar", "age", "weight", "Outcome"]
    return ruledx.run(
        table,
        target="Outcome",
        miner="paper",
        min_mean=0.3,
        agent=Agent(lambda request: follow_rules(request.body), template="paper", votes=1),
        limit=20,
        out=tmp_path_factory.mktemp("paper"),
    )


@pytest.fixture(scope="session")
def ruleless_run(tmp_path_factory):
    table = pd.DataFrame({"code": range(120), "noise": [1.5] * 119 + [3], "ill": [0, 1] * 60})
    run = ruledx.run(
        table, target="ill", id="code", keep="noise", out=tmp_path_factory.mktemp("ruleless")
    )
    assert not len(run.rules)
    return run


@pytest.fixture(scope="session")
def diagnosed(plain_run, tmp_path_factory):
    patients = clinic.table(30).drop(columns="ill")
    patients.loc[0, ["weight", clinic.WARD]] = [400, "north"]
    run = ruledx.diagnose(plain_run.rules, patients, out=tmp_path_factory.mktemp("diagnosed"))
    write_report(run)
    return run


@pytest.fixture(params=["plain_run", "agent_run", "paper_run", "ruleless_run", "diagnosed"])
def any_run(request):
    return request.getfixturevalue(request.param)
