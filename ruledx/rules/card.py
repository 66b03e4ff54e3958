"""The layout of a list as a clinical score: its rules by column, and the points card."""

import math
from itertools import cycle, zip_longest
from textwrap import fill, wrap
from typing import TYPE_CHECKING

from ruledx.errors import RuledxError
from ruledx.rules.rule import Rule
from ruledx.rules.totals import by_total
from ruledx.rules.wording import instructions, printable_line

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

Rows = list[list[str]]
_WIDTH, _TOTALS_ACROSS = 80, 6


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


def risk_rows(rules: RuleSet) -> Rows:
    """A header, and then each total beside its risk. Totals run down the columns."""
    pairs = [(str(total), _percent(risk)) for total, risk, _ in by_total(rules)]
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
        # The header row gets no heading, nor does a column's only rule if it contains the heading.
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


def _percent(risk: float) -> str:
    return "<0.1%" if risk < 0.001 else ">99.9%" if risk > 0.999 else f"{risk:.1%}"


def _heading(rule: Rule, rules: RuleSet) -> str:
    """A column's meaning and unit. For several columns, names replace the longer meanings."""
    columns = [rules.schema[name] for name in rule.columns]
    names = [c.meaning if c.meaning and len(columns) == 1 else c.name for c in columns]
    units = [c.unit and f" ({c.unit})" for c in columns]
    return printable_line(" with ".join(map(str.__add__, names, units, strict=False)))
