"""Promising rules to start a search from, grown one best condition at a time.

A condition is scored by its Newton gain, (sum of residuals)² / (sum of curvatures), which
one histogram gives for every simple condition at once.
"""

import numpy as np

from ruledx.rules.targeted.space import RuleSpace, lengths

_WIDTH, _CHILDREN, _SINGLES = 8, 8, 30
_VARIANTS = 4
_SPLIT_COLUMNS = 12


def new_rules(space: RuleSpace, residual: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The best rules of each length."""
    rules, gains = _extend(space, space.no_rules(1), residual, curvature, 100)
    singles = [_varied(space, rules, gains, _SINGLES), rules[np.argsort(-gains)[:10]]]
    return np.vstack([*singles, _grow(space, singles[0][:_WIDTH], residual, curvature)])


def variants(
    space: RuleSpace,
    rules: np.ndarray,
    terms: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
) -> np.ndarray:
    """`rules` with one condition more, fewer or other. `terms` is what each adds to each row."""
    rule, slot = np.nonzero(np.arange(space.max_conditions) <= lengths(rules)[:, None])
    parents = rules[rule]
    parents[np.arange(len(rule)), slot] = 0
    parents = space.canonical(parents)
    # A variant that lost a condition would replace its rule, so it is judged without that rule.
    replaces = (slot < lengths(rules)[rule])[:, None]
    residuals = residual + terms[rule] * (replaces * curvature)
    return np.vstack([parents, _extend(space, parents, residuals, curvature, _VARIANTS)[0]])


def interactions(
    space: RuleSpace, marginal: np.ndarray, residual: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """Rules that an additive model may have missed.

    Its residuals show no single condition, so these start from both sides of the conditions that
    are strongest alone, by the `marginal` residuals.
    """
    flat = (marginal != 0).astype(np.float32)
    strongest = _varied(
        space,
        *_extend(space, space.no_rules(1), marginal, flat, len(space.simple)),
        2 * _SPLIT_COLUMNS,
    )
    parents = np.vstack([strongest, space.halves()[: 2 * _SPLIT_COLUMNS]])
    steps = _extend(space, space.no_rules(1), residual, curvature, _CHILDREN)[0]
    return np.vstack([strongest, steps, _grow(space, parents, residual, curvature, 3)])


def _grow(
    space: RuleSpace,
    parents: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
    children: int = _CHILDREN,
) -> np.ndarray:
    grown = [space.no_rules()]
    for _ in range(space.max_conditions - 1):
        rules, gains = _extend(space, parents, residual, curvature, children)
        grown.append(rules)
        parents = _varied(space, rules, gains, _WIDTH)
    return np.vstack(grown)


def _extend(
    space: RuleSpace,
    parents: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
    children: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each parent with each of its best further conditions, and the gains of those."""
    held = space.dense(space.masks(parents))
    sums = space.simple_sums(np.vstack([held * residual, held * curvature]))
    gains = sums[: len(parents)] ** 2 / (abs(sums[len(parents) :]) + space.rows_per_patient)
    children = min(children, len(space.simple))
    best = np.argpartition(-gains, children - 1, axis=1)[:, :children]
    rules = np.repeat(parents, children, axis=0)
    rules[:, -1] = space.simple[best.ravel()]
    return space.canonical(rules), np.take_along_axis(gains, best, axis=1).ravel()


def _varied(space: RuleSpace, rules: np.ndarray, gains: np.ndarray, size: int) -> np.ndarray:
    """The best rules, of which no two differ in their bounds alone."""
    rules = rules[np.argsort(-gains, kind="stable")]
    columns = space.column_of[rules[..., 0]]
    kinds = 2 * columns + (rules[..., 0] == space.first[columns])
    return rules[space.unique_positions(kinds)[:size]]
