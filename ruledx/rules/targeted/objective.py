"""What the search minimises, and a list of rules fitted to it."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import expit

from ruledx.rules.coverage import count, pack
from ruledx.rules.logistic import RIDGE, fit_logistic, log_loss, slopes
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.screening import SearchSample, informative_columns
from ruledx.rules.targeted.space import RuleSpace, lengths

# A short table gets synthetic rows, blended from its patients and labelled by the additive model.
# They keep the rules close to that model for new patients too.
_ENOUGH_ROWS, _MOST_BLENDS_EACH, _BLENDED_SHARE = 1500, 3, 0.25
# The share of a patient's own outcome in their target. It keeps what the additive model misses.
_OWN_OUTCOME = 0.2
MIN_WEIGHT = 0.05
_CONDITION_COST = 0.1
_FEWEST_PATIENTS = 5
# Between these p-values the signal may be chance, and only rules that gain much are kept.
_SIGNIFICANT, _CONVINCING = 0.05, 0.001
_DECISIVE_LOG_BAYES_FACTOR = 8


class Objective:
    """The log loss against `target`, a risk for each row of `space`, with penalties.

    `offset` is the log-odds where no rule holds.
    """

    def __init__(
        self, sample: SearchSample, space: RuleSpace, additive: AdditiveModel, *, weak: bool
    ) -> None:
        self.sample, self.space, self.seed_rules = sample, space, additive.rules
        self.typical = pack(sample.typical)
        truth, scores = sample.truth, additive.log_odds()
        self.offset, self.target = logit(truth.mean()), expit(scores)
        known = self.target[: len(truth)]
        null_loss = log_loss(np.full(len(truth), self.offset), known)
        explained = null_loss - log_loss(scores[: len(truth)], known)
        known += _OWN_OUTCOME * (truth - known)
        # A rule must gain more where little is explained, because that may be noise, and where
        # very much is, because a small gain then hardly matters.
        self._least_gain = (1.5 if weak else 1.5 / max(explained, 1.5)) + explained / 3000
        # Where risks are extreme, a strong ridge would split one large weight over similar rules.
        self.ridge = RIDGE * space.rows_per_patient / (1 + float(scores.var()))
        # A rule's side must also be right for the patients who were not sampled.
        self._least_z = 4 if sample.partial else 1
        fewest = min(_FEWEST_PATIENTS, sample.real // 4)
        self._fewest = np.clip(sample.real // 100, fewest, 4 * _FEWEST_PATIENTS)

    def costs(self, rules: np.ndarray) -> np.ndarray:
        """The log-likelihood that each rule must gain to be kept. A longer rule must gain more."""
        extra = (_CONDITION_COST + self._least_gain / 2) * (lengths(rules) - 1)
        return (self._least_gain + extra) * self.space.rows_per_patient

    def sides(self, masks: np.ndarray) -> np.ndarray:
        """1 or -1 by the class that each rule alone makes likelier in real patients.

        0 excludes a rule that favours neither class, or holds for almost none or almost all.
        """
        space = self.space
        real, patients = space.on_patients(masks), space.patients
        held = count(real)
        excess = count(real & space.positive) - held * space.rate
        variance = space.rate * (1 - space.rate) * held * (1 - held / patients)
        divides = np.minimum(held, patients - held) >= self._fewest
        return np.sign(excess) * (divides & (excess**2 > self._least_z**2 * variance))


class FittedList:
    """A ridge logistic regression on `rules`, fitted by Newton steps from rough `weights`.

    `weights` are at least MIN_WEIGHT; `terms` is a rule's side, 1 or -1, where it holds, else 0.
    """

    def __init__(
        self, objective: Objective, rules: np.ndarray, weights: np.ndarray, steps: int = 2
    ) -> None:
        self.objective, self.rules = objective, rules
        self.masks = objective.space.masks(rules)
        self.sides = objective.sides(self.masks)
        self.terms = objective.space.dense(self.masks) * self.sides[:, None].astype(np.float32)
        self.weights, self._scores = fit_logistic(
            self.terms,
            objective.target,
            weights,
            offset=objective.offset,
            ridge=objective.ridge,
            floor=MIN_WEIGHT,
            steps=steps,
        )
        self.residual, self.curvature = slopes(self._scores, objective.target)

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def loss(self) -> float:
        """What the search minimises, with the ridge and the cost of each rule."""
        objective, weights = self.objective, self.weights
        penalty = objective.ridge * weights @ weights / 2 + objective.costs(self.rules).sum()
        return log_loss(self._scores, objective.target) + penalty

    @cached_property
    def summands(self) -> np.ndarray:
        """[rows, 2 + rules]: summed over a candidate's rows, these give its gain."""
        return np.vstack([self.residual, self.curvature, self.terms * self.curvature]).T

    def pruned(self) -> FittedList:
        """Without the rules whose weight is held at MIN_WEIGHT."""
        kept = self.weights > MIN_WEIGHT + 1e-9
        if kept.all():
            return self
        return FittedList(self.objective, self.rules[kept], self.weights[kept], steps=1)


def objective_of(
    sample: SearchSample, max_conditions: int, rng: np.random.Generator
) -> Objective | None:
    """None if nothing in the sample predicts the outcome better than chance."""
    columns, bases, p_value = informative_columns(sample)
    if not columns:
        return None
    codes = _with_blends(np.array([levels.codes for levels in columns]), rng)
    space = RuleSpace(columns, codes, sample.truth[: sample.real], max_conditions)
    additive = AdditiveModel(space, bases, sample.truth)
    # Columns that are weak alone can be strong together. Each of the additive model's own rules
    # was the best of many, so each asks for more evidence.
    decisive = _DECISIVE_LOG_BAYES_FACTOR * (1 + len(additive.rules))
    if p_value <= _CONVINCING or additive.evidence() > decisive:
        return Objective(sample, space, additive, weak=False)
    return Objective(sample, space, additive, weak=True) if p_value <= _SIGNIFICANT else None


def _with_blends(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`codes`, and copies of its rows in which some values are another patient's."""
    columns, rows = codes.shape
    size = columns, int(np.clip(_ENOUGH_ROWS - rows, 0, _MOST_BLENDS_EACH * rows))
    own, other = np.arange(size[1]) % rows, rng.integers(rows, size=size)
    donors = np.where(rng.random(size) < _BLENDED_SHARE, other, own)
    return np.hstack([codes, np.take_along_axis(codes, donors, axis=1)])
