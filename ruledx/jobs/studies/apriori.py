"""Apriori selection of symptoms before four classifiers, on the Sylhet table."""

from __future__ import annotations

import math
import warnings

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from ruledx.data.cohort import Cohort
from ruledx.evaluation.models import network, predict
from ruledx.evaluation.selection.apriori import AprioriSelector
from ruledx.evaluation.selection.association import outcome_rules, roc_cutoff
from ruledx.evaluation.statistics import corrected_test, measure
from ruledx.files import write_csv
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import Figure, Reproduced, Section, figure
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.published import Apriori as Published
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel, one_thread

_SUPPORT, _CONFIDENCE = 0.03, 0.6
_SPLITS, _TEST_SHARE = 10, 0.25
_EIGHT, _ALL, _OWN = (
    "eight symptoms",
    "all features",
    "features that Apriori picks inside each split",
)
_KEYS = {"recall": "sensitivity", "F1": "f1", "AUC": "balanced_accuracy"}
_PROTOCOLS = (
    f"Age is cut at the ROC cut-off of all rows. The mean of {_SPLITS} stratified 75/25 splits, in "
    "which copies of a row may fall on both sides. KNN has k 1; the SVM an RBF kernel, C 15 and "
    "gamma 0.1; the network 5 neurons, decay 0.1 and 200 iterations; the forest 500 trees. The "
    "paper ran R; these are scikit-learn's models.",
    "The same, with copies of a row kept on one side and the age cut-off taken from training "
    "rows. The eight symptoms stay the paper's, which it chose on all rows; one SVM row also "
    "has the selection inside each split.",
)
_TABLE_3_NOTE = (
    "As in the paper, precision, recall, specificity and F1 take 'no diabetes' as the class to "
    "find, and AUC is from hard labels, so it is a balanced accuracy. The paper's AUC for KNN "
    "does not follow from its recall and specificity. A published p of 0.001 may be an upper "
    "bound. A positive t favours the eight symptoms."
)


def reproduce(job: Reproduction) -> Reproduced:
    cohort, seed = job.cohort, job.options.seed
    cutoff = _cutoff(cohort)
    with job.stage("Running Apriori"):
        items = _items(cohort, cutoff)
        rules = outcome_rules(items, cohort.outcomes, _SUPPORT)
        rules = rules[rules["confidence"] >= _CONFIDENCE]
        rules = rules.sort_values(["lift", "support"], ascending=False, kind="stable")
    write_csv(job.path / "associations.csv", rules.assign(items=rules["items"].map(" & ".join)))
    apart = list(repeated_splits(cohort, _SPLITS, seed, test_share=_TEST_SHARE))
    tasks = [
        *(
            (*map(cohort.take, papers_split(cohort, _TEST_SHARE, each)), each, cutoff)
            for *_, each in apart
        ),
        *((*split, None) for split in apart),
    ]
    with job.stage("Fitting four classifiers", total=len(tasks)) as advance:
        scored = in_parallel(_classify, tasks, job.options.jobs, advance)
    theirs, ours = scored[:_SPLITS], scored[_SPLITS:]
    cutoffs = [_cutoff(train) for train, *_ in apart]
    sections = [
        Section("The patients", _patients(cohort, items, cutoff, cutoffs)),
        Section(
            "Apriori at support 0.03 and confidence 0.6",
            _rules(rules, items, cohort.outcomes),
            f"The eight are {', '.join(Published.EIGHT)}. They are the paper's choice among the "
            "rules in associations.csv; the paper's ranking by support, confidence and lift is "
            "not given in enough detail to repeat.",
        ),
        *(
            Section(f"Table 3: {model}", _table_3(model, theirs, ours), _TABLE_3_NOTE)
            for model in _models(0)
        ),
    ]
    return Reproduced(_PROTOCOLS, sections)


def _cutoff(rows: Cohort) -> float:
    return roc_cutoff(rows.features["Age"].to_numpy(), rows.outcomes)


def _items(rows: Cohort, cutoff: float) -> pd.DataFrame:
    """True for a symptom that is present, a woman, and an age from the cut-off up."""
    return (rows.features == "1").assign(Age=rows.features["Age"] >= cutoff)


def _models(seed: int) -> dict[str, BaseEstimator]:
    return {
        "KNN": KNeighborsClassifier(1, algorithm="kd_tree"),
        "SVM": SVC(C=15, gamma=0.1),
        "ANN": network(5, decay=0.1, seed=seed),
        "RF": RandomForestClassifier(500, random_state=seed),
    }


Scores = dict[tuple[str, str], dict[str, float]]


def _classify(train: Cohort, test: Cohort, seed: int, cutoff: float | None) -> Scores:
    """With no `cutoff`, all is learned from `train`."""
    known, unseen = (
        _items(rows, _cutoff(train) if cutoff is None else cutoff) for rows in (train, test)
    )

    def scores(model: BaseEstimator, names: list[str]) -> dict[str, float]:
        with one_thread():
            model.fit(known[names].to_numpy(float), train.outcomes)
        said = predict(model, unseen[names].to_numpy(float))
        return measure(~test.outcomes, said.reversed())

    scored = {
        (name, arm): scores(model, names)
        for arm, names in ((_EIGHT, list(Published.EIGHT)), (_ALL, list(known)))
        for name, model in _models(seed).items()
    }
    if cutoff is None:
        selector = AprioriSelector(_SUPPORT, _CONFIDENCE).fit(known, train.outcomes)
        if own := list(selector.get_feature_names_out()):
            scored["SVM", _OWN] = scores(_models(seed)["SVM"], own)
    return scored


def _patients(
    cohort: Cohort, items: pd.DataFrame, cutoff: float, cutoffs: list[float]
) -> list[Figure]:
    truth, age = cohort.outcomes, cohort.features["Age"]
    counts = {"Diabetes": truth.sum(), **items.sum()}
    titles = {"Age": "age above the cut-off", "Gender": "women"}
    return [
        figure("Patients", Published.PATIENTS, len(cohort)),
        figure("Distinct rows", None, len(cohort.features.assign(truth=truth).drop_duplicates())),
        figure("ROC cut-off for age", Published.AGE_CUTOFF, cutoff, cutoffs, headline=True),
        *(
            figure(f"Age, {group}", mean, age[rows], published_sd=sd)
            for group, rows, (mean, sd) in (
                ("with diabetes", truth, Published.AGE_POSITIVE),
                ("without diabetes", ~truth, Published.AGE_NEGATIVE),
            )
        ),
        *(
            figure(f"Table 1: {titles.get(name, name.lower())}", n, counts[name])
            for name, n in Published.TABLE_1
        ),
    ]


def _rules(rules: pd.DataFrame, items: pd.DataFrame, truth: np.ndarray) -> list[Figure]:
    together = items[list(Published.EIGHT)].all(axis=1).to_frame()
    eight = outcome_rules(together, truth, 0)
    certain = rules[rules["confidence"] == 1]
    return [
        *(
            figure(f"Eight-symptom rule: {name}", n, eight[name], headline=True)
            for name, n in Published.RULE
        ),
        figure("Rules for diabetes", None, len(rules)),
        figure("Rules with confidence 1", None, len(certain)),
        figure(
            "Rules of eight items with confidence 1", None, (certain["items"].map(len) == 8).sum()
        ),
    ]


def _table_3(model: str, theirs: list[Scores], ours: list[Scores]) -> list[Figure]:
    figures = []
    for name, metric, eight, eight_sd, whole, whole_sd, t, p in Published.TABLE_3:
        if name != model:
            continue
        key, title, main = _KEYS.get(metric, metric), f"{model} {metric}", metric == "accuracy"
        few, many = (
            [np.array([split[model, arm][key] for split in each]) for each in (theirs, ours)]
            for arm in (_EIGHT, _ALL)
        )
        welch = [_welch(*pair) for pair in zip(few, many, strict=True)]
        figures += [
            figure(f"{title}, {_EIGHT}", eight, *few, published_sd=eight_sd, headline=main),
            figure(f"{title}, {_ALL}", whole, *many, published_sd=whole_sd, headline=main),
            figure(f"{title}: Welch's t", t, *(test[0] for test in welch)),
            figure(f"{title}: Welch's p", p, *(test[1] for test in welch)),
        ]
        if main:
            paired = (corrected_test(a - b, _TEST_SHARE)[3] for a, b in zip(few, many, strict=True))
            figures.append(figure(f"{title}: p allowing for overlapping splits", None, *paired))
    if own := [split[model, _OWN]["accuracy"] for split in ours if (model, _OWN) in split]:
        figures.append(figure(f"{model} accuracy, {_OWN}", None, None, own))
    return figures


def _welch(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    if not (np.ptp(first) or np.ptp(second)):
        return math.nan, math.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # one side may be constant
        test = ttest_ind(first, second, equal_var=False)
    return test.statistic, test.pvalue
