"""How both miners grow with rows and columns.

    python benchmarks/mining_scale.py

Tables are made up, and every column is continuous, which is the hardest case: no value repeats.
Each line is a fresh process, so its peak memory includes the table and the imports. The default
miner is timed as `RuleClassifier().fit`, and the paper's over 8 restarts. Times are processor
times, and leave out imports.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import pandas as pd

from ruledx import RuleClassifier
from ruledx.errors import RuledxError

SHAPES = [(70_000, 12), (700_000, 12), (7_000, 500), (70_000, 500)]
MINERS = {"targeted": {}, "paper": {"miner": "paper", "restarts": 8, "min_mean": 0.9999}}


def table(rows, columns):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, columns))
    truth = numbers[:, :8] @ np.linspace(1, 0.2, 8) > rng.logistic(size=rows) + 1
    return pd.DataFrame(numbers, copy=False).add_prefix("x"), truth


def measure(settings, rows, columns):
    RuleClassifier().fit(*table(200, 8))
    data = table(rows, columns)
    start = time.process_time()
    with suppress(*[RuledxError] * bool(settings)):  # the paper's miner is set to accept no list
        RuleClassifier(**settings).fit(*data)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    print("| Miner | Rows | Columns | Seconds | Peak GB |\n|---|---|---|---|---|")
    for miner, settings in MINERS.items():
        for rows, columns in SHAPES:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                seconds, peak = fresh.submit(measure, settings, rows, columns).result()
            print(f"| {miner} | {rows:,} | {columns} | {seconds:.2f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
