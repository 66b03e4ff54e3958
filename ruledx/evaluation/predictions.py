"""Any model's scores and verdicts for a set of patients, in the form that the metrics take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import Diagnosis
from ruledx.data.schema import Outcome
from ruledx.rules.assessment import Assessment
from ruledx.rules.policy import Policy
from ruledx.rules.rule_set import RuleSet

NEGATIVE, POSITIVE, UNDECIDED = range(3)
_NO_VOTE_SCORE = 0.5
# The pattern numbers so far, shifted by this many bits, must fit in a 64-bit integer.
_MASKS_AT_A_TIME = 32


@dataclass(frozen=True)
class Predictions:
    """A score and a verdict for each patient. A verdict counts only where `decided` is true."""

    score: np.ndarray
    verdict: np.ndarray
    decided: np.ndarray
    # False for a score that ranks patients but is not a probability, such as a vote share.
    is_risk: bool = True
    # The patients about whom a language model was asked. The rules may decide the others.
    asked: np.ndarray | bool = True

    @classmethod
    def from_rules(cls, rules: RuleSet, features: pd.DataFrame) -> Self:
        return cls.from_assessment(rules.assess(features))

    @classmethod
    def from_assessment(cls, assessment: Assessment) -> Self:
        return cls(assessment.risk, assessment.positive, assessment.decided)

    @classmethod
    def from_columns(cls, risk: pd.Series, verdict: pd.Series) -> Self:
        """From a run's results, where the verdict of an undecided patient is NA."""
        decided = verdict.notna().to_numpy()
        return cls(risk.to_numpy(), verdict.to_numpy(bool, na_value=False), decided)

    @classmethod
    def at_threshold(cls, score: np.ndarray, threshold: float) -> Self:
        return cls(score, Policy(threshold).is_positive(score), np.ones(len(score), dtype=bool))

    @classmethod
    def from_diagnoses(
        cls, diagnoses: Iterable[Diagnosis], outcome: Outcome, rules_risk: np.ndarray | None = None
    ) -> Self:
        """The score is the model's risk if it gave any, or else its share of positive votes.

        A patient whom the rules decide scores their `rules_risk`, or else 0 or 1. A patient with no
        usable vote scores the model's mean risk, or else 0.5.
        """
        diagnoses = list(diagnoses)
        asked = np.array([bool(each.votes) for each in diagnoses], dtype=bool)
        verdict = np.array([each.verdict == outcome.positive for each in diagnoses], dtype=bool)
        decided = np.array([each.verdict is not None for each in diagnoses], dtype=bool)
        risks = np.array([each.risk for each in diagnoses], dtype=float)
        if is_risk := not np.isnan(risks).all():
            score = np.nan_to_num(risks, nan=np.nanmean(risks))
            score = score if rules_risk is None else np.where(asked, score, rules_risk)
        else:
            shares = np.array([each.vote_share for each in diagnoses], dtype=float)
            score = np.where(decided & ~asked, verdict, np.nan_to_num(shares, nan=_NO_VOTE_SCORE))
        return cls(score, verdict, decided, is_risk, asked)

    @property
    def verdict_column(self) -> pd.arrays.BooleanArray:
        """The verdicts as a run's results hold them, with NA for an undecided patient."""
        return pd.arrays.BooleanArray(self.verdict, ~self.decided)

    @property
    def calls(self) -> np.ndarray:
        """NEGATIVE, POSITIVE or UNDECIDED for each patient."""
        return np.where(self.decided, self.verdict, UNDECIDED)

    def take(self, rows: np.ndarray) -> Self:
        asked = np.broadcast_to(self.asked, len(self.score))[rows]
        parts = self.score[rows], self.verdict[rows], self.decided[rows]
        return type(self)(*parts, self.is_risk, asked)

    def reversed(self) -> Self:
        """The same predictions, for scoring the negative outcome as the one to find."""
        return type(self)(-self.score, ~self.verdict, self.decided)


def row_patterns(masks: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the rows so that those which agree in all `masks` share a number.

    Also return one example row for each number, so that work can be done once for each pattern.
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
