"""The real `openai` client against real servers. `make test-live` starts them.

SmolLM2 is too small to diagnose well, so these test the protocol and never the verdicts.
"""

import json
import os
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import ruledx
from ruledx.agent.agent import Agent
from ruledx.errors import RuledxError
from ruledx.prompts.template import Template
from ruledx.server.app import create_app
from tests.agent.examples import CASE, PATIENT
from tests.server.serving import serving

pytestmark = pytest.mark.live
SERVERS = ["OLLAMA_URL", "LLAMA_CPP_URL"]
SHORT = Template(
    "short", '{% settings fields=["outcome"] %}Glucose is {{ patient.Glucose }}. {{ reply_format }}'
)


def agent_on(server, model="smollm2", **settings):
    defaults = {"votes": 1, "concurrency": 1, "seed": 0, "params": {"max_tokens": 30}}
    return Agent(model, base_url=os.environ[server], **{**defaults, **settings})


def wordy(words, *, messages=1):
    filler = "word " * words
    if messages == 1:
        return Template("long", filler + "{{ patient }}")
    parts = (filler, "{{ patient }}")
    return Template("long", "".join(f'{{% message "user" %}}{x}{{% endmessage %}}' for x in parts))


@pytest.mark.parametrize("server", SERVERS)
def test_the_schema_is_kept_to_and_the_run_replays(server, tmp_path):
    agent = agent_on(server, template=SHORT, votes=3, concurrency=3)
    cases = [CASE, replace(CASE, patient="q", values={**PATIENT, "Glucose": 80.0})]
    first = agent.ask(cases, tmp_path / "t")
    for vote in (vote for diagnosis in first for vote in diagnosis.votes):
        assert json.loads(vote.replies[-1].text) == {"outcome": vote.outcome}
    assert first.usage.prompt_tokens > first.usage.completion_tokens > 0
    assert (first.usage.cached_tokens > 0) == (server == "LLAMA_CPP_URL")
    again = agent.ask(cases, tmp_path / "t")
    assert (again, again.usage, again.sent) == (first, first.usage, 0)


@pytest.mark.parametrize("server", SERVERS)
def test_votes_differ_and_a_reply_cut_off_is_no_vote(server):
    story = Template("story", "Make up a long story about the number {{ patient.Age }}.")
    settings = {"json_schema": False, "temperature": 1.5, "params": {"max_tokens": 5}}
    [diagnosis] = agent_on(server, template=story, votes=2, **settings).ask([CASE])
    replies = [reply for vote in diagnosis.votes for reply in vote.replies]
    assert diagnosis.verdict is None
    assert {reply.problem for reply in replies} == {"cut off at the token limit"}
    assert len({reply.text for reply in replies}) > 3


def test_ollama_does_not_know_the_model():
    with pytest.raises(RuledxError, match="'nope' was not found"):
        agent_on("OLLAMA_URL", "nope").ask([CASE])


@pytest.mark.parametrize("messages", [1, 2], ids=["start cut off", "message dropped"])
def test_ollama_is_caught_cutting_the_prompt(messages):
    agent = agent_on("OLLAMA_URL", "smollm2-short", template=wordy(730, messages=messages))
    with pytest.raises(RuledxError, match="cut the prompt"):
        agent.ask([CASE])


def test_llama_cpp_refuses_a_prompt_that_is_too_long():
    with pytest.raises(RuledxError, match="too long"):
        agent_on("LLAMA_CPP_URL", template=wordy(5000)).ask([CASE])


def test_a_run_of_ten_patients_is_explained(ruledx_command, tmp_path):
    options = "--model smollm2 --limit 10 --votes 1 --concurrency 1 --seed 0 --param max_tokens=200"
    ruledx_command(
        "run", *options.split(), "--base-url", os.environ["OLLAMA_URL"], "--out", tmp_path
    )
    diagnoses = [json.loads(x) for x in (tmp_path / "diagnoses.jsonl").read_text().splitlines()]
    justified = [
        (each["patient"], citation["rule_id"])
        for each in diagnoses
        for citation in each["citations"]
        if citation["status"] == "verified"
    ]
    assert len(diagnoses) == 10 and justified
    patient, rule_id = justified[0]
    assert rule_id in ruledx_command("explain", tmp_path, patient)


def test_the_ask_button_is_cancelled_and_then_answered(page):
    agent = agent_on("OLLAMA_URL", votes=3, params={"max_tokens": 200})
    with serving(create_app(ruledx.mine(), "demo", agent)) as address:
        page.goto(address)
        page.get_by_role("button", name="Use median values").click()
        page.get_by_role("button", name="Ask the language model").click()
        expect(page.locator("#progress")).to_contain_text(re.compile("in [1-9]"))
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#asked")).to_contain_text("cancelled")
        page.get_by_role("button", name="Ask the language model").click()
        expect(page.locator("#asked")).to_contain_text("has answered", timeout=600_000)
        expect(page.locator(".verdict-card")).to_contain_text("By the votes of smollm2")
        assert page.locator(".vote summary :is(.positive, .negative)").count()
