"""Where prose states an outcome, and which of several statements is the final answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from ruledx.agent.parsing.vocabulary import ANSWER_NAMES, ARROW, RULE_ID, any_of, compiled, labels
from ruledx.data.schema import Outcome

# How many characters around a statement are looked at.
_NEARBY = 200
_MARKS = r"""[ \t\xa0*_`"'“”‘’$]"""
_LINK = (
    r"(?:={1,2}|[:：]|\b(?:is|(?:should|must|will|would) be)\b:?)"
    r"(?: (?:most likely|likely|probably|therefore|thus|actually|predicted (?:to be|as)))?"
)
_SUBJECT = (
    r"(?: (?:value|label|class))?(?: for th(?:is|e) (?:given )?(?:patient|(?:test )?sample))?"
)
# Lazy, since a label may itself begin with one of the marks.
_OPENING = rf"(?:{_MARKS}|[\r\n\[(<{{]|\\boxed|\\text){{0,12}}?"

# What may come before a stated outcome.
_CORRECTS = compiled(
    r"\b(?:wait|correction|corrected|actually|i meant?|sorry|oops|apolog\w{1,6}|mistake|misread"
    r"|wrong|revis\w{1,4}|scratch that|second thoughts?|reflection|reconsider|re-?check"
    r"|final (?:answer|outcome|verdict|diagnosis)|should (?:be|read)|chang\w{1,3} my)"
    r"|\b(?:correct (?:that|myself)|an error|closer (?:look|inspection)"
    r"|re-?read|look\w{0,3} again|hold on)"
    r"|[.,—–] ?no[,:]"
)
_SENTENCE_BREAK = compiled(r"[.!?]\W{0,3}\s(?:then\b)?|\n")
_INFERENCE = compiled(r"\b(?:so|therefore|thus|hence|but|however)\b")
# After "but", or as an item of a list, an outcome may be only one side of an argument.
_ASIDE = compiled(r"\b(?:but|however)\W*$|^\s*[-*•] ")
_CLAUSE_BREAK = compiled(r"[,;—–\]]|\s-\s")
_OPENS_ANSWER = compiled(
    r"(?:[\W_]|\d+[.)]|\b(?:the|my|our|is|it|s|a|most|likely|final|predicted|correct|corrected"
    rf"|right|correction|actually|wait|no|overall|patient|response|{'|'.join(ANSWER_NAMES)})\b)*+"
)
_SUPPOSED = compiled(
    r"\b(?:if|whether|unless|otherwise|either|example|e\.g|suppose|cannot|can['’]t|unable"
    r"|not (?:sure|certain|clear))\b"
)
_DENIED = compiled(
    r"(?:\b(?:not|never|rules? out)|n['’]t)(?: \w+){0,4}[ *'\"`]*$"
    r"|\b(?:may|might|could|maybe|perhaps|possibly)(?: \w+){0,4}\W*$"
    r"|\b(?:unlikely|against|rather than|instead of|said|wrote|thought|initial(?:ly)?|earlier"
    r"|previous(?:ly)?|at first|probability|chance|likelihood|(?:rules|weights?|evidence) for)\b"
)
_ONE_RULE = compiled(rf"{RULE_ID}|\brule\s?#?\d|\b(?:one|another|this|that|some|other) rules?\b")
_OPEN_RULE = compiled(
    rf"{ARROW}(?:[^\];]|\]\))*$|^\W*(?:R|rule ?)\d+\W{{0,3}}:|rules\W{{1,5}}\[[^\]]*$"
)

# What may come after it.
_BEFORE_ARROW = compiled(rf"[\s*`\])]{{0,6}}(?!then){ARROW}")
_ENDS_ANSWER = compiled(
    rf"{_MARKS}{{0,8}}+(?:$|[\r\n.,;!()\[\]{{}}<|—–]|-\s|[^\x00-\x7f\w]|(?:because|since|as|based"
    r"|with|given|due|for|per|according|and|rules?\W{0,3}[=:]|reason|instead|here|after all)(?!\w))"
)
_HEDGED = compiled(
    rf"{_MARKS}{{0,8}}[,(] ?"
    r"(?:unlikely|uncertain|unsure|not sure|too\b|I (?:cannot|can['’]t|am not))"
)
_OBJECTION = compiled(rf"{_MARKS}{{0,8}}[,;] ?(?:but|yet|however|while|whereas)\b")
_OFFERS_ANOTHER = compiled(r"\b(?:alternatively|other hand|equally|also|possible|or)\W{0,8}$")
_SAYS_MORE = compiled(r"\b(?!(?:or|and|json)\b)[^\W\d]{2}")
_WITHDRAWS = compiled(
    r"(?:^|[.!,;\n—–])[ *(]{0,6}(?:wait(?: ?[,.!—–:-]| no\b)|correction\b|scratch that|oops"
    r"|on second thought|actually,? (?:no|it is not|it['’]s not|it isn['’]t)\b)"
    r"|\b(?:that|this)(?: is| was|['’]s) (?:wrong|incorrect|not right)"
    r"|\b(?:could|might) be either|\bhard to say|\bI(?: am|['’]m) not sure"
    r"|\bI (?:was wrong|take that back|(?:cannot|can['’]t|am unable to) (?:determine|decide|tell))"
)


class StatementKind(Enum):
    ANSWER = auto()  # "Outcome = 1", "..., so the outcome is 1"
    MENTION = auto()  # "The rules suggest Outcome = 1"
    TENTATIVE = auto()  # "The outcome would be 1"
    NO_CLAIM = auto()  # "If ..., Outcome = 1", "not Outcome = 1", "R2 says Outcome = 1"
    IN_A_RULE = auto()  # "Glucose >= 140 => Outcome = 1"


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    # None: it names both outcomes, or something that is neither.
    outcome: bool | None
    kind: StatementKind = StatementKind.ANSWER

    @property
    def is_claim(self) -> bool:
        return self.kind not in (StatementKind.NO_CLAIM, StatementKind.IN_A_RULE)


class ProseParser:
    def __init__(self, outcome: Outcome, columns: tuple[str, ...]) -> None:
        self._labels = labels(outcome)
        label = rf"(?P<label>{self._labels.pattern})"
        name = any_of({*ANSWER_NAMES, outcome.name})
        self._stated = compiled(
            rf"(?<![^\W_])(?P<name>{name}){_MARKS}{{0,4}}?{_SUBJECT}{_MARKS}{{0,8}}(?P<link>{_LINK})"
            rf"(?P<opening>{_OPENING})(?:{label}|unknown|uncertain|unclear|undetermined|inconclusive)"
        )
        self._alternative = compiled(
            rf"{_MARKS}{{0,8}}(?:\([^()\n]{{0,40}}\))?[ ,(]{{0,3}}(?:(?P<word>"
            r"(?:(?:or|and|vs\.?|versus|maybe|perhaps|possibly)\b ?|[/|] ?){1,3}?)|[,(-] ?|to )"
            rf"(?:{name}{_MARKS}{{0,4}}{_LINK})?{_OPENING}{label}"
        )
        self._amended = compiled(
            r"\b(?:wait|correction|actually|i meant?|sorry|should be|make that|scratch that)\b"
            r"(?:\W{1,4}(?:no(?=,)|it|that|s|is|should|be|actually|make)\b){0,6}\W{1,6}?"
            rf"{label}{_MARKS}{{0,4}}(?:[.!]?\s*+$|[.!]\s)"
        )
        self._alone = compiled(rf"(?m)^{_OPENING}{label}(?:{_MARKS}|[.!\])}}\r]){{0,8}}$")
        self._column = compiled(rf"(?<!\w){any_of(columns)}\Z")
        self._longest_column = max(map(len, columns), default=0)

    def statements(self, text: str) -> list[Statement]:
        """Each `Outcome = x`; if there is none, each label that has a line to itself."""
        return [*self._named(text)] or [
            Statement(*alone.span(), self._labels.get(alone["label"]))
            for alone in self._alone.finditer(text)
        ]

    def final(self, statements: Sequence[Statement], text: str) -> Statement | None:
        """The statement that is the final answer. Its outcome is None if that is in doubt."""
        current: Statement | None = None
        position, corrected = 0, False
        for new in statements:
            between, position = text[position : new.start], new.end
            if current is None:
                current = new if new.is_claim else None
                continue
            corrected = corrected or bool(_CORRECTS.search(between + text[new.start : new.end]))
            if (settled := _updated_answer(current, new, between, corrected)) is not current:
                current, corrected = settled, False
        if current is None:
            return None
        for amended in self._amended.finditer(text, current.end):
            # "Actually, no." withdraws an answer, even if "no" is one of the labels.
            outcome = self._labels.get(amended["label"])
            unsure = amended["label"].lower() == "no" and outcome == current.outcome
            current = Statement(*amended.span(), None if unsure else outcome)
        withdrawn = _WITHDRAWS.search(text[current.end :])
        return replace(current, outcome=None) if withdrawn else current

    def _named(self, text: str) -> Iterator[Statement]:
        position = 0
        while stated := self._stated.search(text, position):
            start, position = stated.span()
            name_end = stated.end("name")
            if not self._column.search(text, max(0, name_end - self._longest_column), name_end):
                statement = self._read(stated, _kind_after(text[max(0, start - _NEARBY) : start]))
                position = statement.end
                yield statement

    def _read(self, stated: re.Match[str], kind: StatementKind) -> Statement:
        text, (start, end) = stated.string, stated.span()
        outcome = self._labels.get(stated["label"] or "")
        in_a_rule = kind is StatementKind.IN_A_RULE or _BEFORE_ARROW.match(text, end)
        if in_a_rule or _is_list_number(stated):
            return Statement(start, end, outcome, StatementKind.IN_A_RULE)
        other = self._alternative.match(text, end)
        differs = other is not None and self._labels.get(other["label"]) != outcome
        if other and differs and (other["word"] or _ENDS_ANSWER.match(text, other.end())):
            return Statement(start, other.end(), None, kind)
        if not _ENDS_ANSWER.match(text, end):
            # "Outcome = 1 is unlikely", "Outcome: No rule holds"
            return Statement(start, end, None, StatementKind.NO_CLAIM)
        if kind is StatementKind.MENTION and _OBJECTION.match(text, end):
            return Statement(start, end, outcome, StatementKind.NO_CLAIM)
        statement = Statement(start, end, None if _HEDGED.match(text, end) else outcome, kind)
        tentative = statement.is_claim and "would" in stated["link"].lower()
        return replace(statement, kind=StatementKind.TENTATIVE) if tentative else statement


# Compiling the patterns is slow, so a parser is kept for each table.
prose_parser = lru_cache(maxsize=32)(ProseParser)


def _kind_after(before: str) -> StatementKind:
    """What kind of statement the text `before` a stated outcome makes it."""
    sentence = _SENTENCE_BREAK.split(before)[-1]
    claim = _INFERENCE.split(sentence)[-1]
    lead, colon, rest = claim.rpartition(":")
    if colon and _CORRECTS.search(lead) and _OPENS_ANSWER.fullmatch(rest):
        return StatementKind.ANSWER
    if _OPEN_RULE.search(claim):
        return StatementKind.IN_A_RULE
    clause = _CLAUSE_BREAK.split(claim)[-1]
    if _SUPPOSED.search(claim) or _DENIED.search(clause) or _ONE_RULE.search(clause):
        return StatementKind.NO_CLAIM
    stands_alone = _OPENS_ANSWER.fullmatch(claim) and not _ASIDE.search(sentence)
    return StatementKind.ANSWER if stands_alone else StatementKind.MENTION


def _is_list_number(stated: re.Match[str]) -> bool:
    """Whether the label is the number of a list item, as in "Answer: 1. High glucose. 2. Age"."""
    following = stated.string[stated.end() : stated.end() + _NEARBY]
    if stated["label"] != "1" or ":" not in stated["link"] or not re.match(r"[.)] \S", following):
        return False
    return "\n" in stated["opening"] or bool(re.search(r"(?<=[.;\n])\s?2[.)] ", following))


def _updated_answer(current: Statement, new: Statement, between: str, corrected: bool) -> Statement:
    """The answer once `new` is said. `corrected` is whether the model announced a correction."""
    if new.kind is StatementKind.IN_A_RULE or (new.outcome == current.outcome and not new.is_claim):
        return current
    if new.outcome == current.outcome or (corrected and new.is_claim):
        return new
    if not new.is_claim or new.kind is StatementKind.TENTATIVE:
        return replace(new, outcome=None) if corrected else current
    reasoned_further = _SAYS_MORE.search(between) or current.outcome is None
    replaces = reasoned_further and not _OFFERS_ANOTHER.search(between)
    return new if replaces and new.kind is StatementKind.ANSWER else replace(new, outcome=None)
