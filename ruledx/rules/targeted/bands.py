"""A column's bands, and the steps from which they are built.

A step is the set of levels whose effect is at least some distance above, or below, the average
patient's. A sum of steps with positive weights rises and falls only where the effect does. Each
flat part of that sum is a band, and becomes one rule.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from ruledx.rules.targeted.levels import Levels, fewest_patients

# These are chi-square thresholds. Above _TURNS, an effect may change direction once. Above
# _DIFFERS, two groups of categories stay separate. Above _SUPPRESSED, an effect is believed even
# if the raw counts hide it, as they hide the effect of height beside weight.
_TURNS, _DIFFERS, _SUPPRESSED = 4, 6, 30
# Trusted advice counts this many times as much as the patients, so that a few cannot overrule it.
_ADVICE_COUNTS = 4


@dataclass(frozen=True, eq=False)
class ColumnEffect:
    """One column's effect. Each array has a value for each level.

    `effect` is the log-odds relative to the average patient, and `information` is its precision.
    `excess` is the observed less the expected number of positives, at the rate among patients with
    a value. `overall_excess` uses the rate among all patients. `advised` is the part of the effect
    that comes from trusted advice. A step must reach `least_chi_square`.
    """

    levels: Levels
    effect: np.ndarray
    information: np.ndarray
    excess: np.ndarray
    overall_excess: np.ndarray
    least_chi_square: float
    advised: np.ndarray

    @cached_property
    def steps(self) -> np.ndarray:
        """An array [steps, levels]: 1 where a step raises the risk, -1 where it lowers it, or 0."""
        levels, effect, size = self.levels, self.effect, self.levels.size
        shape, information = effect[:size], self.information[:size]
        if levels.column.sign and size > 1:
            shape = isotonic_regression(
                shape, weights=information, increasing=levels.column.sign > 0
            ).x
        elif size > 2:
            shape = (_unimodal if levels.ordered else _grouped)(shape, information)
        # Leave out a category whose own patients contradict its effect. If the user has set a
        # direction, keep it, since a gap would make the risk go against that direction.
        if levels.categories and not levels.column.sign:
            shape = shape * ~self._contradicts(np.sign(shape))
        steps = np.diag(np.sign(effect))
        steps[:size, :size] = np.sign(shape)[:, None] * _level_sets(shape, runs=levels.ordered)
        # A rule for every measured patient would only say that the value is not missing.
        wanted = ~steps[:, :size].all(axis=1) | effect[size:].any()
        wanted &= abs(steps) @ levels.rows >= fewest_patients(levels.rows.sum())
        wanted &= (steps @ self._observed_effect > 0) & (
            self._chi_square(steps) >= self.least_chi_square
        )
        if levels.categories and levels.column.sign:
            wanted &= ~self._contradicts(steps[:, :size]).any(axis=1)
        wanted &= ~np.tril((steps[:, None] == steps).all(axis=2), -1).any(axis=1)
        return steps[wanted]

    def rounding_cost(self) -> np.ndarray:
        """For each step, how far its cut-offs are from round."""
        return (np.diff(self.steps[:, : self.levels.size]) != 0) @ self.levels.rounding_cost()

    def covering(self) -> np.ndarray:
        """The widest steps, if together they hold for every measured patient."""
        inside = self.steps != 0
        widest = (inside[:, None] <= inside).all(axis=2).sum(axis=1) == 1
        return np.flatnonzero(widest & inside[:, : self.levels.size].any(axis=0).all())

    def bands(self, weights: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """For a weight on each step: each band's levels and signed weight, from low to high."""
        by_level = (weights @ self.steps).round(9)
        runs = (np.diff(by_level, prepend=np.nan) != 0).cumsum()
        band = runs if self.levels.ordered else by_level.copy()
        band[self.levels.size :] = band.max() + 1 + np.arange(len(band) - self.levels.size)
        masks = band == np.unique(band[by_level != 0])[:, None]
        return list(zip(masks, by_level[masks.argmax(axis=1)].tolist(), strict=True))

    def contradicted(self, weights: np.ndarray) -> list[int]:
        """The steps that make a band whose own patients contradict the sign of its weight."""
        widths = np.where(weights > 0, abs(self.steps).sum(axis=1), np.inf)
        return [
            int(np.where(self.steps[:, band].all(axis=1), widths, np.inf).argmin())
            for band, weight in self.bands(weights)
            if weight * self._observed_effect[band].sum() < 1e-9
        ]

    @cached_property
    def _observed_effect(self) -> np.ndarray:
        """By level, what a rule's sign must agree with: the counts, or else a suppressed effect."""
        suppressed = self.information @ self.effect**2 > max(
            _SUPPRESSED, 4 * self.effect @ self.excess
        )
        return (
            self.effect
            if suppressed
            else self.excess + _ADVICE_COUNTS * self.information * self.advised
        )

    def _contradicts(self, sides: np.ndarray) -> np.ndarray:
        """Given a sign for each category, which categories' own patients show the opposite sign."""
        advice = _ADVICE_COUNTS * self.information * self.advised
        observed = (np.array([self.excess, self.overall_excess]) + advice)[:, : self.levels.size]
        return (sides * observed[0] < 0) | (sides * observed[1] < 0)

    def _chi_square(self, steps: np.ndarray) -> np.ndarray:
        """The chi-square that each step explains on its own."""
        information, total = self.information, self.information.sum()
        centred = information * (self.effect - information @ self.effect / total)
        inside = abs(steps) @ information
        return (steps @ centred) ** 2 / (inside * (1 - inside / total) + 1e-9)


def _level_sets(shape: np.ndarray, *, runs: bool) -> np.ndarray:
    """For each level, the levels with the same sign and at least as large an effect.

    With `runs`, they must also be connected to that level, with no gap.
    """
    inside = np.outer(np.sign(shape), shape) >= abs(shape)[:, None]
    breaks = (~inside).cumsum(axis=1)
    return inside & (breaks == breaks.diagonal()[:, None]) if runs else inside


def _unimodal(effect: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The nearest monotone effect, or one with a single turn if that fits clearly better."""

    def fitted(turn: int, rises: bool) -> np.ndarray:
        parts = (slice(turn), rises), (slice(turn, None), not rises)
        return np.hstack([
            isotonic_regression(effect[part], weights=information[part], increasing=up).x
            for part, up in parts
            if len(effect[part])
        ])  # fmt: skip

    def error(shape: np.ndarray) -> float:
        return float(information @ (shape - effect) ** 2)

    monotone = min(fitted(0, True), fitted(0, False), key=error)
    if error(monotone) <= _TURNS:
        return monotone
    turning = min(
        fitted(int(effect.argmax()), True), fitted(int(effect.argmin()), False), key=error
    )
    return turning if error(monotone) - error(turning) > _TURNS else monotone


def _grouped(effect: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Merge categories with similar effects, down to two groups. Each gets its group's mean."""
    group = effect.argsort().argsort()
    while True:
        total = np.bincount(group, information)
        means = np.bincount(group, information * effect) / total
        chi_square = np.diff(means) ** 2 / (1 / total[1:] + 1 / total[:-1])
        if len(means) <= 2 or chi_square.min() > _DIFFERS:
            return means[group]
        group -= group > chi_square.argmin()
