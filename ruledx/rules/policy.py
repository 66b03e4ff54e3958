"""How a risk becomes a verdict, and how the threshold for that is chosen."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruledx.rules.options import MiningOptions


@dataclass(frozen=True)
class Policy:
    """A patient screens positive if the risk reaches `threshold`."""

    threshold: float
    # True if the user chose no threshold, so that the threshold is the base rate.
    is_default: bool = False

    def is_positive(self, risk: Any) -> Any:
        """For one risk, or for each of an array."""
        return risk >= self.threshold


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
