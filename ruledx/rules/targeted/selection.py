"""The few bands and interactions whose sum is closest to the additive model."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from ruledx.rules.coverage import count, pack
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.bands import ColumnEffect
from ruledx.rules.targeted.interactions import Interaction
from ruledx.rules.targeted.subset import BestSubset

# How much it counts, beside the sum, that each column keeps its own effect and its own mean.
# Without this a column stands in for another, and a missing value is not neutral.
_OWN_EFFECT, _OWN_MEAN = 0.3, 0.1
# Shares of the chi-square that the model explains. A step must add one to the list. It must hold
# another on its own, unless it is significant. Each degree of an awkward cut-off costs a third.
_ADDED_SHARE, _OWN_SHARE, _AWKWARD_SHARE = 0.0005, 0.003, 0.002
_SIGNIFICANT, _AWKWARD = 4.0, 0.3  # as chi-square
_UNDECIDED_SHARE = 0.005


class Selection:
    """Least squares on the log-odds of `model`. `alone` is the same without any interaction.

    A list with `points` gets its own intercept, and decides a patient for whom no rule holds.
    """

    def __init__(
        self,
        alone: AdditiveModel,
        model: AdditiveModel,
        interactions: list[Interaction],
        *,
        points: bool,
    ):
        self._points = points
        target, information = model.log_odds - logit(model.truth.mean()), model.curvature
        explained = float(information @ target**2)
        least = min(_OWN_SHARE * explained, _SIGNIFICANT)
        # Steps follow a column's effect alone, so they remain when an interaction takes it over.
        self._columns = _column_effects(alone, model, least)
        # One condition is a step that the model had missed. Bands can say that.
        self._interactions = [each for each in interactions if len(each.conditions) > 1]
        edges = np.cumsum([0, *(len(column.steps) for column in self._columns)]).tolist()
        self._parts = [slice(*pair) for pair in pairwise(edges)]
        terms = np.vstack(
            [c.steps.astype(np.float32).take(c.levels.codes, axis=1) for c in self._columns]
            + [each.held * np.float32(each.side) for each in self._interactions]
        )
        self._holds = pack(terms != 0)
        if points:
            terms -= (terms @ information / information.sum())[:, None]
        linear = (terms @ (information * target)).astype(float)
        terms *= np.sqrt(information)
        gram = (terms @ terms.T).astype(float)
        for column, effect, part in zip(
            self._columns, _effects(alone, model), self._parts, strict=True
        ):
            distance = column.steps @ _own_distance(column.information)
            gram[part, part] += distance @ column.steps.T
            linear[part] += distance @ effect
        gram[np.diag_indices_from(gram)] *= 1.0001  # two columns may be copies
        costs = np.hstack([c.awkwardness() for c in self._columns] + [0] * len(self._interactions))
        costs *= _AWKWARD + _AWKWARD_SHARE * explained
        self._subset = BestSubset(gram, linear, costs, _ADDED_SHARE * explained + 1e-9)

    def rules(self, max_rules: int) -> list[Rule]:
        """By column, the strongest first. Nearly every patient gets a verdict."""
        rules = self._strongest_first(max_rules)
        held = count(np.bitwise_or.reduce(self._holds[self._subset.chosen]))
        if not self._points and held < (1 - _UNDECIDED_SHARE) * len(self._columns[0].levels.codes):
            pairs = zip(self._columns, self._parts, strict=True)
            whole = {c.levels.column.name: part.start + c.covering() for c, part in pairs}
            steps = (whole[rule.columns[0]] for rule in rules if len(rule.columns) == 1)
            self._subset.prefer(next((each for each in steps if 0 < len(each) <= max_rules), []))
            return self._strongest_first(max_rules)
        return rules

    def _strongest_first(self, max_rules: int) -> list[Rule]:
        """A column's strength is its mean absolute weight."""
        size = max_rules
        # A step adds one rule, but two where an effect turns.
        while len(found := self._rules(self._weights(size))) > max_rules:
            size = len(self._subset.chosen) - 1
        strength: dict[tuple[str, ...], float] = defaultdict(float)
        for rule, patients in found:
            strength[rule.columns] += rule.weight * patients
        order = sorted(strength, key=strength.__getitem__, reverse=True)
        return sorted((rule for rule, _ in found), key=lambda rule: order.index(rule.columns))

    def _weights(self, size: int) -> np.ndarray:
        while True:
            weights = self._subset.solve(size)
            contradicted = [
                part.start + step
                for column, part in zip(self._columns, self._parts, strict=True)
                if weights[part].any()
                for step in column.contradicted(weights[part])
            ]
            if not contradicted:
                return weights
            self._subset.forbid(*contradicted)

    def _rules(self, weights: np.ndarray) -> list[tuple[Rule, int]]:
        """Each rule, with the number of patients that it holds for."""
        bands = [
            (_rule((column.levels.condition(band),), weight), band @ column.levels.rows)
            for column, part in zip(self._columns, self._parts, strict=True)
            if weights[part].any()
            for band, weight in column.bands(weights[part])
        ]
        joint = zip(self._interactions, weights[self._parts[-1].stop :], strict=True)
        return bands + [(_rule(e.conditions, e.side * w), e.held.sum()) for e, w in joint if w]


def _rule(conditions: tuple[Condition, ...], signed_weight: float) -> Rule:
    return Rule("", conditions, bool(signed_weight > 0), abs(signed_weight))


def _column_effects(alone: AdditiveModel, model: AdditiveModel, least: float) -> list[ColumnEffect]:
    truth = model.truth[: alone.bases[0].levels.rows.sum()]
    columns = []
    for basis, effect in zip(alone.bases, _effects(alone, alone), strict=True):
        codes, rows = basis.levels.codes, basis.levels.rows
        information = np.bincount(codes, model.curvature, len(rows)) + 1e-9
        # Against the patients whom the column can judge, since those who are tested may be sicker.
        positives, judged = np.bincount(codes[: len(truth)], truth, len(rows)), basis.judged
        excess = positives - rows * positives[judged].sum() / rows[judged].sum()
        overall, advised = positives - rows * truth.mean(), alone.trust * basis.advice
        columns.append(
            ColumnEffect(basis.levels, effect, information, excess, overall, least, advised)
        )
    return columns


def _effects(alone: AdditiveModel, model: AdditiveModel) -> list[np.ndarray]:
    """Each column's effect in `model`, against a patient who is at the base rate.

    The mean of the log-odds is not the log-odds of the mean. The columns share the difference, by
    how much each varies the risk `alone`.
    """
    pairs = zip(alone.bases, alone.effects, strict=True)
    shares = np.array([basis.levels.rows @ effect**2 for basis, effect in pairs]) + 1e-12
    shifts = shares / shares.sum() * (model.intercept - logit(model.truth.mean()))
    triples = zip(model.bases, model.effects, shifts, strict=True)
    return [effect + shift * basis.judged for basis, effect, shift in triples]


def _own_distance(information: np.ndarray) -> np.ndarray:
    """[levels, levels]: the quadratic form for the distance between two effects of a column."""
    mean = np.outer(information, information) / information.sum()
    return _OWN_EFFECT * (np.diag(information) - mean) + _OWN_MEAN * mean
