import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from werkzeug.serving import BaseWSGIServer

import ruledx
from ruledx import explain
from ruledx.agent.agent import Agent
from ruledx.data.cohort import patient_values
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.rules.rule_set import RuleSet
from ruledx.server.app import create_app, listen
from tests.mock_server import MockServer, error, follow_rules
from tests.report import clinic
from tests.server.serving import HANGS, hanging_model, serving, until

VALUES = {clinic.SUGAR: 170, clinic.AGE: "70"}


@pytest.fixture
def client(plain_run):
    return create_app(plain_run.rules, "run").test_client()


@pytest.fixture
def model():
    with MockServer() as server:
        yield server


@pytest.fixture
def asking(plain_run, model):
    return create_app(plain_run.rules, "run", Agent("mock", base_url=model.url)).test_client()


@pytest.mark.parametrize("name", ["plain_run", "ruleless_run", "diagnosed"])
def test_the_api_gives_what_the_run_gave(name, request):
    run = request.getfixturevalue(name)
    client = create_app(run.rules, "run").test_client()
    for patient, values in patient_values(run.patients.head(12)):
        answer = client.post("/api/explain", json={"values": values}).json
        unknown = {"patient": "new", "truth": None, "lightgbm": None}
        assert answer == {**explain(run, patient), **unknown}


def test_the_columns_describe_the_form(client, plain_run):
    answer = client.get("/api/columns").json
    assert answer["model"] is None
    assert [column["name"] for column in answer["columns"]] == plain_run.rules.schema.names
    assert answer["columns"][0]["range"][0] > 0
    assert "east" in answer["columns"][2]["categories"]


@pytest.mark.parametrize("values", [{}, {"weight": "", clinic.WARD: None, clinic.AGE: "  "}])
def test_any_value_may_be_blank(client, values):
    answer = client.post("/api/explain", json={"values": values}).json
    assert all(each["value"] is None for each in answer["values"])
    assert answer["unjudged"]


@pytest.mark.parametrize("value", ["heavy", "1e999", "inf", "8 0", True, [80], "9" * 2000])
def test_a_bad_value_is_named_and_costs_nothing(asking, model, value):
    values = {**VALUES, "weight": value, "height": 1}
    answer = asking.post("/api/ask", json={"values": values})
    assert (answer.status_code, set(answer.json["fields"])) == (400, {"weight", "height"})
    assert not model.requests


@pytest.mark.parametrize(
    "body", ["", "{", "[]", '{"values": 1}', "[" * 100_000, " " * 2_000_000], ids=len
)
def test_a_bad_body_gets_a_message(client, body):
    answer = client.post("/api/explain", data=body, content_type="application/json")
    assert answer.status_code in (400, 413)
    assert answer.json["error"]


def test_the_model_is_asked_only_by_its_button_and_only_once(asking, model):
    asking.get("/")
    assert asking.post("/api/explain", json={"values": VALUES}).json["model"] is None
    assert not model.requests
    answers = [asking.post("/api/ask", json={"values": VALUES}).json for _ in range(2)]
    assert len(model.requests) == 5
    assert answers[0] == answers[1]
    assert answers[0]["model"]["prompt"] == model.requests[0]["messages"]
    assert {rule["votes"] for rule in answers[0]["reasons"]} == {5}


@pytest.mark.parametrize("values", [{}, {"weight": "NA", clinic.SUGAR: 0}])
def test_an_empty_patient_gets_no_verdict_and_costs_nothing(asking, model, values):
    for path in "/api/explain", "/api/ask":
        answer = asking.post(path, json={"values": values}).json
        assert (answer["verdict"], answer["model"]) == (None, None)
        assert "no usable value" in answer["decided_by"]
    assert "explanation" not in asking.post("/api/form/explain", json={"values": values}).json
    assert not model.requests


def typed(value, low, high):
    """What the form answers, for a column whose training values run evenly from low to high."""
    percentiles = tuple(np.linspace(low, high, 101).tolist())
    column = Column("x", "number", percentiles=percentiles, impossible=(999.0,) * (high < 500))
    rules = RuleSet((), Schema((column,), Outcome("ill", "yes", "no")), 0.5, 0.5)
    client = create_app(rules, "run").test_client()
    return client.post("/api/form/explain", json={"values": {"x": value}}).json


@pytest.mark.parametrize(
    ("value", "low", "high", "read"),
    [
        ("1,015", 1.005, 1.025, 1.015),
        ("1,040", 1.005, 1.025, 1.04),
        ("-1,015", -3, 3, -1.015),
        (">1,015", 1.005, 1.025, ">1.015"),
        ("1,015", 500, 5000, 1015),
        ("1.015", 500, 5000, 1015),
        (1.015, 500, 5000, 1.015),
        ("1.015", 0, 5000, 1.015),
        ("1,015.5", 0, 5, 1015.5),
    ],
)
def test_a_mark_before_three_digits_is_read_by_the_range(value, low, high, read):
    assert typed(value, low, high)["explanation"]["values"][0]["value"] == read


@pytest.mark.parametrize(
    ("value", "low", "high", "kind", "text"),
    [
        ("1,015", 0, 5000, "problem", "Write 1.015 or 1015."),
        ("1,015", 20, 80, "problem", "Write 1.015 or 1015."),
        ("999", 20, 80, "caution", "Read as a missing value."),
        ("NA", 20, 80, "note", "Read as a missing value."),
        ("81", 20, 80, "caution", "Training patients have 20 to 80 (median 50)."),
        (">90", 20, 80, "caution", "Read as a limit, >90. Outside the training range."),
        (">10", 20, 80, "note", "Read as a limit, >10."),
    ],
)
def test_a_field_gets_a_remark(value, low, high, kind, text):
    remark = typed(value, low, high)["remarks"]["x"]
    assert (remark["kind"], text in remark["text"]) == (kind, True)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1000, 999_999), st.sampled_from(",."), st.sampled_from([1, 1000]))
def test_a_value_within_the_range_is_read_with_either_mark(digits, mark, divisor):
    value = digits / divisor
    answer = typed(f"{digits:,}".replace(",", mark), value * 0.61, value * 1.7)
    assert answer["explanation"]["values"][0]["value"] == value


def limited(rules, function, **options):
    """A function that asks about a weight, and the requests so far."""
    sent = []
    agent = Agent(lambda request: sent.append(request) or function(request), **options)
    app = create_app(rules, "run", agent)
    values = lambda weight: {"values": {**VALUES, "weight": weight}}  # noqa: E731
    return lambda weight: app.test_client().post("/api/ask", json=values(weight)), sent


def test_questions_side_by_side_spend_only_on_whole_verdicts(plain_run):
    ask, sent = limited(plain_run.rules, lambda x: follow_rules(x.body), max_requests=13)
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(ask, range(70, 76)))
    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [502] * 4
    assert len(sent) == 10


@pytest.mark.parametrize("limit", [5, 6])
def test_a_follow_up_beyond_the_limit_does_not_cost_the_verdict(plain_run, limit):
    ask, sent = limited(plain_run.rules, clinic.misstates, max_requests=limit)
    answer = ask(90).json
    assert (answer["verdict"], len(sent)) == ("yes", limit)
    assert bool(answer["model"]["follow_up"]) == (limit == 6)


def test_a_retry_beyond_the_limit_costs_only_its_vote(plain_run):
    def once_unusable(request):
        return clinic.UNUSABLE if (request.vote, request.attempt) == (1, 0) else '{"outcome":"no"}'

    ask, sent = limited(plain_run.rules, once_unusable, max_requests=5)
    answer = ask(90).json
    assert (answer["verdict"], len(sent)) == ("no", 5)
    assert [vote["outcome"] for vote in answer["model"]["votes"]].count(None) == 1


def test_requests_that_stopping_early_saves_are_given_back(plain_run):
    ask, sent = limited(plain_run.rules, lambda _: "Outcome = no", max_requests=8, stop_early=True)
    assert ([ask(weight).status_code for weight in (70, 71, 72)], len(sent)) == ([200, 200, 502], 6)


def ask_and_wait(address, model):
    client, body = HTTPConnection(address), json.dumps({"values": {"weight": HANGS}})
    client.request("POST", "/api/ask", body, {"Content-Type": "application/json"})
    until(lambda: model.active)
    return client


def test_a_client_that_hangs_up_cancels_its_question(plain_run):
    with hanging_model() as model:
        agent = Agent("mock", base_url=model.url, concurrency=1, max_requests=5)
        with serving(create_app(plain_run.rules, "run", agent)) as address:
            ask_and_wait(address.removeprefix("http://"), model).close()
            model.release.set()
            until(lambda: agent.budget.left)
        assert (agent.budget.left, model.count) == (4, 1)


def test_ctrl_c_does_not_wait_for_a_question(plain_run):
    with hanging_model() as model:
        # A test run in the background inherits a SIGINT that is ignored.
        main = (
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
            "from ruledx.cli.main import main; main()"
        )
        command = [sys.executable, "-c", main, "serve", plain_run.path, "--port=0", *model.options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = next(x for line in server.stdout for x in re.findall("//(.*)/", line))
                with closing(ask_and_wait(address, model)):
                    server.send_signal(signal.SIGINT)
                    server.wait(30)
                assert model.active
            finally:
                server.kill()


def test_with_no_model_nothing_can_be_asked(client):
    answer = client.post("/api/ask", json={"values": VALUES})
    assert (answer.status_code, "--model" in answer.json["error"]) == (409, True)


def test_a_failing_model_is_reported(asking, model):
    model.answer = lambda body: error(404, "The model does not exist", code="model_not_found")
    answer = asking.post("/api/ask", json={"values": VALUES})
    assert (answer.status_code, "mock" in answer.json["error"]) == (502, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example", "Origin": "http://localhost.site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_another_site_can_neither_read_nor_spend(asking, model, headers):
    answers = [
        asking.get("/", headers=headers),
        asking.get("/api/columns", headers=headers),
        asking.options("/api/ask", headers=headers),
        asking.post("/api/ask", json={"values": VALUES}, headers=headers),
        asking.post("/api/form/ask", json={"values": VALUES}, headers=headers),
    ]
    for answer in answers:
        assert answer.status_code in (400, 403)
        assert list(answer.json) == ["error"]
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert not model.requests


def test_a_plain_form_or_a_frame_cannot_spend(asking, model):
    body = json.dumps({"values": VALUES})
    assert asking.post("/api/ask", data=body, content_type="text/plain").status_code == 415
    assert asking.get("/").headers["X-Frame-Options"] == "DENY"
    assert not model.requests


def test_it_listens_on_loopback_only(client):
    server = listen(client.application, 0)
    assert server.socket.getsockname()[0] == "127.0.0.1"
    server.server_close()


def test_a_taken_port_gets_a_message(plain_run, ruledx_command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in ruledx_command("serve", plain_run.path, "--port", port, fails=True)


@pytest.fixture
def served(ruledx_command, monkeypatch):
    """Runs the command up to where it would wait, and gives its output and a client."""

    def serve(*arguments):
        apps = []

        def stop(server):
            apps.append(server.app)
            server.server_close()

        monkeypatch.setattr(BaseWSGIServer, "serve_forever", stop)
        return ruledx_command("serve", *arguments, "--port", 0), apps[0].test_client()

    return serve


def test_a_rules_file_is_served_with_no_model(served, plain_run):
    output, client = served(plain_run.path / "rules.json")
    assert "http://127.0.0.1:" in output
    assert "No language model is used" in output
    assert client.post("/api/explain", json={"values": VALUES}).json["verdict"] == "yes"


def test_a_model_is_named_on_the_command_line(served, diagnosed, model):
    _, client = served(diagnosed.path, *model.options, "--votes", 3)
    assert client.post("/api/ask", json={"values": VALUES}).json["verdict"] == "yes"
    assert len(model.requests) == 3


def test_the_folder_gives_the_settings_and_never_the_model(served, plain_run, model, tmp_path):
    agent = Agent("mock", base_url=model.url, votes=1, template="stepwise")
    run = ruledx.diagnose(plain_run.rules, clinic.table(1), agent=agent, out=tmp_path)
    assert served(run.path)[1].get("/api/columns").json["model"] is None
    answer = served(run.path, "--model", "mock")[1].post("/api/ask", json={"values": VALUES}).json
    assert (len(model.requests), "stepwise" in answer["decided_by"]) == (2, True)
    record = tmp_path / "run.json"
    record.write_text(record.read_text().replace(model.url, "https://server.example/v1"))
    output, client = served(run.path)
    assert "--model mock --base-url https://server.example/v1" in output
    assert client.get("/api/columns").json["model"] is None
