"""Coverage of the intervals of NPV, likelihood ratios, and the calibration intercept and slope.

    python benchmarks/predictive.py [--seed 1] [--draws 2000]

Patients are drawn at random from a large population, whose own figures are the true values. A
sample without an interval is not counted, nor a case where most samples have none.
"""

import argparse
import warnings

import numpy as np
from claims import print_table, rate
from scipy.special import expit

from ruledx.evaluation.calibration import fit
from ruledx.evaluation.metrics import score
from ruledx.evaluation.predictions import Predictions

# Patients, the share who are positive, and the most rows of a positive one.
SIZES = {
    "30, 33% positive": (30, 1 / 3, 1),
    "60, 50% positive": (60, 0.5, 1),
    "150, 33% positive": (150, 1 / 3, 1),
    "500, 5% positive": (500, 0.05, 1),
    "1,000, 20% positive": (1000, 0.2, 1),
    "150, 20% positive, repeated": (150, 0.2, 8),
}
# The spread of the true log-odds, and the risk that a model gives for them.
MODELS = {
    "calibrated": (1.5, expit),
    "weak": (0.5, expit),
    "strong": (3, expit),
    "overconfident": (1.5, lambda z: expit(2.5 * z + 1)),
    "timid": (2, lambda z: expit(z / 3 - 1)),
    "bent": (1.5, lambda z: expit(np.where(z > z.mean(), 2 * z - z.mean(), z))),
    "three risks": (1.5, lambda z: np.array([0.1, 0.5, 0.9])[np.digitize(z - z.mean(), [0, 1.5])]),
    "tenths, from 1% to 99%": (1.5, lambda z: expit(z).round(1).clip(0.01, 0.99)),
    "tenths, with 0 and 1": (1.5, lambda z: expit(z).round(1)),
}
POPULATION = 200_000


def measured(truth, risk, threshold, groups=None):
    """Each figure's value and interval."""
    scored = score(truth, Predictions.at_threshold(risk, threshold), groups)
    fitted = fit(truth, risk, groups)
    return {
        "NPV": (scored.npv, scored.intervals["npv"]),
        "LR+": (scored.lr_positive, scored.intervals["lr_positive"]),
        "LR-": (scored.lr_negative, scored.intervals["lr_negative"]),
        "Intercept": (fitted.intercept, fitted.intercept_interval),
        "Slope": (fitted.slope, fitted.slope_interval),
    }


def covered(rng, size, model, draws):
    (patients, prevalence, most_rows), (spread, risk_of) = size, model
    z = rng.normal(0, spread, POPULATION)
    noisy = z + rng.logistic(size=POPULATION)
    cut = np.quantile(noisy, 1 - prevalence)
    truth, risk = noisy > cut, risk_of(z - cut)
    threshold = risk.mean()
    copies = np.where(truth, rng.integers(1, most_rows + 1, POPULATION), 1)
    true = measured(truth.repeat(copies), risk.repeat(copies), threshold)
    found = {name: [] for name in true}
    for _ in range(draws):
        drawn = rng.integers(POPULATION, size=patients)
        rows = drawn.repeat(copies[drawn])
        for name, (_, ends) in measured(truth[rows], risk[rows], threshold, rows).items():
            if ends:
                found[name].append(ends[0] <= true[name][0] <= ends[1])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=2000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, draws, table = np.random.default_rng(arguments.seed), arguments.draws, {}
    for name, size in SIZES.items():
        cases, table[name] = [covered(rng, size, each, draws) for each in MODELS.values()], {}
        for figure in cases[0]:
            given = [case[figure] for case in cases if len(case[figure]) > draws / 2]
            table[name][figure] = rate(min(given, key=np.mean)) if given else "no interval"
    print_table(f"Coverage: the lowest of {len(MODELS)} cases, {draws} draws each", "Test", table)


if __name__ == "__main__":
    main()
