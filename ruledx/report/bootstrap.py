"""A bootstrap's tables and plots, for the terminal and its page."""

from collections.abc import Iterator

import pandas as pd

from ruledx.evaluation.instability import CALIBRATION
from ruledx.evaluation.metrics import METRICS
from ruledx.jobs.benchmark.bootstrap import TABLES, BootstrapResult
from ruledx.report.benchmark import pipeline_name
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, facts
from ruledx.report.page import write_page
from ruledx.report.plots.instability import instability_pictures
from ruledx.report.summary import finding_blocks, number_text
from ruledx.store.folder import REPORT

_FIGURES = ("apparent", "optimism", "corrected", "out_of_bag")
_MOST_RULES = 40
# If the corrected AUC exceeds the out-of-bag AUC by more than this, it is probably still too high.
_UNDER_CORRECTED = 0.04
_OPTIMISM_NOTE = (
    "Apparent: fitted and scored on all patients. Optimism: how much better a refit does on its "
    "resample than on all patients. Out of bag: a refit on the patients that it never saw; it "
    "learned from only 63% of them, so it does somewhat too badly."
)


def terminal_blocks(result: BootstrapResult) -> list[Block]:
    return [
        *map(Paragraph, (*_conclusions(result), *result.notes)),
        *_optimism(result.summary),
        *_rules(result.rules),
        facts({"Page": result.path / REPORT, "Each patient": result.path / "patients.csv"}),
    ]


def write_bootstrap(result: BootstrapResult) -> None:
    blocks: list[Block] = [
        *map(Paragraph, _conclusions(result)),
        Bullets(result.notes),
        *finding_blocks(result.findings),
        Heading("Corrected for optimism"),
        *_optimism(result.summary),
        Heading("Each patient's risk"),
        *instability_pictures(result.patients),
        *([Heading("The rules")] if len(result.rules) else []),
        *_rules(result.rules),
        Paragraph(f"Beside this page, in full: {', '.join(f'{name}.csv' for name in TABLES)}."),
    ]
    write_page(result.path / REPORT, "Bootstrap", blocks, save_plots=True)


def _conclusions(result: BootstrapResult) -> Iterator[str]:
    for _, row in result.summary[result.summary["metric"] == "auc"].iterrows():
        found = f"{pipeline_name(row)}: AUC {row.apparent:.3f} on its own patients, and "
        if row.corrected - row.out_of_bag > _UNDER_CORRECTED:
            yield (
                f"{found}{row.out_of_bag:.3f} out of bag. The corrected {row.corrected:.3f} is "
                "likely still too high, as it is for a model that learns single patients."
            )
        else:
            yield f"{found}{row.corrected:.3f} when corrected for optimism."
    patients, rules = result.patients, result.rules
    moved, changed = patients[["mean_change", "other_verdict"]].mean()
    yield (
        f"When the rules are refitted, a patient's risk moves by {100 * moved:.1f} percentage "
        f"points on average, and {changed:.0%} of verdicts change."
    )
    if len(rules):
        columns, cutoffs = ((rules[name] > 0.5).sum() for name in ("columns", "cutoffs"))
        yield (
            f"Of the {len(rules):,} rules, {columns:,} have their columns in most refits, and "
            f"{cutoffs:,} their exact cut-offs too."
        )


def _optimism(summary: pd.DataFrame) -> Iterator[Table]:
    titles, note = METRICS | CALIBRATION, _OPTIMISM_NOTE
    for _, table in summary.groupby(["selector", "model"], sort=False):
        rows = [
            [titles[row["metric"]], *(number_text(row[name], "z.3f") for name in _FIGURES)]
            for row in table.to_dict("records")
        ]
        columns = ["", *(name.replace("_", " ").capitalize() for name in _FIGURES)]
        yield Table(columns, rows, pipeline_name(table.iloc[0]), note)
        note = ""


def _rules(rules: pd.DataFrame) -> Iterator[Table]:
    if len(rules):
        rows = [
            [name, text, *(f"{share:.0%}" for share in shares)]
            for name, text, *shares in rules.itertuples(index=False)
        ]
        note = "The list is fitted to all patients, and saved as rules.json."
        yield Table(
            ["", "Rule", "Its columns", "Its cut-offs"],
            rows,
            "Share of refits in which a rule returns",
            note,
            _MOST_RULES,
            "rules.csv",
        )
