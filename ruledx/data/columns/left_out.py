"""Recognising columns that are not features, such as identifiers, names, dates and notes."""

import re

import numpy as np
import pandas as pd

from ruledx.data.io.cells import Cells
from ruledx.data.words import FLAGS, label_key, name_words

MAX_CATEGORIES = 200

_SUBJECT = "patient|pat|pt|subject|subj|participant|person|respondent|record|case|study"
_NUMBER = "id|no|nr|num|nbr|number|code|key|ref|#"
_PATIENT_ID = re.compile(
    rf"(unique|u)?({_SUBJECT})({_NUMBER})?|({_NUMBER})(of)?({_SUBJECT})|id|[ep]id|mrn|seqn|ssn"
    rf"|(medicalrecord|nhs|chart|mrn)({_NUMBER})?|hosp(ital)?(no|num|number)"
)
_OTHER_ID = re.compile(
    rf"(sample|samplecode|specimen|accession|encounter|admission|row|serial|sl|sr|s|file|lab|account)"
    rf"({_NUMBER})|no|nr|#|index|idx|key|row|serial|accession|encounter|indexlevel"
)
_ID_WORDS = frozenset({"id", "uuid", "guid", "uid", "mrn", "identifier"})
_CONTACT = frozenset(
    {"phone", "telephone", "email", "address", "zip", "zipcode", "postcode", "postal", "ssn"}
)
_NAME = re.compile(
    rf"({_SUBJECT}|doctor|physician|mother|father)?s?(first|last|full|given|family|middle|sur|fore)?"
    r"name(of\w+)?|initials|vorname|nachname|nom|prénom|nombre|apellidos?|nome|фио|姓名|氏名"
)
_REDCAP = re.compile(r"redcap_.*|.*_complete|Complete\?.*|Event Name|Repeat Inst(rument|ance)")
_NOTES = frozenset({"note", "notes", "comment", "comments", "remark", "remarks", "narrative"})
_DATE_WORDS = frozenset({"date", "dob", "birthdate", "birthday", "timestamp", "datum", "fecha"})
_SPANS = frozenset({"age", "days", "weeks", "months", "years", "since", "to"})

_MONTH = (
    r"(jan|ene|feb|f[eé]v|m[aä]r|a[pvb]r|ma[yi]|ju[nl]|jui|aug|ago|aoû|sep|o[ck]t|nov|d[eéi][cz])"
    r"[^\W\d]{0,6}\.?"
)
_YEAR = r"(19|20)\d\d"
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


def names_a_patient(name: str) -> bool:
    return _PATIENT_ID.fullmatch("".join(name_words(name))) is not None


def names_a_code(name: str) -> bool:
    words = name_words(name)
    return bool(words) and words[-1] in ("id", "code")


def by_name(cells: Cells, is_redcap: bool) -> str | None:
    """Why a column's name rules it out as a feature, if it does."""
    name = cells.name
    if re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):
        return "no name"
    if is_redcap and _REDCAP.fullmatch(name):
        return "REDCap bookkeeping"
    is_contact = _CONTACT.intersection(name_words(name)[-2:]) and not _is_usage(name)
    # With two values, an address is urban or rural, and a phone is there or not.
    return "identifier" if is_contact and len(cells.sample()) > 2 else None


def _is_usage(name: str) -> bool:
    """Such as `has_phone` or `phone_hours`, which are about the patient's life."""
    return not {"has", "use", "usage", "hours", "time", "calls", "owns"}.isdisjoint(
        name_words(name)
    )


def is_redcap(names: list[str]) -> bool:
    return any(name in ("record_id", "Record ID") or name.startswith("redcap_") for name in names)


def of_numbers(name: str, values: np.ndarray) -> str | None:
    """Why a column of numbers is not a feature. Having only distinct values is not a reason."""
    numbers = values[~np.isnan(values)]
    if not len(numbers):
        return "empty"
    low, high = numbers.min(), numbers.max()
    if low == high:
        return None if is_tick_box(f"{low:g}", len(numbers), len(values)) else "constant"
    words = name_words(name)
    if _DATE_WORDS.intersection(words) and _SPANS.isdisjoint(words) and high > 3000:
        return "date"
    if (numbers != np.floor(numbers)).any():
        return None
    if low >= 19000101 and high <= 21001231 and _are_days(numbers):
        return "date"
    if _names_an_id(name):
        distinct = len(pd.unique(numbers))
        return "identifier" if distinct > min(20, max(len(numbers) / 5, 2)) else None
    return "serial number" if _is_serial(numbers, low, high) else None


def of_text(cells: Cells) -> str | None:
    """Why a column of text is not a feature."""
    present = np.asarray(cells.texts.is_valid()) & (cells.counts > 0)
    sample, rows = cells.sample(), int(cells.counts[present].sum())
    keys = {label_key(text) for text in sample}
    distinct = len(keys) if len(sample) == present.sum() else int(present.sum())
    words = name_words(cells.name)
    if not sample:
        return "empty"
    if sum(len(text) < 60 and bool(_DATE.fullmatch(text)) for text in sample) > 0.7 * len(sample):
        return "date"
    if distinct == 1:
        return None if is_tick_box(sample[0], rows, len(cells)) else "constant"
    if keys <= FLAGS.keys():
        return None
    if _NAME.fullmatch("".join(words)):
        return "name"
    wordy = sum(text.count(" ") >= 3 or len(text) > 50 for text in sample) > len(sample) / 2
    if _NOTES.intersection(words[-1:]):
        return "free text"
    varied = distinct > max(10, rows / 3) or distinct >= max(0.9 * rows, 2 if wordy else 6)
    if _DATE_WORDS.intersection(words) and _SPANS.isdisjoint(words) and distinct > 12:
        return "date"
    if wordy and (varied or distinct > 30):
        return "free text"
    if _names_an_id(cells.name) and (varied or distinct > 20):
        return "identifier"
    if varied:
        return "identifier or free text"
    return f"more than {MAX_CATEGORIES} categories" if distinct > MAX_CATEGORIES else None


def _names_an_id(name: str) -> bool:
    words = name_words(name)
    if names_a_patient(name) or _OTHER_ID.fullmatch("".join(words)):
        return True
    # Only at the end: `id_consults` counts visits by infectious diseases.
    return not _ID_WORDS.isdisjoint(words[-1:])


def is_tick_box(only_value: str, ticked: int, rows: int) -> bool:
    """Whether a column's one value is a tick, with so many blanks that a blank must mean no."""
    key = label_key(only_value)
    return FLAGS.get(key, key in ("x", "✓")) and ticked < 0.8 * rows


def _are_days(numbers: np.ndarray) -> bool:
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _is_serial(numbers: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers count the rows, or are codes too long to be measurements."""
    rows = len(numbers)
    if rows >= (10 if low in (0, 1) else 100) and (np.diff(numbers) == 1).mean() > 0.9:
        return True
    counts_rows = low in (0, 1) and high - low + 1 == rows
    # A platelet count has six digits too, but does not run from 100000 to 999999.
    wide = low >= 1e7 or (low >= 1e5 and high > 8 * low and np.median(numbers) > 0.4 * high)
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}")
    long_codes = wide and one_length and (numbers % 100 != 0).mean() > 0.9
    return rows >= 30 and (counts_rows or long_codes) and len(pd.unique(numbers)) > 0.9 * rows
