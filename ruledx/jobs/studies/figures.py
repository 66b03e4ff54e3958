"""What a study gives back: its figures beside the published ones, and the data for its plots."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Outcome, Value
from ruledx.evaluation.metrics import Confusion
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import Importance
from ruledx.prompts.template import Message
from ruledx.store.records import FigureRow, Spending

CELLS = {
    "true_positive": "true positives",
    "false_negative": "false negatives",
    "true_negative": "true negatives",
    "false_positive": "false positives",
}
COLUMNS = ("published", "reproduced", "held_out")
Number = float | None
# A figure, or one for each split, which stands for their mean and standard deviation.
Measured = Number | Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Figure:
    """`values` and their standard deviations are in the order of COLUMNS."""

    name: str
    values: tuple[Number, ...]
    spreads: tuple[Number, ...]
    headline: bool

    def rows(self) -> Iterator[FigureRow]:
        """As results.json has it: a spread is a row of its own."""
        yield FigureRow(name=self.name, **dict(zip(COLUMNS, self.values, strict=True)))
        if any(spread is not None for spread in self.spreads):
            yield FigureRow(
                name=f"{self.name}, SD", **dict(zip(COLUMNS, self.spreads, strict=True))
            )


def figure(
    name: str,
    published: Number = None,
    reproduced: Measured = None,
    held_out: Measured = None,
    *,
    published_sd: Number = None,
    headline: bool = False,
) -> Figure:
    means, spreads = zip(_mean_and_sd(reproduced), _mean_and_sd(held_out), strict=True)
    return Figure(name, (published, *means), (published_sd, *spreads), headline)


def _mean_and_sd(measured: Measured) -> tuple[Number, Number]:
    if isinstance(measured, int | np.integer):
        return int(measured), None
    values = np.atleast_1d(np.asarray(math.nan if measured is None else measured, dtype=float))
    values = values[np.isfinite(values)]
    return (
        float(values.mean()) if len(values) else None,
        float(values.std(ddof=1)) if len(values) > 1 else None,
    )


@dataclass(frozen=True)
class Section:
    title: str
    figures: Sequence[Figure]
    note: str = ""


@dataclass(frozen=True)
class RulesGptDetails:
    # LightGBM's balanced accuracy on each split.
    splits: Sequence[float]
    importance: Sequence[Importance]
    shap: pd.DataFrame
    test: Cohort
    prompt: Sequence[Message]
    spending: Spending | None


@dataclass(frozen=True)
class GainRatioDetails:
    outcome: Outcome
    confusions: Mapping[str, Confusion]
    gains: pd.Series


@dataclass(frozen=True)
class Plane:
    """Test patients on the first two principal components, and both models refitted there."""

    points: np.ndarray
    truth: np.ndarray
    patient: np.ndarray
    variance: np.ndarray
    x: np.ndarray
    y: np.ndarray
    # Over the mesh of x and y: the SVM's margin, and the network's risk.
    margin: np.ndarray
    risk: np.ndarray


@dataclass(frozen=True)
class SvmMlpDetails:
    outcome: Outcome
    confusions: Mapping[str, Confusion]
    plane: Plane
    # The new patient, whether ruledx made the values up, and what each model says.
    patient: Mapping[str, Value]
    made_up: bool
    predictions: Mapping[str, Predictions]


@dataclass(frozen=True)
class Reproduced:
    """`protocols` say how the two measured columns were made."""

    protocols: tuple[str, str]
    sections: Sequence[Section]
    details: RulesGptDetails | GainRatioDetails | SvmMlpDetails | None = None
    notes: Sequence[str] = ()
