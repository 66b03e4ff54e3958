"""Transcripts keep the keys and lines of release 0.1.0, so that no reply is paid for again."""

import json
import pickle

import numpy as np
import pytest

from ruledx import Agent
from ruledx.prompts.template import Template
from tests.agent.examples import CASE

TEMPLATE = Template("t", "Glucose is {{ patient.Glucose }}.")
LINE = (
    '{"format": 1, "key": "f4f5c1466e8b1760b44b415bdf44c367", "kind": "reply", "patient": "p", '
    '"vote": 0, "attempt": 0, "time": "2027-01-02T12:28:32+00:00", "seconds": 0.0, "seed": null, '
    '"text": "1", "problem": "", "model": "", "prompt_tokens": 0, "completion_tokens": 0, '
    '"cached_tokens": 0, "fingerprint": "", "request": {"model": "scripted", '
    '"messages": [{"role": "user", "content": "Glucose is 150."}], "store": false}}\n'
)


class Scripted:
    name = "scripted"

    def __call__(self, request):
        return "1"


def agent_with(**options):
    return Agent(Scripted(), template=TEMPLATE, votes=1, json_schema=False, **options)


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"temperature": 0}, "7471e4dfadba026f0651199e3e1bccf2"),
        ({"temperature": 0.0}, "808cf82113e122dc57859d8b486cd264"),
        ({"temperature": np.float64(0)}, "808cf82113e122dc57859d8b486cd264"),
        ({"seed": 7}, "c9645b6a7492fb8f9b8704d36c2ac745"),
        ({"params": {"stop": ("a", "b"), "store": None}}, "05b492379e88ffdd428f3e010dca7b97"),
        ({"params": {"extra": {"b": 1, "a": None}}}, "76e05c9c468eb26f32afaefea040bad1"),
        ({"params": {"logit_bias": {9: 1, 10: -1}}}, "6f1202e82b73eb8b4feb3d2646e378ea"),
        ({"params": {"logit_bias": {"9": 1, "10": -1}}}, "1c940cf4b7df0816912d4fc439167556"),
        ({"timeout": float("inf")}, "f4f5c1466e8b1760b44b415bdf44c367"),
    ],
)
def test_an_agent_and_its_copies_keep_their_key(tmp_path, options, key):
    agent, path = agent_with(**options), tmp_path / "t"
    agent.ask([CASE], path)
    assert json.loads(path.read_text())["key"] == key
    copies = agent.replace(), agent_with().replace(**options), pickle.loads(pickle.dumps(agent))
    assert [copy.ask([CASE], path).sent for copy in copies] == [0, 0, 0]


def test_a_line_keeps_its_form(tmp_path):
    agent_with().ask([CASE], tmp_path / "t")
    line = json.loads((tmp_path / "t").read_text())
    stored = json.loads(LINE)
    assert json.dumps(line | {name: stored[name] for name in ("time", "seconds")}) + "\n" == LINE


def test_a_stored_line_is_used(tmp_path):
    (tmp_path / "t").write_text(LINE)
    diagnoses = agent_with().ask([CASE], tmp_path / "t")
    assert (diagnoses.sent, diagnoses[0].verdict) == (0, "1")
