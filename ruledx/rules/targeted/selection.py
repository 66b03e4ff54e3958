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

# Besides matching the model's total, each column's rules should match that column's own effect and
# mean. These weigh the two aims. Without them, one column could stand in for another, and a missing
# value would change the risk.
_OWN_EFFECT, _OWN_MEAN = 0.3, 0.1
# These are shares of the chi-square that the model explains. A step must add _ADDED_SHARE to the
# list, and explain _OWN_SHARE alone unless it is significant. A cut-off that is not round costs
# _ROUNDING_SHARE for each unit of its rounding cost.
_ADDED_SHARE, _OWN_SHARE, _ROUNDING_SHARE = 0.0005, 0.003, 0.002
_SIGNIFICANT, _ROUNDING_COST = 4.0, 0.3  # These two are chi-square values.
# If no rule holds for more than this share of the patients, one column is made to cover them all.
_UNDECIDED_SHARE = 0.005


class Selection:
    """Chooses rules by least squares on the log-odds of `model`.

    `main_effects` is that model without its interactions. A list with `points` gets its own
    intercept, and decides a patient for whom no rule holds.
    """

    def __init__(
        self,
        main_effects: AdditiveModel,
        model: AdditiveModel,
        interactions: list[Interaction],
        *,
        points: bool,
    ):
        self._points = points
        target, information = model.log_odds - logit(model.truth.mean()), model.curvature
        explained = float(information @ target**2)
        least = min(_OWN_SHARE * explained, _SIGNIFICANT)
        # Steps are made from main effects, so a column keeps them if an interaction absorbs its
        # effect.
        self._columns = _column_effects(main_effects, model, least)
        # An interaction with one condition is a step that the model missed. Bands can express it.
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
            self._columns, _effects(main_effects, model), self._parts, strict=True
        ):
            distance = column.steps @ _own_distance(column.information)
            gram[part, part] += distance @ column.steps.T
            linear[part] += distance @ effect
        # Keep the matrix invertible even if two columns are copies.
        gram[np.diag_indices_from(gram)] *= 1.0001
        costs = np.hstack(
            [c.rounding_cost() for c in self._columns] + [0] * len(self._interactions)
        )
        costs *= _ROUNDING_COST + _ROUNDING_SHARE * explained
        self._subset = BestSubset(gram, linear, costs, _ADDED_SHARE * explained + 1e-9)

    def rules(self, max_rules: int) -> list[Rule]:
        """The rules, grouped by column with the strongest first. Nearly all patients meet one."""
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
        """The rules, sorted by the strength of their columns: the mean absolute weight."""
        size = max_rules
        # A step can add two rules if the effect is U-shaped, so fewer steps may be needed.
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


def _column_effects(
    main_effects: AdditiveModel, model: AdditiveModel, least: float
) -> list[ColumnEffect]:
    truth = model.truth[: main_effects.bases[0].levels.rows.sum()]
    columns = []
    for basis, effect in zip(main_effects.bases, _effects(main_effects, main_effects), strict=True):
        codes, rows = basis.levels.codes, basis.levels.rows
        information = np.bincount(codes, model.curvature, len(rows)) + 1e-9
        # Compare with the patients who have a value, since those who are tested may be sicker.
        positives, has_effect = np.bincount(codes[: len(truth)], truth, len(rows)), basis.has_effect
        excess = positives - rows * positives[has_effect].sum() / rows[has_effect].sum()
        overall, advised = positives - rows * truth.mean(), main_effects.trust * basis.advice
        columns.append(
            ColumnEffect(basis.levels, effect, information, excess, overall, least, advised)
        )
    return columns


def _effects(main_effects: AdditiveModel, model: AdditiveModel) -> list[np.ndarray]:
    """Each column's effect in `model`, relative to a patient at the base rate.

    The model's intercept differs from the log-odds of the base rate. That difference is shared
    among the columns, in proportion to the variance of their main effects.
    """
    pairs = zip(main_effects.bases, main_effects.effects, strict=True)
    shares = np.array([basis.levels.rows @ effect**2 for basis, effect in pairs]) + 1e-12
    shifts = shares / shares.sum() * (model.intercept - logit(model.truth.mean()))
    triples = zip(model.bases, model.effects, shifts, strict=True)
    return [effect + shift * basis.has_effect for basis, effect, shift in triples]


def _own_distance(information: np.ndarray) -> np.ndarray:
    """The matrix of the quadratic form that measures how far apart two effects of a column are."""
    mean = np.outer(information, information) / information.sum()
    return _OWN_EFFECT * (np.diag(information) - mean) + _OWN_MEAN * mean
