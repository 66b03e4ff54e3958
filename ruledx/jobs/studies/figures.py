"""What a study gives back: its figures beside the published ones, and the data for its plots."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Outcome, Value
from ruledx.evaluation.metrics import Confusion
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import Importance
from ruledx.messages import listing
from ruledx.prompts.template import Message
from ruledx.store.records import FigureRow, Spending

CELLS = {
    "true_positive": "true positives",
    "false_negative": "false negatives",
    "true_negative": "true negatives",
    "false_positive": "false positives",
}
Number = float | None
# A measurement is one number, or one for each split. For splits, the mean and SD are shown.
Measured = Number | Sequence[float] | np.ndarray


class Figure:
    """`values` and their standard deviations, `spreads`, are: published, reproduced, held out."""

    def __init__(
        self,
        name: str,
        published: Number = None,
        reproduced: Measured = None,
        held_out: Measured = None,
        *,
        published_sd: Number = None,
        headline: bool = False,
    ) -> None:
        self.name, self.headline = name, headline
        self.values, self.spreads = zip(
            (published, published_sd), _mean_and_sd(reproduced), _mean_and_sd(held_out), strict=True
        )

    def __str__(self) -> str:
        """The known values, for a sentence."""
        ways = ("in the paper", "by its protocol here", "held out")
        known = zip(self.values, ways, strict=True)
        return listing(f"{value:.3f} {way}" for value, way in known if value is not None)

    def rows(self) -> Iterator[FigureRow]:
        """In results.json, a standard deviation is a row of its own."""
        yield _row(self.name, *self.values)
        if any(spread is not None for spread in self.spreads):
            yield _row(f"{self.name}, SD", *self.spreads)


def _row(name: str, published: Number, reproduced: Number, held_out: Number) -> FigureRow:
    return FigureRow(name=name, published=published, reproduced=reproduced, held_out=held_out)


def _mean_and_sd(measured: Measured) -> tuple[Number, Number]:
    if isinstance(measured, int | np.integer):
        return int(measured), None
    values = np.array(measured, dtype=float, ndmin=1)  # None becomes NaN.
    values = values[np.isfinite(values)]
    return (
        float(values.mean()) if len(values) else None,
        float(values.std(ddof=1)) if len(values) > 1 else None,
    )


def metric_figures(
    model: str,
    published: Mapping[str, float],
    reproduced: Mapping[str, float],
    splits: Sequence[Mapping[str, float]],
    headlines: Collection[str],
) -> list[Figure]:
    """A figure for each metric in `reproduced`, with its held-out value over the `splits`."""
    return [
        Figure(
            f"{model} {metric}",
            published.get(metric),
            value,
            [split[metric] for split in splits],
            headline=metric in headlines,
        )
        for metric, value in reproduced.items()
    ]


@dataclass(frozen=True)
class Section:
    title: str
    figures: Sequence[Figure]
    note: str = ""


def named(sections: Sequence[Section], name: str) -> Figure:
    return next(each for part in sections for each in part.figures if each.name == name)


@dataclass(frozen=True)
class RulesGptDetails:
    # This is LightGBM's balanced accuracy on each split.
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
    # These are the SVM's margin and the network's risk at each point of the mesh of x and y.
    margin: np.ndarray
    risk: np.ndarray


@dataclass(frozen=True)
class SvmMlpDetails:
    outcome: Outcome
    confusions: Mapping[str, Confusion]
    plane: Plane
    # These three are about the new patient. `made_up` is True if the user gave no values.
    patient: Mapping[str, Value]
    made_up: bool
    predictions: Mapping[str, Predictions]


@dataclass(frozen=True)
class Reproduced:
    """`protocols` say how the two measured columns were made."""

    conclusion: str
    protocols: tuple[str, str]
    sections: Sequence[Section]
    details: RulesGptDetails | GainRatioDetails | SvmMlpDetails | None = None
    notes: Sequence[str] = ()
