"""The output folder: one writer at a time, and never over other work."""

import platform
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from ruledx.agent.queries.transcript import holds_replies, read_lines
from ruledx.errors import RuledxError
from ruledx.files import read_json
from ruledx.private import make_file, remove_drafts, sole_writer
from ruledx.rules import storage
from ruledx.store import reading
from ruledx.store.records import JobRecord

RUNS = Path("runs")
RECORD = "run.json"
TRANSCRIPT = "transcript.jsonl"
RULES = storage.FILE_NAME
RULES_TEXT = "rules.txt"
EXAMPLES = "examples.parquet"
RESULTS = "results.json"
REPORT = "report.html"
PLOTS = "plots"
TABLE_FILES = "tables"
_LIBRARIES = (
    *("ruledx", "niaarm", "niapy", "lightgbm", "shap", "dalex", "imbalanced-learn"),
    *("scikit-learn", "mlxtend", "openai", "rapidfuzz", "pandas", "numpy"),
)


def record_in(path: Path) -> JobRecord | None:
    return JobRecord.load(path / RECORD) if (path / RECORD).is_file() else None


def default_paths(name: str, command: str, digest: str) -> list[Path]:
    """The path for a new job under runs/, and then those that differ from it only in the digest.

    Another version may have given the same job another digest.
    """
    stem = re.sub(r"\W+", "-", Path(name).stem)[:40].strip("-").lower()
    kind = "" if command == "run" else command.replace(" ", "-")
    prefix = "".join(f"{part}-" for part in (stem, kind) if part)
    new = RUNS / (prefix + digest[:8])
    return [new, *sorted(RUNS.glob(prefix + "?" * 8))]


@contextmanager
def lock(path: Path) -> Iterator[None]:
    if path.exists() and not path.is_dir():
        raise RuledxError(f"{path} is a file. Give a folder with --out.")
    refusal = f"Another ruledx process is writing {path}. Wait for it, or choose another --out."
    with sole_writer(path / ".lock", refusal):
        for each in (path, *path.glob("*/")):
            remove_drafts(each)
        yield


def begin(path: Path, record: JobRecord, outputs: Collection[str], conflict: str) -> None:
    """Start a job that will write `outputs`. `conflict` says how a job in the folder differs.

    A job that stopped before any reply or result is replaced, so that a typo can be corrected.
    """
    if other := record_in(path):
        if other.finished or holds_replies(path / TRANSCRIPT):
            raise RuledxError(
                f"{path} holds a different run ({conflict}). "
                f"{replies_lost(path)}Choose another --out, or remove the folder."
            )
        for pattern in (
            TRANSCRIPT,
            reading.file_name(),
            RULES,
            RULES_TEXT,
            EXAMPLES,
            f"paper-[0-9]*-{RULES}",
            f"splits/[0-9]*-{RULES}",
        ):
            for file in path.glob(pattern):
                file.unlink()
    if taken := [name for name in (*outputs, TRANSCRIPT, TABLE_FILES) if (path / name).exists()]:
        raise RuledxError(
            f"{path} already holds {taken[0]}, which this would overwrite. Choose another --out."
        )
    record.save(path / RECORD)
    make_file(path / TRANSCRIPT)


def paid_replies(path: Path) -> Counter[str]:
    """How many replies the folder holds for each key, apart from those that were made void."""
    paid: Counter[str] = Counter()
    for line in read_lines(path / TRANSCRIPT):
        if line.kind == "reply":
            paid[line.key] += 1
        elif line.kind == "void":
            del paid[line.key]
    return paid


def replies_lost(path: Path) -> str:
    """A sentence for a refusal to use the folder, or nothing if it holds no reply."""
    count = paid_replies(path).total()
    noun = "reply" if count == 1 else "replies"
    return f"Its {count:,} paid {noun} can't be used for this command. " if count else ""


def check_rules_file(path: Path) -> None:
    """Refuse to write a rules file over anything but a rules file that belongs to no run."""
    if path.is_dir():
        raise RuledxError(f"{path} is a folder. Give a file, such as --out {path / RULES}.")
    if not path.exists():
        return
    if (path.parent / RECORD).exists() and path.name == RULES:
        raise RuledxError(f"{path} belongs to the run in that folder. Choose another --out.")
    with suppress(RuledxError):
        if {"rules", "search"} <= read_json(path).keys():
            return
    raise RuledxError(f"{path} exists and is not a rules file. Choose another --out.")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
