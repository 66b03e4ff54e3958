"""One column as it was written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.vocabulary import MISSING_TEXTS

# These are trimmed: white space, and what fixed-width exports and web pages put around a value.
_PADDING = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"
# Guesses about a column look at no more than this many distinct texts, to stay fast.
_FEW = 200
_MISSING_TEXTS = pa.array(sorted(MISSING_TEXTS))


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's cells: numbers if the file format stores numbers, and otherwise text.

    Text is processed once for each distinct value, which keeps long tables fast.
    """

    name: str
    raw: pa.Array | pa.ChunkedArray
    # The source says that these are categories.
    categorical: bool = False
    # The categories from low to high, where the source declares an order.
    order: tuple[str, ...] = ()
    # The other fields come from SPSS, Stata and SAS files. This one is the variable's label.
    meaning: str = ""
    # This is the unit of a duration, which the file stores as a number.
    unit: str = ""
    # If the cells are value labels, this gives the code of each, such as "1" for "Male".
    label_codes: Mapping[str, str] = field(default_factory=dict)
    # If the cells are numbers, these are the codes whose labels mean a missing value.
    missing_codes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def numeric(self) -> bool:
        return pa.types.is_integer(self.raw.type) or pa.types.is_floating(self.raw.type)

    @cached_property
    def is_words(self) -> bool:
        """Whether the column surely has no numbers: it holds value labels, or a few plain words."""
        if self.label_codes:
            return True
        # A digit in the first cell settles this at once, which is faster than listing distinct
        # cells.
        if self.numeric or any(map(str.isdigit, str(self.raw[:1].to_pylist()))):
            return False
        return len(self.texts) < _FEW and not any(map(str.isdigit, "".join(self.sample())))

    @property
    def texts(self) -> pa.Array:
        """The distinct cells, trimmed; null for one that means a missing value."""
        return self._distinct[0]

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `texts`."""
        return self._distinct[1]

    @property
    def is_filled(self) -> np.ndarray:
        """Which rows have a value."""
        return np.asarray(self.texts.is_valid())[self.codes]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows hold each of `texts`."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def _distinct(self) -> tuple[pa.Array, np.ndarray]:
        encoded = pc.dictionary_encode(self.raw)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        texts = trim(encoded.dictionary.cast(pa.string()))
        texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), _MISSING_TEXTS), None, texts)
        # One more entry stands for the cells that are null already.
        codes = encoded.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy()
        return pa.concat_arrays([texts, pa.nulls(1, pa.string())]), codes

    def sample(self, most: int = _FEW) -> list[str]:
        """Some of the distinct texts, from all parts of the column."""
        return self._present[:: len(self._present) // most + 1].to_pylist()

    @cached_property
    def _present(self) -> pa.Array:
        return self.texts.filter(self.counts > 0).drop_null()

    def as_codes(self) -> Cells:
        """The column with its codes in place of its value labels."""
        if not self.label_codes:
            return self
        codes = [self.label_codes.get(text, text) for text in self.texts.to_pylist()]
        return Cells(self.name, pa.array(codes, pa.string()).take(self.codes), meaning=self.meaning)

    def with_labels(self, codes: Sequence[str]) -> tuple[str, ...]:
        """These texts, followed by the value labels of those that are codes."""
        labels = (label for label, code in self.label_codes.items() if code in codes)
        return tuple(dict.fromkeys([*codes, *labels]))

    def take(self, rows: Sequence[int] | np.ndarray) -> Cells:
        return replace(self, raw=self.raw.take(rows))


def has_few_values(cells: Cells) -> bool:
    """Whether a column of numbers has few enough distinct ones to be codes for categories."""
    return len(cells.texts) <= max(20, len(cells) / 10)


def trim(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim(texts, _PADDING)


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which texts match the whole of a regular expression."""
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def as_text(cell: object) -> str:
    """A cell of a column that mixes types, as a CSV file would hold it."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        # 1.234 is written as 1.2340, so that it cannot be read as 1234.
        return f"{text}0" if text[-4:-3] == "." else text
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else str(cell)
