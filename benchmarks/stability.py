"""How believable the default list is: stable cut-offs, one reason a column, and honesty on noise.

    RULEDX_DATA_DIR=... python benchmarks/stability.py

Shared cut-offs are Dice's coefficient on the sets of (column, number), over all pairs of ten lists:
ten seeds on one 80% split, or ten splits. Pairs in which neither list has a cut-off are left out.
"Twice" is the share of test patients who have one column in two rules, over the ten splits.
The noise tables have normal columns, a category of four and a rare flag, and a random outcome.
"""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from accuracy import distinct_rows, parts, print_table
from cohorts import CARDIO, TABLES

from ruledx import RuleClassifier

LISTS, NOISE_TABLES = 10, 200
# Rows, columns of numbers, and the share of positive patients.
NOISE = [
    (30, 5, 0.5),
    (50, 10, 0.3),
    (200, 12, 0.3),
    (2000, 8, 0.3),
    (1000, 10, 0.01),
    (400, 200, 0.3),
]


def cut_offs(rules):
    conditions = [each for rule in rules for each in rule.conditions]
    lows = {
        (each.column, each.low) for each in conditions if not (each.skips_zero and each.low == 0)
    }
    highs = {(each.column, each.high) for each in conditions}
    return {(column, bound) for column, bound in lows | highs if bound is not None}


def shared(lists):
    pairs = combinations(map(cut_offs, lists), 2)
    return np.mean([2 * len(a & b) / (len(a) + len(b)) for a, b in pairs if a or b])


def twice(rules, features):
    uses = [[name in rule.columns for name in rules.schema.names] for rule in rules]
    return ((rules.holds(features).astype(int) @ uses) > 1).any(axis=1).mean()


def real_row(features, truth):
    splits = [parts(features, truth, seed) for seed in range(LISTS)]
    lists = [RuleClassifier().fit(train, labels).rules_ for train, _, labels, _ in splits]
    train, _, labels, _ = splits[0]
    seeded = [RuleClassifier(random_state=seed).fit(train, labels).rules_ for seed in range(LISTS)]
    return {
        "Shared by seeds": shared(seeded),
        "Shared by splits": shared(lists),
        "Twice": np.mean(
            [twice(rules, each[1]) for rules, each in zip(lists, splits, strict=True)]
        ),
    }


def noise_row(rows, columns, rate):
    rng, said = np.random.default_rng(rows), []
    for _ in range(NOISE_TABLES):
        table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
        table = table.assign(group=rng.choice(list("abcd"), rows), flag=rng.random(rows) < 0.1)
        said.append(RuleClassifier().fit(table, np.arange(rows) < rate * rows).rules_.search.caveat)
    return {"Called chance": f"{np.mean([bool(each) for each in said]):.1%}"}


def main():
    warnings.simplefilter("ignore")
    tables = {**TABLES, "Cardio, 70,000 rows": CARDIO}
    rows = {name: real_row(*distinct_rows(*source)) for name, source in tables.items()}
    rows["Mean"] = pd.DataFrame(rows).mean(axis=1).to_dict()
    print_table({name: {k: f"{v:.3f}" for k, v in row.items()} for name, row in rows.items()})
    names = (f"{rows:,} rows, {columns + 2} columns, {rate:.0%}" for rows, columns, rate in NOISE)
    print_table(dict(zip(names, (noise_row(*each) for each in NOISE), strict=True)), "Noise")


if __name__ == "__main__":
    main()
