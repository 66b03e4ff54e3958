"""Testing each claim of a reason. A test gives True, False, or None if it cannot tell."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from ruledx.agent.diagnosis import Statement
from ruledx.agent.words.claims import Claim, find_claims
from ruledx.agent.words.english import PRESENT
from ruledx.agent.words.terms import Lexicon, Term, key_of
from ruledx.data.censored import censored
from ruledx.data.schema import Column, Value, show_value
from ruledx.data.words import FLAGS
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

MAX_CHARACTERS = 6000
# Without a rule to say so, a value is high or low only if it is this far from the 50th percentile.
_FAR = 30
Values = Mapping[str, Value]


class WordChecker:
    def __init__(self, rules: RuleSet) -> None:
        self.rules, self._lexicon = rules, Lexicon(rules.schema)
        self._weights = {round(rule.weight, 2) for rule in rules} - {0}
        self._conditions: dict[str, list[tuple[Rule, Condition]]] = {}
        for rule in rules:
            for condition in rule.conditions:
                self._conditions.setdefault(condition.column, []).append((rule, condition))
        self._claims = lru_cache(maxsize=1024)(self._find)

    def check(self, text: str, values: Values, *, ids_shown: bool = True) -> tuple[Statement, ...]:
        """The statements that are true or false, in order. The rest of the text is not checked."""
        statements: list[Statement] = []
        reached = 0
        for claim in self._claims(text):
            if claim.kind == "about" and not ids_shown:  # then "Rule 3" is the model's own number
                continue
            true, columns = self._test(claim, values)
            if true is None:
                continue
            if claim.start < reached:
                if true or not statements[-1].true:
                    continue
                statements.pop()
            named = [] if true else self._named(claim.said) * ids_shown
            facts = [f"{rule.id} is {rule.when}" for rule in named]
            facts += [self._fact(claim, column, values) for column in columns]
            note = "; ".join(facts) or _absent(claim)
            names, ids = tuple(each.name for each in columns), tuple(each.id for each in named)
            said, reached = text[claim.start : claim.end], claim.end
            statements.append(Statement(said, claim.start, true, note, names, ids))
        return tuple(statements)

    def _find(self, text: str) -> list[Claim]:
        if len(text) > MAX_CHARACTERS:  # whole sentences only
            text = text[: max(text.rfind(end, 0, MAX_CHARACTERS) for end in (". ", "\n")) + 1]
        return find_claims(text, self._lexicon)

    def _named(self, said: Iterable[Term]) -> list[Rule]:
        ids = ("R" + term.key.lstrip("rule ") for term in said if term.part == "R")
        return [self.rules[each] for each in ids if each in self.rules]

    def _test(self, claim: Claim, values: Values) -> tuple[bool | None, Sequence[Column]]:
        """Whether it is true, and of which columns."""
        columns = list({c.name: c for term in claim.subjects for c in term.columns}.values())
        if claim.kind == "about":
            if not all(term.columns for term in claim.subjects) and self._lexicon.opaque:
                return None, ()
            names = {column.name for column in columns}
            fit = [not names.isdisjoint(rule.columns) for rule in self._named(claim.said)]
            return _agreed(fit or [False]), ()
        if not claim.subjects:
            key = claim.said[0].key
            columns = [c for c in self.rules.schema.columns if key in map(key_of, c.categories)]
            if len(columns) != 1:
                return None, ()
        if not columns:
            return self._of_no_column(claim, values), ()
        tests = [self._of_column(claim, column, values) for column in columns]
        if claim.kind == "pair":  # as in a blood pressure of 130/80
            halves = [claim._replace(kind="number", said=[half]) for half in claim.said[0:3:2]]
            found = [_any(self._of_column(x, c, values) for c in columns) for x in halves]
            return _agreed([False] if False in found else found) if len(
                columns
            ) == 2 else None, columns
        if claim.negated:
            return _agreed([None if each is None else not each for each in tests]), columns
        if claim.said and claim.said[0].part == "O" and False in tests and len(claim.subjects) == 1:
            return False, columns  # a normal blood pressure is normal in both its numbers
        if len(claim.subjects) > 1:
            return None if claim.kind == "number" and True in tests else _agreed(tests), columns
        if true := _any(tests):
            columns = [column for column, test in zip(columns, tests, strict=True) if test]
        return true, columns

    def _of_no_column(self, claim: Claim, values: Values) -> bool | None:
        """A measurement that the table lacks, unless a column with a short name is that one."""
        opaque = self._lexicon.opaque
        if claim.kind == "missing" or (claim.subjects[0] is self._lexicon.age):
            return None
        if claim.kind == "number" and not claim.negated:
            number, step = _number(next(term for term in claim.said if term.part == "N"))
            own = (values.get(column.name) for column in opaque)
            if number in self._weights:
                return None
            return (
                None if any(isinstance(x, float) and abs(x - number) < step for x in own) else False
            )
        return None if opaque else False

    def _of_column(self, claim: Claim, column: Column, values: Values) -> bool | None:
        value, kind = values.get(column.name), claim.kind
        if value == 0 and column.zero != "real":
            return True if kind == "missing" or [x.key for x in claim.said[:1]] == ["0"] else None
        if kind == "missing":
            return None if column.is_tick_box else value is None
        if kind in ("category", "present"):
            return _category(claim, column, value)
        if column.kind == "category" or isinstance(value, str):
            return None
        # A rule has a weight too.
        if kind != "number" and claim.subjects[-1].key == "weight":
            return None
        if kind in ("level", "threshold"):
            if value is None:
                return None if claim.negated else False
            test = self._level if kind == "level" else self._threshold
            return test(claim, column, value, values)
        true = None if value is None else _amount(claim.said, value)
        if true:
            return True
        if not self._is_reading(claim, column):
            return None
        return False if value is None and not claim.negated else true

    def _is_reading(self, claim: Claim, column: Column) -> bool:
        """Whether the numbers are on the column's scale, and not in another unit, or weights."""
        numbers = [_number(term)[0] for term in claim.said if term.part == "N"]
        units = {term.key.removesuffix("s") for term in claim.said if term.part == "U"}
        unit = key_of(column.unit).replace("beats/min", "bpm beatsperminute beats/min")
        if any(each not in unit for each in units) and (unit or "%" in units):
            return False
        if claim.kind == "number" and numbers[0] % 1 and numbers[0] in self._weights:
            return False
        low, high = column.low or 0, column.high or 0
        return all(min(low / 3, low * 3) <= each <= max(high / 3, high * 3) for each in numbers)

    def _holding(self, column: Column, values: Values) -> Iterator[Condition]:
        for rule, condition in self._conditions.get(column.name, ()):
            if not condition.missing and rule.judge(values):
                yield condition

    def _level(self, claim: Claim, column: Column, value: float, values: Values) -> bool | None:
        """By the usual limits, the training patients, and the bands of the rules that hold."""
        way = {"H": 1, "O": 0, "L": -1}[claim.said[0].part]
        if normal := self._lexicon.normal.get(column.name):
            side = (value >= normal[1]) - (value < normal[0])
            if side == way or not way or side == -way:
                return side == way
        if not way or not column.percentiles:
            return None
        own = way * (_percentile(column, value) - 50)
        bands = [
            way * (_percentile(column, each.low, 0) + _percentile(column, each.high, 100) - 100)
            for each in self._holding(column, values)
        ]
        if own >= _FAR or (bands and min(bands) > 0 and own > -_FAR):
            return True
        return False if own <= -_FAR or (bands and max(bands) < 0 and own < 0) else None

    def _threshold(self, claim: Claim, column: Column, value: float, values: Values) -> bool | None:
        """Against the rule that is named, or else those that hold."""
        if any(term.part == "R" for term in claim.said):
            rules = self._named(claim.said)
            conditions = [c for rule in rules for c in rule.conditions if c.column == column.name]
        else:
            conditions = list(self._holding(column, values))
        bounds = {bound for each in conditions for bound in (each.low, each.high)}
        return _agreed([_compared(claim.said[0], x, value) for x in bounds if x is not None])

    def _fact(self, claim: Claim, column: Column, values: Values) -> str:
        value = values.get(column.name)
        fact = f"{column.name} is {show_value(value)} {column.unit * (value is not None)}".strip()
        if claim.kind == "level" and claim.said[0].part != "O" and isinstance(value, float):
            place = min(99, max(1, round(_percentile(column, value))))
            side = f"higher than {place}%" if place >= 50 else f"lower than {100 - place}%"
            return f"{fact}, {side} of the training patients"
        return fact


def _absent(claim: Claim) -> str:
    if claim.kind == "about":
        return "there is no such rule" if len(claim.said) == 1 else "there are no such rules"
    return "the table has no such measurement"


def _agreed(tests: Sequence[bool | None]) -> bool | None:
    return tests[0] if len(set(tests)) == 1 else None


def _any(tests: Iterable[bool | None]) -> bool | None:
    found = set(tests)
    return True if True in found else None if None in found else False


def _percentile(column: Column, value: float | None, unbounded: float = 0) -> float:
    if value is None:
        return unbounded
    places = bisect_left(column.percentiles, value) + bisect_right(column.percentiles, value)
    return 50 * places / len(column.percentiles)


def _number(term: Term) -> tuple[float, float]:
    """With the place of its last digit, which is how far it may have been rounded."""
    digits = term.key.replace(",", "").replace("−", "-").removesuffix("s")
    return float(digits), 10.0 ** -len(digits.partition(".")[2])


def _within(low: float, high: float, value: float) -> bool | None:
    least, most = limit.span if (limit := censored(value)) else (value, value)
    return True if low <= least and most <= high else False if most < low or least > high else None


def _compared(sign: Term, bound: float, value: float) -> bool | None:
    if value == bound and sign.part in "<>":
        # People say "over 60" for "60 or over".
        inclusive = bool(re.search(r"[=≥≤]|^at|^up|^meets|equal", sign.key))
        return False if sign.key in ("<", ">") else inclusive or None
    return _within(*((bound, math.inf) if sign.part in ">+" else (-math.inf, bound)), value)


def _amount(said: Sequence[Term], value: float) -> bool | None:
    parts = "".join(term.part for term in said)
    (first, step), *rest = (_number(term) for term in said if term.part == "N")
    if rest:
        return _within(first, rest[0][0], value)
    if sign := next((term for term in said if term.part in "<>+_"), None):
        if parts.startswith("N") and sign.part in "<>":  # as in 60 <= age
            sign = sign._replace(part="<" if sign.part == ">" else ">")
        return _compared(sign, first, value)
    if said[parts.index("N")].key.endswith("s"):  # as in "their 60s"
        return _within(first, math.nextafter(first + 10, 0), value)
    if "~" in parts:
        step = max(step, abs(first) / 10)
    return _within(first - step * 0.999, first + step * 0.999, value)


def _category(claim: Claim, column: Column, value: Value) -> bool | None:
    keys = {key_of(each) for each in column.categories}
    flags = FLAGS | PRESENT
    own = key_of(value) if isinstance(value, str) else None
    if claim.kind == "present":
        said = {key for key in keys if flags.get(key)}
    else:
        said = {_spelt(term.key, keys, flags) for term in claim.said if term.part not in "-|,"}
    if not said or not said <= keys or column.is_tick_box:
        return None
    if own is None:
        return False if value is None and not claim.negated else None
    if own in said:
        return True
    # A "former" smoker neither smokes nor never did, and "very good" health is good.
    if claim.kind == "present":
        return flags.get(own)
    return None if any(own == f"very{each}" for each in said) else False


def _spelt(key: str, keys: set[str], flags: Mapping[str, bool]) -> str:
    """As the column spells it: "no" may be "false", and "male" may be "m"."""
    if key in keys:
        return key
    if key in ("male", "female"):
        return key[0] if keys == {"m", "f"} else key
    return next(
        (each for each in sorted(keys) if key in flags and flags.get(each) is flags[key]), key
    )
