"""A smooth additive model, whose risks the rules are fitted to instead of the noisy outcomes.

It is a logistic regression on each column's basis functions. How far each kind of function and each
column is shrunk is learned from the data, by MacKay's evidence updates. A step or an interaction
with very strong evidence is added to the model as a rule.
"""

import numpy as np
from scipy.special import entr

from ruledx.rules.logistic import log_loss, slopes, step_length
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted import beam
from ruledx.rules.targeted.basis import PRIOR_VARIANCES, RULE, Basis
from ruledx.rules.targeted.space import RuleSpace, lengths

_STEPS = 6
# How many parameters' worth of evidence the priors count for.
_KIND_PRIOR, _COLUMN_PRIOR = 1.0, 2.0
_MOST_RULES = 8
# The chi-square that a rule must reach, far above what the best candidate reaches by chance.
_LEAST_CHI_SQUARE, _PER_CONDITION = 9.0, 5.0


class AdditiveModel:
    """Fitted to `truth`, which belongs to the first rows of `space`."""

    def __init__(self, space: RuleSpace, bases: list[Basis], truth: np.ndarray) -> None:
        self._space, self._truth = space, truth
        self._all_rows = np.vstack(
            [np.ones((1, space.rows), np.float32)]
            + [
                basis.table.T.astype(np.float32).take(codes, axis=1)
                for basis, codes in zip(bases, space.codes, strict=True)
            ]
        )
        self._kinds = np.concatenate([basis.kinds for basis in bases])
        self._groups = np.repeat(np.arange(len(bases)), [len(basis.kinds) for basis in bases])
        self._weights = np.append(logit(truth.mean()), np.zeros(len(self._kinds)))
        self.rules = space.no_rules()
        self._fit()
        while len(self.rules) < _MOST_RULES and len(rule := self._missed_rule()):
            self._add(rule)

    def log_odds(self) -> np.ndarray:
        """For every row of the space."""
        return self._weights.astype(np.float32) @ self._all_rows

    def evidence(self) -> float:
        """The log Bayes factor against "no column affects the outcome", by Laplace's method."""
        truth, precision = self._truth, self._precision[1:]
        null_loss = log_loss(np.full(len(truth), logit(truth.mean())), truth)
        fit = null_loss - log_loss(self.log_odds()[: len(truth)], truth)
        narrowing = np.linalg.slogdet(self._covariance[1:, 1:] * precision)[1]
        return float(fit + (narrowing - precision @ self._weights[1:] ** 2) / 2)

    def _add(self, rule: np.ndarray) -> None:
        self.rules = np.vstack([self.rules, rule])
        self._all_rows = np.vstack([self._all_rows, self._space.dense(self._space.masks(rule))])
        self._kinds = np.append(self._kinds, RULE)
        self._groups = np.append(self._groups, self._groups.max() + 1)
        self._weights = np.append(self._weights, 0)
        self._fit()

    def _fit(self) -> None:
        design, truth = self._all_rows[:, : len(self._truth)], self._truth
        by_kind, by_group = PRIOR_VARIANCES, np.ones(self._groups.max() + 1)
        scores = self._weights.astype(np.float32) @ design
        for step in range(_STEPS):
            precision = 1 / np.append(100, by_kind[self._kinds] * by_group[self._groups])
            self._precision = precision
            residual, curvature = slopes(scores, truth)
            scaled = design * np.sqrt(curvature)
            self._covariance = np.linalg.inv(scaled @ scaled.T + np.diag(precision))
            move = self._covariance @ (design @ residual - precision * self._weights)
            shift = move.astype(np.float32) @ design
            length = step_length(scores, shift, truth)
            self._weights, scores = self._weights + length * move, scores + length * shift
            if step:
                freedom = (1 - self._covariance.diagonal() * precision)[1:].clip(0, 1)
                squares = self._weights[1:] ** 2
                by_kind = _variances(
                    self._kinds,
                    squares / by_group[self._groups],
                    freedom,
                    PRIOR_VARIANCES,
                    _KIND_PRIOR,
                )
                by_group = _variances(
                    self._groups,
                    squares / by_kind[self._kinds],
                    freedom,
                    np.ones(len(by_group)),
                    _COLUMN_PRIOR,
                )

    def _missed_rule(self) -> np.ndarray:
        """The rule, if any, for whose patients the model is clearly wrong."""
        space, known = self._space, len(self._truth)
        residual, curvature, marginal = np.zeros((3, space.rows), np.float32)
        scores = self.log_odds()[:known]
        residual[:known], curvature[:known] = slopes(scores, self._truth)
        marginal[:known] = self._truth - self._truth.mean()
        rules = beam.interactions(space, marginal, residual, curvature)
        held = space.dense(space.masks(rules), known)
        residual, curvature = residual[:known], curvature[:known]
        shared = held @ (self._all_rows[:, :known] * curvature).T
        variance = held @ curvature - ((shared @ self._covariance) * shared).sum(axis=1)
        chi_square = (held @ residual) ** 2 / (variance.clip(0) + 1)
        required = _LEAST_CHI_SQUARE + _PER_CONDITION * lengths(rules)
        excess = chi_square - required
        if (excess > 0).any():
            return rules[[excess.argmax()]]
        # Steep curves can imitate a sharp cut-off, so the rule alone is compared with the model.
        excess = 2 * (log_loss(scores, self._truth) - _loss_alone(held, self._truth)) - required
        return rules[[excess.argmax()]] if (excess > 0).any() and not len(self.rules) else rules[:0]


def _loss_alone(held: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The log loss of a model that knows only whether one rule holds, for each rule."""
    inside = held @ np.column_stack([truth, ~truth]).astype(np.float32)
    cells = np.stack([inside, [truth.sum(), (~truth).sum()] - inside])
    return (entr(cells).sum(axis=2) - entr(cells.sum(axis=2))).sum(axis=0)


def _variances(
    groups: np.ndarray, squares: np.ndarray, freedom: np.ndarray, prior: np.ndarray, trust: float
) -> np.ndarray:
    """Each group's squared weights per degree of freedom, drawn towards its prior."""
    total, freed = (np.bincount(groups, values, len(prior)) for values in (squares, freedom))
    return (total + trust * prior) / (freed + trust)
