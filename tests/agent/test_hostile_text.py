"""Text that fuzzing found, or that is built to be slow. A quadratic parser would hang on these."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.agent.agent import Agent
from tests.agent.examples import CASE, answer

PIECES = [
    *"{}[]()\"'\\,;:.\n *-",
    *("Outcome", " = ", "=>", "1", "0", "R1", "R4", "Glucose", ">=", "140", "inf", "1e999"),
    *("Rules = ", '"outcome":', "wait", "not", "<think>", "</think>", "\\ud800", "İ", "ſ"),
]


def diagnose(reply):
    return Agent(lambda request: reply, votes=1).ask([CASE])[0]


@pytest.mark.parametrize(
    "cited",
    ["9 İnf<= Age", "Glucose(İnf, 1)", "Glucose >= 1e999", "Glucose([inf, inf])", "R" + "9" * 5000],
)
def test_odd_numbers_are_not_in_the_list(cited):
    [citation] = diagnose(answer("1", cited)).citations
    assert citation.status == "not in the list"


def test_half_a_surrogate_pair_can_be_written_out():
    diagnosis = diagnose('{"outcome": "1", "rules": ["R\\ud800"], "reason": "\\udfff \ud800"}')
    assert json.dumps(asdict(diagnosis), ensure_ascii=False).encode()


@pytest.mark.parametrize("unit", ['{"a":', '\\"', "[", " ", "<think>", "=> a, ", "R1,", "Glucose("])
def test_a_long_ramble_after_the_answer_never_reverses_it(unit):
    assert diagnose("Outcome = 1\nRules = [" + unit * (100_000 // len(unit))).verdict is not False


@pytest.mark.parametrize(
    "unit",
    [
        "Outcome" + " " * 12,
        "Outcome = 1. ",
        "rules=[[]] ",
        "so:\n",
        "a ",
        ': "',
        ": 1. ",
        "# \n",
        "1",
    ],
)
def test_a_long_ramble_is_read_in_good_time(unit):
    assert diagnose(unit * (100_000 // len(unit)) + " or so").verdict is None


def test_json_nested_too_deeply_is_no_vote():
    assert diagnose('{"outcome":' * 20_000 + "1" + "}" * 20_000).verdict is None


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_citation_is_classed_and_only_a_true_reason_is_verified(text):
    diagnosis = diagnose(f"{text}\n\nOutcome = 1\nRules = [{text}]")
    assert set(diagnosis.verified_ids) <= ({"R1", "R3"} if diagnosis.verdict else {"R4"})
    json.dumps(asdict(diagnosis), allow_nan=False)
