"""The parts of any output: headings, text, tables and plots, for a terminal or a page.

All text in a block is plain text: neither a terminal nor a page reads markup in it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

_NUMBER = re.compile(r"\s*(?:[-+<>≈~$]?=?[\d∞][^A-Za-z]*+(?:of \d[^A-Za-z]*+|[a-z]+\))?|n/a|-?)\s*")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Verbatim:
    """Text whose spaces and line breaks matter, such as a prompt."""

    text: str
    title: str = ""


@dataclass(frozen=True)
class Table:
    """A table whose `columns` are all empty is shown without a header."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""
    # A terminal or a page shows at most `most` rows, and says that the file `whole` has them all.
    most: int | None = None
    whole: str = "its CSV file"
    # This names the table's CSV file. The default is its title, or else the heading above it.
    name: str = ""

    @property
    def shown(self) -> Table:
        if self.most is None or len(self.rows) <= self.most:
            return self
        cut = f"The first {self.most} of {len(self.rows):,}; {self.whole} has all."
        return replace(self, rows=self.rows[: self.most], note=f"{self.note} {cut}".strip())

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and are aligned right. The first column never is."""
        return [
            place > 0
            and any(self.columns)
            and any(row[place] for row in self.rows)
            and all(_NUMBER.fullmatch(row[place]) for row in self.rows)
            for place in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Picture:
    """A drawn plot, for a page."""

    name: str
    svg: str
    caption: str
    # Matplotlib's figure is kept, so that the plot can be saved in other formats.
    figure: Any = field(default=None, compare=False, repr=False)


Block = Heading | Paragraph | Bullets | Verbatim | Table | Picture


def facts(named: Mapping[str, object], title: str = "", note: str = "") -> Table:
    """A row for each name and its value. A value of None is left out."""
    rows = [(name, _text(fact)) for name, fact in named.items() if fact is not None]
    return Table(("", ""), rows, title, note)


def paragraphs(*texts: str) -> list[Paragraph]:
    """An empty text is left out."""
    return [Paragraph(text) for text in texts if text]


def _text(fact: object) -> str:
    if isinstance(fact, Mapping):
        given = (f"{name}: {_text(each)}" for name, each in fact.items() if each is not None)
        return "; ".join(given) or "none"
    return str(fact) if isinstance(fact, str | Path) else json.dumps(fact, ensure_ascii=False)
