"""The conclusion of a comparison: its rows from best to worst, with what each one cost."""

from collections.abc import Iterator

from ruledx.agent.queries.plan import list_price
from ruledx.evaluation.metrics import METRICS
from ruledx.messages import listing
from ruledx.report.blocks import Block, Paragraph, Table
from ruledx.report.spending import dollars
from ruledx.report.summary import NO_CLAIM, metric_text
from ruledx.rules.search import LIKE_CHANCE
from ruledx.store.records import AgentRow, ComparisonRecord, RulesRow


def deciding_metric(record: ComparisonRecord) -> str:
    return "balanced_accuracy" if 0 < record.positives < record.patients else "accuracy"


def ranking_blocks(record: ComparisonRecord) -> list[Block]:
    """If two rows tie, the one that used fewer tokens comes first."""
    key, title = deciding_metric(record), METRICS[deciding_metric(record)]
    ranked = sorted(record.rows.items(), key=lambda x: (-(x[1].metrics[key] or 0), _tokens(x[1])))
    (best, top), findings = ranked[0], _findings(record, key)
    against = {name: findings.get((name, best), "not compared") for name, _ in ranked} | {best: ""}
    said = [f"Highest {title.lower()}: {best}, {top.metrics[key]:.3f}."]
    if worse := [name for name in against if against[name] == "worse"]:
        said.append(f"{listing(worse)} did worse than {best}.")
    if near := [name for name in against if against[name] == "within noise"]:
        said.append(f"Within noise of it, on {record.patients:,} patients: {listing(near)}.")
    if others := [name for name in against if against[name] == "not compared"]:
        said.append(f"Not compared with it, since they have other rules: {listing(others)}.")
    rows = [
        [
            name,
            metric_text(row.metrics, key),
            against[name],
            findings.get((name, row.rules), "") if isinstance(row, AgentRow) else "",
            *_costs(row),
        ]
        for name, row in ranked
    ]
    columns = ["", title, "Against the best", "Against its rules", "Requests", "Tokens", "Cost"]
    note = "95% intervals in brackets. Costs are list prices, where they are known."
    if record.comparisons > 1:
        note += f" Better and worse allow for all {record.comparisons:,} comparisons."
    return [Paragraph(" ".join(said)), Table(columns, rows, "Ranking", note)]


def _findings(record: ComparisonRecord, key: str) -> dict[tuple[str, str], str]:
    """How the first of two rows did against the second."""
    found = {}
    for pair in record.differences:
        words, second = ["within noise"] * 2, record.rows[pair.second]
        if (paired := pair.metrics[key]) and not paired.within_noise:
            words = ["better", "worse"] if paired.difference > 0 else ["worse", "better"]
            if (
                isinstance(second, RulesRow)
                and LIKE_CHANCE in second.caveat
                and words[0] == "worse"
            ):
                words = [NO_CLAIM] * 2
        found[pair.first, pair.second], found[pair.second, pair.first] = words
    return found


def _tokens(row: RulesRow | AgentRow) -> int:
    return row.usage.tokens if isinstance(row, AgentRow) else -1


def _costs(row: RulesRow | AgentRow) -> Iterator[str]:
    if not isinstance(row, AgentRow):
        yield from ("0", "0", dollars(0))
        return
    usage = row.usage
    counts = usage.requests, usage.prompt_tokens, usage.completion_tokens
    price = list_price(row.agent, *counts) if usage.tokens else None
    yield f"{usage.requests:,}"
    yield f"{usage.tokens:,}" if usage.tokens else "n/a"
    yield "n/a" if price is None else dollars(price)
