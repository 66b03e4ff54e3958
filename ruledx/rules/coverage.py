"""Which patients of a table meet a condition, and counting them as packed bits."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ruledx.data.censored import Censored, censored_rows
from ruledx.data.schema import Outcome, Schema
from ruledx.errors import RuledxError
from ruledx.rules.counts import Counts
from ruledx.rules.notation import consequent
from ruledx.rules.rule import Condition, Rule


def pack(masks: np.ndarray) -> np.ndarray:
    """Booleans along the last axis as 64-bit words, padded with zeros."""
    rows = masks.shape[-1]
    packed = np.zeros((*masks.shape[:-1], -(-rows // 64) * 8), np.uint8)
    packed[..., : -(-rows // 8)] = np.packbits(masks, axis=-1)
    return packed.view(np.uint64)


def unpack(words: np.ndarray, rows: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=rows).view(bool)


def count(words: np.ndarray) -> np.ndarray:
    """The number of patients in each packed mask."""
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int32)


class Coverage:
    """`Condition.judge` for every row of a table at once."""

    def __init__(self, features: pd.DataFrame) -> None:
        self._features = features
        self._columns: dict[str, np.ndarray | pd.Categorical] = {}
        self._censored: dict[str, list[tuple[Censored, np.ndarray]]] = {}
        self.rows = len(features)

    def meets(self, condition: Condition) -> np.ndarray:
        if condition.missing:
            return pd.isna(self._column(condition))
        if condition.categories:
            return self._among(condition, condition.categories)
        numbers = self._column(condition)
        within = condition.spans(numbers)
        for reading, rows in self._limits(condition):
            within[rows] = condition.settles(reading) is True
        for number in condition.omits:
            within &= numbers != number
        return within

    def unjudged(self, condition: Condition) -> np.ndarray:
        if condition.missing:
            return np.zeros(self.rows, bool)
        if condition.categories:
            return ~self._among(condition, condition.categories + condition.others)
        numbers = self._column(condition)
        unknown = np.isnan(numbers) | (numbers == 0) if condition.skips_zero else np.isnan(numbers)
        for reading, rows in self._limits(condition):
            unknown[rows] = condition.settles(reading) is None
        return unknown

    def meets_all(self, conditions: Iterable[Condition]) -> np.ndarray:
        met = np.ones(self.rows, bool)
        for condition in conditions:
            met &= self.meets(condition)
        return met

    def holds(self, rule: Rule) -> np.ndarray:
        return self.meets_all(rule.conditions) & rule.applicable

    def judge(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """Where the rule holds, and where it fails no condition but is not known to meet all."""
        holds, possible = np.full(self.rows, rule.applicable), np.ones(self.rows, bool)
        for condition in rule.conditions:
            met = self.meets(condition)
            holds &= met
            possible &= met | self.unjudged(condition)
        return holds, possible & ~holds

    def has_limits(self, rule: Rule) -> bool:
        return any(self._limits(each) for each in rule.conditions)

    def chance(self, rule: Rule, schema: Schema) -> np.ndarray:
        """`Rule.chance` for every row."""
        chance = np.ones(self.rows)
        for condition in rule.conditions:
            met = self.meets(condition).astype(float)
            for reading, rows in self._limits(condition):
                met[rows] = condition.chance(reading, schema[condition.column])
            chance *= met
        return chance

    def meets_knowing(
        self, conditions: Iterable[Condition], truth: np.ndarray, outcome: Outcome
    ) -> np.ndarray:
        """`meets_all`, where a condition may be on the outcome."""
        met = np.ones(self.rows, bool)
        for term in conditions:
            if term.column == outcome.name:
                met &= truth == (outcome.positive in term.categories)
            else:
                met &= self.meets(term)
        return met

    def counts(self, rule: Rule, truth: np.ndarray, outcome: Outcome) -> Counts:
        held = self.meets_knowing(rule.antecedent, truth, outcome)
        concluded = self.meets_knowing(consequent(rule, outcome), truth, outcome)
        masks = held, held & concluded, concluded
        held_rows, correct_rows, concluded_rows = (int(np.count_nonzero(mask)) for mask in masks)
        return Counts(held_rows, correct_rows, self.rows, concluded_rows)

    def _limits(self, condition: Condition) -> list[tuple[Censored, np.ndarray]]:
        self._column(condition)
        return self._censored.get(condition.column, [])

    def _among(self, condition: Condition, categories: tuple[str, ...]) -> np.ndarray:
        column = self._column(condition)
        assert isinstance(column, pd.Categorical)
        wanted = [category in categories for category in column.categories]
        return np.array([*wanted, False]).take(column.codes)  # a missing value's code is -1

    def _column(self, condition: Condition) -> np.ndarray | pd.Categorical:
        name = condition.column
        if name not in self._columns:
            if name not in self._features:
                raise RuledxError(f"The rules need a column {name!r}. Add it to the table.")
            column = self._features[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                self._columns[name] = column.array
            else:
                self._columns[name] = np.ascontiguousarray(column.to_numpy(float))
                self._censored[name] = censored_rows(column)
        return self._columns[name]
