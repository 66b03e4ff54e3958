import json
import socket

import pytest
from werkzeug.serving import BaseWSGIServer

import ruledx
from ruledx import explain
from ruledx.agent.agent import Agent
from ruledx.data.cohort import patient_values
from ruledx.server.app import create_app, listen
from tests.mock_server import MockServer, error
from tests.report import clinic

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
