"""What the designs of `ruledx benchmark` share: their options, workers, tables and first note."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.data.schema import Finding
from ruledx.files import write_csv
from ruledx.jobs.folder_job import FolderJob
from ruledx.jobs.options import BenchmarkOptions
from ruledx.jobs.workers import dask_cluster


@dataclass(frozen=True, kw_only=True)
class Tables:
    """Each DataFrame is also in `path`, as a CSV file of its name."""

    path: Path
    summary: pd.DataFrame = field(repr=False)
    scores: pd.DataFrame = field(repr=False)
    rules: pd.DataFrame = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)

    def save(self, names: Iterable[str]) -> None:
        for name in names:
            write_csv(self.path / f"{name}.csv", getattr(self, name))


@dataclass(eq=False)
class BenchmarkJob[Result](FolderJob[BenchmarkOptions, Result]):
    data: Source | None

    command = "benchmark"
    free_options = ("jobs", "dask")

    @contextmanager
    def claim(self) -> Iterator[None]:
        with dask_cluster(self.options.dask), super().claim():
            yield

    def setting(self, cohort: Cohort, design: str) -> str:
        return (
            f"{cohort.name}: {len(cohort):,} patients, {cohort.outcomes.sum():,} of them positive, "
            f"and {len(cohort.schema.names):,} features; {design}; seed {self.options.seed}."
        )
