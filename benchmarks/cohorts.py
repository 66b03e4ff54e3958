"""Tables of any size, for timing: python benchmarks/cohorts.py ROWS FILE"""

import sys

import numpy as np
import pandas as pd

from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions


def resampled_demo(rows: int, seed: int = 0) -> pd.DataFrame:
    """Demo patients drawn with replacement, their measurements jittered so that none is a copy."""
    demo, rng = load_cohort(None, TableOptions()), np.random.default_rng(seed)
    drawn = rng.integers(len(demo), size=rows)
    table = demo.features.iloc[drawn].reset_index(drop=True)
    for name in table.select_dtypes("number"):
        table[name] = (table[name] * rng.normal(1, 0.03, rows)).round(1)
    return table.assign(diabetes=np.where(demo.outcomes[drawn], "yes", "no"))


if __name__ == "__main__":
    resampled_demo(int(sys.argv[1])).to_csv(sys.argv[2], index=False)
