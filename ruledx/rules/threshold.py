"""The risk at which a verdict turns positive."""

from __future__ import annotations

import math

import numpy as np

from ruledx.rules.options import MiningOptions


def operating_point(
    risk: np.ndarray, truth: np.ndarray, base_rate: float, options: MiningOptions
) -> float:
    """The threshold for `risk >= threshold`, from training rows. By default, the base rate."""
    if options.threshold is not None:
        return float(options.threshold)
    if options.min_sensitivity is None:
        return float(base_rate)
    descending = np.sort(risk[truth])[::-1]
    needed = math.ceil(round(options.min_sensitivity * len(descending), 9))
    return float(descending[max(needed, 1) - 1])
