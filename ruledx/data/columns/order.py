"""Categories whose labels show an order: stages, grades, age bands and degrees of severity."""

import re
from collections.abc import Collection

from ruledx.data.words import fold, name_words

_GRADED = {"stage", "stadium", "grade", "nyha", "ecog", "asa", "killip"}
# These show an order before a number, as in Class II or T3, but not in a heading.
_BEFORE_A_STEP = {*_GRADED, "class", "level", "t", "g"}
_ROMAN = ("0", "i", "ii", "iii", "iv", "v", "vi")
_STEP = re.compile(r"(?P<word>[a-z]*?)[ _]?(?P<step>\d+|i{1,3}|iv|vi?) ?(?P<part>[a-e]?\d?)")
# Such as <40, 40-59, [60-70), 70 to 79 years, 80+ and 90s.
_BAND = re.compile(
    r"(?P<open>[<>≤≥]=?|under|over)? ?[\[(]?(?P<low>\d+(\.\d+)?)"
    r"(?(open)|(\+|s|th|( ?[-–] ?|, ?| to )\d+(\.\d+)?[\])]?))( ?[a-z ]*)"
)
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
    """The labels from low to high, or () if they show no order. `unknown` has no place in one."""
    is_graded = not _GRADED.isdisjoint(name_words(heading))
    places = {label: place for label in labels if (place := _place(fold(label), is_graded))}
    # The vertebrae C5, T6 and L4 are not steps of one scale.
    scales = {step["word"] for label in places if (step := _STEP.fullmatch(fold(label)))}
    is_ordered = len(set(places.values())) == len(places) >= max(3, len(labels) - 2)
    return tuple(sorted(places, key=places.__getitem__)) if is_ordered and len(scales) < 2 else ()


def _place(label: str, is_graded: bool) -> tuple[float, str] | None:
    """What a label sorts by. The heading may say that it `is_graded`, as `Ward 3` is not."""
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
