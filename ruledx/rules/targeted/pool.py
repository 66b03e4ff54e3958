"""What each candidate would gain by joining the list, or by replacing one of its rules.

The loss is taken as quadratic around the present list. A gain then has a closed form that lets
every other weight adjust, so a candidate gains nothing for what the list already says.
"""

import numpy as np

from ruledx.rules.coverage import count
from ruledx.rules.targeted.objective import FittedList

MAX_OVERLAP = 0.8  # patients of both rules, as a share of the patients of either
MAX_SIDE_SHARE = 0.7


class CandidatePool:
    """A pool of the model's rules and `candidates`, of which `chosen` are the list."""

    def __init__(self, model: FittedList, candidates: np.ndarray, max_rules: int) -> None:
        objective, space = model.objective, model.objective.space
        self.objective, self.max_rules = objective, max_rules
        self.rules = np.vstack([model.rules, candidates])
        self.masks = space.masks(self.rules)
        self.sides = objective.sides(self.masks)
        self.chosen = list(range(len(model)))
        self._costs = objective.costs(self.rules)
        self._held = space.dense(self.masks)
        self._patients = space.on_patients(self.masks) & objective.typical
        self._sizes = count(self._patients)
        self._curvature, sums = model.curvature, self._held @ model.summands
        # From here on each rule's sign is included, so every weight should be positive.
        self._gram = sums[:, 2:] * self.sides[:, None]
        self._linear = sums[:, 0] * self.sides + self._gram @ model.weights
        self._diagonal = sums[:, 1] + objective.ridge
        self._overlaps = self._overlap(self.chosen)
        self._solve()

    def gains(self) -> np.ndarray:
        """[pool, chosen + 1]: in place of each chosen rule, or added. -inf where not allowed."""
        weights, spread = self._weights, self._inverse.diagonal()
        shared = self._gram @ self._inverse
        gradient = self._linear - self._gram @ weights
        curvature = np.maximum(
            self._diagonal - (shared * self._gram).sum(axis=1), self.objective.ridge
        )
        shared = np.column_stack([shared, np.zeros(len(shared))])
        gradients = gradient[:, None] + shared * np.append(weights / spread, 0)
        curvatures = curvature[:, None] + shared**2 / np.append(spread, 1)
        gains = gradients * abs(gradients) / (2 * curvatures) - np.append(self.removal_losses(), 0)
        return np.where(self._allowed(), gains - self._costs[:, None], -np.inf)

    def removal_losses(self) -> np.ndarray:
        """What the list would lose without each chosen rule."""
        return self._weights**2 / (2 * self._inverse.diagonal()) - self._costs[self.chosen]

    def improve(self, additions: int, moves: int) -> bool:
        """Make the best moves while they gain. Returns whether there was any."""
        room = len(self.chosen) + additions
        for move in range(moves if len(self.rules) else 0):
            gains = self.gains()
            if len(self.chosen) >= room:
                gains[:, -1] = -np.inf
            candidate, place = np.unravel_index(gains.argmax(), gains.shape)
            if gains[candidate, place] < self._costs.min() / 5 + 1e-3:
                return move > 0
            self.put(int(candidate), int(place))
            while (
                self.chosen
                and (margins := np.minimum(self._weights, self.removal_losses())).min() <= 0
            ):
                self.sides[self.chosen[margins.argmin()]] = 0  # so that it is not chosen again
                self.remove(int(margins.argmin()))
        return len(self.rules) > 0

    def put(self, candidate: int, place: int) -> None:
        """Choose a candidate, in place of the rule at `place` if there is one."""
        column = self._held @ (self._held[candidate] * self._curvature)
        column = column * self.sides * self.sides[candidate]
        if place == len(self.chosen):
            self.chosen.append(candidate)
            self._gram = np.column_stack([self._gram, column])
            self._overlaps = np.column_stack([self._overlaps, self._overlap([candidate])])
        else:
            self.chosen[place] = candidate
            self._gram[:, place], self._overlaps[:, [place]] = column, self._overlap([candidate])
        self._solve()

    def remove(self, place: int) -> None:
        del self.chosen[place]
        self._gram = np.delete(self._gram, place, axis=1)
        self._overlaps = np.delete(self._overlaps, place, axis=1)
        self._solve()

    def model(self) -> FittedList:
        return FittedList(self.objective, self.rules[self.chosen], self._weights)

    def _solve(self) -> None:
        ridge = self.objective.ridge * np.eye(len(self.chosen))
        self._inverse = np.linalg.inv(self._gram[self.chosen] + ridge)
        self._weights = self._inverse @ self._linear[self.chosen]

    def _overlap(self, rules: list[int]) -> np.ndarray:
        both = count(self._patients[:, None] & self._patients[rules])
        return both > MAX_OVERLAP * (self._sizes[:, None] + self._sizes[rules] - both)

    def _allowed(self) -> np.ndarray:
        # A candidate may overlap only the rule that it replaces. If its side is full, it must
        # replace a rule of that side.
        chosen_sides = self.sides[self.chosen]
        same_side = self.sides[:, None] == chosen_sides
        full = same_side.sum(axis=1) >= int(MAX_SIDE_SHARE * self.max_rules + 1e-9)
        overlaps = self._overlaps.sum(axis=1)
        replacing = (overlaps[:, None] == self._overlaps) & (same_side | ~full[:, None])
        adding = (overlaps == 0) & ~full & (len(self.chosen) < self.max_rules)
        usable = self.sides != 0
        usable[self.chosen] = False
        return np.column_stack([replacing, adding]) & usable[:, None]
