"""What a list's risks, verdicts and points mean, in sentences."""

from typing import TYPE_CHECKING

from ruledx.data.schema import Outcome
from ruledx.data.text import label_key
from ruledx.data.vocabulary import FLAGS
from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule import quoted
from ruledx.rules.totals import positive_from

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

_RANKING = "With the paper's miner, a risk only ranks patients. It is not a probability."


def screened_for(outcome: Outcome) -> str:
    """`diabetes`, or `class = ckd` where the column's name does not say what is positive."""
    means_yes = FLAGS.get(label_key(outcome.positive))
    named = quoted(outcome.name) if means_yes else str(outcome_condition(outcome, True))
    return printable_line(outcome.condition) or named


def risk_note(rules: RuleSet) -> str:
    return _RANKING if rules.miner == "paper" else ""


def screening_text(rules: RuleSet) -> str:
    """What the rules' verdict means."""
    return (
        f"By the rules, a patient screens positive for {screened_for(rules.schema.outcome)} from "
        f"a risk of {rules.threshold:.1%}. That is not a diagnosis. {risk_note(rules)}"
    ).strip()


def positive_totals(least: int | None) -> str:
    """`positive_from` as the subject of a sentence."""
    return "No total" if least is None else f"A total of {least} or more"


def instructions(rules: RuleSet) -> list[str]:
    who = positive_totals(positive_from(rules))
    conditions = [condition for rule in rules for condition in rule.conditions]
    on_missing = any(c.missing or c.low == c.high == 0 for c in conditions)
    zeros = dict.fromkeys(
        quoted(c.column)
        for c in conditions
        if c.skips_zero or rules.schema[c.column].zero == "missing"
    )
    return [
        f"To screen for {screened_for(rules.schema.outcome)}, add up the points of the lines that "
        "hold, and read the risk from the total. A value that is missing or in no line scores 0"
        + (", unless a line says otherwise. " if on_missing else ". ")
        + (f"In {', '.join(zeros)}, 0 is a missing value. " if zeros else "")
        + "If no line can be judged, the patient is undecided.",
        f"{who} screens positive: the threshold is a risk of {rules.threshold:.1%}. "
        "That is not a diagnosis.",
    ]


def printable_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
