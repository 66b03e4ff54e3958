"""Rules: the sortable table, and the points card."""

from dataclasses import dataclass, replace
from typing import Any

from ruledx.report.blocks import Block, Paragraph, Table, paragraphs
from ruledx.report.sections.patients import Groups, listed
from ruledx.report.summary import how_rules_add_up
from ruledx.rules import card, wording
from ruledx.rules.counts import Counts
from ruledx.rules.notation import consequent
from ruledx.rules.rule_set import RuleSet
from ruledx.store.run_folder import RunFolder

_MEASURES = (
    "Held: the real patients who meet the rule. Support: those it is right for, as a share of all. "
    "Confidence: the same as a share of those who meet it, with its 95% interval. Lift: "
    "confidence over what it would be by chance."
)
REVERSED = (
    "A rule is reversed if its lift is above 1 in training and below 1 on the test patients; "
    "within noise if the interval of its confidence still allows a lift of 1."
)
_CITED = "Cited: the patients for whom a winning vote cited the rule."
_NOT_CITED = "Reason: the patients whose verdict it supports. No language model was used."


@dataclass(frozen=True)
class Cell:
    """`value` is what the column sorts by."""

    value: float
    text: str
    note: str = ""
    # A second count, which is shown before `note`.
    part: str = ""

    def __str__(self) -> str:
        below = f"{self.part} {self.note}".strip()
        return f"{self.text} ({below})" if below else self.text


Columns = dict[str, list[Cell]]


def rule_table(run: RunFolder, patients: Groups) -> dict[str, Any]:
    rules, outcome = run.rules, run.rules.schema.outcome
    groups = _column_groups(run, patients)
    columns = [cells for group in groups.values() for cells in group.values()]
    heaviest = max((rule.weight for rule in rules), default=0) or 1
    cells = dict(zip(rules.by_id, zip(*columns, strict=True), strict=True))
    reversals = run.scorecard.reversals(rules) if run.scorecard else {}
    note = f"{_MEASURES} {_CITED if run.agent_identity else _NOT_CITED}"
    table = {
        "introduction": f"{how_rules_add_up(rules)} {wording.screening_text(rules)}",
        "unit": "Points" if rules.point_weight else "Weight",
        "outcome": outcome.name,
        "groups": {name: list(group) for name, group in groups.items()},
        "rows": [
            {
                "id": rule.id,
                "heading": heading,
                "columns": set(rule.columns),
                "when": rule.when,
                "presumes": not rule.applicable,
                "also": " and ".join(
                    str(c) for c in consequent(rule, outcome) if c.column != outcome.name
                ),
                "outcome": "" if rule.outcome is None else outcome.label(rule.outcome),
                "side": "positive" if rule.outcome else "negative",
                "weight": Cell(rule.signed_weight, card.signed_text(rule)),
                "bar": round(100 * rule.weight / heaviest),
                "cells": cells[rule.id],
                "reversal": reversals.get(rule.id, ""),
            }
            for heading, rule in card.by_column(rules)
        ],
        "note": f"{note} {REVERSED}" if reversals else note,
    }
    return table | {"plain": _plain(table)}


def _plain(table: dict[str, Any]) -> Table:
    """The same table as a block, for a manuscript."""
    groups = table["groups"].items()
    measures = [f"{name}, {group.split()[0].lower()}" for group, names in groups for name in names]
    rows = [
        [
            f"{row['id']} ({row['reversal']})" if row["reversal"] else row["id"],
            row["when"],
            " and ".join(filter(None, [row["outcome"], row["also"]])),
            row["weight"].text,
            *map(str, row["cells"]),
        ]
        for row in table["rows"]
    ]
    columns = ["Rule", "If", f"Then {table['outcome']}", table["unit"], *measures]
    return Table(columns, rows, "Rules", table["note"])


def card_blocks(rules: RuleSet) -> list[Block]:
    """Empty for a list without points."""
    if not rules.point_weight:
        return []
    how, verdict = wording.instructions(rules)
    scores, risks = card.score_rows(rules), card.risk_rows(rules)
    opening = paragraphs(rules.search.caveat, how)
    return [*opening, Table(scores[0], scores[1:]), Paragraph(verdict), Table(risks[0], risks[1:])]


def _column_groups(run: RunFolder, patients: Groups) -> dict[str, Columns]:
    """The table's columns of counts, for the training patients and for this run's patients."""

    def sizes(kind: str) -> list[Cell]:
        return [Cell(each.sum(), listed(patients, kind, id)) for id, each in patients[kind].items()]

    here = {"Held": sizes("rule")}
    if run.scorecard is not None:
        counted = _count_columns([run.scorecard.rules[rule.id] for rule in run.rules])
        here = counted | {"Held": _over(here["Held"], counted["Held"])}
    if run.agent_identity is None:
        here["Reason"] = sizes("reason")
    else:
        verified = [replace(each, part=each.text, note="verified") for each in sizes("verified")]
        here["Cited"] = _over(sizes("cited"), verified)
    return {
        "Training patients": _count_columns([rule.counts for rule in run.rules]),
        "Test patients" if run.scorecard else "These patients": here,
    }


def _over(cells: list[Cell], notes: list[Cell]) -> list[Cell]:
    return [replace(a, part=b.part, note=b.note) for a, b in zip(cells, notes, strict=True)]


def _count_columns(counts: list[Counts]) -> Columns:
    return {
        "Held": [Cell(c.held, f"{c.held:,}", f"{c.correct:,} right") for c in counts],
        "Support": [Cell(c.support, f"{c.support:.0%}") for c in counts],
        "Confidence": [_confidence(each) for each in counts],
        "Lift": [Cell(c.lift, f"{c.lift:.2f}" if c.held else "n/a") for c in counts],
    }


def _confidence(counts: Counts) -> Cell:
    if not counts.held:
        return Cell(-1, "n/a")
    low, high = counts.interval
    return Cell(counts.confidence, f"{counts.confidence:.0%}", f"{100 * low:.0f}–{high:.0%}")
