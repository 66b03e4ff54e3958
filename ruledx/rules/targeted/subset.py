"""Least squares with a few positive weights: add the best term, then swap terms while it helps."""

from collections.abc import Iterable

import numpy as np


class BestSubset:
    """Maximises 2 * w @ linear - w @ gram @ w, less the `costs` of the `chosen` terms.

    A term is chosen only if it gains at least `least`. Its cost only decides between terms. A gain
    is measured with all other weights refitted, so a redundant term gains nothing.
    """

    def __init__(self, gram: np.ndarray, linear: np.ndarray, costs: np.ndarray, least: float):
        self._gram, self._linear, self._costs, self._least = gram, linear, costs, least
        self._allowed = np.ones(len(linear), bool)
        self.chosen: list[int] = []

    def forbid(self, *terms: int) -> None:
        self._allowed[list(terms)] = False
        self.chosen[:] = [term for term in self.chosen if term not in terms]

    def prefer(self, terms: Iterable[int]) -> None:
        """Start again, with these terms before any other."""
        self._costs[list(terms)] = -1e9
        self.chosen.clear()

    def solve(self, size: int) -> np.ndarray:
        """A weight for every term, at most `size` of them not 0. It starts from `chosen`."""
        chosen = self.chosen
        while True:
            across = self._gram[:, chosen]
            inverse = np.linalg.inv(across[chosen])
            weights = inverse @ self._linear[chosen]
            worth = weights * abs(weights) / inverse.diagonal()
            if chosen and (worth.min() < self._least or len(chosen) > size):
                self.forbid(chosen[worth.argmin()])
            elif not self._improve(across, inverse, weights, room=len(chosen) < size):
                return np.bincount(chosen, weights, len(self._linear))

    def _improve(
        self, across: np.ndarray, inverse: np.ndarray, weights: np.ndarray, *, room: bool
    ) -> bool:
        chosen, spread = self.chosen, inverse.diagonal()
        shared = across @ inverse
        gradient = self._linear - across @ weights
        curvature = (self._gram.diagonal() - (shared * across).sum(axis=1)).clip(1e-12)
        costs = np.where(self._allowed, self._costs, np.inf)
        costs[chosen] = np.inf
        if room:
            gains = gradient * abs(gradient) / curvature
            gains = np.where(gains > self._least, gains - costs, -np.inf)
            if gains.max(initial=-np.inf) > -np.inf:
                chosen.append(int(gains.argmax()))
                return True
        # Work out the gain from swapping each term (rows) for each chosen one (columns).
        gradients = gradient[:, None] + shared * (weights / spread)
        gains = gradients * abs(gradients) / (curvature[:, None] + shared**2 / spread)
        net = gains - costs[:, None] - (weights**2 / spread - self._costs[chosen])
        net[gains <= self._least] = 0
        if net.max(initial=0) <= self._least / 10:
            return False
        term, place = divmod(int(net.argmax()), len(chosen))
        chosen[place] = term
        return True
