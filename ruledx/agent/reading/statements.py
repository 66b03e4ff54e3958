"""Where prose states an outcome, and which of several statements is the final answer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ruledx.agent.reading.words import ARROW, RULE_ID, any_of, labels
from ruledx.data.schema import Outcome

ANSWER_NAMES = ("outcome", "diagnosis", "verdict", "answer", "prediction", "conclusion")
_NEARBY = 160
_MARKS = r"""[ \t*_`"'“”‘’$]"""


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_SENTENCE_BREAK = _compiled(r"[.!?]\W{0,3}\s|\n")
_CLAUSE_BREAK = _compiled(r"[,;—–]|\s-\s|\b(?:so|therefore|thus|hence|but|however)\b")
_OPENS_ANSWER = _compiled(
    r"(?:\W|\d+[.)]|\b(?:the|my|our|is|it|s|a|most|likely|final|predicted|correct|corrected|right"
    rf"|correction|actually|wait|no|sorry|overall|patient|response|{'|'.join(ANSWER_NAMES)})\b|_)*+"
)
_SUPPOSED = _compiled(r"\b(?:if|whether|unless|otherwise|either|format|example|e\.g|suppose)\b")
_DENIED = _compiled(
    r"(?:\b(?:not|never|cannot|unlikely|against|than|instead of|said|wrote|thought|initial(?:ly)?"
    r"|earlier|previous(?:ly)?|first|probability|chance|risk of|likelihood|rules? out)\b|n['’]t\b)"
)
_ABOUT_A_RULE = _compiled(
    rf"{ARROW}|{RULE_ID}|\brule\s?#?\d|\b(?:one|another|this|that|some|other) rules?\b"
)
_IN_A_RULE = _compiled(rf"[\s*`\])]{{0,6}}(?:{ARROW})")
_ENDS_ANSWER = _compiled(
    rf"{_MARKS}{{0,8}}+(?:$|[\r\n.,;:!()\[\]{{}}<—–]|-\s|[^\x00-\x7f\w]|(?:because|since|as|based"
    r"|with|given|due|for|per|according|and|rules?\W{0,3}[=:]|reason|instead|here|after all)(?!\w))"
)
_CORRECTS = _compiled(
    r"\b(?:wait|correction|corrected|actually|i meant?|sorry|oops|apolog\w+|mistake|wrong|revis\w+"
    r"|scratch that|second thoughts?|reflection|reconsider\w*|re-?check\w*|final(?:ly)?|instead"
    r"|should (?:be|read)|chang\w+ my)\b"
)
_WITHDRAWS = _compiled(
    r"(?:^|[.!,;\n—–])[\s*(]{0,6}(?:wait(?: ?[,.!—–:-]| no\b)|correction\b|scratch that|oops"
    r"|on second thought)|\b(?:that|this)(?: is| was|['’]s) (?:wrong|incorrect|not right)"
    r"|\bI (?:was wrong|take that back|(?:cannot|can['’]t|am unable to) (?:determine|decide|tell))"
)


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    # None: it names both outcomes, or something that is neither.
    outcome: bool | None
    # "answer": stands alone; "passing": inside a sentence; "quoted": what some rule says.
    force: Literal["answer", "passing", "quoted"] = "answer"


class Prose:
    def __init__(self, outcome: Outcome, columns: tuple[str, ...]) -> None:
        self._labels = labels(outcome)
        label = rf"(?P<label>{self._labels.pattern})"
        name = any_of({*ANSWER_NAMES, outcome.name})
        link = (
            r"(?:={1,2}(?!>)|[:：]|\b(?:is|(?:should|must|will|would) be)\b:?)"
            r"(?: (?:most likely|likely|probably|therefore|thus|actually|predicted (?:to be|as)))?"
        )
        subject = r"(?: (?:value|label|class))?(?: for th(?:is|e) (?:patient|(?:test )?sample))?"
        # Lazy, since a label may itself begin with one of the marks.
        opening = rf"(?:{_MARKS}|[\r\n\[(<{{]|\\boxed|\\text){{0,12}}?"
        self._stated = _compiled(
            rf"(?<![^\W_])(?P<name>{name}){_MARKS}{{0,4}}?{subject}{_MARKS}{{0,8}}{link}"
            rf"(?P<gap>{opening}){label}"
        )
        self._unknown = _compiled(
            rf"(?<![^\W_]){name}{_MARKS}{{0,8}}{link}{opening}"
            r"(?:unknown|uncertain|unclear|undetermined|indeterminate|inconclusive)\b"
        )
        self._alternative = _compiled(
            rf"{_MARKS}{{0,8}}(?:\([^()\n]{{0,40}}\))?[ ,(]{{0,3}}"
            r"(?:(?:or|and|vs\.?|versus|to|maybe|perhaps|possibly)\b ?|[/|,(-] ?){1,3}"
            rf"(?:{name}{_MARKS}{{0,4}}{link})?{opening}{label}"
        )
        self._amended = _compiled(
            r"\b(?:wait|correction|actually|i meant?|sorry|should be|make that|scratch that)\b"
            r"(?:\W{1,4}(?:no|it|that|s|is|should|be|actually|make)\b){0,6}\W{1,6}?"
            rf"{label}{_MARKS}{{0,4}}(?:[.!]?\s*+$|[.!]\s)"
        )
        self._alone = _compiled(rf"{opening}{label}(?:{_MARKS}|[.!\])}}\r]){{0,8}}")
        self._column = _compiled(rf"(?<!\w){any_of(columns)}\Z")

    def statements(self, text: str) -> list[Statement]:
        found = [*self._named(text)]
        found += [Statement(*m.span(), None, "passing") for m in self._unknown.finditer(text)]
        if not found:
            return [*self._bare(text)]
        return sorted(found, key=lambda statement: statement.start)

    def final(self, statements: Sequence[Statement], text: str) -> Statement | None:
        """The statement that stands at the end. Its outcome is None if that is in doubt."""
        standing: Statement | None = None
        for statement in statements:
            if statement.force != "quoted":
                standing = _after(standing, statement, text)
        if standing is None:
            return None
        for amended in self._amended.finditer(text, standing.end):
            standing = Statement(*amended.span(), self._labels.get(amended["label"]))
        withdrawn = _WITHDRAWS.search(text[standing.end :])
        return Statement(standing.start, standing.end, None) if withdrawn else standing

    def _named(self, text: str) -> Iterator[Statement]:
        position = 0
        while stated := self._stated.search(text, position):
            start, position = stated.span()
            before = text[max(0, start - _NEARBY) : start]
            if self._column.search(before + stated["name"]):
                continue
            outcome, force = self._labels.get(stated["label"]), _force(before)
            other = self._alternative.match(text, position)
            if other and self._labels.get(other["label"]) != outcome and _ends(text, other.end()):
                outcome, position = None, other.end()
            elif _IN_A_RULE.match(text, position) or _numbers_a_list(stated, text):
                force = "quoted"
            elif not _ends(text, position):
                # "Outcome = 1 is unlikely", "Outcome: No rule holds"
                outcome, force = None, "quoted"
            yield Statement(start, position, outcome, force)

    def _bare(self, text: str) -> Iterator[Statement]:
        """A label with a line to itself."""
        start = 0
        for line in text.split("\n"):
            if alone := self._alone.fullmatch(line):
                yield Statement(start, start + len(line), self._labels.get(alone["label"]))
            start += len(line) + 1


@lru_cache(maxsize=32)
def prose_reader(outcome: Outcome, columns: tuple[str, ...]) -> Prose:
    return Prose(outcome, columns)


def _ends(text: str, position: int) -> bool:
    return bool(_ENDS_ANSWER.match(text, position))


def _numbers_a_list(stated: re.Match[str], text: str) -> bool:
    """As in "Answer:", and on the next line "1. Glucose is high"."""
    following = text[stated.end() : stated.end() + 3]
    return "\n" in stated["gap"] and bool(re.match(r"[.):] \S", following))


def _force(before: str) -> Literal["answer", "passing", "quoted"]:
    sentence = _SENTENCE_BREAK.split(before)[-1]
    clause = _CLAUSE_BREAK.split(sentence)[-1]
    # A closed list of rules is over; an open bracket means that this is still inside a rule.
    if "]" in clause and clause.rfind("]") > clause.rfind("["):
        clause = clause.rpartition("]")[2]
    inside_brackets = sentence.rfind("[") > sentence.rfind("]") and _ABOUT_A_RULE.search(sentence)
    if (
        inside_brackets
        or _SUPPOSED.search(re.split(r"(?i)\b(?:so|therefore|thus|hence|but)\b", sentence)[-1])
        or _DENIED.search(clause)
        or _ABOUT_A_RULE.search(clause)
    ):
        return "quoted"
    return "answer" if _OPENS_ANSWER.fullmatch(clause) else "passing"


def _after(standing: Statement | None, new: Statement, text: str) -> Statement:
    if standing is None or standing.outcome == new.outcome:
        return new
    between = text[standing.end : new.start]
    says_more = re.search(r"[^\W\d]{2}", re.sub(r"(?i)\b(?:or|and|json)\b", "", between))
    settles = new.force == "answer" and (says_more or standing.outcome is None)
    return new if settles or _CORRECTS.search(between) else Statement(new.start, new.end, None)
