"""Testing each claim of a reason. A test gives True, False, or None if it cannot tell."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from ruledx.agent.diagnosis import Statement
from ruledx.agent.words.claims import Claim, find_claims
from ruledx.agent.words.terms import Lexicon, Term, key_of
from ruledx.agent.words.values import fits_amount, fits_bound, fits_category, is_present, numbers_in
from ruledx.data.censored import Censored
from ruledx.data.schema import Column, Value, show_value
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

MAX_CHARACTERS = 6000
# Without a rule to say so, a value is high or low only if it is this far from the 50th percentile.
_FAR = 30
Values = Mapping[str, Value]
# An audit makes a rule list for each patient, so a lexicon is cached by its schema.
_lexicon = lru_cache(maxsize=4)(Lexicon)


class WordChecker:
    def __init__(self, rules: RuleSet) -> None:
        self.rules, self._lexicon = rules, _lexicon(rules.schema)
        self._weights = {round(rule.weight, 2) for rule in rules} - {0}
        self._conditions: dict[str, list[tuple[Rule, Condition]]] = defaultdict(list)
        for rule in rules:
            for condition in rule.conditions:
                self._conditions[condition.column].append((rule, condition))
        self._claims = lru_cache(maxsize=1024)(self._find)

    def check(self, text: str, values: Values, *, ids_shown: bool = True) -> tuple[Statement, ...]:
        """The statements that are true or false, in order. The rest of the text is not checked."""
        statements: list[Statement] = []
        reached = 0
        for claim in self._claims(text):
            if claim.kind == "about" and not ids_shown:  # "Rule 3" is then not a rule's id
                continue
            true, columns = self._test(claim, values)
            if true is None:
                continue
            if claim.start < reached:  # of two overlapping statements, keep the false one
                if true or not statements[-1].true:
                    continue
                statements.pop()
            named = [] if true else self._rules_in(claim.said) * ids_shown
            facts = [f"{rule.id} is {rule.when}" for rule in named]
            facts += [self._fact(claim, column, values) for column in columns]
            note = "; ".join(facts) or _absent(claim)
            names, ids = tuple(each.name for each in columns), tuple(each.id for each in named)
            said, reached = text[claim.start : claim.end], claim.end
            statements.append(Statement(said, claim.start, true, note, names, ids))
        return tuple(statements)

    def _find(self, text: str) -> list[Claim]:
        if len(text) > MAX_CHARACTERS:  # cut at the end of a sentence
            text = text[: max(text.rfind(end, 0, MAX_CHARACTERS) for end in (". ", "\n")) + 1]
        return find_claims(text, self._lexicon)

    def _rules_in(self, said: Iterable[Term]) -> list[Rule]:
        ids = ("R" + term.key.lstrip("rule ") for term in said if term.part == "R")
        return [self.rules[each] for each in ids if each in self.rules]

    def _test(self, claim: Claim, values: Values) -> tuple[bool | None, Sequence[Column]]:
        """Whether the claim is true, and the columns that decide this."""
        columns = list({c.name: c for term in claim.subjects for c in term.columns}.values())
        if claim.kind == "about":
            if not all(term.columns for term in claim.subjects) and self._lexicon.opaque:
                return None, ()
            names = {column.name for column in columns}
            fit = [not names.isdisjoint(rule.columns) for rule in self._rules_in(claim.said)]
            return _agreed(fit or [False]), ()
        if not claim.subjects:
            key = claim.said[0].key
            columns = [c for c in self.rules.schema.columns if key in map(key_of, c.categories)]
            if len(columns) != 1:
                return None, ()
        if not columns:
            return self._of_no_column(claim, values), ()
        if claim.kind == "pair":  # as in a blood pressure of 130/80
            halves = [claim._replace(kind="number", said=[half]) for half in claim.said[0:3:2]]
            found = [_any(self._of_column(x, each, values) for each in columns) for x in halves]
            return (_all(found) if len(columns) == 2 else None), columns
        tests = [self._of_column(claim, column, values) for column in columns]
        if claim.negated:
            true = _agreed([None if each is None else not each for each in tests])
        elif len(claim.subjects) > 1:
            is_of_each = claim.kind == "level" and len(columns) == len(claim.subjects)
            true = _all(tests) if is_of_each else _agreed(tests)
        elif claim.kind == "level" and claim.said[0].part == "O":
            true = _all(tests)  # "normal blood pressure" needs both numbers to be normal
        else:
            true = _any(tests)
        deciding = [each for each, test in zip(columns, tests, strict=True) if test is true]
        return true, deciding or columns

    def _of_no_column(self, claim: Claim, values: Values) -> bool | None:
        """Test a claim that matches no column, though a column with a short name may be meant."""
        opaque = self._lexicon.opaque
        # Age or sex can be true of a whole table, such as one of women, without being a column.
        if claim.kind == "missing" or claim.subjects[0].key in ("age", "sex"):
            return None
        if claim.kind == "number" and not claim.negated:
            own = (values.get(column.name) for column in opaque)
            fits = any(
                isinstance(each, float | Censored) and fits_amount(claim.said, each) for each in own
            )
            return None if fits or numbers_in(claim.said)[0] in self._weights else False
        return None if opaque else False

    def _of_column(self, claim: Claim, column: Column, values: Values) -> bool | None:
        value, kind = values.get(column.name), claim.kind
        if value == 0 and column.zero != "real":
            if [x.key for x in claim.said[:1]] == ["0"]:
                return True
            value = None
        if kind == "missing":
            return None if column.is_tick_box else value is None
        if kind == "named":
            return self._named_as_grounds(column, value, values)
        if kind in ("category", "present"):
            return fits_category(claim, column, value)
        if column.kind == "category" or isinstance(value, str):
            return None
        # The word "weight" may mean a rule's weight and not the patient's.
        if kind != "number" and claim.subjects[-1].key == "weight":
            return None
        if kind in ("level", "threshold"):
            if value is None:
                return None if claim.negated else False
            if kind == "level":
                return self._level(claim, column, float(value), values)
            return self._threshold(claim, column, value, values)
        true = None if value is None else fits_amount(claim.said, value)
        if true:
            return True
        if not self._is_reading(claim, column):
            return None
        return False if value is None and not claim.negated else true

    def _named_as_grounds(self, column: Column, value: Value, values: Values) -> bool | None:
        """Naming a column as a reason is false if the patient lacks it and no rule on it holds."""
        if column.is_tick_box or any(
            rule.judge(values) for rule, _ in self._conditions[column.name]
        ):
            return None
        return False if value is None or is_present(column, value) is False else None

    def _is_reading(self, claim: Claim, column: Column) -> bool:
        """Whether the claim's numbers can be readings: not in another unit, nor rule weights."""
        numbers = numbers_in(claim.said)
        units = {term.key.removesuffix("s") for term in claim.said if term.part == "U"}
        unit = key_of(column.unit).replace("beats/min", "bpm beatsperminute beats/min")
        if any(each not in unit for each in units) and (unit or "%" in units):
            return False
        if claim.kind == "number" and numbers[0] % 1 and numbers[0] in self._weights:
            return False
        low, high = column.low or 0, column.high or 0
        return all(min(low / 3, low * 3) <= each <= max(high / 3, high * 3) for each in numbers)

    def _holding(self, column: Column, values: Values) -> Iterator[Condition]:
        for rule, condition in self._conditions[column.name]:
            if not condition.missing and rule.judge(values):
                yield condition

    def _level(self, claim: Claim, column: Column, value: float, values: Values) -> bool | None:
        """Test "high", "low" or "normal" by normal limits, percentiles and the rules that hold."""
        way = {"H": 1, "O": 0, "L": -1}[claim.said[0].part]
        if normal := self._lexicon.normal.get(column.name):
            side = (value >= normal[1]) - (value < normal[0])
            if side or not way:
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
        is_denied = (bands and max(bands) < 0) or (normal and way > 0)
        return False if own <= -_FAR or (is_denied and own < 0) else None

    def _threshold(
        self, claim: Claim, column: Column, value: float | Censored, values: Values
    ) -> bool | None:
        """Test "above the threshold" by the bounds of the named rule, or of those that hold."""
        if any(term.part == "R" for term in claim.said):
            rules = self._rules_in(claim.said)
            conditions = [c for rule in rules for c in rule.conditions if c.column == column.name]
        else:
            conditions = list(self._holding(column, values))
        bounds = {bound for each in conditions for bound in (each.low, each.high)}
        return _agreed([fits_bound(claim.said[0], x, value) for x in bounds if x is not None])

    def _fact(self, claim: Claim, column: Column, values: Values) -> str:
        value = values.get(column.name)
        fact = f"{column.name} is {show_value(value)} {column.unit * (value is not None)}".strip()
        if value == 0 and column.zero != "real":
            return f"{fact}, which may mean not measured"
        if (
            claim.kind == "level"
            and claim.said[0].part != "O"
            and isinstance(value, float | Censored)
        ):
            place = min(99, max(1, round(_percentile(column, float(value)))))
            side = f"higher than {place}%" if place >= 50 else f"lower than {100 - place}%"
            return f"{fact}, {side} of the training patients"
        return fact


def _absent(claim: Claim) -> str:
    if claim.kind == "about":
        return "there is no such rule" if len(claim.said) == 1 else "there are no such rules"
    return "the table has no such measurement"


def _agreed(tests: Sequence[bool | None]) -> bool | None:
    return tests[0] if len(set(tests)) == 1 else None


def _all(tests: Sequence[bool | None]) -> bool | None:
    return False if False in tests else _agreed(tests)


def _any(tests: Iterable[bool | None]) -> bool | None:
    found = set(tests)
    return True if True in found else None if None in found else False


def _percentile(column: Column, value: float | None, unbounded: float = 0) -> float:
    if value is None:
        return unbounded
    places = bisect_left(column.percentiles, value) + bisect_right(column.percentiles, value)
    return 50 * places / len(column.percentiles)
