"""The list so far: its rules, their weights, and what it still gets wrong."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ruledx.rules.targeted.lesson import Lesson
from ruledx.rules.targeted.logistic import log_loss, minimum_above, slopes, step_length

MIN_WEIGHT = 0.05


class Model:
    """A ridge logistic regression on `rules`, fitted by Newton steps from rough `weights`.

    `weights` are at least MIN_WEIGHT; `terms` is a rule's side, 1 or -1, where it holds, else 0.
    """

    def __init__(
        self, lesson: Lesson, rules: np.ndarray, weights: np.ndarray, steps: int = 2
    ) -> None:
        self.lesson, self.rules, self.weights = lesson, rules, weights.clip(MIN_WEIGHT)
        self.masks = lesson.grid.masks(rules)
        self.sides = lesson.sides(self.masks)
        self.terms = lesson.grid.dense(self.masks) * self.sides[:, None].astype(np.float32)
        self._scores = lesson.offset + self.weights.astype(np.float32) @ self.terms
        for _ in range(steps if len(rules) else 0):
            self._step()
        self.residual, self.curvature = slopes(self._scores, lesson.target)

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def loss(self) -> float:
        """What the search minimises, with the ridge and the cost of each rule."""
        lesson = self.lesson
        penalty = lesson.ridge * self.weights @ self.weights / 2 + lesson.costs(self.rules).sum()
        return log_loss(self._scores, lesson.target) + penalty

    @cached_property
    def summands(self) -> np.ndarray:
        """[rows, 2 + rules]: what a candidate is judged by, once summed over its rows."""
        return np.vstack([self.residual, self.curvature, self.terms * self.curvature]).T

    def pruned(self) -> Model:
        """Without the rules that would rather have no weight."""
        kept = self.weights > MIN_WEIGHT + 1e-9
        return self if kept.all() else Model(self.lesson, self.rules[kept], self.weights[kept], 1)

    def _step(self) -> None:
        lesson, terms = self.lesson, self.terms
        residual, curvature = slopes(self._scores, lesson.target)
        gram = ((terms * curvature) @ terms.T).astype(float)
        hessian = gram + lesson.ridge * np.eye(len(self))
        best = minimum_above(hessian, gram @ self.weights + terms @ residual, MIN_WEIGHT)
        shift = (best - self.weights).astype(np.float32) @ terms
        length = step_length(self._scores, shift, lesson.target)
        self.weights += length * (best - self.weights)
        self._scores += length * shift
