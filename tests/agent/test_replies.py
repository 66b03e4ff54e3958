"""What a reply is read as."""

import json
import random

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
    "Diagnosis: {x}",
    "<answer>{x}</answer>",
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
    "If we add up the weights, R1 wins.\nOutcome = {x}",
    "Outcome = {y}. Wait, that is wrong. Outcome = {x}",
    "Outcome = {y}\nCorrection: Outcome = {x}",
    "Outcome = {y}\nRules = [R2]\n\nFinal answer: {x}",
    '{"outcome": "{y}"}\nOn second thought:\n{"outcome": "{x}"}',
    '{"outcome": "{y}"} Sorry, Outcome = {x}',
    'Outcome = {y}? Let me see.\n{"outcome": "{x}"}',
    "Outcome = {x}. Wait, that is wrong. Outcome = {y}. Sorry, I meant Outcome = {x}.",
    "Based on the provided rules and the test sample, the outcome is:\n\n**Outcome = {x}**",
    "Glucose is high, and R2 does not hold. Therefore, the outcome is {x}.",
    "### Result\n```\nOutcome = {x}\nRules = [R1]\n```",
    "Sure, here is my answer:\nOutcome = {x}\n\n---\n\nRules = [R1]",
    "- Outcome: {x}\n- Rules: R1",
    "1. Outcome = {x}\n2. Rules = [R1]",
    "Glucose: 150\nOutcome = {x}, Rules = [R1]",
    "Outcome = {x}\n\nHere are the rules that led me there:\n1. R1\n\nThis is not medical advice.",
    "Outcome = {x}. The patient does not smoke.",
    "Outcome = {x}\nRules = [R1]\n\nSo the outcome is {x}. Please see a doctor.",
    'The patient does not smoke:\n```json\n{"outcome": "{x}"}\n```\nIf in doubt, see a doctor.',
    '{"outcome": "Outcome = {x}"}',
]
# A reader could work these out, but no sentence in them is plainly the answer.
NOT_PLAIN = [
    "The rules suggest Outcome = {x}.",
    "The patient is not well: Outcome = {x}",
    "Outcome = {x} for the sample {'Glucose': 56.0, ...}",
    "Outcome = {y}. However, on closer inspection, Outcome = {x}.",
    "Outcome = {x}\n\nWeights:\nOutcome {y}: 0.2\nOutcome {x}: 1.3",
    "Outcome = {x}, not Outcome = {y}.",
    "Outcome = {x}. If glucose were lower, the outcome would be {y}.",
    "Outcome = {x}. With a lower BMI, the outcome would be {y}.",
    "Outcome = {x}. Outcome = {y} is unlikely.",
    "R1 and R3 hold, so Outcome = {x}",
    "R2 does not hold, therefore the outcome is {x}.",
    "According to R1, Outcome = {x}",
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
    'Outcome = {y}\n```json\n{"outcome": "{x}"}\n```\nCorrection: as in the JSON, Outcome = {x}',
]
NO_VOTE = [
    "The evidence is too weak to conclude Outcome = {x}.",
    "The evidence is too weak to conclude\nOutcome = {x}",
    "I choose Outcome = {x} over Outcome = {y}.",
    "The patient is likely ill. Only one weak rule supports Outcome = {x}.",
    "P(Outcome = {x}) = 0.12",
    "Outcome = {x}: 12%",
    "Diagnosis: {x} (not present)",
    "Outcome = {x} (not {y})",
    "The outcome is probably {x}.",
    "Rules for Outcome = {x}:",
    "## Ruled out\n\nDiagnosis: {x}",
    "Ruled out:\n- flu\n- Outcome = {x}",
    "> Outcome = {x}",
    'The note says "Glucose is high. Outcome = {x}. Glucose needs a check."',
    "Suppose that glucose is high. Outcome = {x}.",
    "Outcome = {x}. Just kidding.",
    "This is wrong: Outcome = {x}",
    "Does R1 hold?\nAnswer: {x}",
    "Outcome = {x}. The rules do not support this.",
    "Outcome = {x} because of R1, but R2 wins.",
    "Outcome = {x}\nRules = [R1]\nBut I am not sure.",
    "Outcome = {x}\nRules = [R1]\nOn balance, though, the outcome should be {y}.",
    "Outcome = {x}\nRules = [R1]\nFinal answer: unclear",
    'I would not say {"outcome": "{x}"}',
    'If glucose were high, {"outcome": "{x}"}',
    '{"outcome": "{x}"} would be wrong.',
    '{"outcome": "{x}"} Wait, that is wrong.',
    'Here it is: {"outcome": "{x}"} Wait, that is wrong.',
    '{"outcome": "probably {x}"}',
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


@pytest.mark.parametrize("text", NO_VOTE + NOT_PLAIN)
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
        ("Outcome = 0 (non-diabetic)", None),
        ("Outcome = 1 (not 0)", None),
        ("Outcome = 1, 0.9 confidence", None),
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
        (("yes", "no"), '{"outcome": true}', True),
        (("Yes", "No"), '{"outcome": 0}', False),
        (("Positive", "Negative"), '{"outcome": 1.0}', True),
        (("1", "0"), '{"outcome": "no"}', False),
        (("no", "yes"), '{"outcome": true}', None),
        (("2", "1"), '{"outcome": true}', None),
        (("ckd", "notckd"), '{"outcome": 1}', None),
        (("yes", "no", "diabetes"), '{"outcome": "diabetes = yes"}', True),
        (("yes", "no", "diabetes"), '{"outcome": "not diabetes = yes"}', None),
        (("susp. flu", "well"), "Outcome = susp. flu. Rules = [R1]", True),
        (("A", "a"), "Outcome = a", False),
    ],
)
def test_labels_are_matched_whole(labels, text, outcome):
    assert parse_reply(text, schema_with(*labels)).outcome is outcome


BEFORE = [
    *("not", "It is false that", "I doubt that", "Nothing suggests", "It may be that", "Perhaps"),
    *("If R1 held,", "Were she older,", "One could argue", "We can exclude", "Hardly", "Unless"),
    *("The chance that", "A colleague wrote", "The rules fail to show", "Es ist falsch, dass"),
]
AFTER = [
    *("is false", "is ruled out", "(absent)", "would be a mistake", "cannot be shown", "at best"),
    *("only if she is older", "has probability 0.1", "- hardly", "or not", "seems a stretch", "?"),
]


def test_no_negation_or_hedge_around_an_answer_gives_a_vote():
    draw = random.Random(0)
    answers = ["Outcome = {x}", "the outcome is {x}", "**Diagnosis:** {x}", '"Outcome = {x}"']
    for _ in range(500):
        text = draw.choice(answers)
        for _ in range(draw.randint(1, 3)):
            before, after = draw.choice(BEFORE), draw.choice(AFTER)
            joint = draw.choice([" ", ", ", ": ", "\n", ":\n\n"])
            text = draw.choice([before + joint + text, text + joint + after])
        text = draw.choice(["", "Glucose is high. ", "Rules = [R1]\n\n"]) + text
        text += draw.choice(["", ".", "\nRules = [R1]"])
        for reply, schema, _ in both_ways(text):
            assert parse_reply(reply, schema).outcome is None, reply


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
        ("Outcome = 1\nRules:\n- R1 (glucose)\nThe rules suggest Outcome = 1.", ["R1 (glucose)"]),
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
