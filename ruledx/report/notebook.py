"""How a rule list, a run and an explanation display in a notebook."""

from collections.abc import Iterable
from typing import Any

from ruledx.explanation.record import Explanation
from ruledx.report.blocks import Block, Heading, Paragraph, Table, paragraphs
from ruledx.report.explanation import explanation_blocks
from ruledx.report.page import render
from ruledx.report.summary import finding_blocks, how_rules_add_up, next_steps, result_blocks
from ruledx.rules import card, wording
from ruledx.rules.rule_set import NO_RULES, RuleSet
from ruledx.store.run_folder import RunFolder

_RULES_SHOWN = 40


class Explained(dict[str, Any]):
    """An explanation as plain JSON, which a notebook displays as a page."""

    def _repr_html_(self) -> str:
        return _html(explanation_blocks(Explanation.from_json(self)))


def to_html(shown: RuleSet | RunFolder) -> str:
    return _rules_html(shown) if isinstance(shown, RuleSet) else _run_html(shown)


def _rules_html(rules: RuleSet) -> str:
    return _html(
        [*paragraphs(rules.search.caveat), *_rules(rules), Paragraph(wording.screening_text(rules))]
    )


def _run_html(run: RunFolder) -> str:
    rules = [Heading("Rules"), *_rules(run.rules)]
    return _html([*result_blocks(run), *rules, *finding_blocks(run.info.findings), next_steps(run)])


def _rules(rules: RuleSet) -> list[Block]:
    if not rules:
        return [Paragraph(NO_RULES)]
    header, *rows = card.score_rows(rules)
    listed = Table(header, rows, most=_RULES_SHOWN, whole="to_frame()")
    if not rules.point_weight:
        return [listed, Paragraph(how_rules_add_up(rules))]
    header, *rows = card.risk_rows(rules)
    return [listed, *paragraphs(*wording.instructions(rules)), Table(header, rows)]


def _html(blocks: Iterable[Block]) -> str:
    return render("notebook.html", blocks=list(blocks))
