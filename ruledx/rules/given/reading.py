"""Reading rules that are written as text, a rule a line."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column, show_value
from ruledx.data.text import closest, label_key, name_key, tidy
from ruledx.data.vocabulary import FLAGS
from ruledx.messages import listing, quote
from ruledx.rules.counts import Counts
from ruledx.rules.rule import Condition, Rule

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_NAME = rf'(?:{_QUOTED}|[^"<>=!{{}}]+?)'
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "−": "-", "“": '"', "”": '"'})
_RULE = re.compile(
    rf"(?:(?P<id>R[1-9]\d{{0,5}}):? )?if (?P<when>(?:{_QUOTED}|[^\"])+?),? then "
    rf"(?P<name>{_NAME}) ?= ?(?P<label>{_NAME})"
    rf"(?: ?\((?:weight:? ?(?P<weight>{_NUMBER})|(?P<points>{_NUMBER}) points?)"
    r"(?:; right for [\d,]+ of (?P<held>[\d,]+))?\))?",
    re.IGNORECASE,
)
_RANGE = re.compile(
    rf"(?:(?P<low>{_NUMBER}) ?(?P<from><=?) ?)?"
    rf"(?P<name>{_NAME}) ?(?P<sign>[<>]=?) ?(?P<to>{_NUMBER})"
)
_EQUAL = re.compile(rf"(?P<name>{_NAME}) ?(?P<sign>!=|==?) ?(?P<value>{_QUOTED}|[^\"]+)")
_AMONG = re.compile(rf"(?P<name>{_NAME}) in \{{(?P<values>.+)\}}", re.IGNORECASE)
_MISSING = re.compile(rf"(?P<name>{_NAME}) is missing", re.IGNORECASE)
_CUT = re.compile(rf"positive from:? (?P<total>{_NUMBER})(?: points?)?", re.IGNORECASE)
_MOST_CHARACTERS = 5000


class Unreadable(ValueError):
    """What is wrong with a line, and how to correct it."""


@dataclass(frozen=True)
class Line:
    """A rule, or the total from which the list is positive. A rule may have no weight yet."""

    rule: Rule | None = None
    weighted: bool = False
    cut: float | None = None


def read_line(text: str, train: Cohort) -> Line:
    """A rule on a category that too few training patients have gives a Line with nothing in it."""
    if len(text := tidy(text.translate(_SIGNS))) > _MOST_CHARACTERS:
        raise Unreadable(f"it is longer than {_MOST_CHARACTERS:,} characters. Shorten it")
    if cut := _CUT.fullmatch(text):
        return Line(cut=_number(cut["total"]))
    if not (parts := _RULE.fullmatch(text)):
        outcome = train.schema.outcome
        raise Unreadable(
            f"{quote(text)} is not a rule. Write it like `if age >= 60 then {outcome.name} = "
            f"{outcome.positive} (weight 3)`, or begin a comment with #"
        )
    written = _split(parts["when"], " and ")
    omitted = {each: found for each in written if (found := _omitted(each, written, train))}
    conditions = [_condition(each, train) for each in written if each not in omitted]
    given = parts["weight"] or parts["points"]
    weight = _number(given) if given else 1.0
    positive = _is_positive(parts["name"], parts["label"], train) == (weight >= 0)
    counts = Counts(int((parts["held"] or "0").replace(",", "")), 0, 0, 0)
    known = tuple(_without(each, omitted.values()) for each in conditions if each)
    rule = Rule((parts["id"] or "").upper(), known, positive, abs(weight), counts)
    return Line(rule, bool(given)) if len(known) == len(conditions) else Line()


def _omitted(text: str, others: list[str], train: Cohort) -> tuple[str, float] | None:
    """The column and the number of `x != 99`, if it stands beside a range of that column."""
    name, _, number = text.partition(" != ")
    beside_range = any(parts["name"] == name for parts in map(_RANGE.fullmatch, others) if parts)
    if not beside_range or not re.fullmatch(_NUMBER, number):
        return None
    return _column(_unquoted(name), train).name, _number(number)


def _without(condition: Condition, omitted: Iterable[tuple[str, float]]) -> Condition:
    numbers = {number for name, number in omitted if name == condition.column}
    if condition.categories:
        kept = [x for x in condition.categories if x not in map(show_value, numbers)]
        return replace(condition, categories=tuple(kept or condition.categories))
    more = sorted(numbers.difference(condition.omits))
    return replace(condition, excludes=(*condition.excludes, *more))


def _condition(text: str, train: Cohort) -> Condition | None:
    patterns = (_MISSING, _AMONG, _RANGE, _EQUAL)
    if not (parts := next(filter(None, (each.fullmatch(text) for each in patterns)), None)):
        raise Unreadable(
            f"{quote(text)} is not a condition. Write it like `age >= 60`, `25 <= bmi < 30`, "
            "`sex = male`, `smoking in {former, current}` or `bmi is missing`"
        )
    column = _column(_unquoted(parts["name"]), train)
    if parts.re is _MISSING:
        return Condition(column.name, missing=True)
    if column.kind == "number":
        return _range(column, parts)
    known = [*train.features[column.name].cat.categories, *sorted(train.rare.get(column.name, ()))]
    if parts.re is _RANGE:
        numbers = {label: float(label) for label in known if re.fullmatch(_NUMBER, label)}
        if len(numbers) < len(set(known) - {column.other}):
            raise Unreadable(
                f"{quote(column.name)} holds categories, so it has no range. Name one of "
                f"{listing(map(quote, column.categories))}"
            )
        chosen = [label for label, x in numbers.items() if _range(column, parts).spans(x)]
    else:
        labels = _split(parts["values"], ",") if parts.re is _AMONG else [parts["value"]]
        chosen = [_label(_unquoted(label), known, column.name) for label in labels]
    if parts.re is _EQUAL and parts["sign"] == "!=":
        chosen = [label for label in dict.fromkeys(known) if label not in chosen]
    seen = [label for label in chosen if label in column.categories]
    return Condition.among(column, seen) if seen else None


def _range(column: Column, parts: re.Match[str]) -> Condition:
    if parts.re is _EQUAL and parts["sign"] != "!=" and re.fullmatch(_NUMBER, parts["value"]):
        return Condition(column.name, _number(parts["value"]), _number(parts["value"]))
    if parts.re is not _RANGE or (parts["low"] and parts["sign"].startswith(">")):
        raise Unreadable(f"{quote(column.name)} is a number. Give it a range, such as `>= 6.5`")
    sign, bound = parts["sign"], _number(parts["to"])
    low, above = _number(parts["low"]) if parts["low"] else None, parts["from"] == "<"
    high: float | None = bound
    if sign.startswith(">"):
        low, high, above = bound, None, sign == ">"
    if low is not None and high is not None and (low, above or sign == "<") > (high, False):
        raise Unreadable(f"no {quote(column.name)} lies in that range. Put the lower bound first")
    if low is not None and above and not (low == 0 and 0 in column.set_apart):
        low = math.nextafter(low, math.inf)
    return Condition.within(column, low, high, excludes_high=sign == "<")


def _column(name: str, train: Cohort) -> Column:
    names = train.schema.names
    alike = [name] if name in names else [e for e in names if name_key(e) == name_key(name)]
    if len(alike) == 1:
        return train.schema[alike[0]]
    if reason := train.left_out.get(name):
        raise Unreadable(f"the column {quote(name)} is left out ({reason}). To use it, give --keep")
    hint = f" Did you mean {quote(near)}?" if (near := closest(name, names)) else ""
    raise Unreadable(
        f"there is no column {quote(name)}.{hint} The columns are {listing(map(quote, names), 40)}"
    )


def _is_positive(name: str, label: str, train: Cohort) -> bool:
    outcome = train.schema.outcome
    # An outcome given as a plain array is named "outcome", so a rule may call it anything.
    if outcome.name != "outcome" and name_key(_unquoted(name)) != name_key(outcome.name):
        raise Unreadable(
            f"a rule must conclude {quote(outcome.name)}, not {quote(_unquoted(name))}"
        )
    sides: Mapping[str, bool] = {
        **dict.fromkeys((outcome.positive, *outcome.positive_labels), True),
        **dict.fromkeys((outcome.negative, *outcome.negative_labels), False),
    }
    return sides[_label(_unquoted(label), sides, outcome.name)]


def _label(written: str, known: Iterable[str], column: str) -> str:
    """The table's own spelling. A flag's yes also matches 1 and true."""
    labels = dict.fromkeys(known)
    keys = {label_key(label): label for label in labels}
    answers = {FLAGS.get(key): label for key, label in keys.items()}
    key = label_key(written)
    if key in keys or (None not in answers and FLAGS.get(key) in answers):
        return keys.get(key) or answers[FLAGS[key]]
    raise Unreadable(
        f"{quote(column)} has no {quote(written)}. Name one of {listing(map(quote, labels), 20)}"
    )


def _split(text: str, separator: str) -> list[str]:
    """Split the text at each separator that is outside quotes and braces."""
    item = rf"(?:{_QUOTED}|\{{(?:{_QUOTED}|[^}}])*+\}}|(?!{separator}).)+"
    return [each.strip() for each in re.findall(rf"(?i)({item})(?:{separator})?", text)]


def _unquoted(text: str) -> str:
    try:
        return json.loads(text) if text.startswith('"') else text.strip()
    except ValueError:
        raise Unreadable(f"{text} has a wrong quote or backslash. Write it as JSON text") from None


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise Unreadable(f"{quote(text)} is too large. Correct it")
    return value
