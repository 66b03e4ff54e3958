"""Recognising columns that are not features, such as identifiers, names, dates and notes."""

import re

import numpy as np
import pandas as pd

from ruledx.data.columns import headings
from ruledx.data.columns.guess import FEWEST_SHARING
from ruledx.data.io.cells import Cells
from ruledx.data.text import label_key
from ruledx.data.vocabulary import FLAGS

# A column with more categories than this is more likely an identifier than a feature.
MAX_CATEGORIES = 200
TOO_MANY = f"more than {MAX_CATEGORIES} categories"
# A column that is left out for one of these reasons may identify people.
IDENTIFYING = (
    "name",
    "identifier",
    "identifier or free text",
    "record number",
    "serial number",
    TOO_MANY,
)
# A value in fewer rows than this is rare: it could be one person's, and is too rare for a rule.
_RARE_BELOW = 10
# This matches the codes of ICD-10, ICD-9, ATC and similar classifications.
_CLINICAL_CODE = re.compile(
    r"[A-Z]\d[\dA-Z](\.[\dA-Z]{1,4}|\d{1,3}|[A-Z]{1,2}\d{0,2})?|\d{1,3}(\.\d\d?)?", re.IGNORECASE
)

_MONTH = (
    r"(jan|ene|feb|f[eé]v|m[aä]r|a[pvb]r|ma[yi]|ju[nl]|jui|aug|ago|aoû|sep|o[ck]t|nov|d[eéi][cz])"
    r"[^\W\d]{0,6}\.?"
)
# De-identified data, such as MIMIC, have dates that are moved into the next centuries.
_YEAR = r"(19|2[0-2])\d\d"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d:?(\d\d)?)?"
_DAY = "|".join(
    [
        rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d|\d{{4}})",
        rf"(\d\d?(st|nd|rd|th|\.)?[-/ ]?(de )?)?{_MONTH}[-/, ]*(de )?(\d\d|\d{{4}})",
        rf"{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}|{_YEAR}[-/ ]{_MONTH}([-/ ]\d\d?)?",
        rf"{_YEAR}[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/{_YEAR}|{_YEAR}[年년].{{2,9}}",
    ]
)
_DATE = re.compile(rf"(\w{{2,9}},? )??({_DAY})([t ,:]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)


def by_name(cells: Cells) -> str | None:
    """Why a column's name rules it out as a feature, if it does."""
    name = cells.name
    if re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):
        return "no name"
    # A column with only two values is safe: an address may be just "urban" or "rural".
    return "identifier" if headings.names_a_contact(name) and len(cells.sample()) > 2 else None


def of_numbers(name: str, values: np.ndarray) -> str | None:
    """Why a column of numbers is not a feature. Having only distinct values is not a reason."""
    numbers = values[~np.isnan(values)]
    if not len(numbers):
        return "empty"
    low, high = numbers.min(), numbers.max()
    if low == high:
        return None if is_tick_box(f"{low:g}", len(numbers), len(values)) else "constant"
    if headings.names_a_date(name) and high > 3000:
        return "date"
    # An id may have a decimal part, such as 2.1 for the first visit of patient 2.
    if (numbers != np.floor(numbers)).any():
        named = headings.names_a_record(name) and name.casefold().endswith("id")
        return "identifier" if named and _is_identifier(name, _frequencies(numbers)) else None
    if low >= 19000101 and high <= 22991231 and _are_dates(numbers):
        return "date"
    if headings.names_an_id(name):
        return "identifier" if _is_identifier(name, _frequencies(numbers)) else None
    if headings.names_a_code(name) and not _mostly_rare(_frequencies(numbers)):
        return None
    if headings.names_a_number(name) and is_uniform(np.unique(numbers)):
        frequencies = _frequencies(numbers)
        if len(frequencies) > 20 and (
            len(frequencies) > 0.9 * len(numbers) or (low > 999 and _mostly_rare(frequencies))
        ):
            return "identifier"
    if _are_row_numbers(numbers, low, high):
        return "serial number"
    return "record number" if _are_record_numbers(numbers, low, high) else None


def of_text(name: str, cells: Cells) -> str | None:
    """Why a column of text is not a feature."""
    frequencies = cells.counts[np.asarray(cells.texts.is_valid()) & (cells.counts > 0)]
    sample, rows = cells.sample(), int(frequencies.sum())
    keys = {label_key(text) for text in sample}
    distinct = len(keys) if len(sample) == len(frequencies) else len(frequencies)
    if not sample:
        return "empty"
    if sum(len(text) < 60 and bool(_DATE.fullmatch(text)) for text in sample) > 0.7 * len(sample):
        return "date"
    if distinct == 1:
        return None if is_tick_box(sample[0], rows, len(cells)) else "constant"
    if keys <= FLAGS.keys():
        return None
    if headings.names_a_person(name):
        return "name"
    if headings.names_notes(name):
        return "free text"
    if headings.names_a_date(name) and distinct > 12:
        return "date"
    mostly_unshared = frequencies[frequencies < FEWEST_SHARING].sum() > 0.8 * rows
    varied = (distinct > 5 and mostly_unshared) or (distinct > 30 and _mostly_rare(frequencies))
    if is_prose(cells) and (varied or distinct > min(max(10, rows / 3), MAX_CATEGORIES)):
        return "free text"
    if headings.names_an_id(name) and (varied or _is_identifier(name, frequencies)):
        return "identifier"
    if distinct < 0.9 * rows and holds_clinical_codes(cells):
        return None
    if varied:
        return "identifier or free text"
    shared = (frequencies >= FEWEST_SHARING).sum()
    return TOO_MANY if shared > MAX_CATEGORIES and not headings.names_a_code(name) else None


def is_prose(cells: Cells) -> bool:
    sample = cells.sample()
    return sum(text.count(" ") >= 3 or len(text) > 50 for text in sample) > len(sample) / 2


def holds_clinical_codes(cells: Cells) -> bool:
    """Whether the labels are codes such as K25.8 or I10. P01 and P02 are more likely patients."""
    codes = list(filter(_CLINICAL_CODE.fullmatch, sample := cells.sample()))
    letters = {code[0].upper() for code in codes if code[0].isalpha()}
    varied = len(letters) > 3 or bool(letters and any("." in code for code in codes))
    named = headings.names_clinical_codes(cells.name)
    if named and re.search("(?i)icd|code|snomed|loinc", cells.name):
        return True
    return len(codes) > 0.9 * len(sample) and (named or varied)


def _frequencies(numbers: np.ndarray) -> np.ndarray:
    return np.unique(numbers, return_counts=True)[1]


def _mostly_rare(frequencies: np.ndarray) -> bool:
    """Whether most rows have a value that few others share."""
    return bool(2 * frequencies[frequencies < _RARE_BELOW].sum() > frequencies.sum())


def _is_identifier(name: str, frequencies: np.ndarray) -> bool:
    """Whether a column with an id's heading is an identifier, and not the codes of a lookup table.

    `frequencies` is the number of rows with each distinct value.
    """
    varied = len(frequencies) > min(20, max(frequencies.sum() / 5, 2))
    return varied and (
        headings.names_a_record(name)
        or _mostly_rare(frequencies)
        or len(frequencies) > MAX_CATEGORIES
    )


def is_tick_box(only_value: str, ticked: int, rows: int) -> bool:
    """Whether a column's only value is a tick: a yes, with so many blanks that they mean no."""
    key = label_key(only_value)
    return FLAGS.get(key, key in ("x", "✓")) and ticked < 0.8 * rows


def _are_dates(numbers: np.ndarray) -> bool:
    """Whether all the numbers are dates in the form YYYYMMDD."""
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _are_row_numbers(numbers: np.ndarray, low: float, high: float) -> bool:
    """Whether the numbers count the rows, either in order or shuffled."""
    rows = len(numbers)
    if rows >= (10 if low in (0, 1) else 100) and (np.diff(numbers) == 1).mean() > 0.9:
        # A count that starts again many times, such as each patient's hours, is a feature.
        return bool((numbers == low).sum() < _RARE_BELOW)
    fills_the_count = rows >= 30 and low in (0, 1) and high - low + 1 == rows
    return fills_the_count and len(pd.unique(numbers)) > 0.9 * rows


def is_uniform(levels: np.ndarray) -> bool:
    """Whether numbers are spread evenly. The values of a measurement gather around its middle."""
    least, low_quarter, high_quarter, most = np.quantile(levels, [0.01, 0.25, 0.75, 0.99])
    # This ratio is about 2 in a uniform distribution, and about 3.4 in a normal one.
    return bool(most - least < 2.6 * (high_quarter - low_quarter))


def _are_record_numbers(numbers: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers are record numbers, because no measurement has such a distribution."""
    if len(numbers) < 30 or (high < 1e4 and high - low < 0.9 * len(numbers)):
        return False
    ordered = np.sort(numbers)
    steps = np.diff(ordered)
    repeats, neighbours = np.count_nonzero(steps == 0), np.count_nonzero(steps == 1)
    # If many numbers differ by just 1, a measurement would also have many equal numbers.
    if neighbours >= (20 if high > 1000 else 150) and repeats < neighbours / 10:
        return True
    levels = ordered[1:][steps > 0]
    if len(levels) < 20 or (levels % 10 == 0).mean() > 0.4:
        return False  # Large measurements are usually rounded, and record numbers are not.
    (least, middle, most), uniform = np.quantile(levels, [0.01, 0.5, 0.99]), is_uniform(levels)
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}")
    # A platelet count has six digits too. But it stays below a million, does not fill the whole
    # range of six digits, and varies by more than a factor of 1.5.
    unlike_counts = middle >= 1e6 or (one_length and high > 8 * low) or 1e5 <= least > most / 1.5
    narrow = most < 1.1 * least and (uniform or least >= 1e5)
    wide = len(levels) >= 200 and most >= 1e5 and most > 30 * least
    return bool((uniform and wide) or (least >= 1e4 and (narrow or (uniform and unlike_counts))))
