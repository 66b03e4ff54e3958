"""What any model says about a set of patients, in the one shape that metrics take."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ruledx.agent.diagnosis import Diagnosis

NEGATIVE, POSITIVE, UNDECIDED = range(3)
_NO_LEANING = 0.5


@dataclass(frozen=True)
class Predictions:
    """For the rules: `Predictions(*rules.decide(features))`."""

    score: np.ndarray
    verdict: np.ndarray
    decided: np.ndarray

    @classmethod
    def at_threshold(cls, score: np.ndarray, threshold: float) -> Predictions:
        return cls(score, score >= threshold, np.ones(len(score), dtype=bool))

    @classmethod
    def from_diagnoses(cls, diagnoses: Iterable[Diagnosis]) -> Predictions:
        """The score is the share of votes for the positive outcome."""
        said = [(each.vote_share, each.verdict) for each in diagnoses]
        return cls(
            np.array([_NO_LEANING if share is None else share for share, _ in said], dtype=float),
            np.array([bool(verdict) for _, verdict in said], dtype=bool),
            np.array([verdict is not None for _, verdict in said], dtype=bool),
        )

    @property
    def calls(self) -> np.ndarray:
        """NEGATIVE, POSITIVE or UNDECIDED for each patient."""
        return np.where(self.decided, self.verdict, UNDECIDED)

    def take(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.score[rows], self.verdict[rows], self.decided[rows])
