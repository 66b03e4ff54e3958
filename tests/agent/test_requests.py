"""What is sent, and what happens when the server fails."""

import gzip
import json
import random
import threading
import time
from email.utils import formatdate
from itertools import count

import pytest

from ruledx.agent.agent import Agent, RequestLimitReached
from ruledx.errors import RuledxError
from tests.agent.examples import CASE, some_cases
from tests.mock_server import (
    FAILURES,
    GARBLED,
    MockServer,
    Response,
    completion,
    error,
    follow_rules,
    prompt_of,
)

pytestmark = pytest.mark.usefixtures("no_backoff")


def agent_for(server, **settings):
    return Agent("mock", base_url=server.url, **settings)


def at_first(fault, times=1):
    calls = count()
    return lambda body: fault(body) if next(calls) < times else follow_rules(body)


def test_only_a_local_server_is_asked_to_bound_the_cited_ids(server):
    def ids(agent):
        schema = agent.plan([CASE]).first_request["response_format"]["json_schema"]["schema"]
        return schema["properties"]["rules"]

    assert ids(agent_for(server))["maxItems"] == len(CASE.rules)
    assert "maxItems" not in ids(Agent("hosted"))


def test_five_votes_are_five_requests_with_nothing_the_user_did_not_set(server):
    usage = agent_for(server).ask([CASE]).usage
    assert [set(body) for body in server.requests] == [
        {"model", "messages", "store", "response_format"}
    ] * 5
    assert server.requests[0]["store"] is False
    assert server.requests[0]["response_format"]["json_schema"]["strict"] is True
    tokens = len(prompt_of(server.requests[0])) // 4
    assert (usage.prompt_tokens, usage.cached_tokens) == (5 * tokens, 5 * (tokens // 2))
    assert usage.models == ("mock-served",)


def test_parameters_are_passed_on(server):
    params = {"top_k": 3, "store": None}
    agent_for(server, temperature=0, reasoning_effort="low", params=params, json_schema=False).ask(
        [CASE]
    )
    sent = {name: value for name, value in server.requests[0].items() if name != "messages"}
    assert sent == {"model": "mock", "temperature": 0, "reasoning_effort": "low", "top_k": 3}


def test_no_two_votes_tries_or_repeats_share_a_seed(server):
    server.answer = GARBLED["rambling"]
    for repeat in (0, 1, 0):
        agent_for(server, seed=7).ask([CASE], repeat=repeat)
    seeds = [body["seed"] for body in server.requests]
    assert len(set(seeds[:30])) == 30
    assert set(seeds[30:]) == set(seeds[:15])


@pytest.mark.parametrize("fault", [*FAILURES, *GARBLED])
def test_a_temporary_fault_costs_exactly_one_more_request(server, fault):
    server.answer = at_first({**FAILURES, **GARBLED}[fault])
    diagnoses = agent_for(server, votes=1).ask([CASE])
    assert diagnoses[0].verified_ids == ["R1", "R3"]
    assert server.count == diagnoses.usage.requests == 2
    assert (diagnoses.usage.retries, diagnoses.usage.unusable) == (
        fault in FAILURES,
        fault in GARBLED,
    )


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, "Incorrect API key"), "RULEDX_API_KEY"),
        (error(403, "Forbidden"), "denied"),
        (error(404, "model 'mock' not found"), "'mock' was not found.*--model"),
        (error(429, "Quota", type="insufficient_quota"), "quota is spent"),
        (error(429, "Quota", code="credit_balance_exhausted"), "quota is spent"),
        (error(429, "Quota", code="project_spend_limit_exceeded"), "quota is spent"),
        (error(400, "Invalid parameter", param="response_format"), "--no-json-schema"),
        (error(500, "json_schema is not supported"), "--no-json-schema"),
        (error(200, "No credit", code=402), "quota is spent"),
        (error(404, "No endpoints found matching your data policy"), "provider=null"),
        (error(400, "Unsupported value", param="temperature"), "remove --temperature"),
        (error(400, "Unknown name 'store'"), "store=null"),
        (error(429, "Tomorrow", headers={"retry-after": "86400"}), "wait of 86400 s"),
        (Response({}, 307, {"location": "/v1/elsewhere"}), "Redirects are not followed"),
    ],
)
def test_a_lasting_fault_stops_the_run_with_its_remedy(server, response, message):
    server.answer = lambda body: response
    given = {"temperature": 1, "json_schema": True, "params": {"store": False}}
    with pytest.raises(RuledxError, match=message):
        agent_for(server, concurrency=1, **given).ask(some_cases(20))
    assert server.count == 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(400, "Too long", code="context_length_exceeded"), "too long.*longer context"),
        (error(400, "5010 tokens", type="exceed_context_size_error"), "too long"),
        (Response({"message": "This model's maximum context length is 9"}, 400), "too long"),
        (error(400, "No"), "refused.*Check --model"),
    ],
)
def test_a_refusal_of_every_prompt_stops_the_run_after_ten(server, response, message):
    server.answer = lambda body: response
    with pytest.raises(RuledxError, match=message):
        agent_for(server, concurrency=1).ask(some_cases(20))
    assert server.count == len({prompt_of(body) for body in server.requests}) == 10


def test_replies_under_way_are_saved_when_the_run_stops(server, tmp_path):
    all_sent = threading.Barrier(4)

    def answer(body):
        return error(401) if all_sent.wait(10) == 0 else (time.sleep(0.1), follow_rules(body))[1]

    server.answer = answer
    agent = agent_for(server, concurrency=4)
    with pytest.raises(RuledxError):
        agent.ask(some_cases(9), tmp_path / "t")
    assert (server.count, agent.plan(some_cases(9), tmp_path / "t").saved) == (4, 3)


@pytest.mark.parametrize(("fault", "sent"), [("500", 8 + 9), ("429", 100), ("empty object", 8 + 9)])
def test_retries_are_bounded(server, fault, sent):
    server.answer = FAILURES[fault]
    with pytest.raises(RuledxError, match="answered"):
        agent_for(server, concurrency=1).ask(some_cases(20))
    assert server.count == sent


def test_a_server_that_is_not_there_is_named():
    with MockServer() as stopped:
        pass
    with pytest.raises(RuledxError, match="Check that the server is running"):
        agent_for(stopped).ask([CASE])


def test_a_request_that_hangs_is_given_up(server):
    released = threading.Event()
    server.answer = lambda body: str(released.wait(30))
    with pytest.raises(RuledxError, match="--timeout"):
        agent_for(server, votes=1, timeout=0.02).ask([CASE])
    released.set()


def test_a_prompt_that_always_fails_leaves_one_patient_undecided_until_it_works(server, tmp_path):
    cases, agent = some_cases(4), agent_for(server, concurrency=1, votes=1)
    failing = agent.plan([cases[2]]).first_request
    server.answer = lambda body: error(500) if body == failing else follow_rules(body)
    first = agent.ask(cases, tmp_path / "t")
    assert [each.verdict is None for each in first] == [False, False, True, False]
    assert Agent.replaying(agent.identity(), agent.template).ask(cases, tmp_path / "t") == first
    server.answer = follow_rules
    mended = agent.ask(cases, tmp_path / "t")
    assert (mended.sent, mended[2].verdict is None) == (1, False)


def test_a_server_that_goes_down_stops_the_run(server):
    server.answer = lambda body: follow_rules(body) if server.count < 3 else error(503)
    with pytest.raises(RuledxError, match="keeps failing"):
        agent_for(server, concurrency=1, votes=1).ask(some_cases(20))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        (lambda: {"retry-after-ms": "300", "retry-after": "9999"}, 0.3),
        (lambda: {"retry-after-ms": "soon", "retry-after": "0.3"}, 0.3),
        (lambda: {"retry-after": formatdate(time.time() + 1.3, usegmt=True)}, 0.3),
    ],
)
def test_no_request_comes_before_the_servers_wait_is_over(server, headers, seconds):
    arrivals = []

    def answer(body):
        arrivals.append(time.monotonic())
        return error(429, headers=headers()) if len(arrivals) == 1 else follow_rules(body)

    server.answer = answer
    agent_for(server, concurrency=1).ask([CASE])
    assert arrivals[1] - arrivals[0] >= seconds


def test_the_limit_is_used_and_kept(server):
    together = threading.Barrier(6)
    server.answer = lambda body: (together.wait(10), follow_rules(body))[1]
    agent_for(server, concurrency=6).ask(some_cases(6))
    assert (server.most_active, server.count) == (6, 30)


def test_the_limit_backs_off_under_rate_limiting(server):
    def answer(body):
        if server.active > 4:
            return error(429, "Rate limit")
        time.sleep(0.02)
        return follow_rules(body)

    server.answer = answer
    diagnoses = agent_for(server, concurrency=32).ask(some_cases(30))
    assert all(each.verdict is not None for each in diagnoses)
    assert diagnoses.usage.retries < 100


def test_faults_on_three_requests_in_ten_change_no_verdict(server):
    cases = some_cases(40)
    clean = agent_for(server, votes=1).ask(cases)
    draw, faults = random.Random(0), [*FAILURES.values(), *GARBLED.values()]
    server.answer = lambda body: (draw.choice(faults) if draw.random() < 0.3 else follow_rules)(
        body
    )
    faulty = agent_for(server, concurrency=1).ask(cases)
    assert [(x.patient, x.verdict) for x in faulty] == [(x.patient, x.verdict) for x in clean]
    assert faulty.usage.retries > 20 and faulty.usage.unusable > 20


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_size_limit_is_no_vote(server, tmp_path, packed):
    def answer(body):
        content = json.dumps(completion(body, follow_rules(body) + " " * 2**21).content).encode()
        return (
            Response(gzip.compress(content), headers={"content-encoding": "gzip"})
            if packed
            else Response(content)
        )

    server.answer = answer
    [diagnosis] = agent_for(server, votes=1).ask([CASE], tmp_path / "t")
    assert diagnosis.verdict is None
    assert "1 MiB" in diagnosis.votes[0].replies[0].problem
    assert (tmp_path / "t").stat().st_size < 10_000


def like_ollama(context):
    def answer(body):
        tokens = min(context, len(prompt_of(body)) // 4)
        return completion(
            body, follow_rules(body), prompt_tokens=tokens, system_fingerprint="fp_ollama"
        )

    return answer


@pytest.mark.parametrize("share_read", [0.1, 0.98])
def test_an_answer_to_a_cut_prompt_is_never_used(server, tmp_path, share_read):
    agent = agent_for(server)
    tokens = len(prompt_of(agent.plan([CASE]).first_request)) // 4
    server.answer = like_ollama(int(tokens * share_read))
    with pytest.raises(RuledxError, match=r"cut the prompt.*num_ctx"):
        agent.ask([CASE], tmp_path / "t")
    assert agent.plan([CASE], tmp_path / "t").saved == 0
    server.answer = like_ollama(8192)
    assert agent.ask([CASE], tmp_path / "t").sent == 5 + 1


def test_a_whole_prompt_that_is_exactly_a_context_size_is_used(server):
    def answer(body):
        return completion(
            body, follow_rules(body), prompt_tokens=4096 + prompt_of(body).count("note ")
        )

    server.answer = answer
    assert agent_for(server).ask([CASE])[0].verdict == "1"
    assert server.count == 5 + 1 and not any("max_tokens" in body for body in server.requests)
    server.answer = lambda body: completion(body, follow_rules(body), prompt_tokens=4096)
    with pytest.raises(RuledxError, match="cut the prompt"):
        agent_for(server).ask([CASE])


def test_max_requests_stops_cleanly_and_resumes(server, tmp_path):
    cases = some_cases(6)
    for spent in (13, 26):
        with pytest.raises(RequestLimitReached, match="carry on"):
            agent_for(server, max_requests=13).ask(cases, tmp_path / "t")
        assert server.count == spent
    assert agent_for(server, max_requests=4).ask(cases, tmp_path / "t").usage.requests == 30
    assert server.count == 30


def test_max_requests_counts_retries_and_copies(server):
    server.answer = at_first(FAILURES["500"], times=2)
    agent = agent_for(server, max_requests=9)
    agent.ask([CASE])
    with pytest.raises(RequestLimitReached):
        agent.replace(template="stepwise").ask([CASE])
    assert server.count == 9


def test_the_plan_is_exactly_what_is_then_sent(server, tmp_path):
    agent = agent_for(server, seed=3, concurrency=1)
    plan = agent.plan(some_cases(4), tmp_path / "t")
    assert (server.count, list(tmp_path.iterdir()), plan.cost) == (0, [], None)
    agent.ask(some_cases(4), tmp_path / "t")
    assert (plan.first_request, plan.requests) == (server.requests[0], server.count)
    assert plan.url == f"{server.url}/chat/completions"
    assert agent.plan(some_cases(5), tmp_path / "t").requests == 5


def test_the_plan_prices_a_known_model_with_no_key():
    plan = Agent("gpt-4o-mini").plan(some_cases(4))
    list_price = (0.15 * plan.prompt_tokens + 0.60 * plan.completion_tokens) / 1e6
    assert plan.cost == pytest.approx(list_price, rel=0.01)
    assert (plan + plan).requests == 40
