"""A smooth additive model, which the rules are fitted to instead of the noisy outcomes.

It is a logistic regression on each column's basis functions, and on any interactions. How far each
kind of function and each column is shrunk is learned from the data, by MacKay's evidence updates.

With advice from the dictionary, a second model expects each column to follow its `expect`, by a
common factor: the trust. The two models are averaged by their evidence, so poor advice is ignored.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from ruledx.rules.logistic import log_loss, slopes, step_length
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.basis import INTERACTION, PRIOR_VARIANCES, STEP, Basis

_NEWTON_STEPS = 5
# These are the priors of the model with advice: its log-odds against the model without, and the
# mean and standard deviation of the trust. _STRAY scales the variance by which a column's effect
# may differ from the advice.
_ADVISED_ODDS, _TRUST, _TRUST_SPREAD, _STRAY = 0.5, 0.17, 0.12, 0.12
# These say how strong the prior variances are, in degrees of freedom.
_KIND_PRIOR, _COLUMN_PRIOR, _STEP_PRIOR = 1.0, 2.0, 0.2


class AdditiveModel:
    """The model, fitted to the first `len(truth)` rows. Each interaction has a value per row."""

    evidence: float
    _weights: np.ndarray  # The weights are the intercept, the trust, and then one for each term.

    def __init__(
        self, bases: list[Basis], truth: np.ndarray, interactions: Sequence[np.ndarray] = ()
    ) -> None:
        self.bases, self.truth, rows = bases, truth, len(truth)
        terms = [b.table.T.astype(np.float32).take(b.levels.codes[:rows], axis=1) for b in bases]
        terms += [term[None, :rows] for term in interactions]
        self._design = np.vstack([np.ones(rows), np.zeros(rows), *terms], dtype=np.float32)
        self._kinds = np.hstack([b.kinds for b in bases] + [INTERACTION] * len(interactions))
        self._groups = np.repeat(np.arange(len(terms)), [len(each) for each in terms])
        self._fit(0, np.ones(len(terms)))
        self._unadvised = self._weights
        if advised := [basis for basis in bases if basis.advice.any()]:
            self._design[1] = sum(basis.advice[basis.levels.codes[:rows]] for basis in advised)
            expected = (basis.levels.column.expect for basis in bases)
            scales = [1 if each is None else _STRAY * (0.5 + abs(each)) for each in expected]
            without = self.evidence
            self._fit(_TRUST, np.append(scales, np.ones(len(interactions))))
            share = expit(self.evidence - without + _ADVISED_ODDS)
            self._weights = share * self._weights + (1 - share) * self._unadvised
            self.evidence = float(np.logaddexp(self.evidence, without) - np.log(2))
            self.log_odds = self._weights.astype(np.float32) @ self._design
        self.residual, self.curvature = slopes(self.log_odds, truth)

    @property
    def intercept(self) -> float:
        return float(self._weights[0])

    @property
    def trust(self) -> float:
        return float(self._weights[1])

    @cached_property
    def effects(self) -> list[np.ndarray]:
        """For each column, what each level adds to the log-odds."""
        pairs = zip(self._effects(self._weights), self.bases, strict=True)
        return [effect + self.trust * basis.advice for effect, basis in pairs]

    def unadvised_slopes(self) -> list[float]:
        """Each column's change in log-odds per standard deviation, without the advice."""
        pairs = zip(self._effects(self._unadvised), self.bases, strict=True)
        return [
            np.average(effect * basis.trend, weights=basis.levels.rows) for effect, basis in pairs
        ]

    def explained(self) -> float:
        """The log-likelihood that the model gains over the base rate."""
        base = np.full(len(self.truth), logit(self.truth.mean()))
        return log_loss(base, self.truth) - log_loss(self.log_odds, self.truth)

    def score_test(self, terms: np.ndarray) -> np.ndarray:
        """The z-score of adding each term to the model. `terms` has the shape [terms, rows]."""
        weighted = terms * self.curvature
        shared = weighted @ self._design.T
        variance = np.vecdot(weighted, terms) - np.vecdot(shared @ self._covariance, shared)
        return terms @ self.residual / np.sqrt(variance.clip(0) + 1)

    def _effects(self, weights: np.ndarray) -> list[np.ndarray]:
        return [
            basis.table @ weights[2:][self._groups == at] for at, basis in enumerate(self.bases)
        ]

    def _fit(self, trust: float, scales: np.ndarray) -> None:
        """Fit the weights. `trust` is a prior mean, and `scales` scale each group's variance."""
        design, truth, kinds, groups = self._design, self.truth, self._kinds, self._groups
        # A sharp step says nothing of the smooth part of its column, so each is shrunk on its own.
        smooth, each = kinds != STEP, np.arange(len(kinds))
        by_kind, by_group, alone = PRIOR_VARIANCES, scales, PRIOR_VARIANCES[kinds]
        means = np.hstack([logit(truth.mean()), trust, np.zeros(len(kinds))])
        self._weights = np.append(means[0], np.zeros(len(means) - 1))
        self.log_odds = np.full(len(truth), means[0], np.float32)
        for step in range(_NEWTON_STEPS):
            variances = np.where(smooth, by_kind[kinds] * by_group[groups], alone)
            precision = 1 / np.append([100, _TRUST_SPREAD**2], variances)
            residual, curvature = slopes(self.log_odds, truth)
            scaled = design * np.sqrt(curvature)
            self._covariance = np.linalg.inv(scaled @ scaled.T + np.diag(precision))
            move = self._covariance @ (design @ residual - precision * (self._weights - means))
            if (lack := self._weights[1] + move[1]) < 0:
                # The trust may not be negative, so take the best move that leaves it at 0.
                move -= self._covariance[1] * lack / self._covariance[1, 1]
            shift = move.astype(np.float32) @ design
            length = step_length(self.log_odds, shift, truth)
            self._weights += length * move
            self.log_odds += length * shift
            if step:
                freedom = (1 - self._covariance.diagonal() * precision)[2:].clip(0, 1)
                squares = self._weights[2:] ** 2
                alone = _variances(each, squares, freedom, PRIOR_VARIANCES[kinds], _STEP_PRIOR)
                squares, freedom = squares * smooth, freedom * smooth
                by_kind = _variances(
                    kinds, squares / by_group[groups], freedom, PRIOR_VARIANCES, _KIND_PRIOR
                )
                by_group = _variances(
                    groups, squares / by_kind[kinds], freedom, scales, _COLUMN_PRIOR
                )
        # The evidence is the log Bayes factor against "no column has an effect", by Laplace's
        # method.
        occam_factor = np.linalg.slogdet(self._covariance[1:, 1:] * precision[1:])[1]
        penalty = precision[1:] @ (self._weights - means)[1:] ** 2
        self.evidence = float(self.explained() + (occam_factor - penalty) / 2)


def _variances(
    groups: np.ndarray, squares: np.ndarray, freedom: np.ndarray, prior: np.ndarray, count: float
) -> np.ndarray:
    """Each group's squared weights per degree of freedom, drawn towards its prior."""
    total, freed = (np.bincount(groups, values, len(prior)) for values in (squares, freedom))
    return (total + count * prior) / (freed + count)
