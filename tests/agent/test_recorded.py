"""Replies that SmolLM2-360M really gave, from scripts/record_replies.py.

`read_as` is model-labelled: ruledx's reading, which a language model checked against each text.
A few replies that lean one way without a plain answer are no vote.
"""

import json
from pathlib import Path

import pytest

from ruledx.agent.agent import Agent, Case
from ruledx.rules.rule_set import RuleSet
from tests.mock_server import completion

FOLDER = Path(__file__).parent / "recorded"
RECORDS = [json.loads(line) for line in (FOLDER / "replies.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("record", RECORDS, ids=lambda each: f"{each['server']}-{each['template']}")
def test_real_replies_are_read_and_grounded(server, record):
    rules, values = RuleSet.load(FOLDER / "rules.json"), record["values"]
    replies = iter(reply for vote in record["replies"] for reply in vote)

    def play(body):
        reply = next(replies)
        return completion(body, reply["text"], finish="length" if reply["cut_off"] else "stop")

    server.answer = play
    agent = Agent(
        "smollm2",
        base_url=server.url,
        template=record["template"],
        votes=len(record["replies"]),
        concurrency=1,
    )
    [diagnosis] = agent.ask([Case("p", values, rules)])
    labels = {True: "yes", False: "no", None: None}
    assert [vote.outcome for vote in diagnosis.votes] == [
        labels[x[-1]["read_as"]] for x in record["replies"]
    ]
    assert next(replies, None) is None
    reasons = {
        rule.id
        for rule in rules
        if rule.judge(values) and labels[rule.outcome] == diagnosis.verdict
    }
    cited = {citation.rule_id for citation in diagnosis.citations}
    assert set(diagnosis.verified_ids) == cited & reasons
