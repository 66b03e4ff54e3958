"""A smooth additive model, which the rules are fitted to instead of the noisy outcomes.

It is a logistic regression on each column's basis functions, and on any interactions. How far each
kind of function and each column is shrunk is learned from the data, by MacKay's evidence updates.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ruledx.rules.logistic import log_loss, slopes, step_length
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.basis import INTERACTION, PRIOR_VARIANCES, STEP, Basis

_NEWTON_STEPS = 5
# How many parameters' worth of evidence the priors count for.
_KIND_PRIOR, _COLUMN_PRIOR, _STEP_PRIOR = 1.0, 2.0, 0.2


class AdditiveModel:
    """Fitted to `truth`, which belongs to the first rows. An interaction is a mask of rows."""

    def __init__(
        self, bases: list[Basis], truth: np.ndarray, interactions: Sequence[np.ndarray] = ()
    ) -> None:
        self.bases, self.truth, rows = bases, truth, len(truth)
        terms = [b.table.T.astype(np.float32).take(b.levels.codes[:rows], axis=1) for b in bases]
        terms += [held[None, :rows] for held in interactions]
        self._design = np.vstack([np.ones(rows, np.float32), *terms])
        self._kinds = np.hstack([b.kinds for b in bases] + [INTERACTION] * len(interactions))
        self._groups = np.repeat(np.arange(len(terms)), [len(each) for each in terms])
        self._weights = np.append(logit(truth.mean()), np.zeros(len(self._kinds)))
        self.log_odds = np.full(rows, self._weights[0], np.float32)
        self._fit()
        self.residual, self.curvature = slopes(self.log_odds, truth)

    @property
    def intercept(self) -> float:
        return float(self._weights[0])

    @cached_property
    def effects(self) -> list[np.ndarray]:
        """For each column, what each level adds to the log-odds."""
        weights = self._weights[1:]
        return [basis.table @ weights[self._groups == at] for at, basis in enumerate(self.bases)]

    def explained(self) -> float:
        """The log-likelihood that the model gains over the base rate."""
        base = np.full(len(self.truth), logit(self.truth.mean()))
        return log_loss(base, self.truth) - log_loss(self.log_odds, self.truth)

    def evidence(self) -> float:
        """The log Bayes factor against "no column affects the outcome", by Laplace's method."""
        precision = self._precision[1:]
        narrowing = np.linalg.slogdet(self._covariance[1:, 1:] * precision)[1]
        return float(self.explained() + (narrowing - precision @ self._weights[1:] ** 2) / 2)

    def surprise(self, held: np.ndarray) -> np.ndarray:
        """For each mask of rows, the z-score of adding it to the model, with all else refitted."""
        weighted = held * self.curvature
        shared = weighted @ self._design.T
        variance = shared[:, 0] - ((shared @ self._covariance) * shared).sum(axis=1)
        return held @ self.residual / np.sqrt(variance.clip(0) + 1)

    def _fit(self) -> None:
        design, truth, kinds, groups = self._design, self.truth, self._kinds, self._groups
        # A sharp step says nothing of the smooth part of its column, so each is shrunk on its own.
        smooth, each = kinds != STEP, np.arange(len(kinds))
        by_kind, by_group, alone = PRIOR_VARIANCES, np.ones(groups[-1] + 1), PRIOR_VARIANCES[kinds]
        for step in range(_NEWTON_STEPS):
            variances = np.where(smooth, by_kind[kinds] * by_group[groups], alone)
            self._precision = precision = 1 / np.append(100, variances)
            residual, curvature = slopes(self.log_odds, truth)
            scaled = design * np.sqrt(curvature)
            self._covariance = np.linalg.inv(scaled @ scaled.T + np.diag(precision))
            move = self._covariance @ (design @ residual - precision * self._weights)
            shift = move.astype(np.float32) @ design
            length = step_length(self.log_odds, shift, truth)
            self._weights += length * move
            self.log_odds += length * shift
            if step:
                freedom = (1 - self._covariance.diagonal() * precision)[1:].clip(0, 1)
                squares = self._weights[1:] ** 2
                alone = _variances(each, squares, freedom, PRIOR_VARIANCES[kinds], _STEP_PRIOR)
                squares, freedom = squares * smooth, freedom * smooth
                by_kind = _variances(
                    kinds, squares / by_group[groups], freedom, PRIOR_VARIANCES, _KIND_PRIOR
                )
                by_group = _variances(
                    groups, squares / by_kind[kinds], freedom, np.ones_like(by_group), _COLUMN_PRIOR
                )


def _variances(
    groups: np.ndarray, squares: np.ndarray, freedom: np.ndarray, prior: np.ndarray, trust: float
) -> np.ndarray:
    """Each group's squared weights per degree of freedom, drawn towards its prior."""
    total, freed = (np.bincount(groups, values, len(prior)) for values in (squares, freedom))
    return (total + trust * prior) / (freed + trust)
