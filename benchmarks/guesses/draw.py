"""Simulated patients, and the recipes from which the catalogues build their columns.

A recipe is a function that takes `Patients` and returns one cell for each. Most recipes follow the
patients' severity, so their columns predict the outcome.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

OUTCOME = "outcome"
SHARE_ILL = 0.4
GAP = 1.15  # With this gap between the classes, the severity alone has an AUC of 0.79.


@dataclass(frozen=True)
class Patients:
    rng: np.random.Generator
    ill: np.ndarray
    severity: np.ndarray

    def __len__(self):
        return len(self.ill)

    def noise(self):
        return self.rng.normal(size=len(self))

    def some(self, share):
        """Mark this share of the patients at random, and at least one patient."""
        return self.rng.permutation(len(self)) < max(1, round(share * len(self)))

    def redrawn(self, gap):
        """Give the same patients a new severity, with a mean of 0 and a variance of 1."""
        spread = np.sqrt(1 + gap**2 * SHARE_ILL * (1 - SHARE_ILL))
        return replace(self, severity=(self.noise() + gap * (self.ill - SHARE_ILL)) / spread)


def patients(rng, rows):
    ill = rng.permutation(rows) < round(SHARE_ILL * rows)
    return Patients(rng, ill, np.zeros(rows)).redrawn(GAP)


def table(people, columns):
    """Put the given columns beside the outcome and two ordinary, weak predictors."""
    ordinary = {
        "bmi": skewed(27, 0.17, 1)(people.redrawn(0.5)),
        "pulse": normal(78, 13)(people.redrawn(0.4)),
    }
    return pd.DataFrame({**columns, **ordinary, OUTCOME: people.ill.astype(int)})


def heading(kind):
    """A kind is named by its heading, which may be followed by a colon and a description."""
    return kind.partition(": ")[0]


def rounded(values, digits):
    return values.round(digits) if digits > 0 else values.round(digits).astype(np.int64)


def normal(mean, sd, digits=0, low=-np.inf, high=np.inf):
    """Readings beyond `low` or `high` pile up there. A negative `sd` gives the ill low readings."""
    return lambda p: rounded(np.clip(mean + sd * p.severity, low, high), digits)


def skewed(median, sigma, digits=0, low=0, high=np.inf):
    """The readings are log-normal, and otherwise like those of `normal`."""
    return lambda p: rounded(np.clip(median * np.exp(sigma * p.severity), low, high), digits)


def steps(values, shares=None):
    """The values are listed from the lowest risk to the highest, each with its relative share."""
    values = np.array(list(values))
    edges = np.cumsum(shares or 1 + np.arange(len(values)) * 7 % 4)
    return lambda p: values[np.searchsorted(edges[:-1] / edges[-1], ndtr(p.severity))]


def labels(text, shares=None):
    """These are steps of text, with semicolons between the labels."""
    return steps(text.split("; "), shares)


def shuffled(values):
    """These are steps of text whose risks have nothing to do with the order of the list."""
    return steps(np.random.default_rng(0).permutation([str(value) for value in values]))


def mildest(share, value, recipe):
    """The least ill patients all have one value."""
    return lambda p: np.where(ndtr(p.severity) < share, value, recipe(p))


def sickest(share, value, recipe):
    """The most ill patients all have one value."""
    return lambda p: np.where(ndtr(p.severity) > 1 - share, value, recipe(p))


def with_gap(gap, recipe):
    """A gap of 0 gives an AUC of 0.5, a gap of 2.3 gives 0.95, and a gap of 3.3 gives 0.99."""
    return lambda p: recipe(p.redrawn(gap))


def unrelated(recipe):
    return with_gap(0, recipe)


def by_class(ill, well):
    """Each class has its own recipe or constant."""
    return lambda p: np.where(p.ill, *(each(p) if callable(each) else each for each in (ill, well)))


def recorded(among_ill, among_well, recipe):
    """The cell is filled in for these shares of the two classes, and is blank for the rest."""

    def cells(p):
        filled = p.rng.random(len(p)) < np.where(p.ill, among_ill, among_well)
        return pd.Series(recipe(p)).where(filled).to_numpy()

    return cells


def mixed(share, rare, usual):
    """A random share of the cells comes from another recipe."""
    return lambda p: np.where(p.some(share), rare(p), usual(p))


def written(pattern, *recipes):
    """The cells are text, with one recipe for each pair of braces in the pattern."""
    return lambda p: np.array(
        list(map(pattern.format, *(recipe(p) for recipe in recipes), strict=True))
    )


def uniform(low, high):
    return lambda p: p.rng.integers(low, high, len(p))


def counter(start, largest_step=1):
    return lambda p: start + p.rng.integers(1, largest_step + 1, len(p)).cumsum()


def one_of(values):
    return lambda p: p.rng.choice(values, len(p))


def dates(pattern, start="2015-01-01", days=2500):
    """The ill tend to have later dates, as when a study recruits its cases after its controls."""

    def cells(p):
        minutes = (ndtr(p.severity) * days * 1440).astype(int)
        return (pd.Timestamp(start) + pd.to_timedelta(minutes, "min")).strftime(pattern).to_numpy()

    return cells
