"""One list from many restarts: rules that vote well, and others to meet the constraints."""

from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.rules.coverage import Coverage
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.constraints import shortfalls, terms
from ruledx.rules.paper.rule import MANY_UNDECIDED
from ruledx.rules.rule import Rule

# Voting rules are added in pairs, one for each outcome, up to this many pairs.
_MOST_PAIRS = 20
# Votes are compared on a sample of this many patients from each class, to save time.
_PATIENTS_A_CLASS = 2_500
# These define the loss by which voters are chosen. A tie costs extra, since it gives no verdict.
_LOG_ODDS_A_VOTE, _COST_OF_A_TIE = 0.25, 0.03
# A voter's Youden's index must exceed this share of the best rule's, so that weak rules don't vote.
_LEAST_OF_BEST = 0.2


def assemble(
    found: list[Rule], train: Cohort, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], np.ndarray]:
    """The list and its totals. Voters are the rules that conclude an outcome.

    The list has as many voters as the constraints allow, and as few other rules as they need. If no
    list both meets the constraints and decides most patients, all voters are kept, with the other
    rules that bring the list nearest to the constraints.
    """
    most = options.size("max_rules")
    voters = _voters([rule for rule in found if rule.outcome is not None], train, rng)[:most]
    distinct = {
        (frozenset(rule.conditions), frozenset(rule.conclusions(None))): rule
        for rule in found
        if rule.outcome is None
    }
    coverage, outcome = Coverage(train.features), train.schema.outcome
    counted = [
        replace(rule, counts=coverage.counts(rule, train.outcomes, outcome))
        for rule in (*voters, *distinct.values())
    ]
    others = sorted(counted[len(voters) :], key=lambda rule: -rule.counts.support)[:most]
    # Work out the totals of every list made of the first few voters and the first few others.
    totals = _totals(counted[: len(voters)])[:, :, None] + _totals(others)[:, None]
    missing = shortfalls(totals, options)
    distance = np.sum([each + (each > 0) for each in missing.values()], axis=0)
    distance[missing["size"] > 0] = np.inf
    votes = np.zeros(len(train), int)
    voting = len(voters)
    for number, rule in enumerate(voters, 1):
        votes += coverage.holds(rule) * (1 if rule.outcome else -1)
        if number % 2 == 0 and np.mean(votes == 0) <= MANY_UNDECIDED and not distance[number].all():
            voting = number
    added = distance[voting].argmin()
    return voters[:voting] + others[:added], totals[:, voting, added]


def _totals(rules: list[Rule]) -> np.ndarray:
    """The running totals of `terms`, for the first 0, 1, 2... rules."""
    outcomes = np.array([-1 if rule.outcome is None else rule.outcome for rule in rules])
    measures = np.reshape([(r.counts.support, r.counts.confidence) for r in rules], (-1, 2)).T
    return np.pad(terms(outcomes, outcomes >= 0, *measures).cumsum(axis=1), [(0, 0), (1, 0)])


def _voters(found: list[Rule], train: Cohort, rng: np.random.Generator) -> list[Rule]:
    """Choose voters greedily, one for each outcome in turn, until a pair does not help."""
    classes = [np.flatnonzero(train.outcomes == side) for side in (False, True)]
    rows = np.concatenate([rng.permutation(each)[:_PATIENTS_A_CLASS] for each in classes])
    truth, coverage = train.outcomes[rows], Coverage(train.features.iloc[rows])
    weights = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())

    def loss(margins: np.ndarray) -> np.ndarray:
        """Class-balanced logistic loss. A margin is the right votes minus the wrong ones."""
        ties = _COST_OF_A_TIE * (margins == 0)
        return weights * (np.logaddexp(0, -_LOG_ODDS_A_VOTE * margins) + ties)

    both = (_discriminating(found, side, coverage, truth) for side in (True, False))
    sides = [(rules, holds) for rules, holds in both if rules]
    chosen: list[Rule] = []
    margins = np.zeros(len(rows))
    for _ in range(min([_MOST_PAIRS, *(len(rules) for rules, _ in sides)])):
        before = loss(margins).sum()
        for rules, holds in sides:
            vote = np.where(truth == rules[0].outcome, 1, -1)
            changes = holds @ (loss(margins + vote) - loss(margins)).astype(np.float32)
            best = np.where(holds.any(axis=1), changes, np.inf).argmin()
            chosen.append(rules[best])
            margins += vote * holds[best]
            holds[best] = 0
        if loss(margins).sum() >= before and len(chosen) > len(sides):
            return chosen[: -len(sides)]
    return chosen


def _discriminating(
    found: list[Rule], side: bool, coverage: Coverage, truth: np.ndarray
) -> tuple[list[Rule], np.ndarray]:
    """The rules that hold clearly more often in their own class, and for whom they hold."""
    distinct: dict[bytes, tuple[Rule, np.ndarray]] = {}
    for rule in sorted(found, key=lambda rule: len(rule.conditions)):
        if rule.outcome is side:
            held = coverage.holds(rule)
            distinct.setdefault(held.tobytes(), (rule, held))
    holds = np.reshape([held for _, held in distinct.values()], (-1, len(truth)))
    own, other = holds[:, truth == side].mean(axis=1), holds[:, truth != side].mean(axis=1)
    youden = own - other
    discriminating = youden > _LEAST_OF_BEST * youden.max(initial=0)
    rules = [
        rule for (rule, _), kept in zip(distinct.values(), discriminating, strict=True) if kept
    ]
    return rules, holds[discriminating].astype(np.float32)
