"""What a study's recipe is given, what it gives back, and the steps that several share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.model_selection import train_test_split

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.progress import Progress

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent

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
class Bench:
    cohort: Cohort
    seed: int
    jobs: int | None
    progress: Progress
    folder: Path
    resumed: bool
    agent: Agent | None = None
    limit: int | None = None
    shorten: int | None = None
    patient: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """`values` and their standard deviations are in the order of COLUMNS."""

    name: str
    values: tuple[Number, ...]
    spreads: tuple[Number, ...]
    headline: bool

    def rows(self) -> Iterator[dict[str, Any]]:
        """As results.json has it: a spread is a row of its own."""
        yield {"name": self.name, **dict(zip(COLUMNS, self.values, strict=True))}
        if any(spread is not None for spread in self.spreads):
            yield {"name": f"{self.name}, SD", **dict(zip(COLUMNS, self.spreads, strict=True))}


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
class Reproduced:
    """`protocols` say how the two measured columns were made; `exhibits` are for the plots."""

    protocols: tuple[str, str]
    sections: Sequence[Section]
    exhibits: Mapping[str, Any]
    notes: Sequence[str] = ()


def papers_split(
    cohort: Cohort, test_share: float, seed: int, *, stratified: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Row positions as the papers draw them, with no regard for rows that are copies."""
    try:
        return train_test_split(
            np.arange(len(cohort)),
            test_size=test_share,
            random_state=seed,
            stratify=cohort.outcomes if stratified else None,
        )
    except ValueError as error:
        raise RuledxError(f"{cohort.name} has too few patients of one outcome to split.") from error


def flipped(said: Predictions) -> Predictions:
    """The same predictions, for scoring the negative outcome as the one to find."""
    return Predictions(-said.score, ~said.verdict, said.decided)
