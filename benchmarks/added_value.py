"""How often the test of added value makes a false claim, and how often it finds a real gain.

    python benchmarks/added_value.py [--seed 1] [--draws 1000]

It takes about four minutes of one core. Each test has half of the 5%, which is the most that it
gets in any output. Beside it is the likelihood-ratio test of nested logistic models.
"""

import argparse

import numpy as np
from claims import print_table, rate
from scipy.special import expit, logit
from scipy.stats import chi2

from ruledx.evaluation.added_value import added_value
from ruledx.evaluation.metrics import ALPHA
from ruledx.evaluation.predictions import Predictions

# Patients, the log-odds of a middling one, and the most rows of one person.
SIZES = {
    "12": (12, -0.5, 1),
    "30": (30, -1, 1),
    "100": (100, -1.5, 1),
    "200, 3% positive": (200, -4.5, 1),
    "1,000": (1000, -1.5, 1),
    "100, up to 8 rows each": (100, -1.5, 8),
}
# The true log-odds, from those of the rules.
TRUTHS = {
    "calibrated": lambda x: x,
    "bent": lambda x: 2.5 * np.sign(x) * abs(x) ** 0.5,
    "not rising": lambda x: 1.5 * np.sin(2 * x),
}
# None of these knows more than the rules' log-odds `x`. `noise` is standard normal.
NO_BETTER = {
    "The threshold": lambda x, noise: 1.0 * (x >= 0),
    "The threshold, with slips": lambda x, noise: 1.0 * (x + noise / 2 >= 0),
    "The risk, with noise": lambda x, noise: expit(x + noise / 2).round(2),
    "Tied votes": lambda x, noise: np.digitize(x + noise, [-1, -0.3, 0.3, 1]) / 4,
    "Rare guesses": lambda x, noise: 1.0 * (noise > 1.5),
}


def sample(rng, size, true_log_odds, model, own_signal=0.0):
    """With `own_signal`, the model's noise is knowledge that the rules lack."""
    patients, middle, most_rows = size
    x, noise = rng.normal(0, 1.5, patients), rng.normal(size=patients)
    x = x.round() if rng.random() < 0.5 else x  # as a card with points gives
    truth = rng.random(patients) < expit(middle + true_log_odds(x) + own_signal * noise)
    groups = np.repeat(np.arange(patients), rng.integers(most_rows, size=patients) + 1)
    score = model(x, noise)[groups]
    by_model = Predictions(score, score > 0.5, score != 0.5)
    by_rules = Predictions.at_threshold(expit(middle + x)[groups], expit(middle))
    return truth[groups], by_model, by_rules, groups


def claims(*drawn):
    return added_value(*drawn, comparisons=2).answer == "yes"


def nested_models_claim(truth, model, rules, groups):
    terms = np.column_stack([np.ones(len(truth)), logit(rules.score), model.score])

    def fit(x):
        weights = np.zeros(x.shape[1])
        for _ in range(12):
            risk = expit(x @ weights)
            hessian = (x.T * risk * (1 - risk)) @ x + 1e-3 * np.eye(len(weights))
            weights += np.linalg.solve(hessian, x.T @ (truth - risk) - 1e-3 * weights)
        return np.logaddexp(0, np.where(truth, -1, 1) * (x @ weights)).sum(), weights[-1]

    (without, _), (with_model, weight) = fit(terms[:, :2]), fit(terms)
    return weight > 0 and chi2.sf(2 * (without - with_model), 1) / 2 <= ALPHA / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()
    rng, draws, table = np.random.default_rng(arguments.seed), range(arguments.draws), {}

    def rates(size, *case):
        drawn = [sample(rng, size, *case) for _ in draws]
        return [[test(*each) for each in drawn] for test in (claims, nested_models_claim)]

    for name, size in SIZES.items():
        cases = [(truth, model) for truth in TRUTHS.values() for model in NO_BETTER.values()]
        false = np.array([rates(size, *case) for case in cases])
        real = rates(size, TRUTHS["calibrated"], NO_BETTER["The risk, with noise"], 0.7)
        table[name] = {
            "False claims": rate(max(false[:, 0], key=np.mean)),
            "By nested models": rate(max(false[:, 1], key=np.mean)),
            "A real gain found": rate(real[0]),
            "Found by nested models": rate(real[1]),
        }
    print_table(f"The worst of {len(cases)} cases, {len(draws):,} draws each", "Patients", table)


if __name__ == "__main__":
    main()
