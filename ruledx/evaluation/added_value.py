"""Does a model's score tell more of the outcome than the rules' risk does?

A conditional permutation test: among patients with nearly the same risk by the rules, are those
whom the model scores higher more often positive? Nested logistic models would say yes to a model
that only bends a miscalibrated risk, or repeats the threshold. docs/statistics.md has the method.
"""

from itertools import combinations
from typing import Literal

import numpy as np

from ruledx.evaluation.metrics import ALPHA
from ruledx.evaluation.predictions import Predictions
from ruledx.files import Record

# A stratum has this many patients. A larger one mixes different risks, and a smaller loses power.
_STRATUM = 8
_DRAWS = 19_999
_NOTHING = 1e-9


class AddedValue(Record):
    answer: Literal["yes", "no sign", "repeats the rules", "too few patients"]
    # This counts the people who have a verdict from the model, each of them once.
    patients: int
    # The test is one-sided. The answer is yes if `p` is at most `alpha`.
    p: float | None = None
    alpha: float


def added_value(
    truth: np.ndarray,
    model: Predictions,
    rules: Predictions,
    groups: np.ndarray,
    comparisons: int = 1,
) -> AddedValue:
    """`comparisons` is how many claims the same output may make."""
    from sklearn.isotonic import IsotonicRegression

    # The rows are shuffled, so that their order decides neither which of a person's rows is used
    # nor which stratum a patient is in.
    random, alpha = np.random.default_rng(0), ALPHA / comparisons
    rows = random.permutation(np.flatnonzero(model.decided & model.asked))
    rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    risk = rules.score.round(9)
    rows = rows[risk[rows].argsort(kind="stable")]
    truth, risk, score = truth[rows], risk[rows], model.score[rows]
    found = AddedValue(answer="too few patients", patients=len(rows), p=None, alpha=alpha)
    if truth.all() or not truth.any():
        return found
    # `own` is the part of the model's score that no increasing function of the risk explains.
    own = score - IsotonicRegression().fit_transform(risk, score)
    if abs(own).max() < _NOTHING:
        return found.adding(answer="repeats the rules")
    by_chance, orders = np.zeros(_DRAWS), 1
    for stratum in np.array_split(np.arange(len(rows)), -(-len(rows) // _STRATUM)):
        sums = [sum(each) for each in combinations(own[stratum].tolist(), truth[stratum].sum())]
        by_chance += random.choice(sums, _DRAWS)
        orders = min(orders * len(sums), _DRAWS)
    if orders * alpha < 1:
        return found
    p = (1 + (by_chance >= own[truth].sum() - _NOTHING).sum()) / (1 + _DRAWS)
    return found.adding(answer="yes" if p <= alpha else "no sign", p=float(p))
