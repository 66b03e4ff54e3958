"""A list of bands that was written by hand, with and without points, and every kind of patient."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ruledx.data.columns.reader import conform
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.rules.counts import Counts
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.search import Search


def ranks(low, high):
    return tuple(np.linspace(low, high, 101).tolist())


def band(column, low, high, **options):
    return Condition(column, low, high, excludes_high=high is not None, **options)


def scored(specs, columns):
    rules = (
        Rule(f"R{n}", tuple(when), x > 0, abs(x) / 4, Counts(1200, 900, 4000, 2000), abs(x))
        for n, (x, *when) in enumerate(specs, 1)
    )
    schema = Schema(tuple(columns), Outcome("status", "ill", "well", condition="diabetes"))
    return RuleSet(tuple(rules), schema, 0.2, 0.2, search=Search(beats_chance=True), intercept=-1.8)


SMOKING = Column("smoking", "category", ("current", "former", "never"))
COLUMNS = (
    Column("age", "number", (), ranks(20, 80), integer=True, unit="years"),
    Column("bmi", "number", (), ranks(15, 55), False, "suspect", "body mass index", "kg/m2"),
    SMOKING,
)
POINTS = scored(
    [
        (-6, band("age", None, 40)),
        (2, band("age", 50, 60)),
        (5, band("age", 60, None)),
        (-3, band("bmi", 0, 25, skips_zero=True)),
        (1, band("bmi", 25, 30)),
        (3, band("bmi", 30, None)),
        (2, Condition.among(SMOKING, ["current", "former"])),
        (4, band("age", 60, None), band("bmi", 30, None)),
    ],
    COLUMNS,
)
BANDS = replace(POINTS, rules=tuple(replace(r, points=None) for r in POINTS), intercept=None)
LIKE_CHANCE = replace(POINTS, search=Search(beats_chance=False))
_VALUES = (None, 39, 40, 50, 60), (None, 0, 24.9, 25, 30), (None, "never", "former")
PATIENTS = conform(pd.DataFrame(product(*_VALUES), columns=POINTS.schema.names), COLUMNS)


def longest_card():
    """Twenty rules of up to ten points on ten columns, each with a long meaning."""
    meaning = "a measurement with a rather long meaning"
    columns = [
        Column(f"measurement_{n}", "number", (), ranks(0, 200), meaning=meaning, unit="mmol/L")
        for n in range(1, 11)
    ]
    ends = [(-n, band(c.name, None, 50)) for n, c in enumerate(columns, 1)]
    ends += [(n, band(c.name, 100, None)) for n, c in enumerate(columns, 1)]
    return scored(ends, columns)
