"""Nothing is lost, nothing is paid for twice, and nothing stale is used."""

import json
import resource
from dataclasses import replace

import pytest

from ruledx.agent.agent import Agent
from ruledx.agent.identity import AgentIdentity
from ruledx.errors import RuledxError
from tests.agent.examples import CASE, PATIENT, RULES, answer, rule_set, some_cases
from tests.mock_server import FAILURES, GARBLED, MockServer, follow_rules


@pytest.fixture
def path(tmp_path):
    return tmp_path / "transcript.jsonl"


@pytest.fixture
def agent(server):
    return Agent("mock", base_url=server.url)


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_reply_is_on_disk_before_the_next_request(path):
    Agent(lambda request: answer("1", reason=str(len(records(path)))), concurrency=1).ask(
        [CASE], path
    )
    assert [json.loads(each["text"])["reason"] for each in records(path)] == list("01234")


def test_the_transcript_holds_the_request(server, agent, path):
    agent.ask([CASE], path)
    assert records(path)[0]["request"] == server.requests[0]


def test_a_finished_run_replays_with_no_request_to_the_same_results(
    server, agent, path, no_backoff
):
    answers = [follow_rules, GARBLED["half"], lambda body: answer("0", "R4"), FAILURES["500"]]
    server.answer = lambda body: answers[server.count % 4](body)
    cases = [*some_cases(6), CASE, CASE]
    first = agent.replace(concurrency=1).ask(cases, path)
    stored, count = path.read_bytes(), server.count
    colleague = Agent.replaying(
        AgentIdentity.model_validate_json(agent.identity().model_dump_json()), agent.template
    )
    for again in (agent.ask(cases, path), colleague.ask(cases, path)):
        assert (again, again.usage, again.sent) == (first, first.usage, 0)
    assert (server.count, path.read_bytes(), first.usage.requests) == (count, stored, count)


def test_a_replay_that_lacks_a_reply_says_so(agent, path):
    agent.ask(some_cases(1), path)
    with pytest.raises(RuledxError, match="lacks a reply"):
        Agent.replaying(agent.identity(), agent.template).ask(some_cases(2), path)


def test_a_copy_of_a_replaying_agent_only_replays(agent, path):
    agent.ask([CASE], path)
    replaying, stored = Agent.replaying(agent.identity(), agent.template), path.read_bytes()
    assert len(replaying.replace(votes=3).ask([CASE], path)[0].votes) == 3
    with pytest.raises(RuledxError, match="lacks a reply"):
        replaying.replace(template="stepwise").ask([CASE], path)
    assert path.read_bytes() == stored


@pytest.mark.parametrize("bytes_lost", [1, 2, 60])
def test_a_torn_last_line_costs_one_request(agent, path, bytes_lost):
    whole = agent.ask(some_cases(2), path)
    path.write_bytes(path.read_bytes()[:-bytes_lost])
    resumed = agent.ask(some_cases(2), path)
    assert (resumed, resumed.sent, resumed.usage.tokens) == (whole, 1, whole.usage.tokens)
    assert len(records(path)) == 10


@pytest.mark.parametrize("line", [0, 4])
@pytest.mark.parametrize(
    "damage", [b"\0" * 50, b"[]", b"\xff\xfe", b'{"format": 1, "key": [], "kind": "reply"}']
)
def test_a_damaged_line_costs_one_request(agent, path, damage, line):
    agent.ask(some_cases(2), path)
    lines = path.read_bytes().split(b"\n")
    lines[line] = damage
    path.write_bytes(b"\n".join(lines))
    assert agent.ask(some_cases(2), path).sent == 1


@pytest.mark.parametrize(
    ("change", "sent"),
    [({"vote": "0"}, 1), ({"text": None}, 1), ({"seconds": 2}, 0), ({"unknown": [1]}, 0)],
)
def test_a_field_of_the_wrong_type_is_damage_but_an_unknown_field_is_not(agent, path, change, sent):
    agent.replace(votes=1).ask([CASE], path)
    path.write_text(json.dumps(records(path)[0] | change) + "\n")
    assert agent.replace(votes=1).ask([CASE], path).sent == sent


def test_half_a_surrogate_pair_is_not_damage(agent, path):
    cases = [replace(CASE, patient="\udc80")]
    assert [agent.ask(cases, path).sent for _ in range(2)] == [5, 0]


def test_a_full_disk_stops_the_run_and_loses_only_what_was_under_way(server, agent, path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    agent.check()
    resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, before[1]))
    try:
        with pytest.raises(RuledxError, match="make room"):
            agent.replace(concurrency=2).ask(some_cases(10), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    saved = len(records(path))
    assert 0 < saved >= server.count - 2
    resumed = agent.ask(some_cases(10), path)
    assert (resumed.sent, resumed.usage.requests) == (50 - saved, 50)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"template": "stepwise"},
        {"temperature": 0.5},
        {"seed": 1},
        {"reasoning_effort": "low"},
        {"params": {"top_p": 0.9}},
        {"json_schema": False},
    ],
)
def test_other_settings_never_reuse_a_reply(agent, path, change):
    agent.ask([CASE], path)
    assert agent.replace(**change).ask([CASE], path).sent == 5
    assert agent.replace(**change).identity() != agent.identity()


def test_other_data_rules_repeats_and_servers_never_reuse_a_reply(agent, path):
    agent.ask([CASE], path)
    reweighted = rule_set(replace(RULES[0], weight=2.0), *RULES.rules[1:])
    assert agent.ask([replace(CASE, values={**PATIENT, "Age": 51.0})], path).sent == 5
    assert agent.ask([replace(CASE, rules=reweighted)], path).sent == 5
    assert agent.ask([CASE], path, repeat=1).sent == 5
    with MockServer() as other:
        assert agent.replace(base_url=other.url).ask([CASE], path).sent == 5


def test_another_function_never_reuses_a_reply(path):
    def saying(label):
        return lambda request: answer(label)

    verdicts = [Agent(saying(label)).ask([CASE], path)[0].verdict for label in "10"]
    assert verdicts == ["1", "0"]


def test_more_votes_or_patients_cost_only_the_difference(agent, path):
    agent.replace(votes=3).ask(some_cases(2), path)
    assert agent.replace(concurrency=2, timeout=9).ask(some_cases(3), path).sent == 2 * 2 + 5
    assert agent.replace(votes=1).ask(some_cases(3), path).usage.requests == 3


def test_one_writer_at_a_time(agent, path):
    with pytest.raises(RuledxError, match="Another run is writing"):
        agent.ask([CASE], path, progress=lambda: agent.ask([CASE], path))


@pytest.mark.parametrize("content", ["age,sex\n50,male", "notes", '{"format": 1, "rules": []}'])
def test_a_file_of_another_kind_is_left_alone(agent, path, content):
    path.write_text(content)
    with pytest.raises(RuledxError, match="not a ruledx transcript"):
        agent.ask([CASE], path)
    assert path.read_text() == content


def test_a_later_format_is_refused(agent, path):
    path.write_text('{"format": 2, "key": "k"}\n')
    with pytest.raises(RuledxError, match="Upgrade"):
        agent.ask([CASE], path)
