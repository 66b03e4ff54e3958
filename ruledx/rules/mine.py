"""From training rows to a rule list."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.rules.counts import Counts
from ruledx.rules.coverage import Coverage
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet, Search, expit, logit
from ruledx.rules.threshold import operating_point


def mine(train: Cohort, options: MiningOptions = MiningOptions(), seed: int = 0) -> RuleSet:  # noqa: B008
    """Boost single conditions."""
    start, truth = time.perf_counter(), np.asarray(train.truth)
    conditions = []
    for column in train.schema.columns:
        conditions += [Condition.among(column, [name]) for name in column.categories]
        skips = column.zero == "suspect"
        for cut in sorted({float(f"{cut:.3g}") for cut in column.percentiles[10:91:10]}):
            conditions.append(Condition(column.name, low=cut, skips_zero=skips))
            conditions.append(Condition(column.name, 0.0 if skips else None, cut, skips_zero=skips))
    coverage, base_rate = Coverage(train.features), float(truth.mean())
    masks = np.array([coverage.meets(condition) for condition in conditions], np.float32)
    weights = np.zeros(len(masks))
    for _ in range(options.max_rules or 20):
        risk = expit(logit(base_rate) + weights @ masks)
        slope, curve = masks @ (truth - risk), masks @ (risk * (1 - risk)) + 5
        best = np.argmax(slope**2 / curve)
        weights[best] += 0.7 * slope[best] / curve[best]
    rules = []
    for at in np.argsort(-abs(weights))[: np.count_nonzero(weights.round(2))]:
        weight = round(float(weights[at]), 2)
        rule = Rule(
            f"R{len(rules) + 1}", (conditions[at],), weight > 0, abs(weight), Counts(0, 0, 0, 0)
        )
        rules.append(replace(rule, counts=coverage.counts(rule, truth, train.schema.outcome)))
    search = Search(20 * len(masks), time.perf_counter() - start)
    found = RuleSet(tuple(rules), train.schema, base_rate, base_rate, "targeted", search)
    return replace(
        found, threshold=operating_point(found.risk(train.features), truth, base_rate, options)
    )
