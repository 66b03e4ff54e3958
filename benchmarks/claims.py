"""How often ruledx makes a false claim, how often its intervals cover, and what it still finds.

    RULEDX_DATA_DIR=... python benchmarks/claims.py [PART ...] [--seed 1] [--share 1.0]

The parts are runs, claims, benchmark, coverage and power. All take about ten minutes of one core;
`--share` scales the number of draws. A rate comes with its Monte Carlo standard error. The methods
were chosen on other seeds. Without RULEDX_DATA_DIR, Pima is left out.
"""

import argparse
import os
import re
import warnings
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtri

import ruledx
from ruledx.data.cohort import Cohort
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.evaluation import statistics
from ruledx.evaluation.flips import measure_flips
from ruledx.evaluation.metrics import METRICS, difference, score
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.recall import Recall, Withheld
from ruledx.jobs.lab.audit import PROBES
from ruledx.jobs.options import RunOptions
from ruledx.jobs.run import Run
from ruledx.jobs.split import repeated_splits
from ruledx.report.summary import sentences
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions

# Positive and negative test patients, and the most rows of a positive one.
SIZES = {
    "2 + 4": (2, 4, 1),
    "2 + 198": (2, 198, 1),
    "10 + 20": (10, 20, 1),
    "10 + 190": (10, 190, 1),
    "50 + 100": (50, 100, 1),
    "200 + 800": (200, 800, 1),
    "20 + 80, repeated": (20, 80, 8),
}
KINDS = ("normal", "wide", "hidden", "votes", "one vote")
AUCS = (0.5, 0.7, 0.85, 0.97)


def patients(positives, negatives, most_rows):
    """Each row's outcome and patient. Only positive patients come back, which is the hard case."""
    rows = np.r_[np.arange(positives) % most_rows + 1, np.ones(negatives, int)]
    groups = np.repeat(np.arange(len(rows)), rows)
    return groups < positives, groups


def scripted(rng, truth, groups, models, likeness=0.8):
    """Predictions for each (kind, AUC before any rounding to votes). A patient's rows are alike."""
    shared, *own = rng.normal(size=(len(models) + 1, groups[-1] + 1))[:, groups]
    found = []
    for (kind, auc), noise in zip(models, own, strict=True):
        z = likeness**0.5 * shared + (1 - likeness) ** 0.5 * noise
        spread = 2 if kind == "wide" else 1
        scores = np.where(truth, z * spread + ndtri(auc) * np.hypot(1, spread), z)
        if kind == "hidden":  # most positives are separated perfectly, and the rest not at all
            missed = rng.random(groups[-1] + 1)[groups] < 2 * (1 - auc)
            scores = z + 20 * (truth & ~missed)
        decided = np.ones(len(truth), bool)
        if kind == "votes":  # of four, so that a tie is undecided
            scores = np.digitize(scores, [0.4, 0.7, 0.9, 1.2]) / 2
            decided = scores != 1
        elif kind in ("one vote", "constant"):
            scores = 2.0 * (scores > 1) * (kind == "one vote")
        found.append(Predictions(scores, scores > 1, decided))
    return found


def rate(events):
    share = np.mean(events)
    return f"{share:.1%} ± {100 * (share * (1 - share) / len(events)) ** 0.5:.1f}"


def print_table(title, corner, rows):
    columns = list(next(iter(rows.values())))
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *cells.values()] for name, cells in rows.items()]
    print(title, "", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def noise_table(rng, rows, positives, columns=6):
    table = pd.DataFrame(rng.normal(50, 10, (rows, columns)).round(1)).add_prefix("x")
    return table.assign(y=(np.arange(rows) < positives).astype(int))


def runs(rng, share):
    def said(rows, positives):
        with TemporaryDirectory() as out:
            job = Run(RunOptions(target="y"), out, None, noise_table(rng, rows, positives), None)
            return " ".join(sentences(ruledx.RunFolder(job.execute())))

    table, draws = {}, int(300 * share)
    for rows, positives in (30, 9), (1000, 10):
        texts = [said(rows, positives) for _ in range(draws)]
        table[f"{rows:,} rows, {positives} positive"] = {
            "Better or worse": rate([bool(re.search("did (better|worse)", t)) for t in texts]),
            "May be luck": rate(["may be luck" in text for text in texts]),
        }
    print_table(f"Whole runs on pure noise, {draws} tables each", "Table", table)


def claimed(truth, groups, pairs, metrics, agents=0):
    """Whether an output claims any difference, if it judges these metrics of each pair.

    Each of the `agents` also has a test of added value, which added_value.py simulates.
    """
    comparisons = sum(map(len, metrics)) + agents
    found = (difference(truth, *pair, groups, comparisons) for pair in pairs)
    return any(
        not each[name].within_noise
        for each, names in zip(found, metrics, strict=True)
        for name in names
    )


def audit_answers(rng, truth, groups, flip_rates):
    """A model that tosses a coin at first, and then flips each verdict with a probe's chance."""

    def toss(chance):
        return (rng.random(groups[-1] + 1) < chance)[groups]

    first = toss(0.5)
    probes = {
        name: Predictions.at_threshold(1.0 * (first ^ toss(flip_rates.get(name, 0.2))), 0.5)
        for name in PROBES
    }
    cohort = Cohort(pd.DataFrame(index=range(len(truth))), truth, None, groups)
    asked, notes = dict.fromkeys(PROBES, np.ones(len(truth), bool)), dict.fromkeys(PROBES, "")
    before = Predictions.at_threshold(1.0 * first, 0.5)
    # Its guesses at a withheld value are as good as chance allows.
    recall = Recall.of(Withheld("x", 0.05), list(rng.random(groups[-1] + 1) < 0.05))
    return measure_flips(cohort, before, probes, asked, notes, recall).answers


def claims(rng, share):
    equally_good = [
        [("normal", 0.5), ("constant", 0.5), ("normal", 0.5), ("one vote", 0.5), ("normal", 0.5)],
        [("normal", 0.85)] * 5,
        [("votes", 0.85)] * 5,
    ]
    table, draws = {}, int(700 * share)
    for size, counts in SIZES.items():
        truth, groups = patients(*counts)

        def outputs(models, truth=truth, groups=groups):
            a, b, c, *_ = found = scripted(rng, truth, groups, models)
            return (
                claimed(truth, groups, [(a, b), (b, c)], [["balanced_accuracy"], ["auc"]], 1),
                claimed(truth, groups, combinations(found, 2), [["balanced_accuracy"]] * 10, 4),
                claimed(truth, groups, [(b, a), (c, a)], [METRICS] * 2)
                if len(set(models)) == 1
                else False,  # these models differ in sensitivity
            )

        made = np.array([[outputs(models) for _ in range(draws)] for models in equally_good])
        worst = [max(each, key=np.mean) for each in made.transpose(2, 0, 1)]
        # Half of the test of citations is passed, which is the hard case.
        answers = [audit_answers(rng, truth, groups, {"cited_removed": 0.9}) for _ in range(draws)]
        worst.append([set(each.values()) != {"no sign"} for each in answers])
        names = ["`run` with an agent", "`prompts compare`, 10 pairs", "`diff`, 3 runs", "`audit`"]
        table[size] = dict(zip(names, map(rate, worst), strict=True))
    print_table(f"Any false claim in an output: the worst case, {draws} draws each", "Test", table)


def benchmark_differences(rng, truth, splits, signals):
    """Each model learns the nearer centre of the two outcomes, from three columns of its own."""
    rows = []
    for model, signal in enumerate(signals):
        values = rng.normal(size=(len(truth), 3)) + signal * truth[:, None]
        for split, tested in enumerate(splits):
            ill, well = (values[~tested & side].mean(axis=0) for side in (truth, ~truth))
            predictions = Predictions.at_threshold((values - (ill + well) / 2) @ (ill - well), 0)
            measured = statistics.measure(truth[tested], predictions.take(tested))
            rows.append({"split": split, "selector": "none", "model": str(model), **measured})
    return statistics.differences(pd.DataFrame(rows), 0.2, truth.sum())


def benchmark_claims(differences):
    judged = differences[differences["metric"].isin(["auc", "balanced_accuracy"])]
    return ((judged["joint_low"] > 0) | (judged["joint_high"] < 0)).any()


def split_masks(rng, rows, positives, **design):
    cohort = load_cohort(noise_table(rng, rows, positives), TableOptions(target="y"))
    splits = repeated_splits(cohort, seed=int(rng.integers(2**31)), **design)
    index = cohort.features.index
    return cohort.outcomes, [index.isin(test.features.index) for _, test, _ in splits]


def benchmark(rng, share):
    designs = {
        "2 models, 10 splits": (2, {"rounds": 10}),
        "2 models, 5 folds 6 times": (2, {"rounds": 6, "fold_count": 5}),
        "6 models, 10 splits": (6, {"rounds": 10}),
    }
    table, draws = {}, int(300 * share)
    for (rows, positives), design in product([(30, 9), (1000, 10), (200, 100)], designs):
        models, settings = designs[design]
        truth, splits = split_masks(rng, rows, positives, **settings)
        found = [benchmark_differences(rng, truth, splits, [0] * models) for _ in range(draws)]
        # The first pair's AUC alone, so that the draws are independent.
        covers = [not (each["low"][0] > 0 or each["high"][0] < 0) for each in found]
        table[f"{rows:,} rows, {positives} positive; {design}"] = {
            "Any false claim": rate([benchmark_claims(each) for each in found]),
            "Coverage of one AUC difference": rate(covers),
        }
    print_table(f"`benchmark` on pure noise, {draws} tables each", "Table", table)


def covered(rng, counts, models, draws):
    """For each metric and each difference, whether each draw's interval holds the true value."""
    positives, negatives, most_rows = counts
    many = 200_000 // (positives + negatives)
    truth, groups = patients(positives, negatives, most_rows)
    everyone = np.tile(truth, many)
    one, other = (
        score(everyone, each) for each in scripted(rng, everyone, np.arange(len(everyone)), models)
    )
    rows = []
    for _ in range(draws):
        pair = scripted(rng, truth, groups, models)
        alone, paired = score(truth, pair[0], groups).intervals, difference(truth, *pair, groups)
        ends = [(alone[name], one[name]) for name in METRICS]
        ends += [(paired[name].interval, one[name] - other[name]) for name in METRICS]
        rows.append([low <= true <= high for (low, high), true in ends])
    return np.array(rows).T


def coverage(rng, share):
    parts = {"AUC": [0], "Other metrics": range(1, 7), "AUC difference": [7]}
    parts["Other differences"] = range(8, 14)
    table, draws = {}, int(1000 * share)
    for size, counts in SIZES.items():
        cases = [[(kind, auc), (kind, max(auc - 0.05, 0.5))] for kind, auc in product(KINDS, AUCS)]
        cases.append([("constant", 0.5), ("normal", 0.7)])
        found = [covered(rng, counts, models, draws) for models in cases]
        table[size] = {
            name: rate(min((case[row] for case in found for row in rows), key=np.mean))
            for name, rows in parts.items()
        }
    print_table(f"Coverage: the lowest of {len(cases)} cases, {draws} draws each", "Test", table)


def real_power(source, options, seed):
    """The default list against a list of five rules, on 20 test splits."""
    rows = []
    for train, test, each in repeated_splits(load_cohort(source, options), 20, seed):
        lists = (
            mine(train, mining, each) for mining in (MiningOptions(), MiningOptions(max_rules=5))
        )
        pair = [Predictions.from_rules(rules, test.features) for rules in lists]
        truth, groups = test.outcomes, test.groups
        alone, paired = score(truth, pair[0], groups).intervals, difference(truth, *pair, groups)
        rows.append(
            {
                "AUC gain": paired["auc"].difference,
                "Width: AUC": np.ptp(alone["auc"]),
                "Width: sensitivity": np.ptp(alone["sensitivity"]),
                "Width: AUC gain": np.ptp(paired["auc"].interval),
                "Width: balanced accuracy gain": np.ptp(paired["balanced_accuracy"].interval),
                "Found as in `run`": claimed(truth, groups, [pair], [["auc"]]),
                "Found by `diff`": claimed(truth, groups, [pair], [METRICS]),
            }
        )
    means = pd.DataFrame(rows).mean()
    return {name: format(mean, ".0%" if "Found" in name else ".3f") for name, mean in means.items()}


def power(rng, share):
    tables = {"Demo": (None, TableOptions())}
    if folder := os.environ.get("RULEDX_DATA_DIR"):
        tables["Pima"] = Path(folder, "pima.csv"), TableOptions(target="Outcome")
    seed = int(rng.integers(2**31))
    rows = {name: real_power(*table, seed) for name, table in tables.items()}
    print_table("The default list against five rules, over 20 splits", "Table", rows)

    draws, sample, small = range(int(400 * share)), patients(50, 100, 1), patients(20, 40, 1)
    one_is_worse = [("one vote", 0.9)] * 4 + [("one vote", 0.8)]
    pairs = (combinations(scripted(rng, *sample, one_is_worse), 2) for _ in draws)
    answers = (audit_answers(rng, *small, {"masked": 0.5}) for _ in draws)
    truth, splits = split_masks(rng, 768, 268, rounds=10)
    found = {
        "`prompts compare`, 150 patients: one of five rows has 0.71 balanced accuracy, not 0.82": [
            claimed(*sample, each, [["balanced_accuracy"]] * 10, 4) for each in pairs
        ],
        "`audit`, 60 patients: hiding the names flips 50%, and asking again 20%": [
            each["leans_on_names"] == "yes" for each in answers
        ],
        "`benchmark`, 768 rows: two models with AUC 0.84 and 0.73": [
            benchmark_claims(benchmark_differences(rng, truth, splits, [0.8, 0.5])) for _ in draws
        ],
    }
    rows = {name: {"Found": rate(each)} for name, each in found.items()}
    print_table("Scripted differences", "Difference", rows)


def main():
    parts = {part.__name__: part for part in (runs, claims, benchmark, coverage, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--share", type=float, default=1.0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name](np.random.default_rng([arguments.seed, *name.encode()]), arguments.share)


if __name__ == "__main__":
    main()
