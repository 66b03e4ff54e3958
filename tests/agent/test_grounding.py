"""What becomes of a citation."""

from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ruledx.agent.agent import Agent, Case
from ruledx.agent.diagnosis import Grounding
from ruledx.agent.grounding.checker import CitationChecker
from ruledx.data.schema import Column
from ruledx.rules.notation import niaarm_text, outcome_condition
from ruledx.rules.rule import Condition
from tests.agent.examples import PATIENT, RULES, SCHEMA, answer, number, rule, rule_set, schema_with

PAPER_RULES = rule_set(
    rule("R1", True, Condition("Insulin", 157, 209)),
    rule("R2", False, Condition("Insulin", 281, 386)),
    rule(
        "R3",
        False,
        Condition("Insulin", 0, 427),
        Condition("BMI", 8.148, 64.294),
        Condition("BloodPressure", 11, 114),
        also=(Condition("Pregnancies", 2, 12),),
        outcome_at=0,
    ),
    rule("R4", None, Condition("BMI", 5.331, 60.512), also=(Condition("Pregnancies", 2, 6),)),
    rule(
        "R5",
        None,
        Condition("Insulin", 0, 400),
        also=(Condition("Pregnancies", 0, 6),),
        given=outcome_condition(SCHEMA.outcome, True),
    ),
    rule("R6", False, Condition("Glucose", 140, 199)),
    rule("R7", True, Condition("Glucose", 139, 200)),
    rule("R8", False, Condition("Glucose", 0, 120)),
    rule(
        "R9",
        False,
        Condition("Insulin", 0, 601),
        also=(Condition("DiabetesPedigreeFunction", 1.568, 2.42),),
    ),
)


def ground(text, verdict=True, rules=RULES, **changes):
    return CitationChecker(rules).check(text, {**PATIENT, **changes}, verdict)


@pytest.mark.parametrize(
    ("text", "rule_id", "status"),
    [
        ("R1", "R1", Grounding.VERIFIED),
        ("r3", "R3", Grounding.VERIFIED),
        ("Rule 3", "R3", Grounding.VERIFIED),
        ("R2", "R2", Grounding.DOES_NOT_HOLD),
        ("R6", "R6", Grounding.DOES_NOT_HOLD),
        ("R4", "R4", Grounding.OPPOSES),
        ("R99", None, Grounding.NOT_IN_LIST),
        ("high glucose", None, Grounding.NOT_IN_LIST),
    ],
)
def test_an_id_is_looked_up(text, rule_id, status):
    citation = ground(text)
    assert (citation.rule_id, citation.status) == (rule_id, status)
    assert bool(citation.note) == (status is not Grounding.VERIFIED)


@pytest.mark.parametrize("glucose", [None, 0.0])
def test_a_rule_that_cannot_be_judged_is_no_reason(glucose):
    citation = ground("R2", verdict=False, Glucose=glucose)
    assert citation.status is Grounding.DOES_NOT_HOLD
    assert citation.note.startswith("cannot judge 0 < Glucose <= 110")


@pytest.mark.parametrize(
    ("text", "rule_id"),
    [
        ("if Glucose >= 140 then Outcome = 1", "R1"),
        ("glucose ≥ 140 → 1", "R1"),
        ("Glucose > 139 => Outcome(1)", "R1"),
        ("Glucose is at least 140 mg/dL", "R1"),
        ("Glucose of 140 or more", "R1"),
        ("Glucose([140, 199]) => Outcome(1)", "R1"),
        ("Glucose >= 140 (weight 1.30; right for 70 of 100)", "R1"),
        ("R1: if Glucose >= 140 then Outcome = 1 (weight 1.30; right for 70 of 100)", "R1"),
        ("R1 (weight 1.3; right for 1 of 2)", "R1"),
        ("R1 (Glucose = 150)", "R1"),
        ("R1: high glucose", "R1"),
        ("R3 (BMI >= 30.25)", "R3"),
        ("35 <= Age <= 70 and BMI >= 30.25 -> Outcome = 1", "R3"),
        ("Age >= 35, Age <= 70, BMI >= 30.3 => Outcome: 1", "R3"),
        ("Age between 35 and 70 and BMI >= 30 then 1", "R3"),
        ("BMI >= 30.25 and 35 <= Age <= 70", "R3"),
        ("Age in [35, 70] & BMI >= 30.25 ⇒ Outcome(1)", "R3"),
        ("Age 35-70, BMI >= 30.25 => Outcome(1)", "R3"),
        ("0 < Glucose <= 110 => Outcome = 0", "R2"),
        ("Glucose <= 110 => Outcome = 0", "R2"),
        ("Smoking in {never, former} then Outcome = 0", "R4"),
        ("Smoking != current then Outcome = 0", "R4"),
        ('smoking = "former" or "never" => 0', "R4"),
        ("Smoking(current) => Outcome(1)", "R6"),
        ("Insulin is missing then Outcome = 0", "R7"),
    ],
)
def test_faithful_text_maps_to_its_rule(text, rule_id):
    assert ground(text).rule_id == rule_id


@pytest.mark.parametrize(
    "text",
    [
        "if Glucose >= 140 then Outcome = 0",
        "Glucose >= 140 => 0",
        "Glucose >= 140 => Outcome(2)",
        "Glucose >= 140 => Outcome = healthy",
        "Glucose >= 140 => healthy",
        "Glucose >= 140, Outcome(0)",
        "Glucose >= 140 means 0",
        "Glucose >= 140 => not 1",
        "Glucose >= 140 => Outcome != 1",
        "Glucose >= 140 => Outcome(1), Age([1, 30])",
        "Glucose >= 140 => Outcome(1), Outcome(0)",
        "Glucose >= 100 => Outcome(1)",
        "Glucose <= 140 => Outcome(1)",
        "Glucose = 140 => Outcome(1)",
        "Glucose([140, 160]) => Outcome(1)",
        "Glucose([199, 140]) => Outcome(1)",
        "Glucose >= 140,000 => Outcome(1)",
        "not Glucose >= 140 => Outcome(1)",
        "Glucose >= 140 and Age >= 35 => Outcome(1)",
        "Glucose >= 140 and Cholesterol >= 200 => Outcome(1)",
        "Glucose >= 140 and obese => Outcome(1)",
        "Glucose >= 140 and high BMI => Outcome(1)",
        "Glucose >= 140 and Smoking = sometimes => Outcome(1)",
        "Urine Glucose >= 140 => Outcome(1)",
        "Urine_Glucose >= 140 => Outcome(1)",
        "Insulin >= 140 => Outcome(1)",
        "BMI >= 30.25 => Outcome(1)",
        "BMI >= 30.25 or 35 <= Age <= 70 => Outcome(1)",
        "Outcome(1) => Glucose >= 140",
        "R1: if Glucose >= 90 then Outcome = 1",
        "R1: if Glucose >= 140 then Outcome = 0",
        "R1: Age >= 20",
        "R1 (low BMI)",
        "R1 (low glucose)",
        "R1: glucose is low",
        "R1 (Outcome = 0)",
        "R1 (0)",
        "R1 supports 0",
        "R1 (Glucose = 190)",
        "R1 (glucose of at most 120)",
        "R1 (glucose under about 120)",
        "R1 does not hold",
    ],
)
def test_a_misleading_citation_is_never_verified(text):
    assert ground(text).status is not Grounding.VERIFIED


def test_altered_bounds_are_shown_beside_the_real_ones():
    citation = ground("BMI >= 30 and 35 <= Age <= 70 => Outcome = 1")
    assert citation.status is Grounding.VERIFIED
    assert citation.note == "cited BMI >= 30, the rule has BMI >= 30.25"


@pytest.mark.parametrize(
    ("cited", "rule_id"),
    [("BMI >= 30.5", "R1"), ("BMI >= 30.25", "R2"), ("BMI >= 30.3", "R2"), ("BMI >= 31.25", "R2")],
)
def test_similarity_chooses_among_the_rules_that_a_citation_may_mean(cited, rule_id):
    rules = rule_set(
        rule("R1", True, Condition("BMI", low=30.5)),
        rule("R2", True, Condition("BMI", low=30.25)),
        rule("R3", False, Condition("BMI", low=31.25)),
        rule("R4", True, Condition("Age", low=31.25)),
    )
    assert ground(f"if {cited} then Outcome = 1", rules=rules).rule_id == rule_id


def test_both_the_cited_and_the_real_bounds_must_hold():
    assert ground("BMI >= 30, Age([35, 70]) => 1", BMI=30.1).status is Grounding.DOES_NOT_HOLD
    assert ground("BMI >= 31, Age([35, 70]) => 1", BMI=30.5).status is Grounding.DOES_NOT_HOLD


@pytest.mark.parametrize(
    ("text", "rule_id"),
    [
        ("[Insulin(157, 209)]⇒[Outcome(1)]", "R1"),
        ("Insulin(157, 209)] => [Outcome(1)]", "R1"),
        ("Insulin([157, 209] => Outcome(1", "R1"),
        ("Insulin[157,209] Outcome(1)", "R1"),
        ("Rule2: [Insulin([157, 209])] => [Outcome(1)]", "R1"),
        (
            "[BMI(8.15, 64.29), BloodPressure(11, 114), Insulin(0, 427)] "
            "=> [Pregnancy([2, 12]), Outcome(0)]",
            "R3",
        ),
        (
            "Insulin(0, 427), BMI(8, 64), Blood Pressure(11, 114) ⇒ Outcome(0), pregnancies(2, 12)",
            "R3",
        ),
        ("[Insulin(0, 601)] => [Outcome(0), DiabetesPedigreeFunction (1.57, 2.42)]", "R9"),
        ("Glucose(140, 199) => Outcome(1)", "R7"),
        ("Glucose(140, 199)", None),
        ("Glucose(44, 120) => Outcome(0)", None),
        ("[Insulin(0, 427), BMI(8.15, 64.29)] => [Outcome(0), Pregnancy([2, 12])]", None),
    ],
)
def test_the_papers_notation(text, rule_id):
    assert ground(text, rules=PAPER_RULES).rule_id == rule_id


@pytest.mark.parametrize(
    ("text", "nearest", "similarity"),
    [
        ("[Insulin(0, 846)] => [Outcome(1)]", "R1", 0.8125),
        ("Insulin(0, 744)] => [Outcome(0)]", "R2", None),
    ],
)
def test_a_range_true_of_everyone_is_refused_with_its_similarity(text, nearest, similarity):
    citation = ground(text, rules=PAPER_RULES)
    assert (citation.status, citation.rule_id) == (Grounding.NOT_IN_LIST, None)
    assert citation.nearest_id == nearest
    assert citation.similarity == pytest.approx(
        similarity or 0.8, abs=0.001 if similarity else 0.05
    )


@pytest.mark.parametrize(
    "text",
    [
        "[BMI([5.33, 60.51]) ⇒ Pregnancy([2, 6])]",
        "[Insulin(0, 400), Outcome(1)]⇒ [Pregnancies(0, 6)]",
    ],
)
def test_a_rule_that_concludes_no_outcome_is_no_reason(text):
    assert ground(text, rules=PAPER_RULES).status is Grounding.NO_OUTCOME


def diagnose_from(reply, rules, template="paper"):
    agent = Agent(lambda request: reply, template=template, votes=1)
    return agent.ask([Case("p", PATIENT, rules)])[0]


def test_a_list_with_commas_between_its_rules():
    diagnosis = diagnose_from(
        "‘Outcome = 0. Rules = [[Insulin([0, 601]) ⇒ DiabetesPedigreeFunction([1.57, 2.42]), "
        "Outcome(0)], [BMI([5.33, 60.51]) ⇒ Pregnancy([2, 6])], "
        "[Insulin([157, 209]) ⇒ Outcome(1)], "
        "[Insulin([281, 386]) ⇒ Outcome(0)], [Age([1, 2]) ⇒ Outcome(0)]]’.",
        PAPER_RULES,
    )
    assert diagnosis.verdict == "0"
    assert [(each.rule_id, each.status) for each in diagnosis.citations] == [
        ("R9", Grounding.VERIFIED),
        ("R4", Grounding.NO_OUTCOME),
        ("R1", Grounding.OPPOSES),
        ("R2", Grounding.DOES_NOT_HOLD),
        (None, Grounding.NOT_IN_LIST),
    ]


def test_placeholders_are_not_ids_when_the_prompt_has_none():
    assert not diagnose_from("Outcome = 1\nRules = [Rule1; Rule2; Rule3]", RULES).verified


def test_features_with_similar_names_are_kept_apart():
    columns = tuple(number(name, 0, 100) for name in ("HDL cholesterol", "x1", "x11", "age", "Age"))
    rules = rule_set(
        *(rule(f"R{n}", True, Condition(c.name, low=50)) for n, c in enumerate(columns, 1)),
        schema=schema_with(columns=columns),
    )
    cited = ["hdl_cholesterol", "LDL cholesterol", "x11", "x111", "Age", "AGE"]
    found = [ground(f"{name} >= 50 => 1", rules=rules).rule_id for name in cited]
    assert found == ["R1", None, "R3", None, "R5", None]


NAMES = st.one_of(
    st.sampled_from(
        ["BMI [kg/m2]", "a; b", "x => y", "then", "R1", "age (years)", "体重", "<5", "1", 'a "b"']
    ),
    st.text(min_size=1, max_size=8).filter(lambda name: name == name.strip()),
)


@settings(derandomize=True, phases=[Phase.generate], max_examples=60, deadline=None)
@given(st.lists(NAMES, min_size=6, max_size=6, unique_by=str.casefold), st.floats(-1e6, 1e6))
def test_a_rule_quoted_as_printed_is_verified_whatever_its_names(names, bound):
    size, kind, first, second, positive, negative = names
    columns = number(size, -1e6, 1e6), Column(kind, "category", (first, second))
    schema = schema_with(positive, negative, "the outcome", columns)
    mined = rule("R2", True, Condition(size, low=bound), Condition.among(columns[1], [first]))
    rules = rule_set(mined, schema=schema)
    case = Case("p", {size: 1e6, kind: first}, rules)
    for text in (rules.text(mined), niaarm_text(mined, schema)):
        agent = Agent(lambda request, text=text: answer(positive, text), votes=1)
        assert agent.ask([case])[0].verified_ids == ["R2"], text


@pytest.mark.parametrize(
    ("column", "cuts"), [("BMI", [20, 25, 30, 30.5, 40]), ("Pregnancies", [1, 2, 3, 5, 9])]
)
@pytest.mark.parametrize(
    "form",
    [
        "{low} <= {column} < {high}",
        "{low} ≤ {column} ≤ {high} => Outcome = 1",
        "{column} >= {low} and {column} < {high}",
        "{column} between {low} and {high}",
        "{column} in [{low}, {high})",
        "[{column}([{low}, {high}])] => [Outcome(1)]",
        "{id} ({column} {low}-{high}; 3 points)",
        "{niaarm}.",
    ],
)
def test_a_cited_band_is_never_its_neighbour(form, column, cuts):
    bands = (Condition(column, low, high, excludes_high=True) for low, high in pairwise(cuts))
    rules = rule_set(*(rule(f"R{n}", True, each) for n, each in enumerate(bands, 1)))
    for meant, (low, high) in zip(rules, pairwise(cuts), strict=True):
        niaarm = niaarm_text(meant, SCHEMA)
        text = form.format(id=meant.id, column=column, low=low, high=high, niaarm=niaarm)
        for value, status in (low, Grounding.VERIFIED), (high, Grounding.DOES_NOT_HOLD):
            citation = ground(text, rules=rules, **{column: value})
            assert (citation.rule_id, citation.status) == (meant.id, status)
        assert "cited" not in citation.note or "< {high}" not in form
