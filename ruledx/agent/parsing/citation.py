"""Parsing one cited rule, in NiaARM's notation or ours, even with brackets missing or misplaced."""

from dataclasses import dataclass, field
from functools import lru_cache

from ruledx.agent.parsing.conditions import CitedCondition, parse_condition
from ruledx.agent.parsing.vocabulary import ARROW, RULE_ID, Vocabulary, compiled, labels
from ruledx.data.schema import Column, Schema

# No real rule is this long. The limit bounds the time spent on a runaway reply.
MAX_CITATION_LENGTH = 4000
_ARROW, _ID = compiled(ARROW), compiled(RULE_ID)
_NUMBERED = compiled(r"\W{0,4}(?:rule\s?#?(\d{1,6})\b|(\d{1,6})\W{0,4}$)")
_MEASURE = compiled(
    r"\b(?:weight|support|confidence|lift|fitness|rule|points)\b\W{0,4}[\d.]{1,20}%?"
    r"|\brule\d{1,6}|\b[\d,]{1,12} of [\d,]{1,12}|\b\d{1,3} points?\b"
)
# If the text between conditions has one of these, it holds a negation or a condition that was not
# parsed. Either changes the meaning of the rule.
_CHANGES_MEANING = compiled(
    r"\b(?:not|or|unless|except|without|never)\b|n['’]t\b|[<>≤≥=≠¬]|(?<![\w^])\d|\w\(\[?\w"
)
_FURTHER_CONDITION = compiled(r"(?:\band\b|[,&])[^\w,&]{0,4}(?!if\b|the\b)[^\W\d]")
_DIRECTION = r"\b(?:(?P<high>high|elevated|raised|old)|low|young)(?:er)?\b"
_DIRECTION_BEFORE = compiled(rf"{_DIRECTION} \Z")
_DIRECTION_AFTER = compiled(rf" (?:is )?{_DIRECTION}")
# Any other word just before a name may be part of another name, as in "urine glucose".
_QUALIFIES = compiled(r"\b(?!(?:if|and|then|implies|when|where|with|the|an?|s|has) \Z)\w+[ -]\Z")


@dataclass
class ParsedCitation:
    """What a citation states. The outcome is a condition like any other, as in NiaARM."""

    id: str | None = None
    # This is R3 for "Rule 3" or "3". It counts as an id only if the prompt showed ids.
    number: str | None = None
    when: dict[str, CitedCondition] = field(default_factory=dict)
    # This is None if the citation has no "then" part.
    then: dict[str, CitedCondition] | None = None
    # These features are named without a value. Each maps to "high", "low" or "".
    mentioned: dict[str, str] = field(default_factory=dict)
    # These outcomes are named outside any condition, as in "R3 (no diabetes)".
    outcomes: set[bool | None] = field(default_factory=set)
    # This is true if some of the text could not be parsed. Then the citation cannot be verified.
    unparsed: bool = False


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

    def parse(self, text: str) -> ParsedCitation:
        citation = ParsedCitation(unparsed=len(text) > MAX_CITATION_LENGTH)
        text = text[:MAX_CITATION_LENGTH]
        if numbered := _NUMBERED.match(text):
            citation.number, text = f"R{int(numbered[1] or numbered[2])}", text[numbered.end() :]
        position = 0
        for name in self._name.finditer(text):
            column = self._columns.get(self._names.get(name[0]) or "")
            if name.start() < position or column is None:
                continue
            read = parse_condition(text, name.span(), position, column)
            if read is None:
                if column is not self._outcome and not _ID.fullmatch(name[0]):
                    citation.mentioned[column.name] = _direction(text, *name.span())
                continue
            condition, start, end = read
            self._read_between(citation, text[position:start], last=False)
            self._add(citation, column.name, condition)
            position = end
        self._read_between(citation, text[position:], last=True)
        outcome = self._outcome.name
        # If the arrow is missing, an outcome at the end is the conclusion.
        if citation.then is None and list(citation.when)[-1:] == [outcome]:
            citation.then = {outcome: citation.when.pop(outcome)}
        citation.unparsed |= citation.then == {}
        return citation

    def _read_between(self, citation: ParsedCitation, text: str, *, last: bool) -> None:
        """Read the text between conditions: an id, an arrow, a bare label, or something unknown."""
        if not citation.when and citation.id is None and (found := _ID.search(text)):
            citation.id, text = f"R{int(found[0][1:])}", text[found.end() :]
        text = _MEASURE.sub(" ", text)
        conditions, *after_arrow = _ARROW.split(text, maxsplit=1)
        if citation.id is None:
            adds = citation.then is None and citation.when and _FURTHER_CONDITION.search(conditions)
            citation.unparsed |= bool(adds or (not last and _QUALIFIES.search(text[-60:])))
        if citation.then is None and after_arrow:
            citation.then = {}
        for conclusion in self._conclusion.finditer(text):
            outcome = self._labels.get(conclusion["label"])
            label = frozenset(() if outcome is None else [self._label_of(outcome)])
            self._add(citation, self._outcome.name, CitedCondition(categories=label))
        text = _ARROW.sub(" ", self._conclusion.sub(" ", text))
        citation.outcomes |= {self._labels.get(label) for label in self._label.findall(text)}
        citation.unparsed |= bool(_CHANGES_MEANING.search(self._label.sub(" ", text)))

    @staticmethod
    def _add(citation: ParsedCitation, column: str, condition: CitedCondition) -> None:
        side = citation.when if citation.then is None else citation.then
        side[column] = side[column].both(condition) if column in side else condition


citation_parser = lru_cache(maxsize=8)(CitationParser)


def _direction(text: str, start: int, end: int) -> str:
    said = _DIRECTION_BEFORE.search(text[max(0, start - 12) : start])
    said = said or _DIRECTION_AFTER.match(text, end)
    return "" if said is None else "high" if said["high"] else "low"


def _inflections(name: str) -> list[str]:
    """A name's singular or plural. Other near spellings are unsafe: LDL is not HDL."""
    name = name.casefold()
    if len(name) < 4 or not name[-3:].isalpha():
        return []
    if name.endswith("ies"):
        return [name[:-3] + "y"]
    if name.endswith("y"):
        return [name[:-1] + "ies"]
    return [name[:-1] if name.endswith("s") else name + "s"]
