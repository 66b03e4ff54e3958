"""Rules: the sortable table."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ruledx.evaluation.explanation.evidence import Evidence, then_text
from ruledx.evaluation.folder import RunFolder
from ruledx.rules.counts import Counts

_SIDES = {True: "positive", False: "negative", None: "undecided"}


@dataclass(frozen=True)
class Cell:
    """`value` is what the column sorts by."""

    value: float
    text: str
    note: str = ""


def rule_table(run: RunFolder, evidence: Evidence) -> dict[str, Any]:
    rules = run.rules
    columns = _count_columns("Training", [rule.counts for rule in rules])
    if run.metrics is None:
        columns["Held here"] = [Cell(n, f"{n:,}") for n in evidence.holds.sum(axis=0)]
    else:
        tested = [Counts.from_dict(run.metrics["rules"][rule.id]) for rule in rules]
        columns |= _count_columns("Test", tested)
    columns |= _use_column(run, evidence)
    heaviest = max((rule.weight for rule in rules), default=0) or 1
    return {
        "introduction": (
            f"Every patient starts at the base rate, {rules.base_rate:.1%}. Each rule that holds "
            "adds its weight, in log-odds, towards its outcome. From a risk of "
            f"{rules.threshold:.1%} the rules' verdict is {rules.schema.outcome.positive}."
        ),
        "columns": list(columns),
        "rows": [
            {
                "id": rule.id,
                "when": rule.when,
                "then": then_text(rule, rules.schema),
                "side": _SIDES[rule.outcome],
                "weight": rule.weight,
                "bar": round(100 * rule.weight / heaviest),
                "cells": cells,
            }
            for rule, *cells in zip(rules, *columns.values(), strict=True)
        ],
        "note": (
            "Held: the real patients who meet the rule, and those for whom it was right. "
            "Confidence: the share right, with its 95% interval. Lift: confidence over the share "
            "among all patients. "
            + (
                "Cited: the patients for whom a winning vote cited the rule."
                if run.agent_identity
                else "No language model was used, so nothing was cited; the last column counts "
                "the patients whose verdict the rule supports."
            )
        ),
    }


def _count_columns(part: str, counts: list[Counts]) -> dict[str, list[Cell]]:
    return {
        f"{part} held": [Cell(c.held, f"{c.held:,}", f"{c.correct:,} right") for c in counts],
        f"{part} confidence": [_confidence(each) for each in counts],
        f"{part} lift": [Cell(c.lift, f"{c.lift:.2f}" if c.held else "n/a") for c in counts],
    }


def _confidence(counts: Counts) -> Cell:
    if not counts.held:
        return Cell(-1, "n/a")
    low, high = counts.interval
    return Cell(counts.confidence, f"{counts.confidence:.0%}", f"{100 * low:.0f}–{high:.0%}")


def _use_column(run: RunFolder, evidence: Evidence) -> dict[str, list[Cell]]:
    reasons = evidence.reasons.sum(axis=0)
    if run.agent_identity is None:
        return {"Given as a reason": [Cell(count, f"{count:,}") for count in reasons]}
    cited = Counter(
        rule for each in run.diagnoses for rule in {citation.rule_id for citation in each.citations}
    )
    return {
        "Cited": [
            Cell(cited[rule.id], f"{cited[rule.id]:,}", f"{verified:,} verified")
            for rule, verified in zip(run.rules, reasons, strict=True)
        ]
    }
