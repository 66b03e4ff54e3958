"""The paper's constraints on a list, checked for many lists at once."""

from dataclasses import replace

import numpy as np

from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.rule import Constraint, PaperSearch


def terms(
    outcome: np.ndarray, concluded: np.ndarray, support: np.ndarray, confidence: np.ndarray
) -> np.ndarray:
    """What each rule adds to its list's totals. `outcome` is -1 for a rule without one."""
    classes = [concluded & (outcome == side) for side in (0, 1)]
    fitness = (support + confidence) / 2
    return np.array([np.ones(len(outcome)), outcome >= 0, *classes, fitness, support, confidence])


def shortfalls(totals: np.ndarray, options: MiningOptions) -> dict[Constraint, np.ndarray]:
    """By how much each list misses each constraint, or 0. `totals` are sums of `terms`."""
    size, with_outcome, negative, positive, _, support, confidence = totals
    rules = np.maximum(size, 1)
    rarer = np.minimum(negative, positive) / np.maximum(negative + positive, 1)
    above = np.nextafter(options.min_mean, 1)
    missing: dict[Constraint, np.ndarray] = {
        "size": np.maximum(size / options.size("max_rules") - 1, size == 0),
        "outcome share": options.min_outcome_share - with_outcome / rules,
        "class share": options.min_class_share - rarer,
        # Mean fitness lies between these two, so it needs no check of its own.
        "support": above - support / rules,
        "confidence": above - confidence / rules,
    }
    return {name: values.clip(0) for name, values in missing.items()}


def with_means(search: PaperSearch, totals: np.ndarray) -> PaperSearch:
    """The record, with the means of the list that has these totals."""
    fitness, support, confidence = map(float, totals[-3:] / max(totals[0], 1))
    return replace(search, fitness=fitness, support=support, confidence=confidence)
