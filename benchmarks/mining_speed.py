"""Both miners' speed beside their peers, in one process on one core.

    RULEDX_DATA_DIR=... python benchmarks/mining_speed.py [--full]

Search: rules evaluated per second by the paper's miner and by stock NiaARM with niapy's
differential evolution (population 10, 50 generations, F 0.5, CR 0.9), set-up included.
Fit: seconds for `RuleClassifier().fit` and for three peers, on 80% of each table. Ours includes
reading the DataFrame's columns. FastRiskScoreClassifier(k=20) is given ready numbers. Both are
medians of five fits, which leaves out its compiling. RuleFit and EBM are fitted once. They take
minutes on 70,000 rows, so that table is fitted only with --full.
All times are processor times, and leave out imports.
"""

import argparse
import statistics
import time
import warnings

import niaarm
from accuracy import distinct_rows, parts, print_table
from accuracy_peers import PEERS, dense
from cohorts import CARDIO, TABLES, cohort_of
from imodels import FastRiskScoreClassifier
from niapy.algorithms.basic import DifferentialEvolution
from threadpoolctl import threadpool_limits

from ruledx import RuleClassifier
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.rules.mine import mine
from ruledx.rules.paper.rule import AsPublished

EVALUATIONS_A_RESTART = 10 * 51


def seconds(job, *arguments, **settings):
    start = time.process_time()
    job(*arguments, **settings)
    return time.process_time() - start


def stock_search(cohort, restarts):
    table = cohort.features.assign(outcome=cohort.truth.astype(str))
    whole = [column.name for column in cohort.schema.columns if column.integer]
    data = niaarm.Dataset(table.astype(dict.fromkeys(whole, int)))
    for seed in range(restarts):
        search = DifferentialEvolution(10, 0.5, 0.9, seed=seed)
        niaarm.get_rules(data, search, ("support", "confidence"), max_iters=50)


def our_search(cohort, restarts):
    # No list can meet this mean, so that every restart is run.
    try:
        mine(cohort, AsPublished(miner="paper", restarts=restarts, min_mean=0.9999))
    except RuledxError:
        return
    raise AssertionError("a list was accepted before the last restart")


def search_row(cohort, stock_restarts, our_restarts):
    stock = stock_restarts * EVALUATIONS_A_RESTART / seconds(stock_search, cohort, stock_restarts)
    ours = our_restarts * EVALUATIONS_A_RESTART / seconds(our_search, cohort, our_restarts)
    return {"NiaARM": f"{stock:,.0f}", "ruledx": f"{ours:,.0f}", "Ratio": f"{ours / stock:.0f}x"}


def fit_row(features, truth):
    train, _, train_truth, _ = parts(features, truth, 0)
    numbers = dense().fit_transform(train)
    ours, score = (
        statistics.median(seconds(model.fit, table, train_truth) for _ in range(5))
        for model, table in [(RuleClassifier(), train), (FastRiskScoreClassifier(k=20), numbers)]
    )
    row = {"ruledx": f"{ours:.3f}", "FastRiskScore": f"{score:.3f} ({score / ours:.1f}x)"}
    for peer in ("RuleFit", "EBM"):
        theirs = seconds(PEERS[peer](0).fit, train, train_truth)
        row[peer] = f"{theirs:.1f} ({theirs / ours:.0f}x)"
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also fit the 70,000-row table")
    full = parser.parse_args().full
    warnings.simplefilter("ignore")
    pima, cardio = cohort_of("pima.csv", TableOptions(target="Outcome")), cohort_of(*CARDIO)
    mine(pima)
    searches = {"Pima": search_row(pima, 5, 256), "Cardio, 70,000 rows": search_row(cardio, 2, 128)}
    print_table(searches, "Rules evaluated a second")
    tables = {**TABLES, **({"Cardio, 70,000 rows": CARDIO} if full else {})}
    fits = {name: fit_row(*distinct_rows(*source)) for name, source in tables.items()}
    print_table(fits, "Seconds a fit")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
