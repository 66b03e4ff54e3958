"""Made-up columns, rules and patients, small enough to check by eye."""

import json
import random

import numpy as np

from ruledx.agent.agent import Case
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.rules.counts import Counts
from ruledx.rules.paper.rule import AssociationRule
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet


def number(name, low, high, **options):
    """A column spread evenly from `low` to `high`."""
    return Column(
        name, "number", percentiles=tuple(np.linspace(low, high, 101).tolist()), **options
    )


def rule(id, outcome, *conditions, weight=1.0, **options):
    kind = AssociationRule if options else Rule
    return kind(id, conditions, outcome, weight, Counts(100, 70, 600, 200), **options)


def schema_with(positive="1", negative="0", name="Outcome", columns=None):
    return Schema(columns or COLUMNS, Outcome(name, positive, negative))


def rule_set(*rules, schema=None):
    return RuleSet(rules, schema or SCHEMA, 0.35, 0.35)


SMOKING = Column("Smoking", "category", ("current", "former", "never"))
COLUMNS = (
    number("Glucose", 44, 199, integer=True, zero="suspect"),
    number("BMI", 18.2, 67.1),
    number("Age", 21, 81, integer=True),
    number("Insulin", 0, 846, integer=True),
    number("Pregnancies", 0, 17, integer=True),
    number("BloodPressure", 24, 122, integer=True),
    number("DiabetesPedigreeFunction", 0.078, 2.42),
    SMOKING,
)
SCHEMA = schema_with()
RULES = rule_set(
    rule("R1", True, Condition("Glucose", low=140), weight=1.3),
    rule("R2", False, Condition("Glucose", 0, 110, skips_zero=True), weight=1.1),
    rule("R3", True, Condition("BMI", low=30.25), Condition("Age", 35, 70), weight=0.7),
    rule("R4", False, Condition.among(SMOKING, ["former", "never"]), weight=0.2),
    rule("R5", False, Condition("Age", high=28), weight=0.5),
    rule("R6", True, Condition.among(SMOKING, ["current"]), weight=0.3),
    rule("R7", False, Condition("Insulin", missing=True), weight=0.15),
)
PATIENT = {
    "Glucose": 150.0,
    "BMI": 33.0,
    "Age": 50.0,
    "Insulin": 180.0,
    "Pregnancies": 3.0,
    "BloodPressure": 72.0,
    "DiabetesPedigreeFunction": 0.6,
    "Smoking": "never",
}
CASE = Case("p", PATIENT, RULES)


def some_cases(count, rules=RULES):
    draw = random.Random(0)
    return [
        Case(
            f"patient-{index}",
            {
                **PATIENT,
                "Glucose": float(draw.randint(60, 199)),
                "BMI": round(draw.uniform(19, 50), 2),
                "Age": float(draw.randint(21, 80)),
                "Smoking": draw.choice(SMOKING.categories),
            },
            rules,
        )
        for index in range(count)
    ]


def answer(outcome, *rules, reason=""):
    return json.dumps({"outcome": outcome, "rules": rules, "reason": reason})
