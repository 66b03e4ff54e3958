"""A small rule list whose every prompt can be worked out by hand."""

from ruledx.data.schema import Column, Outcome, Schema
from ruledx.prompts.template import Template
from ruledx.rules.counts import Counts
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

WARD = Column("ward", "category", ("east", "west"))
SCHEMA = Schema(
    (
        Column("lactate", "number", (), (0.5, 2.0, 9.0), meaning="serum lactate", unit="mmol/L"),
        Column("platelets", "number", (), (20.0, 200.0, 600.0), zero="suspect"),
        WARD,
    ),
    Outcome("status", "septic", "well", condition="sepsis"),
)
RULES = RuleSet(
    (
        Rule("R1", (Condition("lactate", low=4),), True, 1.25, Counts(163, 111, 1000, 300)),
        Rule(
            "R2",
            (Condition("platelets", 0, 100, skips_zero=True),),
            True,
            0.5,
            Counts(80, 50, 1000, 300),
        ),
        Rule("R3", (Condition.among(WARD, ["west"]),), False, 0.75, Counts(400, 340, 1000, 700)),
        Rule("R4", (Condition("lactate", high=1.5),), False, 0.9, Counts(300, 270, 1000, 700)),
    ),
    SCHEMA,
    base_rate=0.3,
    threshold=0.3,
)
PATIENT = {"lactate": 5.5, "platelets": 250.0, "ward": "west"}


def text(template, rules=RULES, **changes):
    """The whole prompt. `template` is a Template, or the source of one."""
    template = Template("mine", template) if isinstance(template, str) else template
    return "\n".join(each.content for each in template.render(rules, PATIENT | changes, ()))
