"""Knowledge: what the dictionary advised, what the data found, and the trust that it earned."""

from ruledx.data.schema import Column, show_value
from ruledx.messages import listing
from ruledx.report.blocks import Block, Table, paragraphs
from ruledx.rules.knowledge import runs_against
from ruledx.rules.rule_set import RuleSet

_NOTE = (
    "Data alone: the log-odds for one standard deviation up the column, or up its order, in a "
    "model that had neither advice nor directions. Advice runs from -3 to 3."
)


def knowledge_blocks(rules: RuleSet) -> list[Block]:
    """There are no blocks if the dictionary gives no order, direction, advice or cut-off."""
    rows = [_row(each, rules) for each in rules.schema.columns if each != each.unsteered()]
    header = [
        "Column",
        "Order or cut-offs",
        "Firm direction",
        "Advice",
        "Data alone",
        "Rules against",
    ]
    return [*paragraphs(advice_text(rules)), Table(header, rows, note=_NOTE)] if rows else []


def advice_text(rules: RuleSet) -> str:
    if (trust := rules.search.trust) is None:
        return ""
    said = "The dictionary's advice earned no trust, so it was not used."
    if trust:
        said = (
            f"The dictionary's advice earned a trust of {trust:.2f}: each point of `expect` adds "
            "that much to the log-odds for one standard deviation of its column."
        )
    signs = {column.name: column.expect or 0 for column in rules.schema.columns}
    against = [rule.id for rule in runs_against(rules, signs)]
    return f"{said} The data overruled it in {listing(against, 20)}." if against else said


def _row(column: Column, rules: RuleSet) -> list[str]:
    def whose(field: str, text: str) -> str:
        return f"{text} (a model's)" if field in (column.by_model or ()) else text

    found = (rules.search.found or {}).get(column.name)
    against = runs_against(rules, {column.name: column.expect or column.sign})
    return [
        column.name,
        whose("order", "; ".join(column.order))
        if column.order
        else "; ".join(map(show_value, column.cutoffs or ())),
        column.direction or "",
        ""
        if column.expect is None
        else whose("expect", f"{column.expect:+g}" if column.expect else "0"),
        "" if found is None else f"{found:+.2f}",
        ", ".join(rule.id for rule in against),
    ]
