"""The list so far: its rules, their weights, and what it still gets wrong."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ruledx.rules.logistic import fit_logistic, log_loss, slopes
from ruledx.rules.targeted.lesson import Lesson

MIN_WEIGHT = 0.05


class Model:
    """A ridge logistic regression on `rules`, fitted by Newton steps from rough `weights`.

    `weights` are at least MIN_WEIGHT; `terms` is a rule's side, 1 or -1, where it holds, else 0.
    """

    def __init__(
        self, lesson: Lesson, rules: np.ndarray, weights: np.ndarray, steps: int = 2
    ) -> None:
        self.lesson, self.rules = lesson, rules
        self.masks = lesson.grid.masks(rules)
        self.sides = lesson.sides(self.masks)
        self.terms = lesson.grid.dense(self.masks) * self.sides[:, None].astype(np.float32)
        self.weights, self._scores = fit_logistic(
            self.terms,
            lesson.target,
            weights,
            offset=lesson.offset,
            ridge=lesson.ridge,
            floor=MIN_WEIGHT,
            steps=steps,
        )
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
