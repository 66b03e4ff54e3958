"""What a reply is read as."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.agent.parsing.reply import parse_reply
from ruledx.data.schema import Column
from tests.agent.examples import SCHEMA, answer, schema_with

# {x} is the answer and {y} the other outcome. Each is tried both ways round, with many labels.
CLEAR = [
    '{"outcome": "{x}", "rules": ["R1"], "reason": "..."}',
    '```json\n{\n  "outcome": "{x}",\n  "rules": []\n}\n```',
    'Sure! Here it is: {"outcome": "{x}", "rules": ["R1"]} Hope that helps {you}.',
    '{"Outcome": " {x} "}',
    "{'outcome': '{x}', 'rules': ['R1',], 'reason': 'the patient\\'s age',}",
    '{outcome: "{x}", rules: [R1, R2]}',
    '{"answer": {"outcome": "{x}"}}',
    '{"reason": "R2 says Outcome = {y}, and a } or a \\" changes nothing", "outcome": "{x}"}',
    '{"outcome": "{x}", "rules": [{"id": "R2", "outcome": "{y}"}]}',
    '{"outcome": "{x}", "reason": "two\nlines"}',
    'The format is {"outcome": "<label>"}. So:\n{"outcome": "{x}"}',
    '{"outcome": "{x}"}\nR2 points to Outcome = {y}, but it is weak.',
    "Outcome = {x}",
    "outcome:{x}",
    "OUTCOME={x}.",
    "Outcome = **{x}**",
    "**Outcome:** {x}",
    "**Outcome**: `{x}`",
    "‘Outcome = {x}’",
    'Outcome = "{x}"',
    "'Outcome' = '{x}'",
    "### Outcome:\n{x}\n",
    "The outcome is {x}.",
    "The outcome for this patient is {x} because glucose is high.",
    "Based on the rules, the predicted Outcome value is: {x}",
    "The rules suggest Outcome = {x}.",
    "Diagnosis: {x}",
    "<answer>{x}</answer>",
    "The patient is not well: Outcome = {x}",
    "Outcome = {x} for the sample {'Glucose': 56.0, ...}",
    "Outcome = {y}. However, on closer inspection, Outcome = {x}.",
    "Final answer: $\\boxed{{x}}$",
    "{x}",
    "**{x}**.\n",
    "Outcome = {x} Rules = [R1]",
    "Outcome = {x}\r\nRules = [R1]\r\n",
    "<think>Outcome = {y}? Maybe. Outcome = {y}.</think>\nOutcome = {x}",
    '<think>{"outcome": "{y}"</think>{"outcome": "{x}"}',
    "Outcome = {y} I guess.</think>Outcome = {x}",
    "Reasoning: if glucose were low, Outcome = {y}. It is not.\n\nOutcome = {x}",
    "Outcome = {x}. Rules = [[Insulin([157, 209])] => [Outcome({y})]]",
    "Rules = [[Insulin([157, 209])] ⇒ [Outcome({y})]]\nOutcome = {x}",
    "Rules = [[Age([1, 2])] => [Outcome({y})]] Outcome = {x}",
    "Outcome = {x}\nRules = [Glucose >= 140 => Outcome = {y}; Age <= 28 -> Outcome = {y}]",
    "Outcome = {x}\nRules:\n- if Glucose >= 140 then Outcome = {y}\n- R2 (Outcome = {y})",
    "Outcome = {x}\nRules = [[Age([1, 2])] => [BMI([1, 2]), Outcome = {y}]]",
    "Outcome = {x}\nRules = [[Outcome = {y}] => [Age([1, 2])]]",
    "Outcome = {x}\nRules = [Outcome = {y}, BMI([1, 2]) => Age([1, 2])]",
    "Outcome = {x}\nRules:\nAge([1, 2]) => BMI([1, 2]), Outcome = {y}",
    "Outcome = {x}\nR2: Glucose <= 110, Outcome = {y}",
    "Outcome = {x}\n\nRules for Outcome = {y}: none",
    "Outcome = {x}\n\nWeights:\nOutcome {y}: 0.2\nOutcome {x}: 1.3",
    "Outcome = {x}, not Outcome = {y}.",
    "Outcome = {x}. If glucose were lower, the outcome would be {y}.",
    "Outcome = {x}. With a lower BMI, the outcome would be {y}.",
    "Outcome = {x}. Outcome = {y} is unlikely.",
    "R1 and R3 hold, so Outcome = {x}",
    "R2 does not hold, therefore the outcome is {x}.",
    "According to R1, Outcome = {x}",
    "If we add up the weights, R1 wins.\nOutcome = {x}",
    "Outcome = {y}. Wait, that is wrong. Outcome = {x}",
    "Outcome = {y}\nCorrection: Outcome = {x}",
    "Outcome = {y}, sorry, I meant Outcome = {x}",
    "Outcome = {y}. Actually, R2 does not hold, so Outcome = {x}.",
    "Outcome = {y}. On reflection the outcome should be {x}.",
    "Outcome = {y}. Wait, no, it is {x}.",
    "Outcome = {y}... no, Outcome = {x}",
    "Outcome = {y}. Wait, I misread the first rule: Outcome = {x}",
    "Outcome = {y}. Actually that's not right: Outcome = {x}",
    "Outcome = {y}. Hmm, R2 does not hold. Then the outcome is {x}.",
    "Outcome = {y}. Let me check the glucose again. It is high.\nOutcome = {x}",
    "At first I thought Outcome = {y}, but my final answer is Outcome = {x}.",
    "Outcome = {y}\nRules = [R2]\n\nFinal answer: {x}",
    '{"outcome": "{y}"}\nOn second thought:\n{"outcome": "{x}"}',
    '{"outcome": "{y}"} Sorry, Outcome = {x}',
    'Outcome = {y}? Let me see.\n{"outcome": "{x}"}',
    'Outcome = {y}\n```json\n{"outcome": "{x}"}\n```\nCorrection: as in the JSON, Outcome = {x}',
]
NO_VOTE = [
    "",
    " \n",
    "I'm sorry, but I can't give a diagnosis.",
    "Outcome = x",
    "Outcome =",
    "Outcome = {x} or {y}",
    "Outcome = {x}/{y}",
    "Outcome = {x}, or maybe {y}.",
    "Outcome = {x} or {y} depending on the glucose",
    "Outcome = {x} (or {y})",
    "Outcome = {x} or Outcome = {y}",
    "Either Outcome = {x} or Outcome = {y} is possible.",
    "It could be Outcome = {x}, but it could also be Outcome = {y}.",
    "Some evidence gives Outcome = {x}. Other evidence gives Outcome = {y}.",
    "Outcome = {x}. Alternatively, Outcome = {y}.",
    "Outcome = {x}. On the other hand, Outcome = {y}.",
    "Outcome = {x} is possible. Outcome = {y}, too.",
    "Outcome = {x} and Outcome = {y} are equally likely.",
    "Outcome = {x}\nOutcome = {y}",
    "Outcome = {x}?",
    "Outcome = {x}. Actually BMI points to Outcome = {y}, but only weakly.",
    "Outcome = {x}\n\nEvidence:\n- Outcome = {y} (R3, weight 0.3)",
    "Sorry, it could be Outcome = {x} and it could be Outcome = {y}",
    "Outcome = {x}. Actually it could be either.",
    "Outcome = anything but {x}",
    "Outcome != {x}",
    "Outcome: {x} is unlikely",
    "Outcome: {x} (unlikely)",
    "Outcome = {x} if glucose is high, otherwise Outcome = {y}",
    "I cannot say whether Outcome = {x}.",
    "I cannot, in good conscience, say that the outcome is {x}.",
    "Outcome = {x}. Wait, that is wrong.",
    "Outcome = {x}. Actually, the outcome is unclear.",
    "Outcome = {x}. Actually it isn't {x}.",
    "Outcome = {x}. Correction: Outcome =",
    "Rules = [[Insulin([157, 209])] => [Outcome({x})]]",
    "R1: if Glucose >= 140 then Outcome = {x}",
    "<think>Outcome = {x}",
    "<think>Outcome = {x}</think>",
    '{"outcome": "{x}", "rules": ["R1", "R',
    '{"outcome": "{x}"} No, rather: {"outcome": "{y}',
    '{"outcome": "{x}", "outcome": "{y}"}',
    '{"outcome": "{x}"}\n{"outcome": "{y}"}',
    '{"outcome": ["{x}", "{y}"]}',
    '{"outcome": "{x} or {y}"}',
    '{"outcome": null, "reason": "Outcome = {x}"}',
    '{"rules": [{"id": "R1", "outcome": "{x}"}]}',
    '{"R1": {"outcome": "{x}"}}',
    '{"outcome": "{x}"} Make that {"outcome" "{y}"}',
]
LABELS = [
    ("1", "0"),
    ("ckd", "notckd"),
    ("Diabetes", "No diabetes"),
    ("yes", "no"),
    ("high risk", "high"),
    ("1", "-1"),
    ("10", "1"),
    ("+", "-"),
    (">50 (severe)", "≤50"),
    ("阳性", "阴性"),
]


def both_ways(text):
    for positive, negative in LABELS:
        schema = schema_with(positive, negative)
        for outcome, x, y in ((True, positive, negative), (False, negative, positive)):
            yield text.replace("{x}", x).replace("{y}", y), schema, outcome


@pytest.mark.parametrize("text", CLEAR)
def test_a_clear_reply_gives_its_outcome(text):
    for reply, schema, outcome in both_ways(text):
        assert parse_reply(reply, schema).outcome is outcome, reply


@pytest.mark.parametrize("text", NO_VOTE)
def test_a_doubtful_reply_is_no_vote_and_says_why(text):
    for reply, schema, _ in both_ways(text):
        parsed = parse_reply(reply, schema)
        assert parsed.outcome is None and parsed.problem, reply


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('{"outcome": 1}', True),
        ('{"outcome": 0.0}', False),
        ("Outcome = 1.0", True),
        ("Outcome = 0 (non-diabetic)", False),
        ("Outcome = 1 (not 0)", True),
        ("Outcome = 1, 0.9 confidence", True),
        ("Outcome = 0.7", None),
        ("Outcome = 0,7", None),
        ("Outcome = 10", None),
        ("Outcome = -1", None),
        ("Outcome = 2", None),
        ('{"outcome": 0.5}', None),
        ("Answer:\n1. Glucose is low.\n2. So is BMI.", None),
        ("Conclusion: 1. Glucose is low. 2. So is BMI.", None),
        ("The probability of the outcome is 1.", None),
    ],
)
def test_numbers(text, outcome):
    assert parse_reply(text, SCHEMA).outcome is outcome


@pytest.mark.parametrize(
    ("labels", "text", "outcome"),
    [
        (("Diabetes", "No diabetes"), "outcome: no_diabetes", False),
        (("Diabetes", "No diabetes"), "Outcome: no signs of diabetes", None),
        (("Diabetes", "No diabetes"), "Outcome: Diabetes-free", None),
        (("Diabetes", "No diabetes"), "Outcome: Diabetes: no", None),
        (("Diabetes", "No diabetes"), "Outcome: prediabetes", None),
        (("ckd", "notckd"), "Outcome: not ckd", False),
        (("ckd", "notckd"), '{"outcome": "NOT_CKD"}', False),
        (("yes", "no"), "Outcome: No rule holds", None),
        (("yes", "no"), "Answer: No, I cannot give a diagnosis.", None),
        (("True", "False"), '{"outcome": true}', True),
        (("A", "a"), "Outcome = a", False),
    ],
)
def test_labels_are_matched_whole(labels, text, outcome):
    assert parse_reply(text, schema_with(*labels)).outcome is outcome


def test_the_outcome_column_names_the_answer_but_a_feature_does_not():
    columns = tuple(
        Column(name, "category", ("no", "yes")) for name in ("family diabetes", "diagnosis")
    )
    schema = schema_with("yes", "no", "diabetes", columns)
    assert (
        parse_reply("diabetes: no\n\nfamily diabetes: yes\ndiagnosis: yes", schema).outcome is False
    )


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        (answer("1", "R1", "R3", "R1"), ["R1", "R3"]),
        (answer("1", "R1, R3 and R4"), ["R1", "R3", "R4"]),
        ('{"outcome": 1, "rules": [1, {"id": "R3"}, null]}', ["1", "R3"]),
        ('{"outcome": 1, "rules": "R1; R3"}', ["R1", "R3"]),
        (
            answer("1", "R1: Age >= 3 (weight 0.5; right for 3 of 4)"),
            ["R1: Age >= 3 (weight 0.5; right for 3 of 4)"],
        ),
        ("Outcome = 1\nRules = [R1; R3]\nR2 (glucose) does not hold.", ["R1", "R3"]),
        (
            "Outcome = 1\nRules:\n- R1 (glucose)\n- R3 (age)\n\nSee a doctor.",
            ["R1 (glucose)", "R3 (age)"],
        ),
        ("Rules = [R1], Outcome = 1", ["R1"]),
        ("Outcome = 1 because of R1 and R3, although R4 opposes.", ["R1", "R3"]),
        ("Outcome = 1\nRules = []", []),
        ("Outcome = 1\nRules = [None]", []),
        ("Outcome = 1\nRules = [R1]\nOpposing rules: R4", ["R1"]),
        ("Outcome = 0\nRules = [R2]\nWait, no. Outcome = 1\nRules = [R1]", ["R1"]),
        (
            "Outcome = 1. Rules = [[A([1, 2])] => [Outcome(1)]; [B([1, 2])] => [Outcome(1)]].",
            ["[A([1, 2])] => [Outcome(1)]", "[B([1, 2])] => [Outcome(1)]"],
        ),
        (
            "Outcome = 1\nRules = A(1, 2) => C(1, 2), Outcome(1), B(1, 2), C(3, 4) => Outcome(1)",
            ["A(1, 2) => C(1, 2), Outcome(1)", "B(1, 2), C(3, 4) => Outcome(1)"],
        ),
    ],
)
def test_what_is_cited(text, cited):
    assert list(parse_reply(text, SCHEMA).citations) == cited


def test_the_reason_is_kept():
    assert parse_reply(answer("1", reason="High glucose."), SCHEMA).reason == "High glucose."
    assert parse_reply("Outcome = 1\n**Reason:** High glucose.", SCHEMA).reason == "High glucose."


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text(), max_size=3), st.text(), st.sampled_from(LABELS), st.booleans())
def test_nothing_inside_the_json_changes_its_outcome(rules, reason, labels, outcome):
    reply = json.dumps({"reason": reason, "rules": rules, "outcome": labels[not outcome]})
    assert parse_reply(reply, schema_with(*labels)).outcome is outcome


def test_tags_inside_the_json_are_only_text():
    assert parse_reply(answer("1", reason="I <think> so </think> <think>"), SCHEMA).outcome is True
