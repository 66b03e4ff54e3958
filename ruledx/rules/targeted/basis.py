"""The basis functions of a column's effect, and the evidence that it has one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ruledx.rules.targeted.levels import Levels

# The kinds of term, and the variance that each one's weight is expected to have.
TREND, WAVE, SPECIAL, RULE = range(4)
PRIOR_VARIANCES = np.array([0.2, 0.03, 0.3, 4.0])
_WAVES = np.arange(2, 7)


@dataclass(frozen=True, eq=False)
class Basis:
    """Centred functions of one column: `table` is [levels, functions], with a kind for each."""

    table: np.ndarray
    kinds: np.ndarray

    def p_value(self, codes: np.ndarray, truth: np.ndarray) -> float:
        """A score test of "no effect" against the prior, by Satterthwaite's approximation."""
        rate, levels = truth.mean(), len(self.table)
        rows = np.bincount(codes, minlength=levels)
        table = self.table * np.sqrt(PRIOR_VARIANCES[self.kinds])
        scores = np.bincount(codes, truth - rate, levels) @ table
        covariance = rate * (1 - rate) * (table.T * rows) @ table
        mean, spread = covariance.trace(), (covariance**2).sum()
        if mean < 1e-9:
            return 1.0
        return float(chdtrc(mean**2 / spread, scores @ scores * mean / spread))


def basis_of(levels: Levels, patients: int) -> Basis:
    """Two trends and a few waves for a number; a step for each category, zero and missing value."""
    rows = np.bincount(levels.codes[:patients], minlength=levels.size)
    read = rows[: levels.ordered]
    if levels.ordered < 2:
        table, kinds = np.empty((levels.ordered, 0)), []
    elif levels.categories:
        # Two centred steps are one function, so a flag gets one, with the variance of both.
        table = 1.4 * np.eye(levels.ordered) if levels.ordered > 2 else np.array([[0.0], [2.0]])
        kinds = [TREND] * table.shape[1]
    else:
        rank = (read.cumsum() - read / 2) / read.sum()
        waves = _WAVES[: levels.ordered - 1]
        curves = np.cos(np.pi * np.outer(rank, waves)) * (2.8 / waves)
        table = np.column_stack([2.4 * rank, 0.7 * _z_scores(levels.readings, read), curves])
        kinds = [TREND, TREND] + [WAVE] * len(waves)
    padded = np.zeros((levels.size, len(kinds)))
    padded[: levels.ordered] = table - read @ table / max(read.sum(), 1)
    used = levels.ordered + np.flatnonzero(rows[levels.ordered :])
    special = np.eye(levels.size)[:, used] - rows[used] / patients
    return Basis(np.hstack([padded, special]), np.array(kinds + [SPECIAL] * len(used), int))


def _z_scores(readings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of each level's middle reading, with the outer hundredths pulled in."""
    middles = rows.cumsum() - rows // 2 - 1
    values = readings[middles.clip(len(readings) // 100, len(readings) * 99 // 100)]
    values = values / (abs(values).max() or 1)
    values -= rows @ values / rows.sum()
    return values / (np.sqrt(rows @ values**2 / rows.sum()) or 1)
