"""The cohorts that a job read and split, kept in its folder until it finishes.

Another version of ruledx may guess otherwise what a column is, or who is one person. With these
cohorts, a stopped job still makes the requests whose replies it has paid for.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding, Schema
from ruledx.errors import RuledxError
from ruledx.files import Record
from ruledx.private import replacing
from ruledx.store.tables import as_stored, read_stored

_ANY_DIGEST = "[0-9a-f]" * 16
_TABLES = ("features", "subgroups")


class _Facts(Record):
    """A cohort's fields, apart from its tables."""

    truth: list[bool] | None
    groups: list[int]
    described: Schema
    name: str
    sha256: str
    left_out: dict[str, str]
    kept: frozenset[str]
    rare: dict[str, set[str]]
    unlabelled: int
    notes: tuple[Finding, ...]


def file_name(digest: str = _ANY_DIGEST) -> str:
    """`digest` is of the job's command and files. Without it, this is a pattern for any job."""
    return f"reading-{digest}.zip"


def save(file: Path, cohorts: Sequence[Cohort]) -> None:
    with replacing(file) as draft, ZipFile(draft, "w") as archive:
        for number, cohort in enumerate(cohorts):
            truth = None if cohort.truth is None else cohort.truth.tolist()
            rows = {"truth": truth, "groups": cohort.groups.tolist(), "described": cohort.schema}
            facts = _Facts.model_validate(vars(cohort) | rows)
            archive.writestr(f"{number}.json", facts.model_dump_json())
            for name in _TABLES:
                table = as_stored(getattr(cohort, name))
                archive.writestr(f"{number}-{name}.parquet", table.to_parquet())


def load(file: Path) -> list[Cohort]:
    try:
        with ZipFile(file) as archive:
            count = sum(name.endswith(".json") for name in archive.namelist())
            return [_cohort(archive, number) for number in range(count)]
    except (BadZipFile, KeyError, ValueError) as error:
        raise RuledxError(
            f"{file} is damaged. Remove it and run the command again, to read the table anew."
        ) from error


def remove(folder: Path) -> None:
    for file in folder.glob(file_name()):
        file.unlink()


def _cohort(archive: ZipFile, number: int) -> Cohort:
    facts = dict(_Facts.model_validate_json(archive.read(f"{number}.json")))
    for name in _TABLES:
        facts[name] = read_stored(BytesIO(archive.read(f"{number}-{name}.parquet")))
    facts["truth"] = None if facts["truth"] is None else np.array(facts["truth"], bool)
    facts["groups"] = np.array(facts["groups"], np.intp)
    return Cohort(schema=facts.pop("described"), **facts)
