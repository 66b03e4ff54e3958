"""NiaARM's encoding of a rule as a vector, decoded for many vectors at once."""

from dataclasses import dataclass

import numpy as np
from niaarm import Feature


@dataclass(frozen=True, eq=False)
class DecodedRules:
    """Rules as arrays of shape [vectors, features]. For a category, `low` and `high` are equal."""

    low: np.ndarray
    high: np.ndarray
    place: np.ndarray  # This is a feature's position in the rule, from 1; or 0 if it is unused.
    concluded: np.ndarray  # This is true for a feature on the right of the arrow.


class RuleEncoding:
    """The genes of a vector, in order.

    For each feature: a value, a second value if it is a number, and a threshold that the first
    value must exceed for the feature to be used. Then one gene for each feature, which orders
    them. Last, the gene that cuts the ordered features into antecedent and consequent.
    """

    def __init__(self, features: list[Feature]) -> None:
        numeric = np.array([feature.dtype != "cat" for feature in features])
        widths = 2 + numeric
        self._first = widths.cumsum() - widths
        self._second, self._threshold = self._first + numeric, self._first + numeric + 1
        self.dimension = int(widths.sum()) + len(features) + 1
        self._whole = np.array([feature.dtype != "float" for feature in features])
        self._least, most = np.array([_limits(feature) for feature in features], float).T
        self._span = most - self._least

    def decode(self, vectors: np.ndarray) -> DecodedRules:
        count = len(self._first)
        first, second = vectors[:, self._first], vectors[:, self._second]
        low, high = self._value(np.minimum(first, second)), self._value(np.maximum(first, second))
        used = first > vectors[:, self._threshold]
        order = vectors[:, -count - 1 : -1].argsort(axis=1, kind="stable")
        order += np.arange(0, order.size, count)[:, None]
        place, position = np.empty(used.shape, np.int32), np.empty(used.shape, np.int32)
        place.reshape(-1)[order] = used.take(order).cumsum(axis=1)
        position.reshape(-1)[order] = np.arange(count)
        cut = np.maximum((vectors[:, -1] * count).astype(int), 1)
        cut[cut > count - 1] = count - 2
        return DecodedRules(low, high, place * used, used & (position >= cut[:, None]))

    def fixed_genes(self, left_out: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """For each search, the genes that confine it, and NaN for those that it may change.

        Its rules use no feature that is `left_out`. Where `outcomes` is 0 or 1, they conclude that
        class of the last feature and nothing else.
        """
        genes = np.full((len(left_out), self.dimension), np.nan)
        genes[:, self._threshold] = np.where(left_out, 1, np.nan)
        for outcome, value in enumerate((0.25, 0.75)):
            places = [self._first[-1], self._threshold[-1], -2, -1]
            genes[np.ix_(outcomes == outcome, places)] = value, 0, 1, 1 - 0.5 / len(self._first)
        return genes

    def _value(self, genes: np.ndarray) -> np.ndarray:
        values = genes * self._span + self._least
        return np.where(self._whole, values.round(), values)


class ListedEncoding(RuleEncoding):
    """The same genes, but a value is a place in the feature's list of `bounds`."""

    def __init__(self, features: list[Feature], bounds: list[np.ndarray]) -> None:
        super().__init__(features)
        self._bounds, self._sizes = np.concatenate(bounds), np.array(list(map(len, bounds)))

    def _value(self, genes: np.ndarray) -> np.ndarray:
        places = (genes * (self._sizes - 1) + 0.5).astype(int)
        return self._bounds.take(places + (self._sizes.cumsum() - self._sizes))


def _limits(feature: Feature) -> tuple[float, float]:
    if feature.dtype == "cat":
        return 0, max(len(feature.categories) - 1, 0)
    return feature.min_val, feature.max_val
