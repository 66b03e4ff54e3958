"""How many test patients the paper's miner decides, and how well.

    RULEDX_DATA_DIR=... python benchmarks/paper_miner.py [--splits 10]

Each split is 80/20, and its seed is the search's too. Figures are means over the splits. An
undecided patient has the base rate as risk, and counts as wrong in sensitivity and specificity.
"""

import argparse
import time

import numpy as np
import pandas as pd
from accuracy import print_table
from cohorts import CARDIO, TABLES, cohort_of
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions

KIDNEY = ("kidney_disease.csv", TableOptions(target="classification", positive=("ckd",)))


def trial(cohort, seed):
    train, test = split(cohort, seed=seed)
    start = time.process_time()
    rules = mine(train, MiningOptions(miner="paper"), seed)
    seconds = time.process_time() - start
    risk, verdict, decided = rules.decide(test.features)
    right = decided & (verdict == test.outcomes)
    return {
        "met": not rules.search.missed,
        "rules": len(rules),
        "voters": sum(rule.outcome is not None for rule in rules),
        "decided": decided.mean(),
        "auc": roc_auc_score(test.outcomes, risk),
        "sensitivity": np.mean(right[test.outcomes]),
        "specificity": np.mean(right[~test.outcomes]),
        "seconds": seconds,
    }


def row(cohort, splits):
    trials = pd.DataFrame(trial(cohort, seed) for seed in range(splits))
    mean = trials.mean()
    return {
        "Constraints met": f"{trials.met.sum()} of {splits}",
        "Rules (voting)": f"{mean.rules:.0f} ({mean.voters:.0f})",
        "Decided (least)": f"{mean.decided:.0%} ({trials.decided.min():.0%})",
        "AUC": f"{mean.auc:.2f}",
        "Sensitivity": f"{mean.sensitivity:.2f}",
        "Specificity": f"{mean.specificity:.2f}",
        "Seconds": f"{trials.seconds.median():.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    splits = parser.parse_args().splits
    tables = {**TABLES, "Kidney": KIDNEY, "Cardio, 70,000 rows": CARDIO}
    print_table({name: row(cohort_of(*source), splits) for name, source in tables.items()}, "Table")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
