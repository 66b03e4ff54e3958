"""What a command has to say, apart from whether a terminal or a page shows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Picture:
    """A drawn plot. Terminals leave it out."""

    name: str
    svg: str
    caption: str


Block = Heading | Paragraph | Table | Picture
