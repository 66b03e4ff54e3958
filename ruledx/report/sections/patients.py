"""Patients: the groups that the list can be narrowed to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ruledx.evaluation.run.folder import RunFolder


@dataclass(frozen=True)
class Filter:
    name: str
    title: str
    marks: np.ndarray


def filters(run: RunFolder) -> list[Filter]:
    """An undecided patient is under Undecided, and neither wrong nor in disagreement."""
    results = run.results

    def differs_from(column: str) -> np.ndarray:
        return (results["verdict"] != results[column]).to_numpy(bool, na_value=False)

    found = [
        Filter("undecided", "Undecided", results["verdict"].isna().to_numpy()),
        Filter("review", "Flagged for review", (results["review"] != "").to_numpy()),
    ]
    if "truth" in results:
        found.insert(0, Filter("wrong", "Wrong", differs_from("truth")))
    if "lightgbm_verdict" in results:
        found.append(
            Filter("lightgbm", "Disagreeing with LightGBM", differs_from("lightgbm_verdict"))
        )
    return found
