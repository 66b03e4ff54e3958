"""The parts of any output: headings, text, tables and plots, for a terminal or a page.

All text in a block is plain text: neither a terminal nor a page reads markup in it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_FIGURE = re.compile(r"\s*(?:[-+<≈~$]?\d[^A-Za-z]*(?:of [\d,]+[^A-Za-z]*)?|n/a|-?)\s*")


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
    """A table whose `columns` are all empty is a list of facts, shown without a header."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold figures, to be set flush right. The first names its row."""
        return [
            place > 0
            and any(self.columns)
            and any(row[place] for row in self.rows)
            and all(_FIGURE.fullmatch(row[place]) for row in self.rows)
            for place in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Picture:
    """A drawn plot. Terminals leave it out."""

    name: str
    svg: str
    caption: str
    # Matplotlib's figure, kept for saving in further formats.
    figure: Any = field(default=None, compare=False, repr=False)


Block = Heading | Paragraph | Bullets | Verbatim | Table | Picture
