"""A linear SVM against a neural network, with a new patient placed on a 2-D PCA plot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC

from ruledx.data.cohort import Cohort
from ruledx.data.columns.reader import conform
from ruledx.data.load import parse_value
from ruledx.data.schema import Value, show_value
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.metrics import score
from ruledx.evaluation.models import MOST_ROWS, Encoder, estimator, predict
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import (
    CELLS,
    Figure,
    Plane,
    Reproduced,
    Section,
    SvmMlpDetails,
    metric_figures,
    named,
)
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel

_TEST_SHARE, _SPLITS = 0.3, 10
_DOTS, _MESH = 500, 60
_HEADLINES = ("accuracy", "macro-average F1", "AUC", "recall, positive class")
# Each pair is from the paper's Tables 1 and 2: first the SVM, and then the neural network.
_PUBLISHED = {
    "accuracy": (0.89, 0.84),
    "macro-average F1": (0.88, 0.83),
    "weighted-average F1": (0.89, 0.85),
    "precision, negative class": (0.93, 0.90),
    "recall, negative class": (0.90, 0.87),
    "F1, negative class": (0.92, 0.88),
    "precision, positive class": (0.81, 0.75),
    "recall, positive class": (0.87, 0.80),
    "F1, positive class": (0.84, 0.77),
    "true positives": (13, 12),
    "false negatives": (2, 3),
    "true negatives": (27, 26),
    "false positives": (3, 4),
}
_PROTOCOLS = (
    "Z-scores from all rows, then one stratified 70/30 split. The paper gives no settings: the "
    "SVM has C 1 and a squared hinge loss, and the network 16 sigmoid neurons and a cut at 0.5. "
    "Neither weighs the classes, so a rare outcome has a low recall. Categories are one-hot, a "
    f"missing value is a median and a flag, and both learn from at most {MOST_ROWS['mlp']:,} rows.",
    f"The mean of {_SPLITS} such splits, with z-scores from training rows alone and copies of a "
    "row on one side.",
)


def reproduce(job: Reproduction) -> Reproduced:
    cohort, seed = job.cohort, job.options.seed
    values = _patient(cohort, job.options.patient)
    train, test = papers_split(cohort, _TEST_SHARE, seed)
    with job.stage("Fitting both models", total=_SPLITS) as advance:
        train, encode = sample(train, MOST_ROWS["mlp"], seed), Encoder(cohort)
        train_matrix, test_matrix = encode(train), encode(test)
        models = _fit(train_matrix, train.outcomes, seed)
        tasks = repeated_splits(cohort, _SPLITS, seed, test_share=_TEST_SHARE)
        splits = in_parallel(_held_out, tasks, job.options.jobs, advance, threads=True)
    new = encode(replace(cohort, features=conform(pd.DataFrame([values]), cohort.schema.columns)))
    sections, confusions, verdicts = [], {}, {}
    for index, (name, model) in enumerate(models.items()):
        predictions, verdicts[name] = predict(model, test_matrix), predict(model, new)
        confusions[name] = score(test.outcomes, predictions).confusion
        published = {metric: pair[index] for metric, pair in _PUBLISHED.items()}
        reproduced, held_out = _metrics(test.outcomes, predictions), [each[name] for each in splits]
        figures = metric_figures(name, published, reproduced, held_out, _HEADLINES)
        sections.append(Section(name, figures))
    sizes = [
        Figure("Patients", 150, len(cohort)),
        Figure("Negative test patients", 30, (~test.outcomes).sum()),
        Figure("Positive test patients", 15, test.outcomes.sum()),
    ]
    patient = [
        Figure("New patient: SVM margin", None, verdicts["SVM"].score),
        Figure("New patient: network's risk", None, verdicts["Neural network"].score),
    ]
    sections += [Section("The split", sizes), Section("The new patient", patient)]
    plane = _plane(train_matrix, train.outcomes, test_matrix, test.outcomes, new, seed)
    made_up = not job.options.patient
    details = SvmMlpDetails(cohort.schema.outcome, confusions, plane, values, made_up, verdicts)
    svm, network = (named(sections, f"{name} accuracy") for name in models)
    conclusion = (
        f"The SVM's accuracy is {svm}. The network's is {network}. Always naming the commoner "
        f"outcome gives {max(cohort.outcomes.mean(), 1 - cohort.outcomes.mean()):.3f} here."
    )
    return Reproduced(conclusion, _PROTOCOLS, sections, details)


def _patient(cohort: Cohort, given: Mapping[str, Any]) -> dict[str, Value]:
    """The user's patient, or one made of upper quartiles and the commonest categories."""
    schema, features = cohort.schema, cohort.features
    if not given:
        return {
            column.name: float(features[column.name].quantile(0.75, interpolation="higher"))
            if column.kind == "number"
            else features[column.name].value_counts().idxmax()
            for column in schema.columns
        }
    names = {name.casefold(): name for name in schema.names} | {n: n for n in schema.names}
    values: dict[str, Value] = dict.fromkeys(schema.names)
    for key, value in given.items():
        if (name := names.get(str(key), names.get(str(key).casefold()))) is None:
            raise RuledxError(
                f"--patient names {key!r}, which is none of: {', '.join(schema.names)}."
            )
        try:
            values[name] = None if pd.isna(value) else parse_value(schema[name], show_value(value))
        except RuledxError as error:
            raise RuledxError(f"--patient {name}: {error}") from error
        if (known := schema[name].categories) and values[name] not in (*known, None):
            raise RuledxError(f"--patient {name} takes {', '.join(known)}; got {value!r}.")
    return values


def _fit(matrix: np.ndarray, truth: np.ndarray, seed: int) -> dict[str, BaseEstimator]:
    models = {"SVM": LinearSVC(dual=False), "Neural network": estimator("mlp", len(matrix), seed)}
    return {name: model.fit(matrix, truth) for name, model in models.items()}


def _held_out(train: Cohort, test: Cohort, seed: int) -> dict[str, dict[str, float]]:
    train = sample(train, MOST_ROWS["mlp"], seed)
    encode = Encoder(train)
    models, matrix = _fit(encode(train), train.outcomes, seed), encode(test)
    return {name: _metrics(test.outcomes, predict(model, matrix)) for name, model in models.items()}


def _metrics(truth: np.ndarray, predictions: Predictions) -> dict[str, float]:
    scored = score(truth, predictions)
    positive, negative = scored.values(), score(~truth, predictions.reversed()).values()
    share = truth.mean()
    return {
        "accuracy": positive["accuracy"],
        "macro-average F1": (positive["f1"] + negative["f1"]) / 2,
        "weighted-average F1": share * positive["f1"] + (1 - share) * negative["f1"],
        "AUC": positive["auc"],
        **{
            f"{title}, {side} class": values[key]
            for side, values in (("negative", negative), ("positive", positive))
            for key, title in (("precision", "precision"), ("sensitivity", "recall"), ("f1", "F1"))
        },
        **{title: getattr(scored.confusion, cell) for cell, title in CELLS.items()},
    }


def _plane(
    train: np.ndarray,
    train_truth: np.ndarray,
    test: np.ndarray,
    test_truth: np.ndarray,
    new: np.ndarray,
    seed: int,
) -> Plane:
    if train.shape[1] < 2:
        raise RuledxError(
            "svm-mlp draws two principal components, so it needs two features or more."
        )
    pca = PCA(2, svd_solver="covariance_eigh").fit(train)
    svm, network = _fit(pca.transform(train), train_truth, seed).values()
    shown = np.random.default_rng(seed).permutation(len(test))[:_DOTS]
    points, patient = pca.transform(test[shown]), pca.transform(new)[0]
    # The plot includes the nearest point of each margin, unless that is far from the patients.
    weights = svm.coef_[0]
    ends = np.outer([-1, 1] - svm.intercept_, weights) / max(weights @ weights, 1e-12)
    ends = ends[np.abs(ends).max(axis=1) < 3 * np.abs(points).max()]
    x, y = (
        np.linspace(axis.min() - 0.5, axis.max() + 0.5, _MESH)
        for axis in np.vstack([points, patient, ends]).T
    )
    mesh = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    margin, risk = (predict(model, mesh).score.reshape(_MESH, _MESH) for model in (svm, network))
    variance = pca.explained_variance_ratio_
    return Plane(points, test_truth[shown], patient, variance, x, y, margin, risk)
