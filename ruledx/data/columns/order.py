"""Categories whose labels show an order: stages, grades, age bands and degrees of severity."""

import re
from collections.abc import Collection

from ruledx.data.text import fold, name_words

# A heading with one of these words says that the labels are the steps of a scale.
_GRADED = {"stage", "stadium", "grade", "nyha", "ecog", "asa", "killip"}
# A label such as Class II or T3 is a step too. As a heading, `class` or `level` shows no order.
_BEFORE_A_STEP = {*_GRADED, "class", "level", "t", "g"}
_ROMAN = ("0", "i", "ii", "iii", "iv", "v", "vi")
_STEP = re.compile(r"(?P<word>[a-z]*?)[ _]?(?P<step>\d+|i{1,3}|iv|vi?) ?(?P<part>[a-e]?\d?)")
# This matches ranges such as <40, 40-59, [60-70), 70 to 79 years, 80+ and 90s.
_BAND = re.compile(
    r"(?P<open>[<>≤≥]=?|under|over)? ?[\[(]?(?P<low>\d+(\.\d+)?)"
    r"(?(open)|(\+|s|th|( ?[-–] ?|, ?| to )\d+(\.\d+)?[\])]?))( ?[a-z ]*)"
)
# These are words of degree, from low to high. The words in one line have the same rank.
_DEGREES = (
    "none|no|absent|never",
    "minimal|trace|very low|very poor|rarely",
    "mild|slight|low|poor|small|sometimes",
    "moderate|medium|intermediate|mid|fair|often",
    "severe|high|good|large|always",
    "very severe|very high|very good|critical",
    "excellent",
)


def natural_order(heading: str, labels: Collection[str]) -> tuple[str, ...]:
    """The labels from low to high, without any such as `unknown`; or () if they show no order."""
    is_graded = not _GRADED.isdisjoint(name_words(heading))
    keys = {label: key for label in labels if (key := _sort_key(fold(label), is_graded))}
    # Steps with different prefixes, such as the vertebrae C5, T6 and L4, are not one scale.
    scales = {step["word"] for label in keys if (step := _STEP.fullmatch(fold(label)))}
    is_ordered = len(set(keys.values())) == len(keys) >= max(3, len(labels) - 2)
    return tuple(sorted(keys, key=keys.__getitem__)) if is_ordered and len(scales) < 2 else ()


def _sort_key(label: str, is_graded: bool) -> tuple[float, str] | None:
    """The sort key of a label, or None if it has no place in an order.

    A number in a label, as in `Ward 3`, is a step only if the heading says so (`is_graded`).
    """
    for rank, words in enumerate(_DEGREES):
        if label in words.split("|"):
            return rank if rank else -1, ""
    if band := _BAND.fullmatch(label):
        is_below = (band["open"] or "").startswith(("<", "≤", "under"))
        return float(band["low"]), "" if is_below else "from"
    if step := _STEP.fullmatch(label):
        is_roman = step["step"] in _ROMAN
        if is_graded or step["word"] in _BEFORE_A_STEP or (is_roman and not step["word"]):
            return _ROMAN.index(step["step"]) if is_roman else int(step["step"]), step["part"]
    return None
