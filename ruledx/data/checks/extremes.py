"""Readings too far from the rest to be believed."""

from __future__ import annotations

import numpy as np


def implausible(readings: np.ndarray) -> np.ndarray:
    """Those of these sorted readings that look like slips or codes.

    Laboratory values have long tails, so distance is measured in ratios, not in differences.
    """
    negative, positive = readings[readings < 0], readings[readings > 0]
    if len(positive) < 20 or len(np.unique(positive[:: len(positive) // 1000 + 1])) < 5:
        return readings[:0]
    low, high = positive[len(positive) // 20], positive[-1 - len(positive) // 20]
    margin = max((high / low) ** 2, 3)
    above = positive > min(high * margin, _before_a_leap(positive))
    # Of a signed quantity, small and negative values are as good as any.
    one_sided = high < 10 * low and len(negative) < len(positive) / 20
    below = positive < low / margin if one_sided else np.zeros(len(positive), dtype=bool)
    is_code = (
        len(negative) > 0 and negative[0] == negative[-1] and (one_sided or _is_nines(-negative[0]))
    )
    odd_sign = negative if is_code or (one_sided and high < 4 * low) else negative[:0]
    return np.concatenate([odd_sign, positive[below | above]])


def _before_a_leap(positive: np.ndarray) -> float:
    """The last reading before a leap to a code such as 999, or to five times as much."""
    upper = positive[len(positive) // 2 :]
    leaps = upper[1:] > 5 * upper[:-1]
    leaps[: -max(len(positive) // 20, 1)] = False  # so many readings are no slips
    if _is_nines(upper[-1]):
        leaps |= (upper[1:] == upper[-1]) & (upper[1:] > 2 * upper[:-1])
    return float(upper[leaps.argmax()]) if leaps.any() else np.inf


def _is_nines(number: float) -> bool:
    return number in (9, 99, 999, 9999, 99999, 99.9, 999.9)
