"""The patients that prompts are tried on, and the rows that their rules may be mined from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ruledx.data.checks import Finding, check
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError
from ruledx.evaluation.division import divide

# Of the training rows, so that validation and test parts are the same size.
_VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Bench:
    whole: Cohort
    train: Cohort
    patients: Cohort
    findings: list[Finding]
    # All that decides which rows these are and what a prompt says of them.
    settings: dict[str, Any]


def set_bench(
    data: Source | None, table: TableOptions, on: str, seed: int, test: Source | None = None
) -> Bench:
    """The test split is the one of `ruledx run` with this seed; validation never touches it."""
    if on not in ("validation", "test"):
        raise RuledxError(f"on (--on) must be validation or test; got {on!r}.")
    division = divide(data, test, table, seed)
    train, patients = division.train, division.test
    if on == "validation":
        train, patients = split(train, test_share=_VALIDATION_SHARE, seed=seed)
    settings = {**division.settings, "on": on}
    return Bench(division.whole, train, patients, check(train, patients), settings)
