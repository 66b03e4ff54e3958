"""Finding the rows that answer some yes-or-no questions alike, so as to do their work once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# So that the kinds found so far and the next answers fit in one 64-bit integer.
_ANSWERS_AT_A_TIME = 32


def alike_rows(answers: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's kind, numbered from 0, and the position of one row of each kind."""
    kind = np.zeros(rows, dtype=np.int64)
    for start in range(0, len(answers), _ANSWERS_AT_A_TIME):
        for answer in answers[start : start + _ANSWERS_AT_A_TIME]:
            kind <<= 1
            kind |= answer
        kind, _ = pd.factorize(kind)
    example = np.empty(kind.max(initial=-1) + 1, dtype=np.intp)
    example[kind] = np.arange(rows)
    return kind, example
