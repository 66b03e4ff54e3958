"""The basis functions of a column's effect, and the evidence that it has one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ruledx.data.columns.left_out import is_tick_box
from ruledx.rules.targeted.levels import Levels

# These are the kinds of basis function, and the prior variance of each kind's weight.
TREND, WAVE, MISSING, STEP, INTERACTION, APART = range(6)
PRIOR_VARIANCES = np.array([0.2, 0.02, 0.3, 1.0, 4.0, 1.0])
# These are the frequencies of the cosines that let an effect bend. Low ones keep it smooth.
_WAVES = np.arange(2, 6)


@dataclass(frozen=True, eq=False)
class Basis:
    """Centred functions of one column: `table` is [levels, functions], with a kind for each."""

    levels: Levels
    table: np.ndarray
    kinds: np.ndarray

    @property
    def has_effect(self) -> np.ndarray:
        """The levels that have an effect: the values, and a missing value if it has a function."""
        return self.table.any(axis=1) | (np.arange(len(self.table)) < self.levels.size)

    @cached_property
    def trend(self) -> np.ndarray:
        """A rise from the lowest level to the highest, with a standard deviation of 1."""
        rise, rows = self.table[:, self.kinds == TREND].sum(axis=1), self.levels.rows
        return rise / (np.sqrt(rows @ rise**2 / rows.sum()) or 1)

    @cached_property
    def advice(self) -> np.ndarray:
        """The effect that the dictionary expects, for a trust of 1."""
        expect = self.levels.column.expect
        return expect * self.trend if expect else np.zeros(len(self.table))

    def p_value(self, truth: np.ndarray) -> float:
        """The p-value of a score test of "no effect", weighted by the prior variances.

        Its null distribution is approximated by a chi-square with the same first three moments.
        """
        rate, rows = truth.mean(), self.levels.rows
        # The step is left out of the test. It was chosen by the outcomes, so it would inflate it.
        table = self.table * np.sqrt(PRIOR_VARIANCES[self.kinds]) * (self.kinds != STEP)
        scores = np.bincount(self.levels.codes[: len(truth)], truth - rate, len(rows)) @ table
        covariance = rate * (1 - rate) * (table.T * rows) @ table
        square = covariance @ covariance
        mean, second, third = covariance.trace(), square.trace(), (square * covariance).sum()
        if mean < 1e-9:
            return 1.0
        freedom = second**3 / third**2
        return float(chdtrc(freedom, max((scores @ scores - mean) * second / third + freedom, 0)))


def basis_of(levels: Levels, *, missing: bool) -> Basis:
    """The basis functions of a column.

    A number gets two trends, a few cosines and any sharp step. A category gets an indicator. All
    are 0 for a missing value, which gets its own function only with `missing`, or in a tick box.
    """
    size, read, each_level = levels.size, levels.rows[: levels.size], np.eye(len(levels.rows))
    if size < 2:
        table, kinds = np.empty((size, 0)), []
    elif not levels.ordered or (levels.categories and size == 2):
        # Two centred indicators are the same function, so two categories get one, with the variance
        # of both.
        table = 1.4 * np.eye(size) if size > 2 else np.array([[0.0], [2.0]])
        kinds = [TREND] * table.shape[1]
    else:
        rank = (read.cumsum() - read / 2) / read.sum()
        waves = _WAVES[: size - 1]
        curves = np.cos(np.pi * np.outer(rank, waves)) * (2.8 / waves)
        steps = [np.arange(size) >= levels.sharp] if levels.sharp else []
        table = np.column_stack([2.4 * rank, 0.7 * _z_scores(levels), curves, *steps])
        kinds = [TREND, TREND] + [WAVE] * len(waves) + [STEP] * len(steps)
    padded = np.zeros((len(levels.rows), len(kinds)))
    padded[:size] = table - read @ table / max(read.sum(), 1)
    if own := levels.with_own_effect:
        # Each indicator is centred among patients with a value, so a missing value has no effect.
        has_value = each_level[[*range(size), *own]].sum(axis=0)
        shares = levels.rows[own] / (has_value @ levels.rows)
        padded = np.hstack([padded, each_level[:, own] - np.outer(has_value, shares)])
        kinds += [APART] * len(own)
    if missing or (
        size == 1 and is_tick_box("".join(levels.categories), read[0], levels.rows.sum())
    ):
        unread = [size + 1] if levels.column.kind == "category" else [size, size + 1]
        unread = [at for at in unread if 0 < levels.rows[at] < levels.rows.sum()]
        shares = levels.rows[unread] / levels.rows.sum()
        padded = np.hstack([padded, each_level[:, unread] - shares])
        kinds += [MISSING] * len(unread)
        # Rare categories get no effect, since no rule can name them.
        padded[size] *= levels.column.kind == "number"
    return Basis(levels, padded, np.array(kinds, int))


def _z_scores(levels: Levels) -> np.ndarray:
    shares = levels.rows[: levels.size] / levels.rows[: levels.size].sum()
    values = np.array(levels.middles, float)
    values /= abs(values).max()
    values -= shares @ values
    return values / (np.sqrt(shares @ values**2) or 1)
