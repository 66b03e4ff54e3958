"""Stand-ins for the servers that people use, built from their documentation and source."""

import asyncio
import json
import time
from itertools import pairwise
from types import SimpleNamespace

import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuledxError
from ruledx.agent.client import throttle
from ruledx.prompts.template import Template
from tests.agent.examples import CASE, RULES, some_cases
from tests.mock_server import (
    FAILURES,
    GARBLED,
    MockServer,
    Response,
    completion,
    error,
    follow_rules,
    prompt_of,
    reasoning,
)

CASES = some_cases(40)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Every wait ends at once, and is added to `clock.waited`."""
    clock, sleep = SimpleNamespace(waited=0.0), asyncio.sleep

    async def skip(seconds):
        clock.waited += seconds
        await sleep(0)

    clock.monotonic = lambda: time.monotonic() + clock.waited
    monkeypatch.setattr(asyncio, "sleep", skip)
    monkeypatch.setattr(throttle, "time", clock)
    return clock


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def command(ruledx_command):
    """Gives the output on one line."""
    return lambda *arguments, **expected: " ".join(ruledx_command(*arguments, **expected).split())


@pytest.fixture
def diagnose(command, server, tmp_path, out):
    RULES.save(tmp_path / "rules.json")
    pd.DataFrame([case.values for case in CASES]).to_csv(tmp_path / "new.csv", index=False)
    files = tmp_path / "rules.json", tmp_path / "new.csv", "--out", out
    return lambda *more, **expected: command("diagnose", *files, *server.options, *more, **expected)


def undecided(out):
    return pd.read_csv(out / "predictions.csv")["verdict"].isna().to_numpy().nonzero()[0].tolist()


def report(out):
    return ruledx.write_report(out).read_text()


def agent_for(server, **settings):
    return Agent("mock", base_url=server.url, **settings)


def failing_on(rows, fault):
    marks = [f"BMI: {CASES[row].values['BMI']:g}\n" for row in rows]
    return lambda body: (fault if any(x in prompt_of(body) for x in marks) else follow_rules)(body)


# A passing fault


@pytest.mark.parametrize("fault", ["503", "error in a 200", "error as the finish"])
@pytest.mark.parametrize("start", [0, 20, 39])
def test_an_outage_longer_than_the_retries_costs_no_vote(diagnose, server, out, fault, start):
    def answer(body):
        return (FAILURES[fault] if start < server.count <= start + 12 else follow_rules)(body)

    server.answer = answer
    diagnose("--votes", 1, "--concurrency", 1)
    assert undecided(out) == []


@pytest.mark.parametrize("start", [20, 39])
def test_an_outage_that_lasts_gives_no_result_until_it_ends(diagnose, server, out, start):
    def answer(body):
        return (FAILURES["error in a 200"] if server.count > start else follow_rules)(body)

    server.answer = answer
    assert "upstream timed out" in diagnose("--votes", 1, "--concurrency", 1, fails=True)
    assert not (out / "predictions.csv").exists()
    server.answer, server.count = follow_rules, 0
    diagnose("--votes", 1)
    assert (undecided(out), server.count) == ([], 40 - start)


def gemini_limit(delay):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return Response([error(429, "You exceeded your current quota", details=[info]).content], 429)


@pytest.mark.parametrize(
    "limit", [error(429, "Slow down"), error(200, "Slow down", code=429), gemini_limit("1s")]
)
def test_a_rate_limit_is_waited_out_for_minutes(server, clock, limit):
    server.answer = lambda body: limit if clock.waited < 400 else follow_rules(body)
    assert agent_for(server, votes=1).ask([CASE])[0].verdict == "1"
    server.answer, clock.waited = lambda body: limit, 0
    with pytest.raises(RuledxError, match="rate limit did not lift"):
        agent_for(server, votes=1).ask([CASE])
    assert 600 <= clock.waited < 700


def test_a_wait_that_is_named_in_the_body_is_kept_and_explained(server, clock, caplog):
    server.answer = lambda body: gemini_limit("57.5s") if clock.waited < 57 else follow_rules(body)
    assert agent_for(server, votes=1).ask([CASE]).sent == 2
    assert caplog.messages == ["The server limits the rate of requests. Waiting to try again."]


# No usable reply


@pytest.mark.parametrize(
    ("fault", "cause", "remedy"),
    [
        ("empty", "empty", "--no-json-schema"),
        ("length", "token limit", "max_tokens"),
        ("thoughts", "reasoning with no answer", "--no-json-schema"),
        ("rambling", "many thoughts", "--template"),
        ("moderation", "self-harm", "--model"),
        ("invalid JSON", "invalid JSON", "--no-json-schema"),
    ],
)
def test_with_no_usable_reply_the_run_stops_early(diagnose, server, out, fault, cause, remedy):
    server.answer = GARBLED[fault]
    said = diagnose(fails=True)
    assert cause in said and remedy in said and "key" not in said
    # Three replies for each of ten patients, and for the votes that were under way.
    assert server.count <= 3 * (10 + 8)
    assert not (out / "predictions.csv").exists()


@pytest.mark.parametrize("remedy", [(), ("--no-json-schema",)], ids=["server", "option"])
@pytest.mark.parametrize("limit", [1, 40])
def test_once_the_cause_is_mended_no_vote_is_missing(diagnose, server, out, limit, remedy):
    server.answer = GARBLED["empty"]
    for _ in range(2):
        assert "no result" in diagnose("--limit", limit, "--votes", 1, fails=True)
    server.answer = follow_rules
    diagnose("--limit", limit, "--votes", 1, *remedy)
    assert undecided(out) == []
    ruledx.replay(out)


def test_a_comparison_names_what_gave_no_usable_reply(tmp_path):
    agent = Agent(lambda request: "Hm.", template="stepwise")
    with pytest.raises(RuledxError, match=r"no usable reply.*template stepwise"):
        ruledx.compare(agents=[agent], limit=12, out=tmp_path)


# A fault of some patients

THEIR_FAULTS = {
    "500": FAILURES["500"],
    "too long": lambda body: error(400, "Too long", code="context_length_exceeded"),
    "400": lambda body: error(400, "No"),
    "moderation": GARBLED["moderation"],
    "invalid JSON": GARBLED["invalid JSON"],
}


@pytest.mark.parametrize("fault", THEIR_FAULTS)
@pytest.mark.parametrize("rows", [range(8), range(32, 40)], ids=["first", "last"])
def test_eight_patients_in_forty_lose_only_their_own_votes(diagnose, server, out, fault, rows):
    server.answer = failing_on(rows, THEIR_FAULTS[fault])
    said = diagnose("--votes", 2)
    assert undecided(out) == list(rows)
    assert ("16 votes got no reply" in said) == (fault not in GARBLED)
    ruledx.replay(out)
    server.requests.clear()
    diagnose("--votes", 2)
    assert undecided(out) == list(rows)
    assert all(isinstance(server.answer(body), Response) for body in server.requests)


def test_quick_refusals_do_not_stop_a_run_before_a_slow_reply_comes(server):
    refusing = failing_on(range(1, 40), THEIR_FAULTS["400"])

    def answer(body):
        while not isinstance(refusing(body), Response) and server.count < 10:
            time.sleep(0.001)
        return refusing(body)

    server.answer = answer
    assert agent_for(server, votes=1).ask(CASES)[0].verdict is not None


def test_the_same_command_gets_past_more_than_ten_such_patients(diagnose, server, out):
    server.answer = failing_on(range(12), GARBLED["moderation"])
    diagnose("--votes", 1, fails=True)
    diagnose("--votes", 1)
    assert undecided(out) == list(range(12))


# A refused parameter


def mistral(body):
    extra = [name for name in ("store", "seed", "top_k") if name in body]
    detail = [{"loc": ["body", name], "msg": "Extra inputs are not permitted"} for name in extra]
    return Response({"detail": detail}, 422) if extra else follow_rules(body)


def gemini(body):
    for name in {"store", "seed"} & body.keys():
        return Response([error(400, f'Unknown name "{name}": Cannot find field.').content], 400)
    return follow_rules(body)


@pytest.mark.parametrize("answer", [mistral, gemini])
def test_a_refused_parameter_of_ruledxs_own_is_dropped_and_noted(diagnose, server, out, answer):
    server.answer, options = answer, ("--seed", 1, "--votes", 1, "--concurrency", 1)
    diagnose(*options, "--max-requests", 15, fails=True)
    said = diagnose(*options)
    assert sum(not {"store", "seed"} & body.keys() for body in server.requests) == 40
    assert server.count <= 40 + 2 * 2
    assert "refused `store`, so it was left out" in said and "refused `seed`" in said
    assert "left out once the server refused it" in report(out)
    server.count = 0
    diagnose(*options)
    assert (server.count, undecided(out)) == (0, [])
    ruledx.replay(out)


def test_replies_from_before_a_refusal_are_still_found(server, tmp_path):
    agent_for(server, votes=1).ask(CASES[:3], tmp_path / "t")
    server.answer = mistral
    assert agent_for(server, votes=1).ask(CASES[:4], tmp_path / "t").sent == 2


def test_a_refused_schema_is_dropped_and_python_is_warned(server, out):
    server.answer = lambda body: (
        error(400, param="response_format") if "response_format" in body else follow_rules(body)
    )
    with pytest.warns(ruledx.DataWarning, match="refused `response_format`"):
        ruledx.diagnose(RULES, pd.DataFrame([CASE.values]), agent=agent_for(server), out=out)
    assert undecided(out) == []


def test_a_users_own_parameter_is_never_dropped(diagnose, server):
    server.answer = mistral
    said = diagnose("--param", "top_k=3", fails=True)
    assert "body.top_k: Extra inputs" in said and "--param top_k=null" in said
    assert all("store" in body for body in server.requests)


def test_a_parameter_stays_if_dropping_it_did_not_help(server):
    server.answer = failing_on([1], lambda body: error(400, "This store is closed"))
    agent_for(server, votes=1, concurrency=1).ask(CASES[:4])
    assert sum("store" not in body for body in server.requests) == 1


@pytest.mark.parametrize("status", [400, 500])
def test_two_user_messages_are_joined_for_a_model_that_refuses_them(diagnose, server, out, status):
    refusal = error(status, "Conversation roles must alternate user/assistant/user/assistant/...")

    def gemma(body):
        repeated = any(a["role"] == b["role"] for a, b in pairwise(body["messages"]))
        return refusal if repeated else follow_rules(body)

    server.answer = gemma
    assert "were joined" in diagnose("--template", "paper", "--limit", 1)
    assert undecided(out) == [] and len({prompt_of(body) for body in server.requests}) == 1
    server.answer = lambda body: refusal
    with pytest.raises(RuledxError, match="no system message"):
        agent_for(server, template="paper").ask([CASE])


# What particular servers do


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_json_in_place_of_the_reasoning_is_the_answer(server, field):
    server.answer = lambda body: reasoning(body, f"\n{follow_rules(body)}\n", field)
    diagnoses = agent_for(server).ask([CASE])
    assert (diagnoses[0].verified_ids, diagnoses.sent) == (["R1", "R3"], 5)


def thinking_ollama(context):
    def answer(body):
        thinking = 0 if body.get("max_tokens") == 1 else 300
        tokens = min(context, len(prompt_of(body)) // 4 + thinking)
        text = follow_rules(body)
        return completion(body, text, prompt_tokens=tokens, system_fingerprint="fp_ollama")

    return answer


def test_ollamas_thinking_is_not_taken_for_a_cut_prompt(server):
    server.answer = thinking_ollama(4096)
    assert agent_for(server).ask([CASE]).sent == 5 + 2
    server.answer = thinking_ollama(len(prompt_of(server.requests[0])) // 4 - 5)
    with pytest.raises(RuledxError, match="cut the prompt"):
        agent_for(server).ask([CASE])


@pytest.mark.parametrize(
    ("options", "shown"), [((), "1, set by Ollama"), (("--temperature", 0.2), "0.2")]
)
def test_methods_give_the_sampling_that_ollama_sets(diagnose, server, out, options, shown):
    server.answer = thinking_ollama(4096)
    diagnose("--limit", 1, *options)
    assert f"temperature: {shown}; top_p: 1, set by Ollama" in report(out)


def test_a_cloud_model_on_loopback_is_named_as_one_and_never_taken_from_a_run(
    diagnose, command, server, out
):
    assert "on to ollama.com" in diagnose("--model", "gpt-oss:120b-cloud", "--limit", 1)
    assert "--model gpt-oss:120b-cloud" in command("audit", out, fails=True)
    assert server.count == 5


def test_what_anthropic_ignores_is_not_reported_as_applied(diagnose, server, out):
    options = "--limit", 1, "--seed", 1, "--reasoning-effort", "low"
    hosted = "https://api.anthropic.com/v1"
    assert "ignores these parameters" in diagnose(*options, "--base-url", hosted, "--dry-run")
    diagnose(*options)
    assert "ignores it" not in report(out)
    record = out / "run.json"
    record.write_text(record.read_text().replace(server.url, hosted))
    report(out)
    assert (out / "tables/language-model.csv").read_text().count("this server ignores it") == 3


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ((), {"data_collection": "deny"}),
        (("--param", 'provider={"sort": "price"}'), {"data_collection": "deny", "sort": "price"}),
        (("--param", 'provider={"data_collection": "allow"}'), {"data_collection": "allow"}),
        (("--param", "provider=null"), None),
    ],
)
def test_openrouter_is_asked_for_providers_that_collect_no_data(diagnose, given, sent):
    said = diagnose("--base-url", "https://openrouter.ai/api/v1", "--dry-run", *given)
    assert json.JSONDecoder().raw_decode(said, said.index("{"))[0].get("provider") == sent
    assert ("may keep" in said) == ("deny" not in str(sent))


def test_a_reply_that_an_earlier_version_saved_from_openrouter_is_found(tmp_path):
    line = {"format": 1, "key": "7a855ce61db91e687efaf2e2ec2ff49f", "kind": "reply", "text": "1"}
    (tmp_path / "t").write_text(json.dumps(line) + "\n")
    template = Template("t", "Glucose is {{ patient.Glucose }}.")
    agent = Agent("m", base_url="https://openrouter.ai/api/v1", template=template, votes=1)
    assert agent.plan([CASE], tmp_path / "t").saved == 1


@pytest.mark.parametrize("url", ["http://127.0.0.1:11434/v1", "http://gpu.invalid:8000/v1"])
def test_a_model_on_your_own_server_is_not_priced_at_hosted_rates(diagnose, url):
    said = diagnose("--model", "gpt-4o-mini", "--base-url", url, "--dry-run")
    assert "$" not in said and "no list price" in said
    own, hosted = Agent("own", base_url=url).plan([CASE]), Agent("gpt-4o-mini").plan([CASE])
    assert ((own + hosted).cost, (own + hosted).unpriced) == (hosted.cost, ("own",))


# Several servers


@pytest.fixture
def other():
    with MockServer() as other:
        yield other


@pytest.fixture
def compare(command, out):
    few = "--limit", 2, "--votes", 1, "--template", "evidence", "--out", out
    return lambda *more, **expected: command("prompts", "compare", *few, *more, **expected)


def pairs(a, b):
    return "--model", "a", "--base-url", a.url, "--model", "b", "--base-url", b.url


def key_variable(server):
    return "RULEDX_API_KEY_127_0_0_1_" + server.url.removesuffix("/v1").rpartition(":")[2]


def heard(server):
    sent = zip(server.requests, server.headers, strict=True)
    return {(body["model"], headers.get("authorization")) for body, headers in sent}


def test_each_model_has_its_own_server(compare, server, other):
    planned = compare(*pairs(server, other), "--dry-run")
    assert server.url in planned and other.url in planned
    other.answer = mistral
    assert "b: The server refused `store`" in compare(*pairs(server, other))
    assert (heard(server), heard(other)) == ({("a", None)}, {("b", None)})


@pytest.mark.parametrize("key", ["", "key-of-b-0123"])
def test_each_server_has_its_own_key(compare, server, other, monkeypatch, out, key):
    monkeypatch.setenv("RULEDX_API_KEY", "key-of-nobody")
    monkeypatch.setenv(key_variable(server), "key-of-a-0123")
    said = compare(*pairs(server, other), fails=True)
    assert key_variable(other) in said and "key-of" not in said
    assert server.count == other.count == 0
    monkeypatch.setenv(key_variable(other), key)
    other.answer = lambda body: follow_rules(body).replace("Scripted", f"key-of-a-0123 {key}")
    compare(*pairs(server, other))
    assert heard(server) == {("a", "Bearer key-of-a-0123")}
    assert heard(other) == {("b", f"Bearer {key}" if key else None)}
    assert not any(b"key-of" in file.read_bytes() for file in out.rglob("*.*"))


def test_python_does_not_send_one_key_to_two_servers(server, other, monkeypatch):
    monkeypatch.setenv("RULEDX_API_KEY", "key-of-nobody")
    with pytest.raises(RuledxError, match="key of its own"):
        ruledx.compare(agents=[agent_for(server), agent_for(other)])


def test_one_server_serves_every_model(compare, server, monkeypatch):
    monkeypatch.setenv("RULEDX_API_KEY", "key-0123456")
    compare("--model", "a", "--base-url", server.url, "--model", "b")
    assert heard(server) == {("a", "Bearer key-0123456"), ("b", "Bearer key-0123456")}


@pytest.mark.parametrize("models", ["a", "abc"])
def test_servers_that_do_not_pair_with_the_models_are_refused(compare, server, other, models):
    named = [word for model in models for word in ("--model", model)]
    said = compare(*named, "--base-url", server.url, "--base-url", other.url, fails=True)
    assert "one after each --model" in said and server.count == other.count == 0


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: ruledx.run(agent="gpt"), r"ruledx\.Agent\(model\)"),
        (lambda: ruledx.dictionary(agent="gpt"), r"ruledx\.Agent\(model\)"),
        (lambda: ruledx.benchmark(agent=len), r"ruledx\.Agent\(model\)"),
        (lambda: ruledx.audit("run", agent=None), r"ruledx\.Agent\(model\)"),
        (lambda: ruledx.compare(agents=["gpt"]), r"ruledx\.Agent\(model\)"),
        (lambda: ruledx.compare(agents=Agent("gpt")), "must be a list"),
        (lambda: Agent(5), "a name.*or a function"),
        (lambda: Agent(template=5), "a name.*or a function"),
        (lambda: Agent("gpt", template=5), "path of a file, or one of: evidence"),
        (lambda: ruledx.preview(5), "path of a file, or one of: evidence"),
    ],
)
def test_an_argument_of_the_wrong_type_names_the_remedy(call, remedy):
    with pytest.raises(RuledxError, match=remedy):
        call()
