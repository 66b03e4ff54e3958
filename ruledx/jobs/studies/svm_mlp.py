"""A linear SVM against a neural network, with a new patient placed on a 2-D PCA plot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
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
from ruledx.jobs.studies.figures import CELLS, Plane, Reproduced, Section, SvmMlpDetails, figure
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.published import SvmMlp as Published
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel

MODELS = ("SVM", "Neural network")
_TEST_SHARE, _SPLITS = 0.3, 10
_DOTS, _MESH = 500, 60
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
    train, test = map(cohort.take, papers_split(cohort, _TEST_SHARE, seed))
    with job.stage("Fitting both models", total=_SPLITS) as advance:
        encode = Encoder(cohort)
        train = sample(train, MOST_ROWS["mlp"], seed)
        known, unseen = encode(train), encode(test)
        models = _fit(known, train.outcomes, seed)
        tasks = repeated_splits(cohort, _SPLITS, seed, test_share=_TEST_SHARE)
        repeated = in_parallel(_held_out, tasks, job.options.jobs, advance, threads=True)
    said = [predict(model, unseen) for model in models]
    new = encode(replace(cohort, features=conform(pd.DataFrame([values]), cohort.schema.columns)))
    verdicts = [predict(model, new) for model in models]
    sections = [
        *(
            _section(at, _metrics(test.outcomes, said[at]), [each[at] for each in repeated])
            for at in range(len(MODELS))
        ),
        Section(
            "The split",
            [
                figure("Patients", Published.PATIENTS, len(cohort)),
                figure("Negative test patients", Published.TEST_NEGATIVE, (~test.outcomes).sum()),
                figure("Positive test patients", Published.TEST_POSITIVE, test.outcomes.sum()),
            ],
        ),
        Section(
            "The new patient",
            [
                figure("New patient: SVM margin", None, verdicts[0].score),
                figure("New patient: network's risk", None, verdicts[1].score),
            ],
        ),
    ]
    details = SvmMlpDetails(
        cohort.schema.outcome,
        {
            name: score(test.outcomes, each).confusion
            for name, each in zip(MODELS, said, strict=True)
        },
        _plane(known, train.outcomes, unseen, test.outcomes, new, seed),
        values,
        made_up=not job.options.patient,
        predictions=dict(zip(MODELS, verdicts, strict=True)),
    )
    return Reproduced(_PROTOCOLS, sections, details)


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


def _fit(matrix: np.ndarray, truth: np.ndarray, seed: int) -> list[Any]:
    models = LinearSVC(dual=False), estimator("mlp", len(matrix), seed)
    return [model.fit(matrix, truth) for model in models]


def _held_out(train: Cohort, test: Cohort, seed: int) -> list[dict[str, float]]:
    train = sample(train, MOST_ROWS["mlp"], seed)
    encode = Encoder(train)
    models, unseen = _fit(encode(train), train.outcomes, seed), encode(test)
    return [_metrics(test.outcomes, predict(model, unseen)) for model in models]


def _metrics(truth: np.ndarray, said: Predictions) -> dict[str, float]:
    scored = score(truth, said)
    positive, negative = scored.values(), score(~truth, said.reversed()).values()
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


def _section(at: int, once: Mapping[str, float], repeated: list[dict[str, float]]) -> Section:
    printed = {name: values[at] for name, *values in Published.METRICS}
    figures = [
        figure(
            f"{MODELS[at]} {name}",
            printed.get(name),
            value,
            [each[name] for each in repeated],
            headline=name in ("accuracy", "macro-average F1", "AUC", "recall, positive class"),
        )
        for name, value in once.items()
    ]
    return Section(MODELS[at], figures)


def _plane(
    known: np.ndarray,
    truth: np.ndarray,
    unseen: np.ndarray,
    outcomes: np.ndarray,
    new: np.ndarray,
    seed: int,
) -> Plane:
    if known.shape[1] < 2:
        raise RuledxError(
            "svm-mlp draws two principal components, so it needs two features or more."
        )
    pca = PCA(2, svd_solver="covariance_eigh").fit(known)
    svm, network = _fit(pca.transform(known), truth, seed)
    shown = np.random.default_rng(seed).permutation(len(unseen))[:_DOTS]
    points, patient = pca.transform(unseen[shown]), pca.transform(new)[0]
    # The plot reaches out to the nearest point of each margin, unless that would dwarf the dots.
    weights = svm.coef_[0]
    ends = np.outer([-1, 1] - svm.intercept_, weights) / max(weights @ weights, 1e-12)
    ends = ends[np.abs(ends).max(axis=1) < 3 * np.abs(points).max()]
    x, y = (
        np.linspace(axis.min() - 0.5, axis.max() + 0.5, _MESH)
        for axis in np.vstack([points, patient, ends]).T
    )
    mesh = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    margin, risk = (predict(model, mesh).score.reshape(_MESH, _MESH) for model in (svm, network))
    return Plane(
        points, outcomes[shown], patient, pca.explained_variance_ratio_, x, y, margin, risk
    )
