"""Asking once more when the words are false, and what is then shown. The models are scripted."""

import json
import re
from itertools import pairwise

import pandas as pd
import pytest

import ruledx
from ruledx import Agent
from ruledx.agent.agent import RequestLimitReached
from ruledx.prompts.template import Template
from tests.agent.examples import CASE, PATIENT, RULES, answer
from tests.mock_server import MockServer, error, follow_rules, prompt_of

TRUE, FALSE, VAGUE = "Glucose is 150.", "Glucose is 90.", "The rules say so."


def is_follow_up(body):
    return any(message["role"] == "assistant" for message in body["messages"])


def ask(votes, again=None, **options):
    """The diagnosis, and the follow-ups that were sent."""
    sent = []

    def model(request):
        if not is_follow_up(request.body):
            return votes[request.vote]
        sent.append(request.messages)
        return again

    agent = Agent(model, votes=len(votes), **options)
    return agent.diagnose(RULES, pd.DataFrame([PATIENT]))[0], sent


def says(reason, outcome="1"):
    return answer(outcome, "R1", reason=reason)


@pytest.mark.parametrize(
    ("reasons", "shown"), [([FALSE, VAGUE, TRUE], TRUE), ([FALSE, "", VAGUE], VAGUE)]
)
def test_a_winning_vote_with_nothing_false_needs_no_follow_up(reasons, shown):
    diagnosis, sent = ask([says(each) for each in reasons])
    assert (diagnosis.shown.words, sent, diagnosis.has_false_statement) == (shown, [], False)


def test_the_follow_up_names_the_fault_and_is_no_vote():
    diagnosis, (messages,) = ask([says(FALSE), says(FALSE), says(TRUE, "0")], says(TRUE))
    assert [each.role for each in messages] == ["system", "user", "assistant", "user"]
    assert messages[2].content == says(FALSE)
    assert '"Glucose is 90": Glucose is 150' in messages[3].content
    assert diagnosis.shown is diagnosis.follow_up and not diagnosis.has_false_statement
    assert (diagnosis.vote_share, diagnosis.citations[0].votes) == (2 / 3, 2)


@pytest.mark.parametrize("again", [says(FALSE), says(TRUE, "0"), says(""), "Sorry.", ""])
def test_a_follow_up_that_does_not_help_is_asked_only_once(again):
    diagnosis, sent = ask([says(FALSE)], again)
    assert (len(sent), diagnosis.verdict, diagnosis.shown.words) == (1, "1", FALSE)
    assert diagnosis.has_false_statement


def test_stopping_early_leaves_the_follow_up():
    diagnosis, sent = ask([says(FALSE)] * 5, says(TRUE), stop_early=True)
    assert (len(diagnosis.votes), len(sent), diagnosis.shown.words) == (3, 1, TRUE)


def test_an_undecided_patient_has_no_reason_to_follow_up():
    diagnosis, sent = ask([says(FALSE), says(FALSE, "0")])
    assert (diagnosis.shown, sent) == (None, [])


@pytest.mark.parametrize(
    "source",
    [
        "{{ patient.BMI }} {{ rules }} 150",
        "{{ patient.BMI }} {{ (patient.Glucose / 100) | round }} 150",
    ],
)
def test_nothing_is_told_of_a_value_that_the_template_withholds(source):
    template = Template("partial", source)
    diagnosis, sent = ask([says(FALSE)], template=template)
    assert diagnosis.has_false_statement and not sent
    _, (messages,) = ask([says(f"{FALSE} BMI is 20.")], says(VAGUE), template=template)
    assert "BMI is 33" in messages[-1].content and "Glucose" not in messages[-1].content


def test_nothing_is_told_of_a_rule_that_the_template_withholds():
    diagnosis, sent = ask([says("BMI (R5) matters.")])
    assert diagnosis.has_false_statement and not sent


def test_a_follow_up_that_the_server_refuses_costs_no_vote():
    def model(body):
        too_long = error(400, "Too long", code="context_length_exceeded")
        return too_long if is_follow_up(body) else says(FALSE)

    with MockServer(model) as server:
        diagnoses = Agent("mock", base_url=server.url, votes=3).ask([CASE] * 12, follow_up=True)
    assert all(each.verdict == "1" and each.has_false_statement for each in diagnoses)
    assert not diagnoses.usage.lost


def misstates_age(body):
    """Corrects itself for women."""
    age = re.search(r"^age: (\d+)", prompt_of(body), re.M)[1]
    is_corrected = is_follow_up(body) and 'sex: "female"' in prompt_of(body)
    reason = f"The patient is {age if is_corrected else 99} years old."
    return json.dumps({**json.loads(follow_rules(body)), "reason": reason})


def test_a_run_counts_resumes_replays_and_explains_its_follow_ups(tmp_path, ruledx_command):
    with MockServer(misstates_age) as server:
        command = ["run", *server.options, "--limit", "6", "--votes", "3", "--out", str(tmp_path)]
        assert "Follow-ups" in ruledx_command(*command, "--dry-run")
        agent = Agent("mock", base_url=server.url, votes=3)
        with pytest.raises(RequestLimitReached):
            ruledx.run(agent=agent.replace(max_requests=21), limit=6, out=tmp_path)
        printed = ruledx_command(*command)
        assert (server.count, sum(map(is_follow_up, server.requests))) == (24, 6)
    for body in server.requests:
        assert all(a["role"] != b["role"] for a, b in pairwise(body["messages"]))
    run = ruledx.replay(tmp_path)
    men = run.patients["sex"] == "male"
    assert 0 < men.sum() < 6
    assert run.results["review"].str.contains("false statement").tolist() == men.tolist()
    assert run.record["usage"]["requests"] == 24
    counts = {"true": 0, "not_checked": 0, "false": 18, "asked_again": 6, "still_false": men.sum()}
    assert run.record["reasons"] == counts
    assert re.search(r"With a false statement\W+18\W+100.0%", printed)

    man, woman = men.idxmax(), men.idxmin()
    model = ruledx.explain(run, woman)["model"]
    assert (model["words"]["vote"], model["words"]["check"]) == (None, "true")
    assert [each["role"] for each in model["prompt"]] == ["system", "user"]
    shown = ruledx_command("explain", str(tmp_path), str(man))
    assert re.search(rf"FALSE +99 years old +age is {run.patients['age'][man]:g} years", shown)


def test_a_comparison_counts_false_reasons_and_neither_it_nor_an_audit_follows_up(tmp_path):
    with MockServer(misstates_age) as server:
        agent = Agent("mock", base_url=server.url, votes=1)
        compared = ruledx.compare(agents=[agent], limit=8, out=tmp_path / "compared")
        assert not any(map(is_follow_up, server.requests))
        run = ruledx.run(agent=agent, limit=4, out=tmp_path / "run")
        server.requests.clear()
        server.answer = lambda body: answer("yes", reason="HbA1c is 9.4%.")
        ruledx.audit(run, agent=agent, out=tmp_path / "audit")
    assert server.requests and not any(map(is_follow_up, server.requests))
    assert pd.read_csv(compared.path / "table.csv")["false_reason_rate"].iloc[-1] == 1
