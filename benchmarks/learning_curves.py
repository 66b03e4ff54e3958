"""Test AUC by the number of training patients, beside ridge logistic regression.

    RULEDX_DATA_DIR=... python benchmarks/learning_curves.py [--splits 20]

Each split draws the training patients in the table's class shares, with seeds from 0, and tests on
up to 2,000 of the others. Ridge
regression is scikit-learn's default, on standardised columns with medians for missing values.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from accuracy import distinct_rows, print_table
from accuracy_peers import PEERS
from cohorts import TABLES
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from ruledx import RuleClassifier

SIZES = (50, 100, 200)
MODELS = {"Ridge": PEERS["Logistic"], "ruledx": lambda seed: RuleClassifier(random_state=seed)}


def auc(model, features, truth, size, seed):
    train, test, train_truth, test_truth = train_test_split(
        features, truth, train_size=size, stratify=truth, random_state=seed
    )
    risk = model(seed).fit(train, train_truth).predict_proba(test[:2000])[:, 1]
    return roc_auc_score(test_truth[:2000], risk)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    seeds = range(parser.parse_args().splits)
    warnings.simplefilter("ignore")
    rows = {}
    for name, source in TABLES.items():
        table = distinct_rows(*source)
        rows[name] = {
            f"{size}: {label}": np.mean([auc(model, *table, size, seed) for seed in seeds])
            for size in SIZES
            for label, model in MODELS.items()
        }
    rows["Mean"] = pd.DataFrame(rows).mean(axis=1).to_dict()
    print_table({name: {k: f"{v:.3f}" for k, v in row.items()} for name, row in rows.items()})


if __name__ == "__main__":
    main()
