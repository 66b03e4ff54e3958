"""Numbers that stand for a missing value, such as 999, 97 or -9.

A code is a number of a telling shape that the column's readings would hardly reach.
"""

import math

import numpy as np

_SHAPES = {
    *(int(digit * length) for digit in "789" for length in range(1, 9)),
    *(10**length - less for length in range(2, 9) for less in (2, 3, 4, 5)),
    *range(990, 995),
    *(round(10**length - less, 2) for length in range(1, 5) for less in (0.1, 0.01)),
    *(77.7, 88.8, 777.7, 888.8, 555, 666, 6666),
}
_CODES = np.array(sorted({*_SHAPES, *(-each for each in _SHAPES), *range(-6, 0)}), float)
# The log of a chance that is too small for readings.
_UNLIKELY = -12
_TAIL = 10


def missing_codes(ordered: np.ndarray, *, zero: bool = False) -> list[float]:
    """The codes among these sorted numbers. With `zero`, 0 may be one too."""
    ordered = ordered[: ordered.searchsorted(np.nan)]
    shapes = np.sort(np.append(_CODES, 0.0)) if zero else _CODES
    if _ends_with_a_far_pile(ordered):
        shapes = np.union1d(shapes, ordered[-1:])
    rows = ordered.searchsorted(shapes, "right") - ordered.searchsorted(shapes)
    if not rows.any():
        return []
    piles = dict(zip(shapes[rows > 0].tolist(), rows[rows > 0].tolist(), strict=True))
    codes = [code for code, size in piles.items() if size >= _TAIL and _is_spike(code, ordered)]
    if codes:
        ordered = ordered[~np.isin(ordered, codes)]
    if len(ordered) and ordered[-1] in piles:
        above = _apart(ordered, {code: size for code, size in piles.items() if code > 0})
        codes += above
        ordered = ordered[: ordered.searchsorted(min(above, default=np.inf))]
    if len(ordered) and ordered[0] in piles:
        below = {-code: size for code, size in piles.items() if code <= 0}
        codes += (-code + 0.0 for code in _apart(-ordered[::-1], below))
        # A scale that goes below 0 has -2 as well, or ends at 1.
        negative = sum(size for code, size in piles.items() if code < 0)
        alone = -2 not in piles and negative == ordered.searchsorted(0) >= _TAIL
        codes += [code for code in piles if code < 0 and alone and ordered[-1] >= 4]
    return sorted(set(codes))


def _ends_with_a_far_pile(ordered: np.ndarray) -> bool:
    """Whether many rows have one round number far above all others, such as an age of 300."""
    if len(ordered) < 2 * _TAIL or ordered[-_TAIL] != ordered[-1] or ordered[-1] % 100:
        return False
    readings = ordered[: ordered.searchsorted(ordered[-1])]
    levels = _last_levels(readings)
    return len(levels) == _TAIL and bool(ordered[-1] - levels[-1] > levels[-1] - readings[0])


def _is_spike(code: float, ordered: np.ndarray) -> bool:
    """Whether a value among the readings has ten times the rows of any value near it."""
    if abs(code) < 99:
        return False
    first, last = ordered.searchsorted(code), ordered.searchsorted(code, "right")
    size = last - first
    near = np.append(ordered[max(first - size, 0) : first], ordered[last : last + size])
    rows = np.unique(near, return_counts=True)[1]
    return len(rows) >= _TAIL and size >= 10 * rows.max()


def _apart(ordered: np.ndarray, piles: dict[float, int]) -> list[float]:
    """Those of the piles at the top of these sorted numbers that lie apart from the rest."""
    top: list[float] = []
    end = len(ordered)
    while end and ordered[end - 1] in piles:
        top.insert(0, float(ordered[end - 1]))
        end = int(ordered.searchsorted(top[0]))
    for at, lowest in enumerate(top):
        # Codes of one length, as 97, 98 and 99 are, support each other.
        rows = sum(piles[code] for code in top[at:] if code < 1.5 * lowest or code == lowest)
        if _log_chance(ordered[: ordered.searchsorted(lowest)], lowest, rows, 9 in top) < _UNLIKELY:
            return top[at:]
    return []


def _log_chance(readings: np.ndarray, code: float, rows: int, has_nine: bool) -> float:
    """Of so many readings at the code, if the tail of these sorted readings went on as it ends."""
    levels = _last_levels(readings)
    if len(levels) < 2:
        return 0
    step, gap = float(np.median(np.diff(levels))), code - readings[-1]
    # A 7, 8 or 9 is a code only above a short scale of answers, not above doses or Apgar scores.
    is_scale = step == 1 and levels[-1] - levels[0] < len(levels) and levels[0] <= 1
    last = len(readings) - readings.searchsorted(readings[-1])
    thins_out = levels[0] == 0 and last < len(readings) / 20  # as a count of births does
    among_few = rows < len(readings) and (gap >= 4 or (has_nine and not thins_out))
    if readings[-1] > 0 and code < 9.5 and not (is_scale and (gap >= 5 or among_few)):
        return 0
    tail = readings[-_TAIL:]
    scale = max(tail.mean() - tail[0], step / math.log1p(last))
    if readings[-1] > 0:  # a few very old patients are no code
        scale = max(scale, (readings[len(readings) * 9 // 10] - readings[len(readings) // 10]) / 10)
    if gap < max(2 * step, scale):
        return 0
    return -rows * gap / scale + (rows - 1) * math.log(min(step / scale, 1))


def _last_levels(readings: np.ndarray) -> list[float]:
    levels: list[float] = []
    end = len(readings)
    while end and len(levels) < _TAIL:
        levels.insert(0, readings[end - 1])
        end = int(readings.searchsorted(levels[0]))
    return levels
