"""Test AUC, calibration and coverage of the default rule list, beside five peers; and the test AUC
of ten rules with points, beside imodels' FastRiskScoreClassifier(k=10).

    RULEDX_DATA_DIR=... python benchmarks/accuracy.py [--splits 20] [--peers-only]

Every model has one set of defaults and sees the same stratified 80/20 splits, with seeds from 0.
Ids and repeated rows are dropped first, and Pima's zeros are missing values. The peers take about
twenty minutes, so their scores are kept in .cache/ under the table's hash and the split's seed.
"""

import argparse
import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import PEERS
from cohorts import TABLES, cohort_of
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import ruledx

CACHE = Path(__file__).parents[1] / ".cache" / "accuracy-peers.jsonl"


def distinct_rows(file, options):
    cohort = cohort_of(file, options)
    first = ~cohort.features.assign(_truth=cohort.truth).duplicated().to_numpy()
    return cohort.features[first].reset_index(drop=True), cohort.truth[first]


def parts(features, truth, seed):
    return train_test_split(features, truth, test_size=0.2, stratify=truth, random_state=seed)


def peer_auc(peer, features, truth, seed):
    digest = hashlib.sha256((features.to_csv() + str(truth.tolist())).encode()).hexdigest()
    key = f"{peer} {digest[:16]} {seed}"
    CACHE.parent.mkdir(exist_ok=True)
    CACHE.touch()
    known = dict(map(json.loads, CACHE.read_text().splitlines()))
    if key not in known:
        train, test, train_truth, test_truth = parts(features, truth, seed)
        model = PEERS[peer](seed).fit(train, train_truth)
        known[key] = roc_auc_score(test_truth, model.predict_proba(test)[:, 1])
        with CACHE.open("a") as cache:
            print(json.dumps([key, known[key]]), file=cache)
    return known[key]


def our_figures(features, truth, seeds):
    """Mean AUC, and figures pooled over the test patients of all splits."""
    aucs, sizes, pooled = [], [], []
    for seed in seeds:
        train, test, train_truth, test_truth = parts(features, truth, seed)
        rules = ruledx.RuleClassifier(random_state=seed).fit(train, train_truth).rules_
        risk, verdict, decided = rules.decide(test)
        agrees = verdict[:, None] == [rule.outcome for rule in rules]
        supported = decided & (rules.holds(test) & agrees).any(axis=1)
        aucs.append(roc_auc_score(test_truth, risk))
        sizes.append(len(rules))
        pooled.append([test_truth, risk, supported])
    outcomes, risk, supported = np.hstack(pooled)
    recalibration = LogisticRegression(C=1e9).fit(logit(risk)[:, None], outcomes)
    return np.mean(aucs), {
        "Rules": f"{np.mean(sizes):.1f}",
        "Mean risk": f"{risk.mean():.3f}",
        "Share positive": f"{outcomes.mean():.3f}",
        "Calibration slope": f"{recalibration.coef_.item():.2f}",
        "Brier score": f"{np.mean((risk - outcomes) ** 2):.3f}",
        "Supported verdicts": f"{supported.mean():.1%}",
    }


def points_auc(features, truth, seed):
    train, test, train_truth, test_truth = parts(features, truth, seed)
    model = ruledx.RuleClassifier(max_rules=10, points=True, random_state=seed)
    return roc_auc_score(test_truth, model.fit(train, train_truth).predict_proba(test)[:, 1])


def print_table(rows, corner="Table"):
    """`rows` maps each row's name to its cells by column."""
    columns = list(next(iter(rows.values())))
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *cells.values()] for name, cells in rows.items()]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--peers-only", action="store_true", help="only fill the cache")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds, aucs, figures = range(arguments.splits), {}, {}
    for name, source in TABLES.items():
        table = distinct_rows(*source)
        aucs[name] = {p: np.mean([peer_auc(p, *table, seed) for seed in seeds]) for p in PEERS}
        if not arguments.peers_only:
            aucs[name]["ruledx"], figures[name] = our_figures(*table, seeds)
            aucs[name]["ruledx, 10 with points"] = np.mean([points_auc(*table, s) for s in seeds])
    aucs["Mean"] = pd.DataFrame(aucs).mean(axis=1).to_dict()
    print_table({name: {k: f"{v:.4f}" for k, v in row.items()} for name, row in aucs.items()})
    if figures:
        print_table(figures)


if __name__ == "__main__":
    main()
