"""Reading what a citation says about one column: `Age([30, 45])`, `30 <= Age`, `Sex in {a, b}`."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from ruledx.agent.parsing.vocabulary import Vocabulary, compiled
from ruledx.data.schema import Column, Value

_NUMBER = (
    r"[-+−]?(?:(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:e[-+]?\d{1,3})?(?!\.?\d)|(?a:inf)\b|∞)"
)
_SIGNS = {
    ">=": r">=|≥|⩾|\\geq?|(?:is |of )?(?:at least|(?:greater|more) than or equal to)",
    "<=": r"<=|=<|≤|⩽|\\leq?|(?:is |of )?(?:at most|up to|less than or equal to)",
    "!=": r"!=|≠|<>|is not\b|not in\b",
    ">": r">|(?:is )?(?:above|over|(?:greater|more|higher) than)",
    "<": r"<|(?:is )?(?:below|under|(?:less|lower) than)",
    "=": r"={1,2}(?!=?>)|:|is\b|of\b|in\b|∈",
}
_SIGN = "|".join(_SIGNS.values())
_MIRRORED = {">=": "<=", "<=": ">=", ">": "<", "<": ">"}
_AFTER_NAME = r"""["'`*]{0,2} {0,2}"""
_OPEN, _CLOSE = r"[(\[{][ (\[]{0,3}", r"(?: ?[\]}]{0,2} ?\)| ?[\]}])?"


_RANGE = compiled(
    rf"{_AFTER_NAME}(?:(?:{_SIGNS['=']}) ?)?(?:(?:between|from) |{_OPEN})?"
    rf"(?P<low>{_NUMBER}) ?(?:[,–-]|\.\.|to|(?P<and>and)) {{0,2}}(?P<high>{_NUMBER})"
    rf"(?! ?[<>≤≥]){_CLOSE}"
)
_POINT = compiled(rf"{_AFTER_NAME}{_OPEN}(?P<value>{_NUMBER}) ?\]?\)")
_BOUND = compiled(
    rf"{_AFTER_NAME}\(?(?P<sign>{_SIGN}) {{0,2}}(?P<value>{_NUMBER})"
    r"(?: or (?:(?P<up>more|above|over|higher|older)|(?P<down>less|below|under|lower|younger)))?"
)
_AND_BOUND = compiled(rf" ?(?:and|&|,) ?(?P<sign>[<>]=?|[≤≥]) ?(?P<value>{_NUMBER})")
_BOUND_BEFORE = compiled(rf"""(?<![\w.])(?P<value>{_NUMBER}) ?(?P<sign>[<>]=?|[≤≥]) ?["']?\Z""")
_MISSING = compiled(rf"{_AFTER_NAME}(?:is |= ?|\(\[?)missing\b\]?\)?")


@dataclass(frozen=True)
class Bound:
    value: float
    # This is the unit of the last digit written, such as 0.1. It shows how far the value may be
    # rounded.
    step: float = 0.0
    strict: bool = False


_NO_LOW, _NO_HIGH = Bound(-math.inf), Bound(math.inf)


@dataclass(frozen=True)
class CitedCondition:
    """A condition as cited: some categories, a missing value, or a range less `without`."""

    low: Bound = _NO_LOW
    high: Bound = _NO_HIGH
    categories: frozenset[str] | None = None
    missing: bool = False
    without: frozenset[float] = frozenset()

    def both(self, other: CitedCondition) -> CitedCondition:
        """The intersection of two conditions on one column."""
        if self.missing != other.missing:
            return CitedCondition(categories=frozenset())
        if self.categories is not None or other.categories is not None:
            shared = (self.categories or frozenset()) & (other.categories or set())
            return CitedCondition(categories=shared)
        return replace(
            self,
            low=max(self.low, other.low, key=lambda bound: (bound.value, bound.strict)),
            high=min(self.high, other.high, key=lambda bound: (bound.value, not bound.strict)),
            without=self.without | other.without,
        )

    @property
    def closed(self) -> tuple[float, float]:
        """The least and the greatest number in the range."""
        low, high = self.low, self.high
        return (
            math.nextafter(low.value, math.inf) if low.strict else low.value,
            math.nextafter(high.value, -math.inf) if high.strict else high.value,
        )

    def admits(self, value: Value) -> bool:
        if value is None or value != value:
            return self.missing
        if self.missing:
            return False
        if self.categories is not None or isinstance(value, str):
            return value in (self.categories or ())
        low, high = self.closed
        return low <= float(value) <= high and value not in self.without


def parse_condition(
    text: str, name: tuple[int, int], earliest: int, column: Column
) -> tuple[CitedCondition, int, int] | None:
    """The condition on the column whose name spans `name`, and where it starts and ends."""
    start, end = name
    if column.kind == "category" and (read := _category_parser(column.categories).read(text, end)):
        return read[0], start, read[1]
    if found := _MISSING.match(text, end):
        return CitedCondition(missing=True), start, found.end()
    if column.kind == "category":
        return None
    condition, end = _range_after(text, end)
    if before := _BOUND_BEFORE.search(text, max(earliest, start - 80), start):
        first = _compared(_MIRRORED[_sign(before["sign"])], before["value"])
        return first.both(condition or CitedCondition()), before.start(), end
    return None if condition is None else (condition, start, end)


def _range_after(text: str, position: int) -> tuple[CitedCondition | None, int]:
    found = _RANGE.match(text, position)
    if found and (not found["and"] or "between" in found[0].lower()):
        return CitedCondition(_bound(found["low"]), _bound(found["high"])), found.end()
    if found := _POINT.match(text, position):
        return _compared("=", found["value"]), found.end()
    if not (found := _BOUND.match(text, position)):
        return None, position
    sign = ">=" if found["up"] else "<=" if found["down"] else _sign(found["sign"])
    condition = _compared(sign, found["value"])
    if more := _AND_BOUND.match(text, found.end()):
        return condition.both(_compared(_sign(more["sign"]), more["value"])), more.end()
    return condition, found.end()


def _sign(text: str) -> str:
    return next(sign for sign, spelt in _SIGNS.items() if re.fullmatch(spelt, text, re.IGNORECASE))


def _compared(sign: str, number: str) -> CitedCondition:
    bound = _bound(number, strict=sign in "<>")
    if sign == "!=":
        return CitedCondition(without=frozenset([bound.value]))
    return CitedCondition(_NO_LOW if "<" in sign else bound, _NO_HIGH if ">" in sign else bound)


def _bound(number: str, *, strict: bool = False) -> Bound:
    number = number.replace("−", "-").replace("∞", "inf").lower()
    digits, _, exponent = number.partition("e")
    places = len(digits.partition(".")[2])
    return Bound(float(number), float(f"1e{int(exponent or 0) - places}"), strict)


class _CategoryParser:
    def __init__(self, categories: tuple[str, ...]) -> None:
        self._all = frozenset(categories)
        self._names = Vocabulary({category: category for category in categories})
        one = rf"""["'*]{{0,2}}?(?P<name>{self._names.pattern})["'*]{{0,2}}"""
        sign = rf"(?:(?P<not>{_SIGNS['!=']})|{_SIGNS['=']}) {{0,2}}"
        self._first = compiled(
            rf"{_AFTER_NAME}(?P<sign>{sign})?(?:(?P<open>{_OPEN})|(?(sign)|(?!))){one}"
        )
        self._listed = compiled(rf" ?(?:,|\||or\b) ?{one}")
        self._or = compiled(rf" ?(?:\||or\b) ?{one}")
        self._close = compiled(r" ?\]?\)| ?[\]}]|(?= ?(?:$|[=⇒→-]))")

    def read(self, text: str, position: int) -> tuple[CitedCondition, int] | None:
        if not (first := self._first.match(text, position)):
            return None
        names, end = [first["name"]], first.end()
        while more := (self._listed if first["open"] else self._or).match(text, end):
            names.append(more["name"])
            end = more.end()
        if first["open"]:
            # If no bracket closes the list here, it goes on with an unknown category.
            if not (close := self._close.match(text, end)):
                return None
            end = close.end()
        chosen = frozenset(self._names.get(name) or name for name in names)
        return CitedCondition(categories=self._all - chosen if first["not"] else chosen), end


_category_parser = lru_cache(maxsize=1024)(_CategoryParser)
