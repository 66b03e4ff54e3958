"""The patients within any range of a column, as packed bits."""

from __future__ import annotations

import numpy as np

from ruledx.rules.coverage import pack


class RangeIndex:
    """Holds, for up to `checkpoints` ranks, the mask of the patients whose values rank lower.

    Any other rank takes the checkpoint before it and adds the few patients in between, so masks
    are exact in bounded memory.
    """

    def __init__(self, values: np.ndarray, checkpoints: int) -> None:
        self._order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))].astype(np.int32)
        self._values, firsts = np.unique(values[self._order], return_index=True)
        self._ranks = np.append(firsts, len(self._order)).astype(np.int32)
        self._exact = len(self._ranks) <= checkpoints
        even = np.linspace(0, len(self._order), checkpoints).astype(int)
        self._checkpoints = self._ranks if self._exact else even
        self._masks = np.zeros((len(self._checkpoints), len(pack(values > 0))), np.uint64)
        _set_bits(self._masks[1:], self._order, self._checkpoints[:-1], self._checkpoints[1:])
        np.bitwise_or.accumulate(self._masks, axis=0, out=self._masks)

    def within(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """A mask for each `low <= value <= high`."""
        masks = self._below(self._values.searchsorted(high, "right"))
        masks ^= self._below(self._values.searchsorted(low, "left"))
        return masks

    def _below(self, distinct: np.ndarray) -> np.ndarray:
        if self._exact:
            return self._masks.take(distinct, axis=0)
        ranks = self._ranks[distinct]
        before = self._checkpoints.searchsorted(ranks, "right") - 1
        masks = self._masks.take(before, axis=0)
        _set_bits(masks, self._order, self._checkpoints[before], ranks)
        return masks


def _set_bits(masks: np.ndarray, order: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    """Add the patients `order[start:stop]` to each mask, which must not hold them yet."""
    sizes = stops - starts
    patients = order[np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)]
    octets = masks.view(np.uint8)
    places = np.repeat(np.arange(len(masks)) * octets.shape[1], sizes) + (patients >> 3)
    np.add.at(octets.reshape(-1), places, (128 >> (patients & 7)).astype(np.uint8))
