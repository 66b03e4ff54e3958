"""A list as a clinical score: its rules by column, what a verdict means, and the points card."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, zip_longest
from textwrap import fill, wrap
from typing import TYPE_CHECKING

import numpy as np

from ruledx.data.schema import Column, Outcome, Value
from ruledx.data.words import FLAGS, label_key
from ruledx.errors import RuledxError
from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule import Rule, quoted
from ruledx.rules.search import LIKE_CHANCE

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

Rows = list[list[str]]
_WIDTH, _TOTALS_ACROSS = 80, 6
_RANKING = "With the paper's miner, a risk only ranks patients. It is not a probability."


def screened_for(outcome: Outcome) -> str:
    """`diabetes`, or `class = ckd` where the column's name does not say what is positive."""
    means_yes = FLAGS.get(label_key(outcome.positive))
    named = quoted(outcome.name) if means_yes else str(outcome_condition(outcome, True))
    return _one_line(outcome.condition) or named


def risk_note(rules: RuleSet) -> str:
    return _RANKING if rules.miner == "paper" else ""


def screening_text(rules: RuleSet) -> str:
    """What the rules' verdict means."""
    return (
        f"By the rules, a patient screens positive for {screened_for(rules.schema.outcome)} from "
        f"a risk of {rules.threshold:.1%}. That is not a diagnosis. {risk_note(rules)}"
    ).strip()


def by_column(rules: RuleSet) -> list[tuple[str, Rule]]:
    """Each rule with a heading for its columns. The paper's long rules have none."""
    if rules.miner == "paper":
        return [("", rule) for rule in sorted(rules, key=lambda rule: rule.outcome is None)]
    groups: dict[frozenset[str], list[Rule]] = {}
    for rule in rules:
        groups.setdefault(frozenset(rule.columns), []).append(rule)
    return [(_heading(group[0], rules), rule) for group in groups.values() for rule in group]


def signed_text(rule: Rule) -> str:
    """A rule's points if it has any, or else its weight."""
    size = f"{rule.weight:.2f}" if rule.points is None else rule.points
    return "" if rule.outcome is None else f"{'+' if rule.outcome else '-'}{size}"


def score_rows(rules: RuleSet) -> Rows:
    """A header, and a row for each rule with its training counts."""
    # The paper's rules conclude more than the outcome, so their counts give no share of positives.
    paper, unit = rules.miner == "paper", "Points" if rules.point_weight else "Weight"
    rows = [["Column", "If", "Rule", unit, "Patients", "Affected"]]
    if paper:
        rows = [["", "Text", "Rule", unit, "Patients", "Right"]]
    above: set[str] = set()
    for heading, rule in by_column(rules):
        counts = rule.counts
        share = counts.confidence if paper or rule.outcome else 1 - counts.confidence
        figures = signed_text(rule), f"{counts.held:,}", f"{share:.0%}" if counts.held else "n/a"
        first = set(rule.columns) != above
        rows.append(
            [heading if first else "", rules.text(rule) if paper else rule.when, rule.id, *figures]
        )
        above = set(rule.columns)
    return rows


def as_text(rules: RuleSet) -> str:
    """The list to edit, as `--rules` reads it."""
    return "".join(f"{text}\n" for _, text in written_lines(rules))


def written_lines(rules: RuleSet) -> Iterator[tuple[str, str]]:
    """Each line under its name. Of the paper's rules only the votes are written."""
    for rule in (rule for rule in rules if rule.outcome is not None):
        then = outcome_condition(rules.schema.outcome, bool(rule.outcome))
        weight = rule.weight if rule.points is None else rule.points
        counts = f"right for {rule.counts.correct} of {rule.counts.held}"
        yield rule.id, f"{rule.id}: if {rule.when} then {then} (weight {weight}; {counts})"
    cut = positive_from(rules) if rules.point_weight else None
    if cut is not None and not rules.policy.is_default:
        yield "its threshold", f"positive from {cut}"
    if rules.search.beats_chance is False:
        yield "its caveat", LIKE_CHANCE


def positive_from(rules: RuleSet) -> int | None:
    """The lowest total that screens positive; None if no patient can reach one."""
    return next((total for total, _, verdict in _by_total(rules) if verdict), None)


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


def risk_rows(rules: RuleSet) -> Rows:
    """A header, and then each total beside its risk. Totals run down the columns."""
    pairs = [(str(total), _percent(risk)) for total, risk, _ in _by_total(rules)]
    height = math.ceil(len(pairs) / _TOTALS_ACROSS)
    columns = [[("Total", "Risk"), *pairs[at : at + height]] for at in range(0, len(pairs), height)]
    lines = zip_longest(*columns, fillvalue=("", ""))
    return [[cell for pair in line for cell in pair] for line in lines]


def card_text(rules: RuleSet) -> str:
    if not rules.point_weight:
        raise RuledxError("This list has no points. Mine it with points=True (--points).")
    how, verdict = instructions(rules)
    risks = ("".join(map(str.rjust, row, cycle((6, 7)))) for row in risk_rows(rules))
    parts = [
        "\n".join(fill(text, _WIDTH) for text in ("Points card", rules.search.caveat, how) if text),
        score_text(rules, len(rules)),
        fill(verdict, _WIDTH),
        "\n".join(line.rstrip() for line in risks),
    ]
    return "\n\n".join(parts)


def score_text(rules: RuleSet, most: int) -> str:
    """`score_rows` as text, with each column's rules under its heading."""
    rows = score_rows(rules)[: most + 1]
    _, longest, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    room = min(longest + 2, max(_WIDTH - sum(widths) - 2 * len(widths), 30))
    lines: list[str] = []
    for (heading, when, *figures), below in zip_longest(rows, rows[1:], fillvalue=["end"]):
        # The header needs no heading, and nor does a lone rule that already says as much.
        alone = heading and below[0] and heading in when
        headed = bool(lines) and not alone and rules.miner != "paper"
        lines += wrap(heading, _WIDTH) if headed else []
        text = "  " * headed + when
        first, *more = wrap(text, room, subsequent_indent="    ", break_on_hyphens=False)
        lines += [
            "  ".join([first.ljust(room), *map(str.rjust, figures, widths, strict=True)]),
            *more,
        ]
    return "\n".join(lines)


def _by_total(rules: RuleSet) -> Iterator[tuple[int, float, bool]]:
    """Every total that a patient can reach, with the model's own risk and verdict."""
    alone: dict[str, list[Rule]] = {}
    totals = {0}
    for rule in rules:
        if len(rule.columns) == 1:
            alone.setdefault(rule.columns[0], []).append(rule)
        else:
            totals |= {total + rule.signed_points for total in totals}
    for name, group in alone.items():
        scores = {
            sum(rule.signed_points for rule in group if rule.judge({name: value}))
            for value in telling_values(rules.schema[name], group)
        }
        totals = {total + score for total in totals for score in scores}
    ordered = np.array(sorted(totals))
    risk = rules.risk_at(ordered * (rules.point_weight or 0))
    positive = rules.policy.is_positive(risk)
    return zip(ordered.tolist(), risk.tolist(), positive.tolist(), strict=True)


def telling_values(column: Column, group: Sequence[Rule]) -> list[Value]:
    """A value from each stretch of the column in which the same rules hold."""
    conditions = (condition for rule in group for condition in rule.conditions)
    ends = {end or 0.0 for c in conditions for end in (c.low, c.high, *c.excludes)}
    near = (math.nextafter(end, way) for end in {0.0, *ends} for way in (-math.inf, end, math.inf))
    return [None, *column.categories, *near]


def _percent(risk: float) -> str:
    return "<0.1%" if risk < 0.001 else ">99.9%" if risk > 0.999 else f"{risk:.1%}"


def _heading(rule: Rule, rules: RuleSet) -> str:
    """A column's meaning and unit. Several meanings would be too long, so names stand for them."""
    columns = [rules.schema[name] for name in rule.columns]
    names = [c.meaning if c.meaning and len(columns) == 1 else c.name for c in columns]
    units = [c.unit and f" ({c.unit})" for c in columns]
    return _one_line(" with ".join(map(str.__add__, names, units, strict=False)))


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
