"""`ruledx diff`: finished runs on the same patients, side by side."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.errors import RuledxError
from ruledx.evaluation.metrics import METRICS, Differences, Score, difference, score
from ruledx.files import write_csv
from ruledx.messages import counted, quote
from ruledx.store.folder import RECORD
from ruledx.store.run_folder import RunFolder


@dataclass(frozen=True)
class RunDiff:
    """The dicts are keyed by run. `scores` and `paired` are empty if no outcome is known.

    `paired` has each later run minus the first. `patients` has each run's verdict and risk.
    """

    runs: dict[str, RunFolder]
    scores: dict[str, Score] = field(repr=False)
    paired: dict[str, Differences] = field(repr=False)
    patients: pd.DataFrame = field(repr=False)

    @cached_property
    def changed(self) -> pd.DataFrame:
        """The rows of `patients` whose verdict is not the same in all runs."""
        verdicts = self.patients[[f"{name} verdict" for name in self.runs]]
        return self.patients[verdicts.ne(verdicts.iloc[:, 0], axis=0).any(axis=1)]

    @property
    def differences(self) -> pd.DataFrame:
        """`paired` as a table, with 95% intervals that all hold together."""
        rows = [
            (name, metric, each.difference, *each.interval, each.within_noise)
            for name, by_metric in self.paired.items()
            for metric in METRICS
            if (each := by_metric[metric])
        ]
        names = ["run", "metric", "difference", "low", "high", "within_noise"]
        return pd.DataFrame(rows, columns=names)


def diff(runs: Sequence[RunFolder], out: Path | None) -> RunDiff:
    named = {str(run.path): run for run in runs}
    if len(named) < max(len(runs), 2):
        raise RuledxError("Give two or more different run folders.")
    if out and (out.is_dir() or (out.parent / RECORD).exists()):
        raise RuledxError(f"{out} is a folder, or in a run's. Give --out a CSV file elsewhere.")
    if out and out.exists() and not _is_a_diff(out):
        raise RuledxError(
            f"{out} exists, and `ruledx diff` did not write it. Choose another --out."
        )
    first = runs[0]
    outcome, patients = first.rules.schema.outcome, first.cohort
    labels = np.array([outcome.negative, outcome.positive, "undecided"], object)
    table = pd.DataFrame({"patient": first.patients.index})
    if patients.truth is not None:
        table["truth"] = labels[patients.truth.astype(int)]
    models = {}
    for name, run in named.items():
        rows = _same_patients(first, run)
        models[name] = run.models.get("agent", run.models["rules"]).take(rows)
        table[f"{name} verdict"] = labels.take(models[name].calls)
        risk = run.results.get("agent_risk", run.results["risk"]).fillna(run.results["risk"])
        table[f"{name} risk"] = risk.to_numpy()[rows].round(4)
    scores, paired = {}, {}
    if (truth := patients.truth) is not None:
        (_, reference), *later = models.items()
        groups, judged = patients.groups, len(later) * len(METRICS)
        scores = {name: score(truth, each, groups) for name, each in models.items()}
        paired = {name: difference(truth, each, reference, groups, judged) for name, each in later}
    result = RunDiff(named, scores, paired, table)
    if out:
        write_csv(out, result.changed)
    return result


def _is_a_diff(path: Path) -> bool:
    """Whether the file has the header of a diff. A column that the user added makes it theirs."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        header = next(csv.reader([file.readline(100_000)]), [])
    of_runs = header[2:] if header[:2] == ["patient", "truth"] else header[1:]
    runs = [name.removesuffix(" verdict") for name in of_runs[::2]]
    expected = [f"{run} {what}" for run in runs for what in ("verdict", "risk")]
    return header[:1] == ["patient"] and len(runs) > 1 and of_runs == expected


def _same_patients(first: RunFolder, other: RunFolder) -> np.ndarray:
    """The position in `other` of each patient of `first`.

    A patient's label may be only a row number, so their outcomes and values are compared too.
    """

    def refuse(why: str) -> RuledxError:
        return RuledxError(
            f"{first.path} and {other.path} are not on the same patients: {why}. "
            "Run both on the same table, with the same --seed, --limit, --test and outcome. "
            "Other columns can change the split too; a --test file fixes it."
        )

    rows = other.patients.index.get_indexer(first.patients.index)
    if (rows < 0).any() or len(rows) != len(other.patients):
        shared = counted((rows >= 0).sum(), "patient")
        raise refuse(f"of their {len(rows):,} and {len(other.patients):,}, they share {shared}")
    one, two = first.cohort, other.cohort.take(rows)
    truths = [None if each.truth is None else each.truth.tolist() for each in (one, two)]
    if truths[0] != truths[1] or one.schema.outcome.positive != two.schema.outcome.positive:
        raise refuse("their outcomes differ")
    # A dictionary may give a column another type, or more missing values.
    alike = [
        c.name
        for c in one.schema.columns
        if c.name in two.features and two.schema[c.name].kind == c.kind
    ]
    for name in alike:
        both = pd.concat([one.features[name], two.features[name]], ignore_index=True)
        # A category may be rare in the training rows of just one run.
        both = both.mask(both.isin([one.schema[name].other, two.schema[name].other]))
        mine, theirs = pd.factorize(both)[0].reshape(2, -1)  # a missing value is -1
        if (differ := (mine != theirs) & (mine >= 0) & (theirs >= 0)).any():
            raise refuse(f"patient {one.features.index[differ.argmax()]} has another {quote(name)}")
    if not alike and first.info.data.sha256 != other.info.data.sha256:
        raise refuse("they share neither a file nor a column")
    return rows
