"""Something about the data that the user should know."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    columns: tuple[str, ...] = ()
