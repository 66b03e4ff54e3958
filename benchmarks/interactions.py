"""What the search for interactions adds, by leaving out each of its two parts.

    RULEDX_DATA_DIR=... python benchmarks/interactions.py [--tables 20]

Each made-up table has 12 normal columns, 2,000 training and 3,000 test patients. A planted
combination of random columns moves the log-odds from -1.7 to 1.7. A cell has the mean test AUC, and
how many lists have a rule on just those columns. The last row is the mean AUC on the real tables.
"""

import argparse
import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import distinct_rows, parts, print_table
from cohorts import TABLES
from sklearn.metrics import roc_auc_score

from ruledx import RuleClassifier
from ruledx.rules.targeted import miner, search

TRAINING, TEST, COLUMNS = 2000, 3000, 12
# The number of columns, who has the higher risk, and whether two other columns add their effects.
PLANTED = {
    "XOR": (2, lambda a, b, _: (a >= 100) ^ (b >= 100), False),
    "XOR, off centre": (2, lambda a, b, _: (a >= 110) ^ (b >= 90), False),
    "Three-way XOR": (3, lambda a, b, c: (a >= 100) ^ (b >= 100) ^ (c >= 100), False),
    "Three-way XOR, off centre": (3, lambda a, b, c: (a >= 110) ^ (b >= 95) ^ (c >= 100), False),
    "All of three": (3, lambda a, b, c: (a >= 100) & (b >= 100) & (c < 100), False),
    "All of three, off centre, among other effects": (
        3,
        lambda a, b, c: (a >= 110) & (b >= 90) & (c < 105),
        True,
    ),
    "A rare pair, among other effects": (2, lambda a, b, _: (a >= 115) & (b < 90), True),
}


def random_seeds(problem):
    return np.random.default_rng(problem.evaluations).random((search._ISLANDS, problem.most, 3))


SEARCHES = {
    "No search": lambda: patch.object(miner, "find_interactions", lambda *_: []),
    "Screen alone": lambda: patch.object(search, "solve", lambda *_, **__: None),
    "Evolution alone": lambda: patch.object(search, "screened_seeds", random_seeds),
    "Both": nullcontext,
}


def planted(size, holds, others, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(100, 15, (TRAINING + TEST, COLUMNS)).round(1)).add_prefix("x")
    names = rng.permutation(table.columns)
    a, b, c, d, e = (table[name].to_numpy() for name in names[:5])
    log_odds = np.where(holds(a, b, c), 1.7, -1.7) + others * ((d - 100) + 0.7 * (e - 100)) / 15
    truth = rng.logistic(size=len(table)) < log_odds
    rules = RuleClassifier(random_state=seed).fit(table[:TRAINING], truth[:TRAINING]).rules_
    found = any(set(rule.columns) == set(names[:size]) for rule in rules)
    return roc_auc_score(truth[TRAINING:], rules.risk(table[TRAINING:])), found


def real(table, seed):
    train, test, train_truth, test_truth = parts(*table, seed)
    model = RuleClassifier(random_state=seed).fit(train, train_truth)
    return roc_auc_score(test_truth, model.predict_proba(test)[:, 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    seeds = range(1000, 1000 + parser.parse_args().tables)
    warnings.simplefilter("ignore")
    tables = [distinct_rows(*source) for source in TABLES.values()]
    rows = {name: {} for name in (*PLANTED, "Real tables")}
    for label, variant in SEARCHES.items():
        with variant():
            for name, pattern in PLANTED.items():
                auc, found = np.transpose([planted(*pattern, seed) for seed in seeds])
                rows[name][label] = f"{auc.mean():.3f} ({found.sum():.0f})"
            aucs = [real(table, seed) for table in tables for seed in range(len(seeds))]
            rows["Real tables"][label] = f"{np.mean(aucs):.4f}"
    print_table(rows, "Planted")


if __name__ == "__main__":
    main()
