"""The last pass over a list: a rule for nearly every patient, and enough rules for each outcome."""

import numpy as np

from ruledx.rules.coverage import count
from ruledx.rules.targeted.objective import FittedList
from ruledx.rules.targeted.pool import MAX_SIDE_SHARE, CandidatePool

_UNCOVERED_SHARE = 0.002


def finish(model: FittedList, max_rules: int) -> FittedList:
    for _ in range(4):
        if _uncovered_share(model) <= _UNCOVERED_SHARE:
            break
        model = _cover(model, max_rules)
    for _ in range(2 * max_rules):
        if not (crowded := _crowded_side(model)):
            break
        model = _balance_sides(model, crowded, max_rules)
    return FittedList(model.objective, model.rules, model.weights, steps=3)


def _uncovered_share(model: FittedList) -> float:
    return 1 - count(np.bitwise_or.reduce(model.masks, axis=0)) / model.objective.space.rows


def _crowded_side(model: FittedList) -> int:
    sides = (
        side for side in (1, -1) if (model.sides == side).sum() > MAX_SIDE_SHARE * len(model) + 1e-9
    )
    return next(sides, 0)


def _pool(model: FittedList, max_rules: int) -> CandidatePool:
    space = model.objective.space
    return CandidatePool(model, space.rules_of(space.simple), max_rules)


def _uncovered_after(pool: CandidatePool) -> np.ndarray:
    """[pool, chosen + 1]: the share of rows that would meet no rule after each move."""
    masks, rows = pool.masks[pool.chosen], pool.objective.space.rows
    others = [np.delete(masks, place, axis=0) for place in range(len(masks))] + [masks]
    covered = [count(pool.masks | np.bitwise_or.reduce(rest, axis=0)) for rest in others]
    return 1 - np.column_stack(covered) / rows


def _cover(model: FittedList, max_rules: int) -> FittedList:
    """The best move among those that leave about the fewest rows without a rule."""
    pool = _pool(model, max_rules)
    gains = pool.gains()
    uncovered = np.where(np.isfinite(gains), _uncovered_after(pool), np.inf)
    if uncovered.min() >= _uncovered_share(model):
        return model
    return _after_best(
        pool, np.where(uncovered <= max(uncovered.min(), _UNCOVERED_SHARE), gains, -np.inf)
    )


def _balance_sides(model: FittedList, crowded: int, max_rules: int) -> FittedList:
    """Add a rule of the other side; if there is none, remove the least useful rule."""
    pool = _pool(model, max_rules)
    helps = np.outer(pool.sides == -crowded, np.append(model.sides == crowded, True))
    helps &= _uncovered_after(pool) <= max(_uncovered_share(model), _UNCOVERED_SHARE)
    gains = np.where(helps, pool.gains(), -np.inf)
    if np.isfinite(gains).any():
        return _after_best(pool, gains)
    pool.remove(int(np.where(model.sides == crowded, pool.removal_losses(), np.inf).argmin()))
    return pool.model()


def _after_best(pool: CandidatePool, gains: np.ndarray) -> FittedList:
    candidate, place = np.unravel_index(gains.argmax(), gains.shape)
    pool.put(int(candidate), int(place))
    return pool.model()
