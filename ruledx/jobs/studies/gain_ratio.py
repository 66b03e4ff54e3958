"""Gain-ratio selection before an SVM, on Kaggle's filled-in Pima table."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, product

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from ruledx.data.cohort import Cohort
from ruledx.evaluation.metrics import Confusion, score
from ruledx.evaluation.models import predict
from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
from ruledx.files import write_csv
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import (
    CELLS,
    Figure,
    GainRatioDetails,
    Reproduced,
    Section,
    metric_figures,
    named,
)
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel

# A Row holds an SVM's settings, or one row of a table of results.
Row = Mapping[str, object]
_KERNELS = {"linear": "Linear", "rbf": "RBF", "poly": "Polynomial"}
_RATIOS = {"70:30": 0.3, "80:20": 0.2, "90:10": 0.1}
_COSTS = (100, 10, 1)
# The slowest settings come first, so that the workers finish together.
_GRID: list[Row] = [
    *({"kernel": "poly", "C": c, "degree": degree} for degree in (3, 2, 1) for c in _COSTS),
    *({"kernel": "rbf", "C": c, "gamma": gamma} for gamma in ("scale", 3, 2, 1) for c in _COSTS),
    *({"kernel": "linear", "C": c} for c in _COSTS),
]
_FIXED: dict[str, Row] = {
    "linear": {"kernel": "linear", "C": 1},
    "rbf": {"kernel": "rbf", "C": 100, "gamma": "scale"},
    "poly": {"kernel": "poly", "C": 1, "degree": 3},
}
_SPLIT_SEED = 42
_SPLITS = {"70:30": 5, "80:20": 10, "90:10": 5}
_TITLES = {"accuracy": "accuracy", "precision": "precision", "sensitivity": "recall", "f1": "F1"}
_TITLES |= CELLS
# The paper gives this ranking, and this number of features above each threshold.
_RANKING = ("Insulin", "DiabetesPedigreeFunction", "SkinThickness", "BMI", "Glucose", "Age")
_KEPT = {0.02: 6, 0.03: 5, 0.05: 3}
# Tables 7 to 9 give the best accuracy of a kernel on a selection of features, at each ratio.
_ACCURACY = (
    ("linear", "all features", 0.7662, 0.7922, 0.7792),
    ("linear", "threshold 0.02", 0.7619, 0.7792, 0.7662),
    ("linear", "threshold 0.03", 0.7706, 0.8117, 0.8571),
    ("linear", "threshold 0.05", 0.8225, 0.8442, 0.8571),
    ("rbf", "all features", 0.9351, 0.9481, 0.9221),
    ("rbf", "threshold 0.02", 0.9437, 0.9545, 0.9481),
    ("rbf", "threshold 0.03", 0.9048, 0.9221, 0.9351),
    ("rbf", "threshold 0.05", 0.8831, 0.8896, 0.8961),
    ("poly", "all features", 0.9048, 0.9156, 0.8961),
    ("poly", "threshold 0.02", 0.8701, 0.8896, 0.8831),
    ("poly", "threshold 0.03", 0.8788, 0.9091, 0.8831),
    ("poly", "threshold 0.05", 0.8225, 0.8571, 0.8701),
)
# Each tuple has the best model's published accuracy, and then its counts in the order of CELLS.
_BEST = {"all features": (0.9481, 50, 5, 96, 3), "threshold 0.02": (0.9545, 52, 3, 95, 4)}
_PROTOCOLS = (
    "Min-max scaling and gain ratio use all rows, with each distinct value as a category. The "
    f"test rows are an unstratified split with seed {_SPLIT_SEED}. RBF and polynomial SVMs are "
    "fitted on all rows, the test rows among them, and linear SVMs on the training rows: this "
    "is inferred from the published figures, as the paper's text does not say it. Each cell is the "
    "best of the grid on the test rows; grid.csv has every setting.",
    "The mean of 10 stratified splits at 80:20, and of 5 at the other ratios. Scaling, ranking "
    "and SVM see training rows alone, and as many top-ranked features are kept. Settings are "
    "fixed: the paper's C 100 and gamma scale for RBF, and C 1 for linear and cubic kernels. "
    "No split can undo a leak that is in the file itself; see the data checks.",
)


def reproduce(job: Reproduction) -> Reproduced:
    cohort, jobs = job.cohort, job.options.jobs
    gains = _gains(cohort)
    counts = {f"threshold {threshold}": int((gains > threshold).sum()) for threshold in _KEPT}
    # Each selection keeps this many top-ranked features. A selection that keeps none is left out.
    kept = {"all features": len(gains)} | {name: count for name, count in counts.items() if count}
    scaled = _scaled(cohort, cohort, list(gains.index))
    papers_splits = {
        ratio: papers_split(scaled, share, _SPLIT_SEED, stratified=False)
        for ratio, share in _RATIOS.items()
    }
    points = [(scaled, papers_splits, kept, *point) for point in product(_GRID, kept)]
    with job.stage("Searching the grid", total=len(points)) as advance:
        grid = pd.DataFrame(chain(*in_parallel(_grid_point, points, jobs, advance, threads=True)))
    splits = [
        (train, test, ratio, kept)
        for ratio, share in _RATIOS.items()
        for train, test, _ in repeated_splits(
            cohort, _SPLITS[ratio], job.options.seed, test_share=share
        )
    ]
    with job.stage("Holding rows out", total=len(splits)) as advance:
        held_out = pd.DataFrame(chain(*in_parallel(_held_out, splits, jobs, advance, threads=True)))
    write_csv(job.path / "grid.csv", grid)
    best, confusions = [], {}
    for selection in (name for name in _BEST if name in kept):
        on_grid, on_splits = (
            _where(table, arm=selection, ratio="80:20", **_FIXED["rbf"])
            for table in (grid, held_out)
        )
        best += _best(selection, kept[selection], *papers_splits["80:20"], on_grid, on_splits)
        cells = on_grid[list(CELLS)].iloc[0]
        confusions[selection] = Confusion(**cells, undecided_positive=0, undecided_negative=0)
    sections = [
        Section("Best model: RBF, C 100, gamma scale, 80:20", best),
        Section("Gain ratio", _ranking(gains, counts)),
        *(_kernel_section(kernel, grid, held_out) for kernel in _KERNELS),
    ]
    details = GainRatioDetails(cohort.schema.outcome, confusions, gains)
    selection = [name for name in _BEST if name in kept][-1]
    accuracy = named(sections, f"Best model, {selection}: accuracy")
    conclusion = (
        f"With {selection}, the best model's accuracy is {accuracy}. Only the last "
        "is a fair test: the protocol that gives the paper's figures fits the test rows too."
    )
    return Reproduced(conclusion, _PROTOCOLS, sections, details)


def _gains(rows: Cohort) -> pd.Series:
    scores = GainRatioSelector(bins=None).fit(rows.features, rows.outcomes).scores_
    return pd.Series(scores, rows.features.columns).sort_values(ascending=False, kind="stable")


def _scaled(rows: Cohort, train: Cohort, ranking: list[str]) -> Cohort:
    """The features in order of rank, min-max scaled. A missing value takes the median."""
    known = train.features[ranking]
    filled = rows.features[ranking].fillna(known.median())
    return replace(rows, features=pd.DataFrame(MinMaxScaler().fit(known).transform(filled)))


def _fit(setting: Row, train: Cohort, count: int) -> SVC:
    """An SVM on the `count` top-ranked features."""
    return SVC(**setting).fit(train.features.to_numpy()[:, :count], train.outcomes)


def _scores(model: SVC, test: Cohort) -> dict[str, float]:
    matrix = test.features.to_numpy()[:, : model.n_features_in_]
    scored = score(test.outcomes, predict(model, matrix))
    values = scored.values() | dict(scored.confusion)
    return {name: values[name] for name in _TITLES}


def _grid_point(
    cohort: Cohort,
    splits: Mapping[str, tuple[Cohort, Cohort]],
    kept: Mapping[str, int],
    setting: Row,
    selection: str,
) -> list[Row]:
    """A row of grid.csv for each ratio. Its column `arm` names the selection of features."""
    on_all_rows = None if setting["kernel"] == "linear" else _fit(setting, cohort, kept[selection])
    rows: list[Row] = []
    for ratio, (train, test) in splits.items():
        model = on_all_rows or _fit(setting, train, kept[selection])
        labels = {"arm": selection, "ratio": ratio, "gamma": None, "degree": None}
        rows.append({**labels, **setting, **_scores(model, test)})
    return rows


def _held_out(train: Cohort, test: Cohort, ratio: str, kept: Mapping[str, int]) -> list[Row]:
    ranking = list(_gains(train).index)
    train, test = _scaled(train, train, ranking), _scaled(test, train, ranking)
    return [
        {"arm": selection, "ratio": ratio, **setting, **_scores(_fit(setting, train, count), test)}
        for (selection, count), setting in product(kept.items(), _FIXED.values())
    ]


def _where(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[name] == value for name, value in wanted.items()])]


def _best(
    selection: str, count: int, train: Cohort, test: Cohort, *tables: pd.DataFrame
) -> list[Figure]:
    """`tables` are the best model's one row of the grid, and its rows on the held-out splits."""
    name = f"Best model, {selection}:"
    published = dict(zip(["accuracy", *CELLS.values()], _BEST[selection], strict=True))
    (reproduced,), splits = (
        table[list(_TITLES)].rename(columns=_TITLES).to_dict("records") for table in tables
    )
    accuracy, *others = metric_figures(name, published, reproduced, splits, headlines=published)
    without_leak = _scores(_fit(_FIXED["rbf"], train, count), test)["accuracy"]
    title = f"{name} accuracy on that split when fitted without its test rows"
    return [accuracy, Figure(title, None, without_leak), *others]


def _ranking(gains: pd.Series, counts: Mapping[str, int]) -> list[Figure]:
    published_ranks = {name: rank for rank, name in enumerate(_RANKING, 1)}
    return [
        *(
            Figure(f"Features kept at {selection}", published, count, headline=True)
            for (selection, count), published in zip(counts.items(), _KEPT.values(), strict=True)
        ),
        *(
            Figure(f"Rank of {name}", published_ranks.get(name), rank)
            for rank, name in enumerate(gains.index, 1)
        ),
        *(Figure(f"Gain ratio of {name}", None, gain) for name, gain in gains.items()),
    ]


def _kernel_section(kernel: str, grid: pd.DataFrame, held_out: pd.DataFrame) -> Section:
    figures = [
        Figure(
            f"{_KERNELS[kernel]} accuracy, {selection}, {ratio}",
            published,
            _where(grid, kernel=kernel, arm=selection, ratio=ratio)["accuracy"].max(),
            _where(held_out, kernel=kernel, arm=selection, ratio=ratio)["accuracy"],
        )
        for name, selection, *accuracies in _ACCURACY
        if name == kernel
        for ratio, published in zip(_RATIOS, accuracies, strict=True)
    ]
    return Section(f"{_KERNELS[kernel]} kernel", figures)
