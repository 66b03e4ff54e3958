"""What a comparison or an audit found, and the files that keep it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.evaluation.metrics import METRICS, Score
from ruledx.evaluation.predictions import Predictions
from ruledx.files import read_json, write_csv
from ruledx.private import make_folder
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import REPORT, RESULTS
from ruledx.store.records import AuditRecord, ComparisonRecord

TABLE, PATIENTS, EARLIER = "table.csv", "patients.csv", "earlier"
OUTPUTS = (RESULTS, TABLE, PATIENTS, REPORT, EARLIER)


@dataclass(frozen=True, eq=False)
class LabResult[LabRecord: (ComparisonRecord, AuditRecord)]:
    path: Path
    # The content of results.json, table.csv and patients.csv; docs/templates.md describes them.
    record: LabRecord = field(repr=False)
    table: pd.DataFrame = field(repr=False)
    patients: pd.DataFrame = field(repr=False)
    rules: RuleSet = field(repr=False)
    # Requests sent this time; the rest were in the transcript.
    sent: int = 0

    @property
    def results(self) -> dict[str, Any]:
        """`record` as plain JSON."""
        return self.record.as_json()

    def save(self) -> Self:
        """Write the files. Results for other templates, models or limits first move to earlier/."""
        file = self.path / RESULTS
        if file.exists() and read_json(file).get("question") != self.record.question:
            self._move_to_earlier()
        self.record.save(file)
        write_csv(self.path / TABLE, self.table)
        write_csv(self.path / PATIENTS, self.patients)
        return self

    def _move_to_earlier(self) -> None:
        number = 1
        while (folder := self.path / EARLIER / str(number)).exists():
            number += 1
        make_folder(folder)
        for name in (REPORT, TABLE, PATIENTS, RESULTS):
            if (self.path / name).exists():
                (self.path / name).rename(folder / name)


def verdict_table(patients: Cohort, models: Mapping[str, Predictions]) -> pd.DataFrame:
    """A row for each patient, in the user's own labels; empty where there is no verdict."""
    outcome = patients.schema.outcome
    labels = np.array([outcome.negative, outcome.positive, ""], dtype=object)
    truth = "" if patients.truth is None else labels[patients.truth.astype(int)]
    verdicts = {name: labels[predictions.calls] for name, predictions in models.items()}
    names = patients.features.index.astype(str)
    return pd.DataFrame({"patient": names, "truth": truth, **verdicts})


def metric_cells(metrics: Score) -> dict[str, float | None]:
    """The columns that one score takes in a CSV file."""
    cells: dict[str, float | None] = {}
    for name in METRICS:
        low, high = metrics.intervals[name] or (None, None)
        cells |= {name: metrics[name], f"{name}_low": low, f"{name}_high": high}
    return cells
