"""The rule list as a scikit-learn classifier."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ruledx.data.checks.check import pile_findings
from ruledx.data.checks.leaks import leak_findings
from ruledx.data.checks.shift import warn_of_another_coding
from ruledx.data.columns.reader import conform
from ruledx.data.features import frame_cohort
from ruledx.data.schema import Outcome, folded, show_value
from ruledx.data.text import label_key
from ruledx.data.vocabulary import FLAGS
from ruledx.errors import DataWarning, RuledxError
from ruledx.options import documents
from ruledx.rules.assessment import Assessment
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions

_DEFAULTS = MiningOptions()


@documents(MiningOptions)
@dataclass(kw_only=True, eq=False, repr=False)
class RuleClassifier(ClassifierMixin, BaseEstimator):
    """A short list of weighted rules for a binary outcome.

    It takes a DataFrame as it is, with text columns and missing values, and finds columns by name.

    Parameters
    ----------
    positive : label, optional
        The label that means the condition. By default, the one that reads as yes, or else
        `classes_[1]`.
    dictionary : path or DataFrame, optional
        What is known of the columns; see docs/dictionary.md.
    {options}
    random_state : int, RandomState or None
        The seed of the search.  [default: 0]

    Attributes
    ----------
    rules_ : RuleSet
        The mined list.
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a DataFrame.

    Examples
    --------
    >>> import pandas as pd
    >>> from ruledx import RuleClassifier
    >>> table = pd.DataFrame({"glucose": [90, 100, 110, 150, 160, 170] * 10})
    >>> model = RuleClassifier().fit(table, ["no", "no", "no", "yes", "yes", "yes"] * 10)
    >>> model.predict(pd.DataFrame({"glucose": [95, 180]})).tolist()
    ['no', 'yes']
    """

    max_rules: int | None = None
    max_conditions: int = _DEFAULTS.max_conditions
    dictionary: Any = None
    rules: Any = None
    refit: bool = _DEFAULTS.refit
    points: bool = _DEFAULTS.points
    missing_rules: bool = _DEFAULTS.missing_rules
    positive: Any = None
    threshold: float | None = None
    min_sensitivity: float | None = None
    balance: str = _DEFAULTS.balance
    miner: str = _DEFAULTS.miner
    algorithm: str = _DEFAULTS.algorithm
    population: int | None = None
    generations: int | None = None
    differential_weight: float = _DEFAULTS.differential_weight
    crossover_probability: float = _DEFAULTS.crossover_probability
    restarts: int = _DEFAULTS.restarts
    min_outcome_share: float = _DEFAULTS.min_outcome_share
    min_class_share: float = _DEFAULTS.min_class_share
    min_mean: float = _DEFAULTS.min_mean
    shorten: int | None = None
    random_state: int | np.random.RandomState | None = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> RuleClassifier:
        """Mine rules from the patients `X` and their labels `y`. Returns the classifier."""
        options = MiningOptions(
            **{name: getattr(self, name) for name in MiningOptions.model_fields}
        )
        table = self._table(X, reset=True)
        labels = _labels(y)
        check_consistent_length(table, labels)
        self.classes_ = _two_classes(labels)
        self._positive = self._positive_position()
        texts = [_text(label) for label in self.classes_]
        name = _outcome_name(y, table)
        outcome = Outcome(name, texts[self._positive], texts[1 - self._positive])
        truth = labels == self.classes_[self._positive]
        cohort = frame_cohort(table, outcome, truth, self.dictionary)
        unused = options.rules.unused(cohort) if options.rules else ()
        findings = [*cohort.notes, *leak_findings(cohort), *pile_findings(cohort), *unused]
        for finding in folded(findings):
            warnings.warn(finding.message, DataWarning, stacklevel=2)
        self.rules_ = mine(cohort, options, self._seed())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each patient, the probability of each of `classes_`."""
        risk = self._assess(X).risk
        return np.column_stack([1 - risk, risk] if self._positive else [risk, 1 - risk])

    def predict(self, X: Any) -> np.ndarray:
        """The label of each patient's verdict.

        scikit-learn has no "undecided". So a patient with no usable value gets the likelier class,
        or is judged by the threshold if one was set.
        """
        assessment, policy = self._assess(X), self.rules_.policy
        fallback = (
            assessment.risk > 0.5 if policy.is_default else policy.is_positive(assessment.risk)
        )
        positive = np.where(assessment.decided, assessment.positive, fallback)
        return self.classes_[np.where(positive, self._positive, 1 - self._positive)]

    def _assess(self, X: Any) -> Assessment:
        check_is_fitted(self)
        schema, used = self.rules_.schema, {name for rule in self.rules_ for name in rule.columns}
        features = conform(self._table(X, reset=False), schema.columns)
        warn_of_another_coding(features, (each for each in schema.columns if each.name in used))
        return self.rules_.assess(features)

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            checks = {"dtype": _dtype_for(X), "ensure_all_finite": "allow-nan"}
            X = pd.DataFrame(validate_data(self, X, reset=reset, **checks))
        elif not reset and hasattr(self, "feature_names_in_"):
            return X  # its columns are found by name, in any order
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])])
        return X.set_axis(names, axis=1, copy=False)

    def _positive_position(self) -> int:
        labels = self.classes_.tolist()
        if self.positive is not None:
            if self.positive not in labels:
                raise RuledxError(f"positive must be one of {labels}; got {self.positive!r}.")
            return labels.index(self.positive)
        answers = [FLAGS.get(label_key(_text(label))) for label in labels]
        if set(answers) == {True, False}:
            return answers.index(True)
        needs = ("threshold", "min_sensitivity", "dictionary", "rules")
        if given := [name for name in needs if getattr(self, name) is not None]:
            raise RuledxError(
                f"{given[0]} needs to know which of {labels} means the condition. "
                "Name it with positive=."
            )
        return 1

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)
        fixed = isinstance(self.random_state, Integral)
        return int(self.random_state if fixed else generator.randint(2**31 - 1))  # type: ignore[arg-type]


def _dtype_for(X: Any) -> type | str | None:
    """The dtype to read an array as: numbers, unless it holds text."""
    cells = np.asarray(X, dtype=None if hasattr(X, "dtype") else object)
    has_text = cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat)
    return object if has_text else "numeric"


def _labels(y: Any) -> np.ndarray:
    if y is None:
        raise RuledxError("RuleClassifier requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise RuledxError("y has missing values (NaN). Leave out the rows that have no outcome.")
    check_classification_targets(check_array(labels, ensure_2d=False, dtype=None, input_name="y"))
    return labels


def _two_classes(labels: np.ndarray) -> np.ndarray:
    classes = np.sort(pd.unique(labels)).astype(labels.dtype)
    if len(classes) == 1:
        raise RuledxError(f"y has only one class, {classes.tolist()[0]!r}. Rules need two.")
    if len(classes) > 2:
        raise RuledxError(
            f"Only binary classification is supported. y has {len(classes)} classes; "
            "join them into two, for example with y.isin([...])."
        )
    return classes


def _text(label: Any) -> str:
    return show_value(float(label)) if isinstance(label, float | np.floating) else str(label)


def _outcome_name(y: Any, table: pd.DataFrame) -> str:
    name = getattr(y, "name", None)
    if not isinstance(name, str) or not name.strip():
        name = "outcome"
    elif name in table and np.array_equal(table[name], y):
        raise RuledxError(f"X holds the outcome column {name!r}. Drop it from X.")
    taken = {str(column).strip() for column in table}
    while name in taken:
        name += "_"
    return name
