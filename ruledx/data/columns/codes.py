"""Numbers that may be codes for a missing value, such as 999, -9 or 0.

A code is made missing only if it cannot be a reading. A doubtful code is kept as a "pile": a value
that joins no range and may get its own rule. In every function, `levels` is the column's distinct
numbers in order, and `rows` is how many rows have each.
"""

import numpy as np

_REPEATED = {int(digit * length) for digit in "789" for length in range(1, 9)} | {99.9, 999.9}
CODES = frozenset(
    {*_REPEATED, *(-each for each in _REPEATED), *range(-6, 0), 97, 98, 9.99, 99.99}
    | {10**length - less for length in range(3, 9) for less in range(2, 11)}
)
# These common codes are looked for in new patients, even if no training patient has them.
_USUAL = (-9999, -999, -99, -9, -1, 0, 999, 9999, 99999)
# A column with fewer distinct numbers than this is a scale or a count, and not a measurement.
_MEASUREMENT_LEVELS = 10
# A value in fewer rows than this is an outlier, and not a pile.
_PILE_ROWS = 3


def impossible_codes(levels: np.ndarray, rows: np.ndarray) -> list[float]:
    """The codes that cannot be readings in this column, whether or not any row has them.

    Such a code is over twice the size of every reading, or is negative while no reading is.
    """
    by_size = levels[np.argsort(abs(levels))]
    at = end = len(levels)
    while at > 2 and by_size[at - 1] in CODES:
        at -= 1
        if abs(by_size[at]) >= 9 and abs(by_size[at]) > 2 * abs(by_size[at - 1]):
            end = at
    largest = abs(by_size[end - 1])
    found = {*by_size[end:].tolist(), *(x for x in _USUAL if abs(x) > max(2 * largest, 9))}
    is_reading = abs(levels) <= largest
    levels, rows = levels[is_reading], rows[is_reading]
    negative = CODES.intersection(levels[levels < 0].tolist())
    if _far_from_zero(levels, rows):
        found |= {*negative, *(x for x in _USUAL if x < 0 or (x == 0 and 0 not in levels))}
    elif _are_negative_codes(levels):
        found |= {x for x in (*negative, *_USUAL) if x <= -7}
    return sorted(map(float, found))


def piles(levels: np.ndarray, rows: np.ndarray) -> list[float]:
    """The values that may be readings or codes, and that stand apart from the other values."""
    is_measurement = len(levels) >= _MEASUREMENT_LEVELS
    # A -1 just below a short scale is more likely its lowest step.
    apart = (levels < (0 if is_measurement else -1)) & _are_negative_codes(levels)
    # Codes at the top stand apart if the gap below them is twice as wide as any just before it.
    at = len(levels)
    while at > 2 and levels[at - 1] in CODES:
        at -= 1
        apart[at:] |= levels[at] - levels[at - 1] >= 2 * np.diff(levels[:at][-5:]).max()
    if is_measurement:
        # The highest value also stands apart if it is over twice the next, such as an age of 300.
        apart[-1] |= 0 < 2 * levels[-2] < levels[-1]
        # A code inside the range stands apart if it has five times the rows of any nearby value.
        for at in np.flatnonzero((rows >= 5) & (abs(levels) >= 77)).tolist():
            runner_up = np.sort(rows[max(at - 5, 0) : at + 6])[-2]
            apart[at] |= levels[at] in CODES and rows[at] >= 5 * runner_up
    apart &= rows >= _PILE_ROWS
    has_zero = 0 in levels and _far_from_zero(levels[~apart], rows[~apart])
    return sorted(levels[apart].tolist() + [0.0] * has_zero)


def _are_negative_codes(levels: np.ndarray) -> bool:
    """Whether all negative numbers are codes. A real scale below 0 has -2, or other numbers."""
    return levels[-1] > 0 and all(x in CODES and x != -2 for x in levels[levels < 0])


def _far_from_zero(levels: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the readings begin well above 0, as glucose does and a count does not."""
    positive = slice(levels.searchsorted(0, "right"), None)
    numbers = levels[positive].repeat(rows[positive])
    strays, tail = len(numbers) // 500, max(5, len(numbers) // 10)
    below_zero = sum(x not in CODES for x in levels[levels < 0].tolist())
    if len(levels[positive]) < _MEASUREMENT_LEVELS or below_zero > strays:
        return False
    lowest, median = numbers[strays], numbers[len(numbers) // 2]
    if lowest < median / 4 and rows[levels == 0].sum() < 0.05 * rows.sum():
        return False  # If the readings come near to 0, a few zeros are probably real.
    if lowest <= median / 2 and np.mean(numbers == lowest) > 0.03 + 2 / len(numbers):
        return False  # Many rows have the lowest value, so this is a score and not a measurement.
    steps = np.sort(np.diff(levels[positive][: _MEASUREMENT_LEVELS + 1]))
    # There is a gap if, at the density of the lowest readings, several more would be expected
    # between the lowest one and 0.
    is_gap = tail * lowest >= (6 + 10 * strays) * (numbers[strays + tail] - lowest)
    return bool(is_gap and lowest >= 3.5 * steps[len(steps) // 2])
