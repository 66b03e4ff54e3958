"""Apriori selection of symptoms before four classifiers, on the Sylhet table."""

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
from ruledx.evaluation.selection.apriori import AprioriSelector, outcome_rules, roc_cutoff
from ruledx.evaluation.statistics import corrected_test, measure
from ruledx.files import write_csv
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import Figure, Reproduced, Section, named
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel

_SUPPORT, _CONFIDENCE = 0.03, 0.6
_SPLITS, _TEST_SHARE = 10, 0.25
_EIGHT, _ALL = "eight symptoms", "all features"
_SELECTED = "features that Apriori picks inside each split"
# This maps the paper's name for a metric to ruledx's.
_METRICS = {"recall": "sensitivity", "F1": "f1", "AUC": "balanced_accuracy"}
_EIGHT_SYMPTOMS = (
    *("Gender", "Polyuria", "Polydipsia", "sudden weight loss", "weakness", "visual blurring"),
    *("partial paresis", "Obesity"),
)
# The paper gives these numbers of patients with each item.
_TABLE_1 = (
    *(("Diabetes", 320), ("weakness", 305), ("Age", 260), ("Polyuria", 258), ("Itching", 253)),
    *(("delayed healing", 239), ("Polyphagia", 237), ("Polydipsia", 233)),
    *(("visual blurring", 233), ("partial paresis", 224), ("sudden weight loss", 217)),
    *(("Gender", 192), ("muscle stiffness", 195), ("Alopecia", 179), ("Irritability", 126)),
    *(("Genital thrush", 116), ("Obesity", 88)),
)
# A row has a model, a metric, the published mean and SD on the eight symptoms, the same on all
# features, Welch's t, and its p.
_TABLE_3 = (
    ("KNN", "accuracy", 0.963, 0.01, 0.927, 0.02, 5.09, 0.001),
    ("KNN", "kappa", 0.923, 0.03, 0.849, 0.05, 4.01, 0.001),
    ("KNN", "precision", 0.934, 0.03, 0.877, 0.05, 3.09, 0.008),
    ("KNN", "recall", 0.975, 0.02, 0.946, 0.03, 2.54, 0.023),
    ("KNN", "specificity", 0.956, 0.02, 0.915, 0.04, 2.89, 0.012),
    ("KNN", "F1", 0.953, 0.02, 0.910, 0.03, 3.17, 0.002),
    ("KNN", "AUC", 0.710, 0.05, 0.686, 0.03, 1.30, 0.214),
    ("SVM", "accuracy", 0.970, 0.01, 0.918, 0.02, 7.35, 0.001),
    ("SVM", "kappa", 0.936, 0.03, 0.826, 0.04, 6.95, 0.001),
    ("SVM", "precision", 0.961, 0.03, 0.895, 0.04, 4.17, 0.001),
    ("SVM", "recall", 0.961, 0.02, 0.894, 0.04, 4.74, 0.001),
    ("SVM", "specificity", 0.975, 0.02, 0.933, 0.03, 3.68, 0.002),
    ("SVM", "F1", 0.961, 0.02, 0.893, 0.03, 5.96, 0.001),
    ("SVM", "AUC", 0.968, 0.01, 0.913, 0.02, 7.78, 0.001),
    ("ANN", "accuracy", 0.961, 0.02, 0.919, 0.02, 4.69, 0.001),
    ("ANN", "kappa", 0.918, 0.03, 0.830, 0.04, 5.56, 0.001),
    ("ANN", "precision", 0.943, 0.04, 0.886, 0.04, 3.18, 0.005),
    ("ANN", "recall", 0.959, 0.02, 0.910, 0.05, 2.87, 0.015),
    ("ANN", "specificity", 0.962, 0.03, 0.925, 0.03, 2.75, 0.013),
    ("ANN", "F1", 0.950, 0.02, 0.896, 0.03, 4.73, 0.001),
    ("ANN", "AUC", 0.961, 0.02, 0.917, 0.02, 4.92, 0.001),
    ("RF", "accuracy", 0.968, 0.01, 0.920, 0.01, 10.73, 0.001),
    ("RF", "kappa", 0.932, 0.03, 0.832, 0.03, 7.45, 0.001),
    ("RF", "precision", 0.959, 0.03, 0.889, 0.03, 5.22, 0.001),
    ("RF", "recall", 0.958, 0.03, 0.908, 0.04, 3.16, 0.006),
    ("RF", "specificity", 0.974, 0.02, 0.928, 0.02, 5.14, 0.001),
    ("RF", "F1", 0.958, 0.02, 0.897, 0.02, 6.82, 0.001),
    ("RF", "AUC", 0.966, 0.01, 0.918, 0.02, 6.78, 0.001),
)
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
# These are one split's scores. An outer key is a model and its features; an inner key is a metric.
Scores = dict[tuple[str, str], dict[str, float]]


def reproduce(job: Reproduction) -> Reproduced:
    cohort, seed = job.cohort, job.options.seed
    cutoff = _cutoff(cohort)
    with job.stage("Running Apriori"):
        items = _items(cohort, cutoff)
        rules = outcome_rules(items, cohort.outcomes, _SUPPORT)
        rules = rules[rules["confidence"] >= _CONFIDENCE]
        rules = rules.sort_values(["lift", "support"], ascending=False, kind="stable")
    write_csv(job.path / "associations.csv", rules.assign(items=rules["items"].map(" & ".join)))
    splits = list(repeated_splits(cohort, _SPLITS, seed, test_share=_TEST_SHARE))
    tasks = [(*papers_split(cohort, _TEST_SHARE, each), each, cutoff) for *_, each in splits]
    # A forest of small trees spends its time in Python, so it needs processes and not threads.
    with job.stage("Fitting four classifiers", total=2 * _SPLITS) as advance:
        scores = in_parallel(_classify, [*tasks, *splits], job.options.jobs, advance)
    reproduced, held_out = scores[:_SPLITS], scores[_SPLITS:]
    cutoffs = [_cutoff(train) for train, *_ in splits]
    sections = [
        Section("The patients", _patients(cohort, items, cutoff, cutoffs)),
        Section(
            "Apriori at support 0.03 and confidence 0.6",
            _rules(rules, items, cohort.outcomes),
            f"The eight are {', '.join(_EIGHT_SYMPTOMS)}. They are the paper's choice among the "
            "rules in associations.csv; the paper's ranking by support, confidence and lift is "
            "not given in enough detail to repeat.",
        ),
        *(
            Section(f"Table 3: {model}", _table_3(model, reproduced, held_out), _TABLE_3_NOTE)
            for model in _models(0)
        ),
    ]
    return Reproduced(_conclusion(sections), _PROTOCOLS, sections)


def _conclusion(sections: list[Section]) -> str:
    eight, every = (
        np.array([named(sections, f"{model} accuracy, {each}").values for model in _models(0)])
        for each in (_EIGHT, _ALL)
    )
    # Each array has a row for each classifier, and the columns published, reproduced and held out.
    wins, gains = (eight > every).sum(axis=0), (eight - every).mean(axis=0)
    found = "is not borne out"
    if (eight[:, 1:] != every[:, 1:]).all() and wins[1] == wins[2] and wins[1] in (0, len(eight)):
        found = "holds" if wins[1] else "reverses"
    return (
        f"The paper's claim, that eight selected symptoms beat all features, {found} here. They "
        f"win with {wins[1]} of the {len(eight)} classifiers by its protocol, and with {wins[2]} "
        f"held out. Their mean gain in accuracy is {gains[0]:+.3f} in the paper, {gains[1]:+.3f} "
        f"by its protocol here and {gains[2]:+.3f} held out."
    )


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


def _classify(train: Cohort, test: Cohort, seed: int, papers_cutoff: float | None = None) -> Scores:
    """With no `papers_cutoff`, the age cut-off and one more selection are learned from `train`."""
    cutoff = _cutoff(train) if papers_cutoff is None else papers_cutoff
    train_items, test_items = _items(train, cutoff), _items(test, cutoff)

    def fit_and_score(name: str, columns: list[str]) -> dict[str, float]:
        model = _models(seed)[name].fit(train_items[columns].to_numpy(float), train.outcomes)
        predictions = predict(model, test_items[columns].to_numpy(float))
        return measure(~test.outcomes, predictions.reversed())

    scores = {
        (name, features): fit_and_score(name, columns)
        for features, columns in ((_EIGHT, list(_EIGHT_SYMPTOMS)), (_ALL, list(train_items)))
        for name in _models(seed)
    }
    if papers_cutoff is None:
        selector = AprioriSelector(_SUPPORT, _CONFIDENCE).fit(train_items, train.outcomes)
        if selected := list(selector.get_feature_names_out()):
            scores["SVM", _SELECTED] = fit_and_score("SVM", selected)
    return scores


def _patients(
    cohort: Cohort, items: pd.DataFrame, cutoff: float, cutoffs: list[float]
) -> list[Figure]:
    truth, age = cohort.outcomes, cohort.features["Age"]
    counts = {"Diabetes": truth.sum(), **items.sum()}
    titles = {"Age": "age above the cut-off", "Gender": "women"}
    return [
        Figure("Patients", 520, len(cohort)),
        Figure("Distinct rows", None, len(cohort.features.assign(truth=truth).drop_duplicates())),
        Figure("ROC cut-off for age", 47.5, cutoff, cutoffs, headline=True),
        Figure("Age, with diabetes", 49.07, age[truth], published_sd=12.1),
        Figure("Age, without diabetes", 46.36, age[~truth], published_sd=12.1),
        *(
            Figure(f"Table 1: {titles.get(name, name.lower())}", published, counts[name])
            for name, published in _TABLE_1
        ),
    ]


def _rules(rules: pd.DataFrame, items: pd.DataFrame, truth: np.ndarray) -> list[Figure]:
    rule = outcome_rules(items[list(_EIGHT_SYMPTOMS)].all(axis=1).to_frame(), truth, 0)
    certain_lengths = [len(each) for each in rules["items"][rules["confidence"] == 1]]
    return [
        Figure("Eight-symptom rule: support", 0.03, rule["support"], headline=True),
        Figure("Eight-symptom rule: confidence", 1.00, rule["confidence"], headline=True),
        Figure("Eight-symptom rule: lift", 1.63, rule["lift"], headline=True),
        Figure("Rules for diabetes", None, len(rules)),
        Figure("Rules with confidence 1", None, len(certain_lengths)),
        Figure("Rules of eight items with confidence 1", None, certain_lengths.count(8)),
    ]


def _table_3(model: str, reproduced: list[Scores], held_out: list[Scores]) -> list[Figure]:
    def by_protocol(features: str, metric: str) -> list[np.ndarray]:
        return [
            np.array([split[model, features][_METRICS.get(metric, metric)] for split in splits])
            for splits in (reproduced, held_out)
        ]

    figures = []
    for name, metric, mean_eight, sd_eight, mean_all, sd_all, t, p in _TABLE_3:
        if name != model:
            continue
        title, main = f"{model} {metric}", metric == "accuracy"
        on_eight, on_all = by_protocol(_EIGHT, metric), by_protocol(_ALL, metric)
        t_values, p_values = zip(*map(_welch, on_eight, on_all, strict=True), strict=True)
        figures += [
            Figure(
                f"{title}, {_EIGHT}", mean_eight, *on_eight, published_sd=sd_eight, headline=main
            ),
            Figure(f"{title}, {_ALL}", mean_all, *on_all, published_sd=sd_all, headline=main),
            Figure(f"{title}: Welch's t", t, *t_values),
            Figure(f"{title}: Welch's p", p, *p_values),
        ]
        if main:
            tests = [corrected_test(each, _TEST_SHARE) for each in np.subtract(on_eight, on_all)]
            corrected = [p_value for *_, p_value in tests]
            figures.append(Figure(f"{title}: p allowing for overlapping splits", None, *corrected))
    key = model, _SELECTED
    if accuracies := [split[key]["accuracy"] for split in held_out if key in split]:
        figures.append(Figure(f"{model} accuracy, {_SELECTED}", held_out=accuracies))
    return figures


def _welch(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    if not (np.ptp(first) or np.ptp(second)):
        return math.nan, math.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # scipy warns if one sample is constant.
        test = ttest_ind(first, second, equal_var=False)
    return test.statistic, test.pvalue
