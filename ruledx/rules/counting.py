"""From weighted rules and training rows to a RuleSet: its counts, base rate and threshold."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.coverage import Coverage
from ruledx.rules.options import MiningOptions
from ruledx.rules.policy import operating_point
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.storage import checked

_DEFAULTS = MiningOptions()


def counted_on(rules: Iterable[Rule], train: Cohort, options: MiningOptions = _DEFAULTS) -> RuleSet:
    """The rules with the counts, base rate and threshold of `train`.

    Ids are kept if all are distinct. A RuleSet also keeps its miner, search and intercept.
    """
    rate, listed = base_rate_of(train), list(rules)
    if len({rule.id for rule in listed} - {""}) < len(listed):
        listed = [replace(rule, id=f"R{number}") for number, rule in enumerate(listed, 1)]
    coverage = Coverage(train.features)
    counted = tuple(_counted(rule, train, coverage) for rule in listed)
    rule_set = RuleSet(counted, train.schema, rate, rate)
    if isinstance(rules, RuleSet):
        rule_set = replace(
            rule_set, miner=rules.miner, search=rules.search, intercept=rules.intercept
        )
    return _with_threshold(rule_set, train, options)


def base_rate_of(train: Cohort) -> float:
    """The share of positive patients. Rows of one class alone are refused."""
    if train.outcomes.all() or not train.outcomes.any():
        name = train.schema.outcome.name
        raise RuledxError(f"The training rows have only one class of {name!r}. Rules need both.")
    return float(train.outcomes.mean())


def _counted(rule: Rule, train: Cohort, coverage: Coverage) -> Rule:
    try:
        conditions = tuple(checked(each, train.schema, rule.id) for each in rule.conditions)
    except ValueError as error:
        raise RuledxError(f"{error}. Correct the rule, or leave it out.") from error
    counts = coverage.counts(rule, train.outcomes, train.schema.outcome)
    return replace(rule, conditions=conditions, counts=counts)


def _with_threshold(rules: RuleSet, train: Cohort, options: MiningOptions) -> RuleSet:
    if options.min_sensitivity is None:
        return replace(rules, threshold=options.threshold or rules.base_rate)
    assessment = rules.assess(train.features)
    # A positive patient who has no usable value is missed at any threshold.
    risk = np.where(assessment.decided, assessment.risk, 0)
    point = operating_point(risk, train.outcomes, rules.base_rate, options)
    return replace(rules, threshold=point or float(assessment.risk.min()))
