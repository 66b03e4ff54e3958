"""What a comparison or an audit found, and the files that keep it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.evaluation.measures.metrics import METRICS
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.files import read_json, write_csv, write_json

RESULTS, TABLE, PATIENTS, PAGE = "results.json", "table.csv", "patients.csv", "report.html"
EARLIER = "earlier"
OUTPUTS = (RESULTS, TABLE, PATIENTS, PAGE, EARLIER)


@dataclass(frozen=True, eq=False)
class LabResult:
    path: Path
    # The content of results.json, table.csv and patients.csv; docs/prompt-lab.md describes them.
    results: dict[str, Any] = field(repr=False)
    table: pd.DataFrame = field(repr=False)
    patients: pd.DataFrame = field(repr=False)
    # Requests that this sitting sent; the rest were in the transcript.
    sent: int = 0

    def save(self) -> None:
        """Write the files. Another question's results move to earlier/, so none is ever lost."""
        if (self.path / RESULTS).exists():
            before = read_json(self.path / RESULTS).get("question")
            if before != self.results["question"]:
                self._set_aside()
        write_json(self.path / RESULTS, self.results)
        write_csv(self.path / TABLE, self.table)
        write_csv(self.path / PATIENTS, self.patients)

    def _set_aside(self) -> None:
        number = 1
        while (shelf := self.path / EARLIER / str(number)).exists():
            number += 1
        shelf.mkdir(parents=True)
        for name in (PAGE, TABLE, PATIENTS, RESULTS):
            if (self.path / name).exists():
                (self.path / name).rename(shelf / name)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def describe_agent(agent: Agent) -> dict[str, Any]:
    template = {"name": agent.template.name, "source": agent.template.source}
    return {"agent": agent.identity(), "template": template}


def verdict_table(patients: Cohort, said: Mapping[str, Predictions]) -> pd.DataFrame:
    """A row for each patient, in the user's own labels; empty where there is no verdict."""
    outcome = patients.schema.outcome
    labels = np.array([outcome.negative, outcome.positive, ""], dtype=object)
    truth = "" if patients.truth is None else labels[patients.truth.astype(int)]
    verdicts = {name: labels[predictions.calls] for name, predictions in said.items()}
    return pd.DataFrame(
        {"patient": patients.features.index.astype(str), "truth": truth, **verdicts}
    )


def metric_cells(metrics: Mapping[str, Any] | None) -> dict[str, float | None]:
    """The columns that one `metrics.score` takes in a CSV file."""
    cells: dict[str, float | None] = {}
    for name in METRICS if metrics else ():
        assert metrics is not None
        low, high = metrics["intervals"][name] or (None, None)
        cells |= {name: metrics[name], f"{name}_low": low, f"{name}_high": high}
    return cells
