"""The promises of a finished list: a rule for nearly everyone, and a fair share for each side."""

from __future__ import annotations

import numpy as np

from ruledx.rules.coverage import count
from ruledx.rules.targeted.exchange import MAX_SIDE_SHARE, Exchange
from ruledx.rules.targeted.model import Model

_UNCOVERED_SHARE = 0.002


def finish(model: Model, max_rules: int) -> Model:
    for _ in range(4):
        if _uncovered_share(model) <= _UNCOVERED_SHARE:
            break
        model = _cover(model, max_rules)
    for _ in range(2 * max_rules):
        if not (crowded := _crowded_side(model)):
            break
        model = _even_out(model, crowded, max_rules)
    return Model(model.lesson, model.rules, model.weights, steps=3)


def _uncovered_share(model: Model) -> float:
    return 1 - count(np.bitwise_or.reduce(model.masks, axis=0)) / model.lesson.grid.rows


def _crowded_side(model: Model) -> int:
    sides = (
        side for side in (1, -1) if (model.sides == side).sum() > MAX_SIDE_SHARE * len(model) + 1e-9
    )
    return next(sides, 0)


def _pool(model: Model, max_rules: int) -> Exchange:
    grid = model.lesson.grid
    return Exchange(model, grid.rules_of(grid.simple), max_rules)


def _uncovered_after(pool: Exchange) -> np.ndarray:
    """[pool, chosen + 1]: the share of rows that would meet no rule after each move."""
    masks, rows = pool.masks[pool.chosen], pool.lesson.grid.rows
    others = [np.delete(masks, place, axis=0) for place in range(len(masks))] + [masks]
    covered = [count(pool.masks | np.bitwise_or.reduce(rest, axis=0)) for rest in others]
    return 1 - np.column_stack(covered) / rows


def _cover(model: Model, max_rules: int) -> Model:
    """The best move among those that leave about the fewest rows without a rule."""
    pool = _pool(model, max_rules)
    gains = pool.gains()
    uncovered = np.where(np.isfinite(gains), _uncovered_after(pool), np.inf)
    if uncovered.min() >= _uncovered_share(model):
        return model
    return _after_best(
        pool, np.where(uncovered <= max(uncovered.min(), _UNCOVERED_SHARE), gains, -np.inf)
    )


def _even_out(model: Model, crowded: int, max_rules: int) -> Model:
    """Bring in a rule of the other side; if there is none, let the least useful rule go."""
    pool = _pool(model, max_rules)
    helps = np.outer(pool.sides == -crowded, np.append(model.sides == crowded, True))
    helps &= _uncovered_after(pool) <= max(_uncovered_share(model), _UNCOVERED_SHARE)
    gains = np.where(helps, pool.gains(), -np.inf)
    if np.isfinite(gains).any():
        return _after_best(pool, gains)
    pool.remove(int(np.where(model.sides == crowded, pool.worth(), np.inf).argmin()))
    return pool.model()


def _after_best(pool: Exchange, gains: np.ndarray) -> Model:
    candidate, place = np.unravel_index(gains.argmax(), gains.shape)
    pool.put(int(candidate), int(place))
    return pool.model()
