"""From any rules and training rows to a RuleSet: weights, counts, base rate and threshold."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.coverage import Coverage
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet, logit
from ruledx.rules.storage import checked

_DEFAULTS = MiningOptions()
_NEWTON_STEPS = 25  # enough even where a rule separates the classes of a long table


def fit_weights(
    rules: Iterable[Rule], train: Cohort, options: MiningOptions = _DEFAULTS
) -> RuleSet:
    """Weight any rules by a ridge logistic regression on the training outcomes.

    A rule never changes its outcome: one that the data do not support gets the weight 0.

    Parameters
    ----------
    rules : iterable of Rule
        Their weights and counts are ignored. Their order is kept, and so are their ids if each
        has its own. A RuleSet also keeps its `miner` and `search`.
    train : Cohort
        The training patients, with their outcomes.
    options : MiningOptions, optional
        Only `threshold` and `min_sensitivity` are read.

    Returns
    -------
    RuleSet
        With the weights, counts, base rate and threshold of `train`.

    Examples
    --------
    >>> from ruledx.data.load import load_cohort
    >>> from ruledx.data.options import TableOptions
    >>> from ruledx.rules.rule import Condition
    >>> older = Rule("R1", (Condition("age", low=60),), outcome=True)
    >>> fit_weights([older], load_cohort(None, TableOptions()))["R1"].weight
    0.71
    """
    from ruledx.rules.logistic import RIDGE, fit_logistic  # scipy is slow to import

    unweighted = keep_weights(rules, train)
    signs = np.array([replace(rule, weight=1.0).signed_weight for rule in unweighted])
    voting, weights = np.flatnonzero(signs), np.zeros(len(signs))
    terms = unweighted.holds(train.features).T[voting] * signs[voting, None]
    weights[voting], _ = fit_logistic(
        terms,
        train.outcomes,
        weights[voting],
        offset=logit(unweighted.base_rate),
        ridge=RIDGE,
        floor=0.0,
        steps=_NEWTON_STEPS,
    )
    # Weights are rounded as they are printed, so that the printed list is the model.
    pairs = zip(unweighted, weights.round(2).tolist(), strict=True)
    weighted = tuple(replace(rule, weight=weight, points=None) for rule, weight in pairs)
    return _with_threshold(replace(unweighted, rules=weighted, intercept=None), train, options)


def keep_weights(
    rules: Iterable[Rule], train: Cohort, options: MiningOptions = _DEFAULTS
) -> RuleSet:
    """As `fit_weights`, but the rules keep the weights that they have."""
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


def operating_point(
    risk: np.ndarray, truth: np.ndarray, base_rate: float, options: MiningOptions
) -> float:
    """The threshold for `risk >= threshold`, from training rows. By default, the base rate."""
    if options.threshold is not None:
        return float(options.threshold)
    if options.min_sensitivity is None:
        return float(base_rate)
    descending = np.sort(risk[truth])[::-1]
    needed = math.ceil(round(options.min_sensitivity * len(descending), 9))
    return float(descending[max(needed, 1) - 1])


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
    # A positive patient who is undecided even at the lowest threshold is missed at any.
    risk, _, reachable = replace(rules, threshold=0).decide(train.features)
    point = operating_point(np.where(reachable, risk, 0), train.outcomes, rules.base_rate, options)
    point = point or float(risk.min())
    # A tie is undecided at exactly the base rate. Just below it, a tie is positive.
    tied = point == rules.base_rate
    return replace(rules, threshold=float(np.nextafter(point, 0)) if tied else point)
