"""A comparison of templates or models, in sentences, tables and a page."""

from ruledx.evaluation.curves import Curves
from ruledx.evaluation.metrics import METRICS
from ruledx.jobs.lab.result import LabResult
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, Verbatim, paragraphs
from ruledx.report.lab import (
    PATIENTS_IN_TERMINAL,
    PATIENTS_ON_PAGE,
    closing_blocks,
    estimate,
    patients_table,
)
from ruledx.report.lab.ranking import deciding_metric, ranking_blocks
from ruledx.report.page import write_page
from ruledx.report.plots.performance import risk_pictures
from ruledx.report.plots.rows import estimates
from ruledx.report.risks import ADDS, added_value_text, risk_table
from ruledx.report.summary import allowance_text, difference_text, metric_text
from ruledx.store.folder import REPORT
from ruledx.store.records import ComparisonRecord, RulesRow

_HEADLINE = ("balanced_accuracy", "auc", "accuracy")
_MANY_UNDECIDED = 0.1


def comparison_blocks(result: LabResult[ComparisonRecord]) -> list[Block]:
    record = result.record
    return [
        Heading("Comparison"),
        *_summary(record),
        *risk_table(_risks(record), result.rules.threshold),
        _replies(record),
        *_reasons(record),
        _differences(record),
        _changed(result, PATIENTS_IN_TERMINAL),
        *closing_blocks(result),
    ]


def write_comparison(result: LabResult[ComparisonRecord]) -> None:
    record, key = result.record, deciding_metric(result.record)
    scores = [row.metrics for row in record.rows.values()]
    series = {METRICS[key]: [estimate(score[key], score.intervals[key]) for score in scores]}
    caption = "With 95% intervals; the vertical line is the rules alone."
    templates = {row.template.source: row.template.name for row in record.agent_rows.values()}
    checks: list[Block] = [Heading("Data checks"), Bullets(record.findings)]
    blocks: list[Block] = [
        *_summary(record),
        *(checks if record.findings else []),
        Heading("Metrics"),
        estimates("comparison", caption, list(record.rows), series, "", mark=scores[0][key]),
        _metrics(record, _HEADLINE),
        _metrics(record, tuple(name for name in METRICS if name not in _HEADLINE)),
        _differences(record),
        *risk_table(_risks(record), result.rules.threshold),
        *risk_pictures(_risks(record), record.positives / record.patients),
        Heading("Replies"),
        _replies(record),
        _citations(record),
        *_reasons(record),
        Heading("Patients"),
        _changed(result, PATIENTS_ON_PAGE),
        Heading("Templates"),
        *(Verbatim(source, name) for source, name in templates.items()),
    ]
    write_page(result.path / REPORT, f"Prompts compared on {record.data}", blocks)


def _risks(record: ComparisonRecord) -> dict[str, Curves]:
    """The rows that give risks, if a language model's is among them."""
    if not any(row.curves.calibration for row in record.agent_rows.values()):
        return {}
    return {name: row.curves for name, row in record.rows.items() if row.curves.calibration}


def _summary(record: ComparisonRecord) -> list[Block]:
    agents = [row.agent for row in record.agent_rows.values()]
    models = ", ".join(dict.fromkeys(agent.model for agent in agents))
    votes = " or ".join(dict.fromkeys(str(agent.votes) for agent in agents))
    caveat = "Choosing a prompt on test patients makes its test figures optimistic."
    if record.on == "validation":
        caveat = "The test split was not used."
    setting = (
        f"Asked {models} about {record.patients:,} {record.on} patients of "
        f"{record.data} ({record.positives:,} positive), with {votes} "
        f"vote{'' if votes == '1' else 's'} each. The rules were mined on "
        f"{record.mined_on:,} other patients. {caveat}"
    )
    caveats = {name: row.caveat for name, row in record.rows.items() if isinstance(row, RulesRow)}
    undecided = [
        f"{name} left {row.metrics.undecided:,} undecided, which count as not right."
        for name, row in record.rows.items()
        if row.metrics.undecided > _MANY_UNDECIDED * record.patients
    ]
    warned = (f"{name.capitalize()}: {text}" for name, text in caveats.items() if text)
    savings = dict.fromkeys(text for agent in agents for text in agent.savings)
    added = [
        f"{name}: {added_value_text(row.added_value)}"
        for name, row in record.agent_rows.items()
        if row.added_value
    ]
    return [
        *ranking_blocks(record),
        *paragraphs(*warned, *record.doubts, *undecided, setting, *savings, ADDS),
        Bullets(added),
    ]


def _metrics(record: ComparisonRecord, keys: tuple[str, ...]) -> Table:
    rows = [
        [name, *(metric_text(row.metrics, key) for key in keys)]
        for name, row in record.rows.items()
    ]
    columns = ["", *(METRICS[key] for key in keys)]
    if keys != _HEADLINE:
        return Table(columns, rows)
    for cells, row in zip(rows, record.rows.values(), strict=True):
        cells.append(str(row.metrics.undecided))
    note = (
        "95% intervals in brackets. An undecided patient counts as not right. "
        "A model's AUC is from its risks if it gave any, or else from its coarser vote share."
    )
    return Table([*columns, "Undecided"], rows, note=note)


def _replies(record: ComparisonRecord) -> Table:
    rows = [
        [
            name,
            *map(_percent, (row.verified_rate, row.vote_agreement, row.agrees_with_rules)),
            f"{row.usage.unusable:,} of {row.replies:,}",
            f"{row.usage.seconds:,.1f}",
        ]
        for name, row in record.agent_rows.items()
    ]
    columns = ["Verified citations", "Vote agreement", "Same as rules", "Unusable replies"]
    note = "Seconds are summed over requests, and include those of saved replies."
    return Table(["", *columns, "Seconds"], rows, note=note)


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"


def _citations(record: ComparisonRecord) -> Table:
    counts = {name: row.citations for name, row in record.agent_rows.items()}
    kinds = [kind.capitalize() for kind in next(iter(counts.values()))]
    rows = [[name, *(f"{n:,}" for n in each.values())] for name, each in counts.items()]
    return Table(["", *kinds], rows, "Citations of the winning votes")


def _reasons(record: ComparisonRecord) -> list[Table]:
    rows = [
        [name, f"{x.total:,}", _percent(x.false_share), _percent(x.not_checked / x.total)]
        for name, row in record.agent_rows.items()
        if (x := row.reasons).total
    ]
    columns = ["", "Reasons", "With a false statement", "Not checked"]
    return [Table(columns, rows, "Reasons of the winning votes")] if rows else []


def _differences(record: ComparisonRecord) -> Table:
    key = deciding_metric(record)
    rows = [
        [
            f"{pair.first} - {pair.second}",
            difference_text(pair.metrics[key]),
            "beyond noise" if (x := pair.metrics[key]) and not x.within_noise else "within noise",
            difference_text(pair.metrics["auc"]),
            f"{pair.changed:,}",
        ]
        for pair in record.differences
    ]
    note = (
        f"Only {METRICS[key].lower()} is judged, and is within noise if its interval includes 0."
        f"{allowance_text(record.comparisons)}"
    )
    columns = ["", METRICS[key], "Which is", "AUC", "Verdicts changed"]
    return Table(columns, rows, "Paired differences", note)


def _changed(result: LabResult[ComparisonRecord], most: int) -> Block:
    changed = result.patients[result.patients["changed"]].drop(columns="changed")
    if changed.empty:
        return Paragraph("No patient's verdict changed.")
    names = ["Patient", "Truth", *changed.columns[2:]]
    return patients_table(result, "Patients whose verdict changed", changed, names, most)
