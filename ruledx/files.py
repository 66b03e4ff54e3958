"""Stored records, and safe writing of the files that ruledx makes."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ruledx.errors import RuledxError
from ruledx.private import replacing

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
_FORMULA_START = r"\s*[=+\-@]|[\t\r]"
_SIGNED_NUMBER = r"[+-]\d+(\.\d+)?"


class Record(BaseModel):
    """Something that is stored as JSON. Fields that this version does not know are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_json(path))
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise RuledxError(
                f"{path} is damaged at {place[:100]!r}. Restore it from a copy, or make it again."
            ) from error

    def adding(self, **fields: object) -> Self:
        """A copy with these optional fields set. A field whose value is None is not set."""
        return self.model_copy(update={name: x for name, x in fields.items() if x is not None})

    def save(self, path: Path) -> None:
        write_json(path, self.as_json())

    def as_json(self) -> dict[str, Any]:
        """Plain dicts and lists, without the optional fields that were never set."""
        return self.model_dump(mode="json", exclude_unset=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write(text.replace("\n", os.linesep).encode(errors="replace"))


def write_json(path: Path, content: Mapping[str, object]) -> None:
    versioned = {"format": FORMAT, **content}
    write_text(path, json.dumps(versioned, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """The content of a file from `write_json`, if this version knows its format."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise RuledxError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise RuledxError(
            f"{path} is not valid JSON ({error}). Restore it from a copy, or make it again."
        ) from error
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise RuledxError(f'{path} has no "format" number. Give a file that ruledx wrote.')
    if version != FORMAT:
        raise RuledxError(
            f"{path} has format {version}; this ruledx reads format {FORMAT}. Upgrade ruledx."
        )
    return content


def write_csv(path: Path, table: pd.DataFrame, separator: str = ",") -> None:
    """Write a table whose text a spreadsheet will not take for formulas."""
    safe = table.rename(columns=dict(zip(table, _inert(table.columns.to_series()), strict=True)))
    for name in safe.select_dtypes(["object", "string", "category"]):
        safe[name] = _inert(safe[name])
    with replacing(path) as draft:
        safe.to_csv(draft, sep=separator, index=False, lineterminator="\n")


def inert(text: str) -> str:
    """One cell, with a quote before it if a spreadsheet would take it for a formula."""
    risky = re.match(_FORMULA_START, text) and not re.fullmatch(_SIGNED_NUMBER, text)
    return f"'{text}" if risky else text


def _inert(cells: pd.Series) -> pd.Series:
    """The same as `inert`, for a whole column at once."""
    text = cells.astype("string[pyarrow]")
    risky = text.str.match(f"(?:{_FORMULA_START})") & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(risky.fillna(False), "'" + text)
