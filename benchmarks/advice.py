"""What a dictionary's advice adds to test AUC, from 25 to 800 training patients.

    RULEDX_DATA_DIR=... python benchmarks/advice.py [--splits 20]

advice/blind/ is model-labelled: a large language model wrote it from the names of the columns and
their categories, without the data. It may have met these public tables in its training.
advice/smollm3/ has `use`, `order` and `expect` as `ruledx dictionary` drafted them with SmolLM3-3B
(Q4_0, one vote, temperature 0), given the condition's name. Reversed and random advice keep the
blind orders. Splits are as in learning_curves.py. A table is used at the sizes that leave it 50
test patients, so each size is a mean over its own tables.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import distinct_rows, print_table
from cohorts import CARDIO, TABLES
from learning_curves import auc

from ruledx import RuleClassifier

ADVICE = Path(__file__).parent / "advice"
SIZES = (25, 50, 100, 200, 400, 800)


def dictionaries(name):
    """For each kind of advice, a function from a split's seed to the dictionary."""
    file = f"{name.split()[0].strip(',').lower()}.csv"
    blind = pd.read_csv(ADVICE / "blind" / file)

    def random(seed):
        drawn = np.random.default_rng(seed).integers(-3, 4, len(blind))
        return blind.assign(expect=blind["expect"] * 0 + drawn)

    kinds = {
        "None": lambda seed: None,
        "Blind": lambda seed: blind,
        "Reversed": lambda seed: blind.assign(expect=-blind["expect"]),
        "Random": random,
    }
    drafted = ADVICE / "smollm3" / file
    return kinds | ({"SmolLM3-3B": lambda seed: drafted} if drafted.exists() else {})


def mean_auc(dictionary, table, size, seeds):
    def model(seed):
        return RuleClassifier(dictionary=dictionary(seed), random_state=seed)

    return np.mean([auc(model, *table, size, seed) for seed in seeds])


def show(table, corner):
    def text(name, value):
        plain = "" if pd.isna(value) else f"{value:.0f}" if name == "Tables" else f"{value:.3f}"
        return f"{value:+.3f}" if plain and name not in ("None", "Tables") else plain

    rows = table.to_dict("index").items()
    print_table({str(k): {n: text(n, v) for n, v in row.items()} for k, row in rows}, corner)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    seeds = range(parser.parse_args().splits)
    warnings.simplefilter("ignore")
    aucs = {}
    for name, source in {**TABLES, "Cardio": CARDIO}.items():
        table = distinct_rows(*source)
        for size in (size for size in SIZES if size + 50 <= len(table[1])):
            kinds = dictionaries(name).items()
            aucs[size, name] = {kind: mean_auc(each, table, size, seeds) for kind, each in kinds}
    found = pd.DataFrame(aucs).T
    gains = found.sub(found["None"], axis=0).assign(**{"None": found["None"]})
    for rows in (gains.drop(columns="SmolLM3-3B"), gains.dropna()[["None", "Blind", "SmolLM3-3B"]]):
        by_size = rows.groupby(level=0)
        show(by_size.mean().assign(Tables=by_size.size()), "Training patients")
    show(gains.loc[50], "At 50 patients")


if __name__ == "__main__":
    main()
