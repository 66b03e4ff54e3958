"""Views of a comparison and of an audit. What both use is here."""

import math
from collections.abc import Sequence

import pandas as pd

from ruledx.evaluation.metrics import Interval
from ruledx.jobs.lab.result import PATIENTS, TABLE, LabResult
from ruledx.report.blocks import Block, Paragraph, Table, facts
from ruledx.rules.wording import screening_text
from ruledx.store.folder import REPORT

PATIENTS_IN_TERMINAL, PATIENTS_ON_PAGE = 12, 500


def patients_table(
    result: LabResult, title: str, rows: pd.DataFrame, names: Sequence[str], most: int
) -> Table:
    outcome = result.rules.schema.outcome
    words = {outcome.positive: "positive", outcome.negative: "negative", "": "undecided"}
    rows = rows.replace(dict.fromkeys(rows.columns.drop(["patient", "truth"], "ignore"), words))
    note = f"Each verdict is how the patient screens. {screening_text(result.rules)}"
    return Table(names, rows.to_numpy().tolist(), title, note, most, PATIENTS)


def estimate(value: float | None, interval: Interval | None) -> list[float]:
    """A row of a series for `estimates`."""
    return [math.nan] * 3 if value is None or interval is None else [value, *interval]


def closing_blocks(result: LabResult) -> list[Block]:
    sent = f"Sent {result.sent:,} requests; any other replies were already saved."
    return [Paragraph(sent), facts({"Page": result.path / REPORT, "Table": result.path / TABLE})]
