"""One split's work: select features, fit each model, and score it. All learn from `train`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.evaluation.baseline.model import fit_baseline
from ruledx.evaluation.benchmark.models import Learners
from ruledx.evaluation.benchmark.options import BenchmarkOptions
from ruledx.evaluation.benchmark.statistics import measure
from ruledx.evaluation.benchmark.workers import steady
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.selection.apriori import AprioriSelector
from ruledx.evaluation.selection.choose import kept_columns
from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class Trial:
    """What came of one selector on one split."""

    features: list[str]
    rules: RuleSet | None
    scores: dict[str, dict[str, float]]


def run_split(
    train: Cohort, test: Cohort, seed: int, options: BenchmarkOptions, mining: MiningOptions
) -> dict[str, Trial]:
    with steady():
        kept = {method: tuple(_select(train, method, options)) for method in options.select}
        trials = {
            names: _try(train.select(names), test.select(names), seed, options, mining)
            for names in set(kept.values())
        }
    return {method: trials[names] for method, names in kept.items()}


def _select(train: Cohort, method: str, options: BenchmarkOptions) -> list[str]:
    if method == "none":
        return train.schema.names
    if method == "apriori":
        return kept_columns(train, AprioriSelector().set_params(**options.apriori_settings()))
    threshold = options.select_threshold
    return kept_columns(
        train, GainRatioSelector() if threshold is None else GainRatioSelector(threshold)
    )


def _try(
    train: Cohort, test: Cohort, seed: int, options: BenchmarkOptions, mining: MiningOptions
) -> Trial:
    if not train.schema.names:
        return Trial([], None, dict.fromkeys(options.models, guess(train, test)))
    learners, rules, scores = Learners(train, test, mining, seed), None, {}
    for model in options.models:
        if model == "rules":
            rules = mine(train, mining, seed)
            said = Predictions(*rules.decide(test.features))
        elif model == "lightgbm":
            said = fit_baseline(train, mining, seed).predict(test.features)
        else:
            said = learners.predict(model)
        scores[model] = measure(test.outcomes, said)
    return Trial(train.schema.names, rules, scores)


def guess(train: Cohort, test: Cohort) -> dict[str, float]:
    """The scores of a model with no feature to go on, which names the commoner outcome."""
    risk = np.full(len(test), train.outcomes.mean())
    return measure(test.outcomes, Predictions.at_threshold(risk, 0.5))
