"""A table divided into training and test patients, the same way in every command."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ruledx.data.cohort import Cohort
from ruledx.data.load import Source, load_cohort, load_patients
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.evaluation.workspace import table_settings


@dataclass(frozen=True)
class Division:
    whole: Cohort
    train: Cohort
    test: Cohort
    # All that decides which rows these are, and what a prompt says of them.
    settings: dict[str, Any]

    @property
    def has_test_file(self) -> bool:
        return self.train is self.whole


def divide(data: Source | None, test: Source | None, table: TableOptions, seed: int) -> Division:
    whole = load_cohort(data, table)
    settings = {**table_settings(whole, table), "seed": seed}
    if test is None:
        return Division(whole, *split(whole, seed=seed), {**settings, "test": None})
    given = load_patients(test, whole.schema, table, need_truth=True)
    return Division(whole, whole, given, {**settings, "test": given.sha256})
