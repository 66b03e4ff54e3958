"""The patients that prompts are tried on, and the rows that their rules may be mined from."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ruledx.data.checks import Finding, check
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source, load_cohort, load_patients
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError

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
    cohort, given = load_cohort(data, table), None
    if test is None:
        train, patients = split(cohort, seed=seed)
    else:
        train = cohort
        patients = given = load_patients(test, cohort.schema, table, need_truth=True)
    if on == "validation":
        train, patients = split(train, test_share=_VALIDATION_SHARE, seed=seed)
    schema = cohort.schema
    settings = {
        "data": cohort.sha256,
        "test": None if given is None else given.sha256,
        # The dictionary counts by what it says, wherever its file is.
        "table": asdict(table) | {"dictionary": [c.meaning + c.unit for c in schema.columns]},
        "condition": schema.outcome.condition,
        "on": on,
        "seed": seed,
    }
    return Bench(cohort, train, patients, check(train, patients), settings)
