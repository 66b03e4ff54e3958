"""Every table of a page as a CSV file, in full, for a manuscript."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from ruledx.files import inert
from ruledx.private import replacing
from ruledx.report.blocks import Block, Heading, Table

CONTENTS = "contents.csv"
_CONTENTS_COLUMNS = ["file", "title", "note"]
_LONGEST_NAME = 50


def save_tables(folder: Path, sections: Mapping[str, Iterable[Block]]) -> None:
    """`sections` are by title. CONTENTS lists the files, with each one's title and note."""
    listed, earlier = {CONTENTS: ("", "")}, _listed(folder / CONTENTS)
    users_own = {file.name for file in folder.glob("*.csv")} - earlier
    for title, table in _titled(sections):
        stem = file_stem(table.name or title)
        names = (f"{stem}{f'-{n}' * (n > 1)}.csv" for n in count(1))
        name = next(name for name in names if name not in listed and name not in users_own)
        listed[name] = title, table.note
        _write(folder / name, table)
    # Only files that ruledx listed are removed, so the user's own stay.
    for file in folder.glob("*.csv"):
        if file.name in earlier and file.name not in listed:
            file.unlink()
    rows = [(name, *about) for name, about in listed.items() if name != CONTENTS]
    _write(folder / CONTENTS, Table(_CONTENTS_COLUMNS, rows))


def file_stem(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.casefold())[:_LONGEST_NAME].strip("-") or "table"


def as_csv(table: Table) -> bytes:
    """The file starts with a byte order mark, without which Excel misreads ± and other scripts."""
    rows: list[Sequence[str]] = [table.columns] * any(table.columns) + list(table.rows)
    text = io.StringIO()
    csv.writer(text).writerows([inert(cell.replace("\u00a0", " ")) for cell in r] for r in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _titled(sections: Mapping[str, Iterable[Block]]) -> Iterator[tuple[str, Table]]:
    """A table with no title takes the heading above it."""
    for heading, blocks in sections.items():
        for block in blocks:
            if isinstance(block, Heading):
                heading = block.text
            elif isinstance(block, Table) and block.rows:
                yield block.title or heading, block


def _write(path: Path, table: Table) -> None:
    with replacing(path) as draft:
        draft.write(as_csv(table))


def _listed(contents: Path) -> set[str]:
    try:
        with contents.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header, *rows = csv.reader(file)
    except OSError, ValueError, csv.Error:
        return set()
    return {row[0] for row in rows if row and header == _CONTENTS_COLUMNS}
