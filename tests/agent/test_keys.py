"""Keys go where they belong and nowhere else."""

import json
import traceback

import pytest

from ruledx.agent.agent import Agent
from ruledx.errors import RuledxError
from tests.agent.examples import CASE, answer
from tests.mock_server import MockServer, error

OPENAI_KEY, OWN_KEY = "sk-openai-0123456789", "own-key-0123456789"


@pytest.fixture
def openai_account(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "openai-admin")
    monkeypatch.setenv("OPENAI_ORG_ID", "openai-org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "openai-project")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: openai-gate\nAuthorization: openai-custom")


@pytest.mark.parametrize("key", ["", OWN_KEY])
def test_another_server_gets_nothing_of_the_openai_account(
    server, openai_account, monkeypatch, key
):
    monkeypatch.setenv("RULEDX_API_KEY", key)
    Agent("mock", base_url=server.url).ask([CASE])
    assert server.headers[0].get("authorization") == (f"Bearer {key}" if key else None)
    assert "openai-" not in json.dumps(server.headers)


def test_the_openai_key_goes_to_the_url_set_beside_it(server, openai_account, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("RULEDX_API_KEY", OWN_KEY)
    Agent("mock").ask([CASE])
    assert server.headers[0]["authorization"] == f"Bearer {OPENAI_KEY}"
    assert OWN_KEY not in json.dumps(server.headers)


@pytest.mark.parametrize(
    ("base_url", "wrong", "wanted"),
    [
        (None, "RULEDX_API_KEY", "OPENAI_API_KEY"),
        ("https://llm.invalid/v1", "OPENAI_API_KEY", "RULEDX_API_KEY"),
    ],
)
def test_a_missing_key_is_named_before_any_work(monkeypatch, base_url, wrong, wanted):
    monkeypatch.setenv(wrong, OWN_KEY)
    with pytest.raises(RuledxError, match=f"Set {wanted}"):
        Agent("mock", base_url=base_url).check()


def test_a_key_that_cannot_be_sent_is_not_repeated(server, monkeypatch):
    monkeypatch.setenv("RULEDX_API_KEY", "first-half\nsecond-half")
    with pytest.raises(RuledxError, match="RULEDX_API_KEY") as raised:
        Agent("mock", base_url=server.url).ask([CASE])
    assert "half" not in str(raised.value)


@pytest.mark.parametrize("where", ["variable", "password", "query"])
def test_an_echoed_key_reaches_no_file_and_no_message(
    server, monkeypatch, tmp_path, no_backoff, where
):
    if where == "variable":
        monkeypatch.setenv("RULEDX_API_KEY", OWN_KEY)
    url = {
        "variable": server.url,
        "password": server.url.replace("//", f"//me:{OWN_KEY}@"),
        "query": f"{server.url}?key={OWN_KEY}",
    }[where]

    def echo(body):
        heard = f"{server.paths[-1]} {server.headers[-1].get('authorization')} {OWN_KEY}"
        masked = f"{OWN_KEY[:8]}****{OWN_KEY[-4:]}"
        return [error(500, heard), answer("1", reason=heard), error(401, masked + heard)][
            server.count - 1
        ]

    server.answer = echo
    agent = Agent("mock", base_url=url, concurrency=1)
    with pytest.raises(RuledxError, match="401") as raised:
        agent.ask([CASE], tmp_path / "t")
    sent = server.headers[0].get("authorization", server.paths[0].partition("=")[2]).split()[-1]
    assert sent == OWN_KEY or where == "password"
    shown = [
        (tmp_path / "t").read_text(),
        *traceback.format_exception(raised.value),
        repr((agent, agent.identity(), agent.plan([CASE]))),
    ]
    assert not any(secret in text for text in shown for secret in (sent, OWN_KEY[:8]))


def test_a_key_in_a_parameter_is_refused(server, monkeypatch):
    monkeypatch.setenv("RULEDX_API_KEY", OWN_KEY)
    with pytest.raises(RuledxError, match="holds a key"):
        Agent("mock", base_url=server.url, params={"metadata": {"token": OWN_KEY}})


def test_a_local_server_is_not_reached_through_a_proxy(server, monkeypatch):
    with MockServer() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        Agent("mock", base_url=server.url).ask([CASE])
    assert (server.count, proxy.count) == (5, 0)


def test_a_stored_run_cannot_choose_a_remote_server(server):
    remote = Agent("mock", base_url="https://llm.invalid/v1", votes=3)
    for given in ({}, {"model": "mock"}):
        with pytest.raises(RuledxError, match=r"--model mock --base-url https://llm\.invalid/v1"):
            Agent.from_identity(remote.identity(), remote.template, **given)
    local = Agent("mock", base_url=server.url, votes=3, temperature=0.5)
    with pytest.raises(RuledxError, match="--model mock"):
        Agent.from_identity(local.identity(), local.template)
    named = Agent.from_identity(local.identity(), local.template, model="mock")
    assert named.identity() == local.identity()


def test_a_stored_run_cannot_choose_where_a_key_goes(server, monkeypatch):
    local = Agent("mock", base_url=server.url)
    monkeypatch.setenv("RULEDX_API_KEY", OWN_KEY)
    with pytest.raises(RuledxError, match=f"--base-url {server.url}"):
        Agent.from_identity(local.identity(), local.template, model="mock")
