"""The facts about a table that a run's record keeps."""

from typing import Any

from ruledx.data.cohort import Cohort


def describe(cohort: Cohort) -> dict[str, Any]:
    return {
        "name": cohort.name,
        "sha256": cohort.sha256,
        **count(cohort),
        "features": cohort.schema.names,
        "missing": {name: int(gaps) for name, gaps in cohort.features.isna().sum().items()},
        "left_out": cohort.left_out,
        "unlabelled": cohort.unlabelled,
    }


def count(cohort: Cohort) -> dict[str, int | None]:
    positives = None if cohort.truth is None else int(cohort.truth.sum())
    return {"rows": len(cohort), "positives": positives}
