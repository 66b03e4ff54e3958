"""From replies to a diagnosis."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pydantic import TypeAdapter

import ruledx
from ruledx import Agent
from ruledx.agent.diagnosis import Grounding, grounding_shares
from ruledx.errors import RuledxError
from tests.agent.examples import CASE, PATIENT, RULES, answer, some_cases


def diagnose(*replies):
    return Agent(lambda request: replies[request.vote], votes=len(replies)).ask([CASE])


def test_only_the_winning_votes_justify_the_verdict():
    diagnoses = diagnose(
        answer("1", "R4", "R1", "Glucose >= 140 => 1"),
        answer("1", "R1", "R3", "R99"),
        answer("1", "R1", "R4"),
        answer("0", "R4"),
        answer("0", "R2"),
    )
    [diagnosis] = diagnoses
    assert (diagnosis.verdict, diagnosis.vote_share, diagnosis.split) == ("1", 0.6, True)
    assert [(each.rule_id, each.status, each.votes) for each in diagnosis.citations] == [
        ("R1", Grounding.VERIFIED, 3),
        ("R3", Grounding.VERIFIED, 1),
        ("R4", Grounding.OPPOSES, 2),
        (None, Grounding.NOT_IN_LIST, 1),
    ]
    assert grounding_shares(diagnoses)["verified"] == 4 / 7
    for record in (diagnosis, diagnoses.usage):
        stored = TypeAdapter(type(record))
        assert stored.validate_json(stored.dump_json(record)) == record


@pytest.mark.parametrize(
    ("votes", "verdict", "share"),
    [
        ("111??", "1", 1),
        ("11???", None, 1),
        ("110??", None, 2 / 3),
        ("1100", None, 0.5),
        ("?", None, None),
    ],
)
def test_a_verdict_needs_a_majority_of_the_votes_asked_for(votes, verdict, share):
    [diagnosis] = diagnose(*(answer(vote, "R1") for vote in votes))
    assert (diagnosis.verdict, diagnosis.vote_share) == (verdict, share)
    assert bool(diagnosis.citations) == (verdict is not None)


@pytest.mark.parametrize(
    ("winner", "loser", "flagged"),
    [("R99", "R4", True), ("R6", "R4", True), ("R4", "R4", False), ("R3", "R99", False)],
)
def test_a_good_citation_does_not_hide_a_rejected_one(winner, loser, flagged, tmp_path):
    replies = answer("1", "R1"), answer("1", "R1", winner), answer("0", loser)
    agent = Agent(lambda request: replies[request.vote], votes=3)
    run = ruledx.diagnose(RULES, pd.DataFrame([PATIENT]), agent=agent, out=tmp_path)
    assert ("rejected citation" in run.results["review"].iloc[0]) == flagged


def test_an_unusable_reply_is_asked_for_again_a_bounded_number_of_times():
    def model(request):
        return answer("1") if (request.vote, request.attempt) == (0, 1) else "Hmm."

    diagnoses = Agent(model, votes=2).ask([CASE])
    recovered, spent = diagnoses[0].votes
    assert [reply.problem for reply in recovered.replies] == ["without an outcome", ""]
    assert (recovered.outcome, spent.outcome, len(spent.replies)) == ("1", None, 3)
    assert (diagnoses.usage.requests, diagnoses.usage.unusable) == (5, 4)
    assert diagnoses.usage.problems == {"without an outcome": 4}


def test_a_dataframe_is_matched_by_name_and_only_features_reach_the_model(server):
    row = {"Outcome": "the truth", "name": "Ada", **dict(reversed(PATIENT.items()))}
    patients = pd.DataFrame([row, {**row, "Glucose": 80}], index=["mrn-1", "mrn-2"])
    diagnoses = Agent("mock", base_url=server.url).diagnose(RULES, patients)
    assert [(each.patient, each.verdict) for each in diagnoses] == [
        ("mrn-1", "1"),
        ("mrn-2", "0"),
    ]
    assert not any(word in json.dumps(server.requests) for word in ("the truth", "Ada", "mrn-"))


def test_it_works_inside_a_running_event_loop_and_from_many_threads(server):
    agent = Agent("mock", base_url=server.url, votes=1)

    async def notebook_cell():
        return agent.ask(some_cases(3))

    in_loop = asyncio.run(notebook_cell())
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(agent.ask, [some_cases(3)] * 4)) == [in_loop] * 4


def test_an_error_in_a_model_function_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Agent(lambda request: 1 / 0).ask([CASE])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"votes": 0}, "votes"),
        ({"concurrency": 0}, "concurrency"),
        ({"timeout": 0}, "timeout"),
        ({"temperature": float("nan")}, "JSON"),
        ({"timeout": float("nan")}, "timeout"),
        ({"params": {"stop": set()}}, "JSON"),
        ({"params": {"n": 5}}, "--votes"),
        ({"params": {"seed": 5}}, "--seed"),
        ({"params": {"api_key": "x"}}, "RULEDX_API_KEY"),
        ({"base_url": "localhost:11434"}, "--base-url"),
        ({"base_url": "http://127.0.0.1:port/v1"}, "--base-url"),
        ({"template": "nope"}, "nope"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(RuledxError, match=named):
        Agent("mock", **settings)
