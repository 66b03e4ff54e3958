"""The list so far: its rules, their weights, and what it still gets wrong."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ruledx.rules.targeted.lesson import Lesson
from ruledx.rules.targeted.logistic import minimum_above, slopes, step_length

MIN_WEIGHT = 0.05


class Model:
    """`weights` are positive; `terms` is +1 or -1 where a rule holds, by its side, else 0."""

    def __init__(self, lesson: Lesson, rules: np.ndarray, weights: np.ndarray) -> None:
        self.lesson, self.rules, self.weights = lesson, rules, weights
        self.masks = lesson.grid.masks(rules)
        self.sides = lesson.sides(self.masks)
        self.terms = lesson.grid.dense(self.masks) * self.sides[:, None].astype(np.float32)

    def __len__(self) -> int:
        return len(self.rules)

    def refitted(self, steps: int = 2) -> Model:
        """Ridge logistic regression by Newton's method, with no weight under MIN_WEIGHT."""
        lesson, terms = self.lesson, self.terms
        for _ in range(steps if len(self) else 0):
            scores = self.scores()
            residual, curvature = slopes(scores, lesson.target)
            gram = ((terms * curvature) @ terms.T).astype(float)
            hessian = gram + lesson.ridge * np.eye(len(self))
            move = (
                minimum_above(hessian, gram @ self.weights + terms @ residual, MIN_WEIGHT)
                - self.weights
            )
            length = step_length(scores, move.astype(np.float32) @ terms, lesson.target)
            self.weights = self.weights + length * move
        return self

    def keeping(self, kept: np.ndarray) -> Model:
        return self if kept.all() else Model(self.lesson, self.rules[kept], self.weights[kept])

    def scores(self) -> np.ndarray:
        return self.lesson.offset + self.weights.astype(np.float32) @ self.terms

    @cached_property
    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual and curvature."""
        return slopes(self.scores(), self.lesson.target)
