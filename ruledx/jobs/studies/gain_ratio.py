"""Gain-ratio selection before an SVM, on Kaggle's filled-in Pima table."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product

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
from ruledx.jobs.studies.figures import CELLS, Figure, GainRatioDetails, Reproduced, Section, figure
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.published import GainRatio as Published
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel

# An SVM's settings, or a row of a table of results.
Row = Mapping[str, object]
KERNELS = {"linear": "Linear", "rbf": "RBF", "poly": "Polynomial"}
_RATIOS = {"70:30": 0.3, "80:20": 0.2, "90:10": 0.1}
_COSTS = (100, 10, 1)
# The slowest come first, so that the workers finish together.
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
Kept = dict[float | None, int]


def reproduce(job: Reproduction) -> Reproduced:
    cohort = job.cohort
    gains = _gains(cohort)
    kept: Kept = {None: len(gains), **{at: int((gains > at).sum()) for at, _ in Published.KEPT}}
    matrix = _scaled(cohort, cohort, list(gains.index))
    tasks = [
        (cohort, matrix[:, : kept[at]], at, each) for each, at in product(_GRID, kept) if kept[at]
    ]
    with job.stage("Searching the grid", total=len(tasks)) as advance:
        grid = _table(in_parallel(_grid_point, tasks, job.options.jobs, advance, threads=True))
    held_tasks = [
        (train, test, ratio, kept)
        for ratio, share in _RATIOS.items()
        for train, test, _ in repeated_splits(
            cohort, _SPLITS[ratio], job.options.seed, test_share=share
        )
    ]
    with job.stage("Holding rows out", total=len(held_tasks)) as advance:
        held = _table(in_parallel(_held_out, held_tasks, job.options.jobs, advance, threads=True))
    write_csv(job.path / "grid.csv", grid)
    sections = [
        Section(
            "Best model: RBF, C 100, gamma scale, 80:20", _best(cohort, matrix, kept, grid, held)
        ),
        Section("Gain ratio", _ranking(gains, kept)),
        *(
            Section(f"{title} kernel", _cells(kernel, grid, held))
            for kernel, title in KERNELS.items()
        ),
    ]
    confusions = {
        _arm(threshold): Confusion(**row, undecided_positive=0, undecided_negative=0)
        for threshold, *_ in Published.HEADLINE
        for row in _headline(grid, threshold).to_dict("records")
    }
    details = GainRatioDetails(cohort.schema.outcome, confusions, gains)
    return Reproduced(_PROTOCOLS, sections, details)


def _gains(rows: Cohort) -> pd.Series:
    scores = GainRatioSelector(bins=None).fit(rows.features, rows.outcomes).scores_
    return pd.Series(scores, rows.features.columns).sort_values(ascending=False, kind="stable")


def _scaled(rows: Cohort, like: Cohort, ranking: list[str]) -> np.ndarray:
    """The study's file has no missing value; in another file, one takes the median."""
    known = like.features[ranking]
    filled = rows.features[ranking].fillna(known.median()).to_numpy()
    return MinMaxScaler().fit(known.to_numpy()).transform(filled)


def _scores(model: SVC, matrix: np.ndarray, truth: np.ndarray) -> Row:
    scored = score(truth, predict(model, matrix))
    rates = {name: scored[name] for name in ("accuracy", "precision", "sensitivity", "f1")}
    return {**rates, **{cell: getattr(scored.confusion, cell) for cell in CELLS}}


def _grid_point(
    cohort: Cohort, matrix: np.ndarray, threshold: float | None, setting: Row
) -> list[Row]:
    truth, rows = cohort.outcomes, list[Row]()
    on_all = None if setting["kernel"] == "linear" else SVC(**setting).fit(matrix, truth)
    for ratio, share in _RATIOS.items():
        train, test = papers_split(cohort, share, _SPLIT_SEED, stratified=False)
        model = on_all or SVC(**setting).fit(matrix[train], truth[train])
        facts = {"arm": _arm(threshold), "ratio": ratio, "gamma": None, "degree": None, **setting}
        rows.append({**facts, **_scores(model, matrix[test], truth[test])})
    return rows


def _held_out(train: Cohort, test: Cohort, ratio: str, kept: Kept) -> list[Row]:
    ranking = list(_gains(train).index)
    known, unseen = (_scaled(rows, train, ranking) for rows in (train, test))
    rows: list[Row] = []
    for (threshold, count), setting in product(kept.items(), _FIXED.values()):
        if count:
            model = SVC(**setting).fit(known[:, :count], train.outcomes)
            facts = {"arm": _arm(threshold), "ratio": ratio, **setting}
            rows.append({**facts, **_scores(model, unseen[:, :count], test.outcomes)})
    return rows


def _table(batches: list[list[Row]]) -> pd.DataFrame:
    return pd.DataFrame([row for batch in batches for row in batch])


def _arm(threshold: float | None) -> str:
    return "all features" if threshold is None else f"threshold {threshold}"


def _where(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[name] == value for name, value in wanted.items()])]


def _headline(table: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    return _where(table, arm=_arm(threshold), ratio="80:20", **_FIXED["rbf"])


def _pick(tables: list[pd.DataFrame], name: str) -> tuple[float, pd.Series]:
    """The grid's one figure, and the held-out figure of each split."""
    return tables[0][name].item(), tables[1][name]


def _best(
    cohort: Cohort, matrix: np.ndarray, kept: Kept, grid: pd.DataFrame, held: pd.DataFrame
) -> list[Figure]:
    train, test = papers_split(cohort, _RATIOS["80:20"], _SPLIT_SEED, stratified=False)
    figures = []
    for threshold, accuracy, cells in Published.HEADLINE:
        if not (count := kept[threshold]):
            continue
        ours = [_headline(table, threshold) for table in (grid, held)]
        name = f"Best model, {_arm(threshold)}"
        model = SVC(**_FIXED["rbf"]).fit(matrix[train, :count], cohort.outcomes[train])
        apart = model.score(matrix[test, :count], cohort.outcomes[test])
        figures += [
            figure(f"{name}: accuracy", accuracy, *_pick(ours, "accuracy"), headline=True),
            figure(
                f"{name}: accuracy on that split when fitted without its test rows", None, apart
            ),
            *(
                figure(f"{name}: {title}", None, *_pick(ours, key))
                for key, title in (
                    ("precision", "precision"),
                    ("sensitivity", "recall"),
                    ("f1", "F1"),
                )
            ),
            *(
                figure(f"{name}: {title}", printed, *_pick(ours, key), headline=True)
                for (key, title), printed in zip(CELLS.items(), cells, strict=True)
            ),
        ]
    return figures


def _ranking(gains: pd.Series, kept: Kept) -> list[Figure]:
    ranks = {name: rank for rank, name in enumerate(Published.RANKING, 1)}
    return [
        *(
            figure(f"Features kept at threshold {at}", n, kept[at], headline=True)
            for at, n in Published.KEPT
        ),
        *(
            figure(f"Rank of {name}", ranks.get(name), rank)
            for rank, name in enumerate(gains.index, 1)
        ),
        *(figure(f"Gain ratio of {name}", None, gain) for name, gain in gains.items()),
    ]


def _cells(kernel: str, grid: pd.DataFrame, held: pd.DataFrame) -> list[Figure]:
    return [
        figure(
            f"{KERNELS[kernel]} accuracy, {_arm(threshold)}, {ratio}",
            printed,
            _where(grid, kernel=kernel, arm=_arm(threshold), ratio=ratio)["accuracy"].max(),
            _where(held, kernel=kernel, arm=_arm(threshold), ratio=ratio)["accuracy"],
        )
        for name, threshold, *accuracies in Published.ACCURACY
        if name == kernel
        for ratio, printed in zip(_RATIOS, accuracies, strict=True)
    ]
