"""Whether a column's value labels name categories, or only annotate some of its numbers."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.io.cells import Cells, has_few_values
from ruledx.data.schema import show_value
from ruledx.data.text import fold, label_key, tidy
from ruledx.data.vocabulary import MISSING_TEXTS, NO_READING

Code = float | str
# This matches the codes that surveys use for "refused" or "not asked", such as -9, 8, 97 and 99.9.
_NO_ANSWER = re.compile(r"-\d+|[89]|([6-9])\1*[6-9]|9+\.9+")


def labelled(cells: Cells, value_labels: Mapping[Code, str], measure: str | None) -> Cells:
    """Replace codes by their value labels, or keep the numbers and note which mean missing.

    `measure` is the level of measurement that an SPSS file declares, such as nominal.
    """
    # In a column of numbers, a code such as .a is a missing value. It is null already, so its label
    # is skipped.
    labels = {
        code: tidy(label)
        for code, label in value_labels.items()
        if isinstance(code, str) != cells.numeric and tidy(label) and code == code
    }
    # SPSS may call a measurement nominal by default, so a column of many values is not trusted.
    is_nominal = measure == "nominal" and cells.numeric and has_few_values(cells)
    if not labels:
        return replace(cells, categorical=is_nominal)
    values = pc.unique(cells.raw).drop_null()
    present = values.to_pylist()
    others = [code for code in present if code not in labels and code != ""]
    if others and not is_nominal and not _name_categories(labels, others):
        used = {code: labels[code] for code in present if code in labels}
        return replace(cells, missing_codes=_missing_codes(used, others) if cells.numeric else ())

    # Codes that share a label stay apart, as they are in the file.
    times = Counter(label_key(label) for label in labels.values())
    names = {
        code: label if times[label_key(label)] == 1 else f"{label} ({show_value(code)})"
        for code, label in labels.items()
    }
    texts = {code: names.get(code) or show_value(code) for code in present}
    answers = sorted(code for code in present if fold(texts[code]) not in NO_READING)
    return replace(
        cells,
        raw=pa.array(texts.values(), pa.string()).take(pc.index_in(cells.raw, values)),
        categorical=True,
        order=tuple(texts[code] for code in answers) if measure == "ordinal" else (),
        label_codes={label: show_value(code) for code, label in names.items()},
    )


def _name_categories(labels: Collection[Code], others: Collection[Code]) -> bool:
    """Whether most codes have a label. An unlabelled code between labelled ones counts twice.

    Such a code suggests a numeric scale that has labels only at its ends.
    """
    named, bare = (
        np.array([code for code in codes if not _NO_ANSWER.fullmatch(show_value(code))])
        for codes in (labels, others)
    )
    between = ((bare > min(named)) & (bare < max(named))).sum() if len(named) and len(bare) else 0
    return bool(len(named) > len(bare) + between)


def _missing_codes(labels: Mapping[float, str], readings: Collection[float]) -> tuple[str, ...]:
    """The codes whose labels mean a missing value, or that look like 99 and lie far out."""
    low, high = min(readings), max(readings)

    def is_missing(code: float, label: str) -> bool:
        apart = code > high + 1 or code < min(low - 1, 0) or code < 0 == low
        # A label such as "99 or more" names a reading.
        coded = _NO_ANSWER.fullmatch(show_value(code)) and not re.search(r"\d", label)
        return bool(apart and coded) or fold(label) in NO_READING | MISSING_TEXTS

    return tuple(show_value(code) for code in sorted(labels) if is_missing(code, labels[code]))
