"""What the user can say about a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ruledx.errors import RuledxError


@dataclass(frozen=True)
class TableOptions:
    """Each field is the command-line option of that name. A list may also be a single value."""

    target: str | None = None
    positive: Sequence[str] = ()
    id: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    zero_missing: Sequence[str] = ()
    sheet: str | None = None
    dictionary: str | Path | None = None
    subgroup: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        # From Python, labels and column names also come as numbers and booleans.
        for name in ("target", "id", "sheet"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        for name in ("positive", "drop", "keep", "zero_missing", "subgroup", "missing"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        if self.decimal not in (None, "point", "comma"):
            raise RuledxError(f"--decimal must be point or comma; got {self.decimal!r}.")


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(dict.fromkeys(str(value) for value in several))
