"""A comparison of templates or models, in sentences, tables and a page."""

from __future__ import annotations

from ruledx.evaluation.metrics import METRICS
from ruledx.jobs.lab.result import LabResult
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, Verbatim
from ruledx.report.lab import parts
from ruledx.report.page import write_page
from ruledx.report.summary import difference_text, metric_text
from ruledx.store.folder import REPORT
from ruledx.store.records import ComparisonRecord, PairedRows

_HEADLINE = ("balanced_accuracy", "auc", "accuracy")
_MANY_UNDECIDED = 0.1


def comparison_blocks(found: LabResult[ComparisonRecord]) -> list[Block]:
    results = found.record
    return [
        Heading("Comparison"),
        *_summary(results),
        _metrics(results, _HEADLINE),
        _conduct(results),
        _differences(results),
        _changed(found, parts.PATIENTS_IN_TERMINAL),
        *parts.closing(found),
    ]


def write_comparison(found: LabResult[ComparisonRecord]) -> None:
    results, key = found.record, _deciding_metric(found.record)
    points = {
        name: (row.metrics[key], row.metrics.intervals[key]) for name, row in results.rows.items()
    }
    caption = "With 95% intervals; the dashed line is the rules alone."
    rules_alone = next(iter(points.values()))[0]
    templates = {row.template.source: row.template.name for row in results.agent_rows.values()}
    checks: list[Block] = [Heading("Data checks"), Bullets(results.findings)]
    blocks: list[Block] = [
        *_summary(results),
        *(checks if results.findings else []),
        Heading("Metrics"),
        parts.interval_plot("comparison", caption, METRICS[key], points, rules_alone),
        _metrics(results, _HEADLINE),
        _metrics(results, tuple(name for name in METRICS if name not in _HEADLINE)),
        _differences(results),
        Heading("Replies"),
        _conduct(results),
        _citations(results),
        Heading("Patients"),
        _changed(found, parts.PATIENTS_ON_PAGE),
        Heading("Templates"),
        *(Verbatim(source, name) for source, name in templates.items()),
    ]
    write_page(found.path / REPORT, f"Prompts compared on {results.data}", blocks)


def _deciding_metric(results: ComparisonRecord) -> str:
    return "balanced_accuracy" if 0 < results.positives < results.patients else "accuracy"


def _summary(results: ComparisonRecord) -> list[Block]:
    agents = [row.agent for row in results.agent_rows.values()]
    models = ", ".join(dict.fromkeys(agent.model for agent in agents))
    votes = " or ".join(dict.fromkeys(str(agent.votes) for agent in agents))
    spent = "Choosing a prompt on test patients makes its test figures optimistic."
    if results.on == "validation":
        spent = "The test split was not used."
    setting = (
        f"Asked {models} about {results.patients:,} {results.on} patients of "
        f"{results.data} ({results.positives:,} positive), with {votes} "
        f"vote{'' if votes == '1' else 's'} each. The rules were mined on "
        f"{results.mined_on:,} other patients. {spent}"
    )
    key = _deciding_metric(results)
    clear = [pair for pair in results.differences if _is_clear(pair, key)]
    said = [_finding(pair, key) for pair in clear]
    if len(clear) < len(results.differences):
        said.append(
            f"Every {'other ' if clear else ''}difference in {METRICS[key].lower()} is within "
            f"noise: on {results.patients:,} patients, chance alone could give it."
        )
    for name, row in results.rows.items():
        if (undecided := row.metrics.undecided) > _MANY_UNDECIDED * results.patients:
            said.append(f"{name} left {undecided:,} undecided, which count as not right.")
    return [Paragraph(setting), Bullets(said)]


def _is_clear(pair: PairedRows, key: str) -> bool:
    paired = pair.metrics[key]
    return paired is not None and not paired.within_noise


def _finding(pair: PairedRows, key: str) -> str:
    paired = pair.metrics[key]
    how = "better" if paired and paired.difference > 0 else "worse"
    return (
        f"{pair.first} did {how} than {pair.second}: "
        f"{METRICS[key].lower()} {difference_text(paired)}."
    )


def _metrics(results: ComparisonRecord, keys: tuple[str, ...]) -> Table:
    rows = [
        [name, *(metric_text(row.metrics, key) for key in keys)]
        for name, row in results.rows.items()
    ]
    columns = ["", *(METRICS[key] for key in keys)]
    if keys != _HEADLINE:
        return Table(columns, rows)
    for cells, row in zip(rows, results.rows.values(), strict=True):
        cells.append(str(row.metrics.undecided))
    note = (
        "95% intervals in brackets. An undecided patient counts as not right. "
        "A model's AUC is from its vote share, which is coarser than a risk."
    )
    return Table([*columns, "Undecided"], rows, note=note)


def _conduct(results: ComparisonRecord) -> Table:
    rows = []
    for name, row in results.agent_rows.items():
        usage = row.usage
        shares = row.verified_rate, row.vote_agreement, row.agrees_with_rules
        rows.append(
            [
                name,
                *("n/a" if share is None else f"{share:.0%}" for share in shares),
                f"{usage.unusable:,} of {row.replies:,}",
                f"{usage.tokens:,}" if usage.tokens else "n/a",
                f"{usage.seconds:,.1f}",
            ]
        )
    columns = ["Verified citations", "Vote agreement", "Same as rules", "Unusable replies"]
    note = "Seconds are summed over requests, and include those of saved replies."
    return Table(["", *columns, "Tokens", "Seconds"], rows, note=note)


def _citations(results: ComparisonRecord) -> Table:
    counts = {name: row.citations for name, row in results.agent_rows.items()}
    kinds = [kind.capitalize() for kind in next(iter(counts.values()))]
    rows = [[name, *(f"{n:,}" for n in each.values())] for name, each in counts.items()]
    return Table(["", *kinds], rows, "Citations of the winning votes")


def _differences(results: ComparisonRecord) -> Table:
    key = _deciding_metric(results)
    rows = [
        [
            f"{pair.first} - {pair.second}",
            difference_text(pair.metrics[key]),
            "beyond noise" if _is_clear(pair, key) else "within noise",
            difference_text(pair.metrics["auc"]),
            f"{pair.changed:,}",
        ]
        for pair in results.differences
    ]
    note = "A difference whose interval includes 0 is within noise."
    if len(rows) > 1:
        note += " Each interval stands alone, so among many pairs one may clear 0 by chance."
    columns = ["", METRICS[key], "Which is", "AUC", "Verdicts changed"]
    return Table(columns, rows, "Paired differences", note)


def _changed(found: LabResult[ComparisonRecord], most: int) -> Block:
    changed = found.patients[found.patients["changed"]].drop(columns="changed")
    if changed.empty:
        return Paragraph("No patient's verdict changed.")
    names = ["Patient", "Truth", *changed.columns[2:]]
    return parts.patients_table("Patients whose verdict changed", changed, names, most)
