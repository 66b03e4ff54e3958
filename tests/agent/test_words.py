"""Checking a reason. The sentences and patients here are made up, and are no model's."""

import random

import pytest

from ruledx import Agent
from ruledx.agent.agent import Case
from ruledx.agent.words.checker import MAX_CHARACTERS, WordChecker
from ruledx.agent.words.english import MEASUREMENTS, PARTS
from ruledx.data.censored import Censored
from ruledx.data.schema import Column
from ruledx.rules.rule import Condition
from tests.agent.examples import CASE, answer, number, rule, rule_set, schema_with


def category(name, categories, **options):
    return Column(name, "category", tuple(categories.split(", ")), **options)


def case(columns, *rules):
    schema = schema_with("yes", "no", "diabetes", tuple(column for column, _ in columns))
    values = {column.name: value for column, value in columns}
    return Case("p", values, rule_set(*rules, schema=schema))


HEALTH = category(
    "self_rated_health",
    "excellent, very good, good, fair, poor",
    meaning="general health, as rated by the patient",
)
DESCRIBED = case(
    [
        (number("age", 20, 80, meaning="age, up to 80", unit="years"), 38.0),
        (category("sex", "female, male", meaning="sex"), "female"),
        (number("bmi", 15, 45, meaning="body mass index", unit="kg/m²"), 41.3),
        (number("waist", 60, 140, meaning="waist circumference", unit="cm"), 131.1),
        (number("systolic_bp", 80, 170, meaning="systolic blood pressure", unit="mmHg"), 128.0),
        (number("diastolic_bp", 40, 110, meaning="diastolic blood pressure", unit="mmHg"), 82.0),
        (number("pulse", 40, 110, meaning="resting pulse", unit="beats/min"), None),
        (number("hdl", 20, 90, meaning="HDL cholesterol", unit="mg/dL"), 44.0),
        (number("total_cholesterol", 100, 300, meaning="total cholesterol", unit="mg/dL"), 190.0),
        (category("vigorous_activity", "no, yes", meaning="vigorous sport or exercise"), "no"),
        (category("moderate_activity", "no, yes", meaning="moderate sport or exercise"), "yes"),
        (category("smoking", "never, former, current", meaning="cigarette smoking"), "former"),
        (HEALTH, "good"),
    ],
    rule("R1", False, Condition("age", 30, 40, excludes_high=True), weight=1.66),
    rule("R2", True, Condition("age", low=60), weight=0.59),
    rule("R3", True, Condition("hdl", 40, 50, excludes_high=True), weight=0.29),
    rule("R4", True, Condition("systolic_bp", low=120), weight=0.23),
    rule("R5", True, Condition.among(HEALTH, ["fair", "poor"]), weight=0.42),
    rule("R12", True, Condition("waist", low=113), weight=0.34),
)
SHORT_NAMES = case(
    [
        (number("age", 28, 77), 63.0),
        (category("sex", "F, M"), "M"),
        (category("cp", "asymptomatic, atypical angina, typical angina"), "asymptomatic"),
        (number("trestbps", 80, 200), 145.0),
        (number("chol", 85, 600, zero="suspect"), 0.0),
        (category("exang", "FALSE, TRUE"), "TRUE"),
        (number("oldpeak", -2.6, 6.2), -0.5),
        (category("ca", "0, 1, 2, 3"), "2"),
        (category("rbc", "abnormal, normal"), "normal"),
        (category("pcc", "notpresent, present"), "notpresent"),
        (number("eGFR", 5, 90), Censored(">", 60.0)),
        (number("wc", 2200, 26400), 7800.0),
        (number("weight", 40, 140), 45.0),
    ],
    rule("R1", True, Condition("age", low=55)),
)
SYMPTOMS = case(
    [
        (number("Age", 10000, 24000), 18393.0),
        (category("Gender", "Female, Male"), "Male"),
        (category("Polyuria", "No, Yes"), "Yes"),
        (category("Polydipsia", "No, Yes"), "No"),
        (category("sudden weight loss", "0, 1"), "0"),
        (category("visual blurring", "No, Yes"), "No"),
        (category("Obesity", "No, Yes"), "Yes"),
    ],
)
# + has a true statement and no false one; - has a false one; ? has neither.
SENTENCES = {
    "described": """
- Waist circumference is 131.1 cm (below the threshold for R12).
+ Waist circumference is 131.1 cm, which is above the threshold for R12.
- Her waist is below the threshold.
+ Her waist of 131 cm exceeds R12's threshold.
+ Systolic blood pressure is 128, below the threshold for hypertension.
+ Waist is 131.1 and the risk is below the threshold.
- The patient has excellent self-rated health.
- Self-rated health is "poor".
- She has fair/poor self rated health.
+ She has good or very good health.
+ self_rated_health = good
- self_rated_health in {fair, poor}
- HbA1c is 9.4%.
- The patient is 23 years old.
- A BMI of 61.
- Elevated fasting glucose points to diabetes.
- She has a family history of diabetes.
- There is no family history of diabetes.
- Her LDL cholesterol is 190.
? Glucose should be tested.
? No glucose data is available.
? An HbA1c above 6.5% would confirm it.
+ A 38-year-old woman with a BMI of 41.
- A 38-year-old man.
- Aged 48.
+ The patient is 38, and in her 30s.
- The patient is over 60.
- Her age is in the 40-50 range.
+ Age is between 30 and 40.
- Age is 60 or older.
- age 60+
? She has excellent prospects.
+ HDL is in the range of 40 to 50, and age is between 30-40 years.
- Her waist is within 80-100 cm.
- The patient is older than 60.
? The 45-year-old patients had diabetes.
? age([60, inf])
? She is sedentary.
- Like similar patients, this patient has a low BMI.
? If the patient has a low BMI, the risk falls.
- Her BMI and HDL are high.
? Her vigorous activity level matters.
+ She is under age 50.
- She is over the age of 50.
+ HDL is above 40 but below 50.
- HDL is above 30 but below 40.
- High levels of HDL.
- Poor self-reported health.
? The risk is high for her age.
- Age, pulse and waist all raise the risk.
- Her age and glucose raise the risk.
- Vigorous activity lowers her risk.
? Moderate activity lowers her risk.
? Pulse could not be judged.
? Her waist suggests insulin resistance.
+ HDL is below 50 and under 40 years old.
+ HDL > 40
+ 30 <= age < 40
- 40 <= age < 50
+ Age is not over 60.
- Age is not below 60.
+ The patient is not elderly.
+ The patient is young.
- Older age raises the risk.
+ BMI is about 40.
+ BMI (41.3), waist (131.1 cm) and HDL (44).
- BMI (41.3), waist (113.1 cm) and HDL (44).
? Age and BMI are 38 and 41.3, respectively.
+ Blood pressure is 128/82 mmHg.
- Blood pressure is 150/82 mmHg.
+ Her blood pressure is 128.
+ Cholesterol is 190.
- Total cholesterol is 44.
- Her waist circumferance is 90 cm.
? Her waist is 51.6 inches.
? Her HDL is 1.1 mmol/L.
? The waist-to-hip ratio is 0.9.
? Age (1.66) outweighs HDL (0.29) and waist (0.34).
? Her age is 22 years below that of R2.
- High HDL suggests a higher risk.
+ Low HDL and high systolic blood pressure.
- HDL is high, indicating a lower risk.
? HDL is a high risk factor.
- Her BMI is low.
- Her BMI is normal.
+ Her blood pressure is normal.
+ She has normal total cholesterol.
- Her BMI is within normal limits.
- Her self-rated health indicates poor condition.
? Her vigorous activity suggests yes.
- Her vigorous activity history may not be in the rules.
- Age typically matters, but her BMI is low.
+ Systolic pressure is 128, exceeding the threshold for R4 (120).
? There is a lower likelihood of excellent health.
+ She is obese.
- She is not obese.
+ She does not have high HDL.
? There are no risk factors such as high HDL or older age.
- She has no diabetes, because she has a low BMI.
- The rules for "no" (low BMI) weigh more.
- Her pulse is 72.
- A low resting heart rate.
+ Pulse is missing.
- BMI is missing.
? Her pulse is not above 80.
+ No vigorous activity.
- She engages in vigorous exercise.
+ vigorous_activity: "no"
- She does not engage in moderate activity.
+ She is a former smoker.
- She is a current smoker.
- She has never smoked.
? She is a non-smoker.
? Her smoking status and sex add nothing.
+ Age (R1) and waist (R12) matter most.
- Age (R12) and waist (R1) matter most.
- R3 (waist circumference) supports it.
+ R3 (low HDL), R4 (systolic blood pressure).
+ HDL and waist (R3, R12).
- The rule for BMI (R3) holds.
- R3 is about her BMI.
- Her age (R77) matters.
? R3 and R12 outweigh age.
+ R2 (age >= 60) does not hold.
? Age >= 60 is not met.
? If age is over 60, the risk rises.
? Patients with a BMI under 25 seldom have it.
? Similar patients aged 45 and 52 had diabetes.
? [age([60, inf])] => [diabetes(yes)]
? Der BMI 30 oder mehr ist ein Risiko.
? El paciente no tiene un BMI 25 normal.
? BMI 30以上の患者です。
? The rules for diabetes weigh more.
""",
    "short names": """
+ A 63-year-old male.
- The patient is female.
+ The patient is asymptomatic.
- The patient has typical angina.
- cp is atypical angina.
+ He has asymptomatic chest pain.
- exang is false, and if exang = false then num = 0.
? His resting blood pressure is 145.
? He has high blood pressure.
- His HbA1c is 9.4%.
+ Cholesterol is 0.
+ Cholesterol is missing.
- Low cholesterol.
+ exang is true.
- No exang.
+ oldpeak is -0.5.
- oldpeak is 0.5.
+ ca = 2
- ca is 0.
+ rbc is normal.
- Abnormal rbc.
+ pcc is not present.
- pcc is present.
+ eGFR is >60.
+ eGFR is above 45.
- eGFR is 45.
- eGFR is below 30.
? eGFR is 75.
? eGFR is above 90.
+ wc is 7,800.
? The rules for yes have a higher weight.
? They have a total weight of 1.0.
- His weight is 90 kg.
""",
    "symptoms": """
? He is 50 years old.
+ He has polyuria.
- He has polyuria and polydipsia.
- He has polyuria, visual blurring and obesity.
+ No polydipsia or sudden weight loss.
- No polydipsia, visual blurring or polyuria.
- The presence of polydipsia.
- Polyuria is absent.
? No itching or polydipsia is present.
+ Polydipsia = No
+ sudden weight loss is 0.
- The patient reports weight loss.
- Polyuria and polydipsia are strong signs.
? Polyuria matters, and polydipsia does not.
+ He has no polydipsia and polyuria.
- Gender is Female.
""",
    "names in one word": """
+ Glucose is 150, above the threshold of 140.
- Glucose is below 110.
- Blood sugar of 95.
+ She has had 3 pregnancies.
- She has had 6 pregnancies.
- Blood pressure is 90.
+ Her diabetes pedigree function is 0.6.
? The risk of diabetes is 0.9.
+ She is a non-smoker.
- She is a smoker.
? Smoking lowers the risk.
- High HbA1c.
+ R3 (BMI and age)
? This is a female patient.
+ Diastolic blood pressure is 72.
? Normal glucose is below 140.
? Low glucose would argue against it.
? Low glucose is typical of healthy people.
? Glucose is 24 points above the cut-off.
? Weight loss to a BMI of 22 is advised.
- She is underweight.
""",
}
CASES = dict(zip(SENTENCES, (DESCRIBED, SHORT_NAMES, SYMPTOMS, CASE), strict=True))
CHECKS = {"+": "true", "-": "false", "?": "not checked"}


def vote_on(reply, patient=DESCRIBED):
    return Agent(lambda request: reply, votes=1).ask([patient])[0].votes[0]


def reason(text, patient=DESCRIBED):
    return vote_on(answer(patient.rules.schema.outcome.positive, reason=text), patient)


@pytest.mark.parametrize(
    ("table", "line"),
    [(table, line) for table, lines in SENTENCES.items() for line in lines.strip().splitlines()],
)
def test_a_sentence_is_true_false_or_not_checked(table, line):
    vote = reason(line[2:], CASES[table])
    assert vote.check == CHECKS[line[0]], vote.statements


def test_each_false_statement_has_the_true_value():
    vote = reason(
        "HbA1c is 9.4%, 23 years old, and waist is 131.1 cm (below the threshold for R12)"
    )
    assert [(each.text, each.true, each.note) for each in vote.statements] == [
        ("HbA1c is 9.4%", False, "the table has no such measurement"),
        ("23 years old", False, "age is 38 years"),
        ("waist is 131.1 cm", True, "waist is 131.1 cm"),
        ("below the threshold for R12", False, "R12 is waist >= 113; waist is 131.1 cm"),
    ]


def test_prose_is_checked_without_the_models_thinking():
    vote = vote_on("<think>BMI is 20?</think>BMI is 41.3, and she is 70 years old.\nOutcome = yes")
    assert [each.text for each in vote.false] == ["70 years old"]


def test_a_long_text_is_checked_only_in_its_first_whole_sentences():
    vote = reason("Age is 38. " * (MAX_CHARACTERS // 11) + "Age is 38 or 39. " * 10_000)
    assert len(vote.statements) == MAX_CHARACTERS // 11
    assert not vote.false


@pytest.mark.parametrize("table", CASES)
def test_statements_are_separate_parts_of_any_text(table):
    patient, draw = CASES[table], random.Random(0)
    checker, columns = WordChecker(patient.rules), patient.rules.schema.columns
    groups = [each.split(", ") for each in (*PARTS.values(), ", ".join(MEASUREMENTS))]
    groups += [[each.name for each in columns], ["0", "-1", "38", "60s", "4.5", "1,000"]] * 6
    groups += [[x for each in columns for x in each.categories], ["R1", "rule 12", "R99"]] * 2
    groups += [[",", "\n", "😀", "İ", "٣", "²", "young", "obese", "male", "non-smoker", "'"]] * 2
    found = 0
    for _ in range(1500):
        words = [draw.choice(draw.choice(groups)) for _ in range(draw.randint(1, 14))]
        text, reached = draw.choice(" " * 9 + "-").join(words), 0
        for each in checker.check(text, patient.values):
            assert each.start >= reached and each.text and text.startswith(each.text, each.start)
            assert each.note
            reached, found = each.start + len(each.text), found + 1
    assert found > 100
