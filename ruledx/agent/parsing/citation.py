"""Parsing one cited rule, in NiaARM's notation or ours, however its brackets were mangled."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

from ruledx.agent.parsing.terms import Term, read_term
from ruledx.agent.parsing.words import ARROW, RULE_ID, Vocabulary, compiled, labels
from ruledx.data.schema import Column, Schema

MAX_CITATION_LENGTH = 4000
_ARROW, _ID = compiled(ARROW), compiled(RULE_ID)
_NUMBERED = compiled(r"\W{0,4}(?:rule\s?#?(\d{1,6})\b|(\d{1,6})\W{0,4}$)")
_MEASURE = compiled(
    r"\b(?:weight|support|confidence|lift|fitness|rule)\b\W{0,4}[\d.]{1,20}%?"
    r"|\brule\d{1,6}|\b[\d,]{1,12} of [\d,]{1,12}"
)
# Left between the terms, these change what the rule says: a negation, or an unknown condition.
_CHANGES_MEANING = compiled(
    r"\b(?:not|or|unless|except|without|never)\b|n['’]t\b|[<>≤≥=≠¬]|(?<![\w^])\d|\w\(\[?\w"
)
_FURTHER_CONDITION = compiled(r"(?:\band\b|[,&])[^\w,&]{0,4}(?!if\b|the\b)[^\W\d]")
_DIRECTION = r"\b(?:(?P<high>high|elevated|raised|old)|low|young)(?:er)?\b"
_DIRECTION_BEFORE, _DIRECTION_AFTER = (
    compiled(rf"{_DIRECTION} \Z"),
    compiled(rf" (?:is )?{_DIRECTION}"),
)
# Any other word just before a name may be part of another name, as in "urine glucose".
_QUALIFIES = compiled(r"\b(?!(?:if|and|then|implies|when|where|with|the|an?|s|has) \Z)\w+[ -]\Z")


@dataclass
class Cited:
    """What a citation states. The outcome column is among the terms, as in NiaARM."""

    id: str | None = None
    # "Rule 3" or "3": an id only if the prompt showed ids.
    number: str | None = None
    when: dict[str, Term] = field(default_factory=dict)
    # None if the citation has no "then" part.
    then: dict[str, Term] | None = None
    # Features that it names without a value, each with "high", "low" or "".
    mentioned: dict[str, str] = field(default_factory=dict)
    # Outcomes that it names in passing, as in "R3 (no diabetes)".
    outcomes: set[bool | None] = field(default_factory=set)
    # Whether it says more than could be read, so that it cannot be vouched for.
    unread: bool = False


class CitationParser:
    def __init__(self, schema: Schema) -> None:
        outcome = schema.outcome
        self._outcome = Column(outcome.name, "category", (outcome.negative, outcome.positive))
        self._labels, self._label_of = labels(outcome), outcome.label
        exact = {"Outcome": self._outcome} | {c.name: c for c in (self._outcome, *schema.columns)}
        self._columns = {column.name: column for column in exact.values()}
        names = {name: column.name for name, column in exact.items()}
        taken = {name.casefold() for name in names}
        variants = {v: to for n, to in names.items() for v in _inflections(n) if v not in taken}
        self._names = Vocabulary(variants | names)
        self._name = compiled(rf"(?<![^\W_])(?<!\w_){self._names.pattern}")
        label = rf"(?P<label>{self._labels.pattern})"
        self._conclusion = compiled(rf"""{ARROW}[\s\["'*]{{0,6}}?{label}""")
        self._label = compiled(rf"(?:^|(?<=[\s(\[\"'*:])){label}")

    def parse(self, text: str) -> Cited:
        cited = Cited(unread=len(text) > MAX_CITATION_LENGTH)
        text = text[:MAX_CITATION_LENGTH]
        if numbered := _NUMBERED.match(text):
            cited.number, text = f"R{int(numbered[1] or numbered[2])}", text[numbered.end() :]
        position = 0
        for name in self._name.finditer(text):
            column = self._columns.get(self._names.get(name[0]) or "")
            if name.start() < position or column is None:
                continue
            read = read_term(text, name.span(), position, column)
            if read is None:
                if column is not self._outcome and not _ID.fullmatch(name[0]):
                    cited.mentioned[column.name] = _direction(text, *name.span())
                continue
            term, start, end = read
            self._between(cited, text[position:start], last=False)
            self._add(cited, column.name, term)
            position = end
        self._between(cited, text[position:], last=True)
        outcome = self._outcome.name
        # With its arrow lost, a rule still ends in its outcome.
        if cited.then is None and list(cited.when)[-1:] == [outcome]:
            cited.then = {outcome: cited.when.pop(outcome)}
        cited.unread |= cited.then == {}
        return cited

    def _between(self, cited: Cited, text: str, *, last: bool) -> None:
        """Read what lies around the terms: an id, an arrow, a bare label, or something unknown."""
        if not cited.when and cited.id is None and (found := _ID.search(text)):
            cited.id, text = f"R{int(found[0][1:])}", text[found.end() :]
        text = _MEASURE.sub(" ", text)
        conditions, *after_arrow = _ARROW.split(text, maxsplit=1)
        if cited.id is None:
            adds = cited.then is None and cited.when and _FURTHER_CONDITION.search(conditions)
            cited.unread |= bool(adds or (not last and _QUALIFIES.search(text[-60:])))
        if cited.then is None and after_arrow:
            cited.then = {}
        for conclusion in self._conclusion.finditer(text):
            outcome = self._labels.get(conclusion["label"])
            label = frozenset(() if outcome is None else [self._label_of(outcome)])
            self._add(cited, self._outcome.name, Term(categories=label))
        text = _ARROW.sub(" ", self._conclusion.sub(" ", text))
        cited.outcomes |= {self._labels.get(found["label"]) for found in self._label.finditer(text)}
        cited.unread |= bool(_CHANGES_MEANING.search(self._label.sub(" ", text)))

    @staticmethod
    def _add(cited: Cited, column: str, term: Term) -> None:
        side = cited.when if cited.then is None else cited.then
        side[column] = side[column].both(term) if column in side else term


@lru_cache(maxsize=8)
def citation_parser(schema: Schema) -> CitationParser:
    return CitationParser(schema)


def _direction(text: str, start: int, end: int) -> str:
    said = _DIRECTION_BEFORE.search(text[max(0, start - 12) : start])
    said = said or _DIRECTION_AFTER.match(text, end)
    return "" if said is None else "high" if said["high"] else "low"


def _inflections(name: str) -> list[str]:
    """`Pregnancy` for `Pregnancies`, and the other way. Nothing looser: LDL is not HDL."""
    name = name.casefold()
    if len(name) < 4 or not name[-3:].isalpha():
        return []
    if name.endswith("ies"):
        return [name[:-3] + "y"]
    if name.endswith("y"):
        return [name[:-1] + "ies"]
    return [name[:-1] if name.endswith("s") else name + "s"]
