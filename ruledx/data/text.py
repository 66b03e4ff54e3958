"""Comparing names and labels as people do, whatever their case and spacing."""

import re
import unicodedata
from collections.abc import Iterable

_SAS_ZERO_TEXT = re.compile(r"5\.(4|39\d*)[eE]-0?79")
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_EXPONENT_FORM = re.compile(r"-?\d(\.\d+)?[eE]\+0\d")
_GENOTYPE = re.compile(r"([a-z])\1", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|#")


def tidy(text: str) -> str:
    """The text without stray spaces, and with one spelling of each accent."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def tidy_label(text: str) -> str:
    """Like `tidy`, and a whole number loses its decimals: `1.0` becomes `1`."""
    if _EXPONENT_FORM.fullmatch(text := tidy(text)):
        text = str(float(text))
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else "0" if _SAS_ZERO_TEXT.fullmatch(text) else text


def fold(text: str) -> str:
    """A key for comparing texts, whatever their letter case, spacing or character width."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def label_key(text: str) -> str:
    """A key for comparing categories. The genotypes AA, Aa and aa keep different keys."""
    text = tidy_label(text)
    return text if _GENOTYPE.fullmatch(text) else fold(text).removesuffix(".")


def name_key(name: str) -> str:
    """Like `fold`, but `blood_pressure` and `Blood Pressure` get the same key."""
    return re.sub(r"[ _]", "", fold(name))


def name_words(name: str) -> list[str]:
    """`PatientID` and `patient_id` both give patient, id."""
    return [word.casefold() for word in _WORD.findall(name)]


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that a misspelt one most likely stands for, if any is near enough."""
    from rapidfuzz import fuzz, process

    best = process.extractOne(name, known, scorer=fuzz.ratio, processor=name_key, score_cutoff=70)
    return best[0] if best else None
