"""Where prose states an outcome, and which of several statements is the final answer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ruledx.agent.parsing.context import CORRECTS, Force, force_after
from ruledx.agent.parsing.words import ANSWER_NAMES, ARROW, any_of, compiled, labels
from ruledx.data.schema import Outcome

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


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    # None: it names both outcomes, or something that is neither.
    outcome: bool | None
    force: Force = Force.ANSWER

    @property
    def claims(self) -> bool:
        return self.force not in (Force.NO_CLAIM, Force.IN_A_RULE)


class Prose:
    def __init__(self, outcome: Outcome, columns: tuple[str, ...]) -> None:
        self._labels = labels(outcome)
        label = rf"(?P<label>{self._labels.pattern})"
        name = any_of({*ANSWER_NAMES, outcome.name})
        self._stated = compiled(
            rf"(?<![^\W_])(?P<name>{name}){_MARKS}{{0,4}}?{_SUBJECT}{_MARKS}{{0,8}}(?P<link>{_LINK})"
            rf"(?P<gap>{_OPENING})(?:{label}|unknown|uncertain|unclear|undetermined|inconclusive)"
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
        """The statement that stands at the end. Its outcome is None if that is in doubt."""
        standing: Statement | None = None
        position, corrected = 0, False
        for new in statements:
            between, position = text[position : new.start], new.end
            if standing is None:
                standing = new if new.claims else None
                continue
            corrected = corrected or bool(CORRECTS.search(between + text[new.start : new.end]))
            if (settled := _after(standing, new, between, corrected)) is not standing:
                standing, corrected = settled, False
        if standing is None:
            return None
        for amended in self._amended.finditer(text, standing.end):
            # "Actually, no." takes an answer back, whatever the labels are.
            outcome = self._labels.get(amended["label"])
            unsure = amended["label"].lower() == "no" and outcome == standing.outcome
            standing = Statement(*amended.span(), None if unsure else outcome)
        withdrawn = _WITHDRAWS.search(text[standing.end :])
        return replace(standing, outcome=None) if withdrawn else standing

    def _named(self, text: str) -> Iterator[Statement]:
        position = 0
        while stated := self._stated.search(text, position):
            start, position = stated.span()
            name_end = stated.end("name")
            if not self._column.search(text, max(0, name_end - self._longest_column), name_end):
                statement = self._read(stated, force_after(text[max(0, start - _NEARBY) : start]))
                position = statement.end
                yield statement

    def _read(self, stated: re.Match[str], force: Force) -> Statement:
        text, (start, end) = stated.string, stated.span()
        outcome = self._labels.get(stated["label"] or "")
        if force is Force.IN_A_RULE or _BEFORE_ARROW.match(text, end) or _is_no_label(stated):
            return Statement(start, end, outcome, Force.IN_A_RULE)
        other = self._alternative.match(text, end)
        differs = other is not None and self._labels.get(other["label"]) != outcome
        if other and differs and (other["word"] or _ENDS_ANSWER.match(text, other.end())):
            return Statement(start, other.end(), None, force)
        if not _ENDS_ANSWER.match(text, end):
            # "Outcome = 1 is unlikely", "Outcome: No rule holds"
            return Statement(start, end, None, Force.NO_CLAIM)
        if force is Force.PASSING and _OBJECTION.match(text, end):
            return Statement(start, end, outcome, Force.NO_CLAIM)
        statement = Statement(start, end, None if _HEDGED.match(text, end) else outcome, force)
        tentative = statement.claims and "would" in stated["link"].lower()
        return replace(statement, force=Force.TENTATIVE) if tentative else statement


@lru_cache(maxsize=32)
def prose_reader(outcome: Outcome, columns: tuple[str, ...]) -> Prose:
    return Prose(outcome, columns)


def _is_no_label(stated: re.Match[str]) -> bool:
    """A figure that numbers a list, as in "Answer: 1. Glucose is high. 2. So is BMI"."""
    following = stated.string[stated.end() : stated.end() + _NEARBY]
    if stated["label"] != "1" or ":" not in stated["link"] or not re.match(r"[.)] \S", following):
        return False
    return "\n" in stated["gap"] or bool(re.search(r"(?<=[.;\n])\s?2[.)] ", following))


def _after(standing: Statement, new: Statement, between: str, corrected: bool) -> Statement:
    """What stands once `new` has been said. `corrected`: the model has signalled a correction."""
    if new.force is Force.IN_A_RULE or (new.outcome == standing.outcome and not new.claims):
        return standing
    if new.outcome == standing.outcome or (corrected and new.claims):
        return new
    if not new.claims or new.force is Force.TENTATIVE:
        return replace(new, outcome=None) if corrected else standing
    thought_on = _SAYS_MORE.search(between) or standing.outcome is None
    settles = new.force is Force.ANSWER and thought_on and not _OFFERS_ANOTHER.search(between)
    return new if settles else replace(new, outcome=None)
