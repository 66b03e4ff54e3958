"""Any model's scores and verdicts for a set of patients, in the form that the metrics take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import Diagnosis
from ruledx.rules.rule_set import RuleSet

NEGATIVE, POSITIVE, UNDECIDED = range(3)
_NO_VOTE_SCORE = 0.5
# So that the patterns found so far and the next masks fit in one 64-bit integer.
_MASKS_AT_A_TIME = 32


@dataclass(frozen=True)
class Predictions:
    """A score and a verdict for each patient. A verdict counts only where `decided` is true."""

    score: np.ndarray
    verdict: np.ndarray
    decided: np.ndarray

    @classmethod
    def from_rules(cls, rules: RuleSet, features: pd.DataFrame) -> Self:
        return cls(*rules.decide(features))

    @classmethod
    def at_threshold(cls, score: np.ndarray, threshold: float) -> Self:
        return cls(score, score >= threshold, np.ones(len(score), dtype=bool))

    @classmethod
    def from_diagnoses(cls, diagnoses: Iterable[Diagnosis]) -> Self:
        """The score is the share of votes for the positive outcome.

        A verdict of the rules counts as a unanimous vote.
        """
        pairs = [(x.vote_share if x.votes else x.verdict, x.verdict) for x in diagnoses]
        shares = [_NO_VOTE_SCORE if share is None else share for share, _ in pairs]
        return cls(
            np.array(shares, dtype=float),
            np.array([bool(verdict) for _, verdict in pairs], dtype=bool),
            np.array([verdict is not None for _, verdict in pairs], dtype=bool),
        )

    @property
    def calls(self) -> np.ndarray:
        """NEGATIVE, POSITIVE or UNDECIDED for each patient."""
        return np.where(self.decided, self.verdict, UNDECIDED)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.score[rows], self.verdict[rows], self.decided[rows])

    def reversed(self) -> Self:
        """The same predictions, for scoring the negative outcome as the one to find."""
        return type(self)(-self.score, ~self.verdict, self.decided)


def row_patterns(masks: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the rows so that those which agree in all `masks` share a number.

    Also gives one example row for each number, so that their work need be done only once.
    """
    pattern = np.zeros(rows, dtype=np.int64)
    for start in range(0, len(masks), _MASKS_AT_A_TIME):
        for mask in masks[start : start + _MASKS_AT_A_TIME]:
            pattern <<= 1
            pattern |= mask
        pattern, _ = pd.factorize(pattern)
    example = np.empty(pattern.max(initial=-1) + 1, dtype=np.intp)
    example[pattern] = np.arange(rows)
    return pattern, example
