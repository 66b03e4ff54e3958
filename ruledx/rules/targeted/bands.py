"""A column's bands, and the steps from which they are built.

A step is all the levels whose effect lies at least so far on one side of the average patient. A sum
of steps with positive weights rises and falls only where the effect does. Its flat parts are bands.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from ruledx.rules.targeted.levels import Levels, fewest_patients

# The chi-square from which an effect plainly turns, two groups of categories plainly differ, and a
# column plainly has an effect that its plain counts hide, as height has beside weight.
_TURNS, _DIFFERS, _HIDDEN = 4, 6, 30


_ADVICE_COUNTS = 4  # so many times the patients, so that a few cannot veto trusted advice


@dataclass(frozen=True, eq=False)
class ColumnEffect:
    """By level: log-odds against the average patient, their precision, and the `excess` of real
    positive patients over those that an even risk would give.
    """

    levels: Levels
    effect: np.ndarray
    information: np.ndarray
    excess: np.ndarray
    overall_excess: np.ndarray  # the same, at the risk of all patients, with a value or not
    least_chi_square: float  # of a step
    advised: np.ndarray  # the part of the effect that comes from trusted advice

    @cached_property
    def steps(self) -> np.ndarray:
        """[steps, levels]: 1 or -1, by the side of the effect, at a step's levels; elsewhere 0."""
        levels, effect, size = self.levels, self.effect, self.levels.size
        shape, information = effect[:size], self.information[:size]
        if levels.column.sign and size > 1:
            shape = isotonic_regression(
                shape, weights=information, increasing=levels.column.sign > 0
            ).x
        elif size > 2:
            shape = (_steady if levels.ordered else _grouped)(shape, information)
        # With a firm direction no category is skipped, since the risk would fall back there.
        if levels.categories and not levels.column.sign:
            shape = shape * ~self._against(np.sign(shape))
        steps = np.diag(np.sign(effect))
        steps[:size, :size] = np.sign(shape)[:, None] * _as_far(shape, runs=levels.ordered)
        # A rule for every measured patient would only say that the value is not missing.
        wanted = ~steps[:, :size].all(axis=1) | effect[size:].any()
        wanted &= abs(steps) @ levels.rows >= fewest_patients(levels.rows.sum())
        wanted &= (steps @ self._leaning > 0) & (self._chi_square(steps) >= self.least_chi_square)
        if levels.categories and levels.column.sign:
            wanted &= ~self._against(steps[:, :size]).any(axis=1)
        wanted &= ~np.tril((steps[:, None] == steps).all(axis=2), -1).any(axis=1)
        return steps[wanted]

    def awkwardness(self) -> np.ndarray:
        """For each step, how far its cut-offs are from round."""
        return (np.diff(self.steps[:, : self.levels.size]) != 0) @ self.levels.awkwardness()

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
        """The steps that make a band whose own patients do not lean to its side."""
        widths = np.where(weights > 0, abs(self.steps).sum(axis=1), np.inf)
        return [
            int(np.where(self.steps[:, band].all(axis=1), widths, np.inf).argmin())
            for band, weight in self.bands(weights)
            if weight * self._leaning[band].sum() < 1e-9
        ]

    @cached_property
    def _leaning(self) -> np.ndarray:
        """What a rule's side must agree with: its counts, unless they hide a plain effect."""
        hidden = self.information @ self.effect**2 > max(_HIDDEN, 4 * self.effect @ self.excess)
        return (
            self.effect
            if hidden
            else self.excess + _ADVICE_COUNTS * self.information * self.advised
        )

    def _against(self, sides: np.ndarray) -> np.ndarray:
        """For a side at each value: the categories whose own patients lean to the other side."""
        advice = _ADVICE_COUNTS * self.information * self.advised
        leanings = (np.array([self.excess, self.overall_excess]) + advice)[:, : self.levels.size]
        return (sides * leanings[0] < 0) | (sides * leanings[1] < 0)

    def _chi_square(self, steps: np.ndarray) -> np.ndarray:
        """How much of the effect each step holds on its own."""
        information, total = self.information, self.information.sum()
        centred = information * (self.effect - information @ self.effect / total)
        inside = abs(steps) @ information
        return (steps @ centred) ** 2 / (inside * (1 - inside / total) + 1e-9)


def _as_far(shape: np.ndarray, *, runs: bool) -> np.ndarray:
    """For each level, those at least as far from 0 on its side; with `runs`, only its own run."""
    inside = np.outer(np.sign(shape), shape) >= abs(shape)[:, None]
    breaks = (~inside).cumsum(axis=1)
    return inside & (breaks == breaks.diagonal()[:, None]) if runs else inside


def _steady(effect: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The nearest effect that only rises or only falls, or that turns once if it plainly does."""

    def fitted(turn: int, rises: bool) -> np.ndarray:
        parts = (slice(turn), rises), (slice(turn, None), not rises)
        return np.hstack([
            isotonic_regression(effect[part], weights=information[part], increasing=up).x
            for part, up in parts
            if len(effect[part])
        ])  # fmt: skip

    def error(shape: np.ndarray) -> float:
        return float(information @ (shape - effect) ** 2)

    steady = min(fitted(0, True), fitted(0, False), key=error)
    if error(steady) <= _TURNS:
        return steady
    turning = min(
        fitted(int(effect.argmax()), True), fitted(int(effect.argmin()), False), key=error
    )
    return turning if error(steady) - error(turning) > _TURNS else steady


def _grouped(effect: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Categories share their mean effect unless they plainly differ, in at least two groups."""
    group = effect.argsort().argsort()
    while True:
        total = np.bincount(group, information)
        means = np.bincount(group, information * effect) / total
        chi_square = np.diff(means) ** 2 / (1 / total[1:] + 1 / total[:-1])
        if len(means) <= 2 or chi_square.min() > _DIFFERS:
            return means[group]
        group -= group > chi_square.argmin()
