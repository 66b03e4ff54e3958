"""Which outcome a reply gives as its answer.

In prose, an answer is a whole sentence that says `Outcome = x` and nothing more. The patterns list
every word that such a sentence may have. So there is no list of negations or hedges: a sentence
with any other word is simply not an answer.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ruledx.agent.parsing.vocabulary import ANSWER_NAMES, ARROW, RULE_ID, any_of, compiled, labels
from ruledx.data.schema import Outcome

_MARK = r"""[*_`"'“”‘’$]"""
_BLANK = rf"(?:\s|{_MARK}|[#\[\]{{}}]|\\boxed|\\text){{0,12}}"
# Both match spacing and markup. _OPENING is lazy, since a label after it may begin with a mark.
_SPACE, _OPENING = f"{_BLANK}+", f"{_BLANK}?"
_LINK = r"(?:={1,2}|[:：]|\bis\b:?)"
_FIELD = r"(?:rules|citations|reason(?:ing)?|explanation|justification)(?: \w+)?\W{0,4}[=:]"
# This matches phrases such as "the given test sample" and "these association rules".
_THE_CASE = (
    r"(?: (?:th(?:e|is|ese)|given|provided|above|association|two|test|and|of|in"
    r"|patient(?:['’]s)?|sample|rules|list|values|data|evidence)\b){1,10}"
)
_CORRECTION = r"(?:wait|correction|actually|sorry|oops|I meant?|on (?:second thought|reflection))\b"
_WITHDRAWAL = (
    r"(?:scratch|ignore) that|th(?:at|is)(?: is| was|['’]s) (?:wrong|incorrect|a mistake)"
    r"|I(?: am|['’]m| was) (?:wrong|not sure)|I can(?:not|['’]t) (?:say|tell|decide|determine)"
)
_INTRODUCTION = (
    rf"(?:so|therefore|thus|hence|overall|in (?:conclusion|summary)|result|response|sure"
    rf"|{_CORRECTION}|here(?: is|['’]s)|(?:based on|according to|for){_THE_CASE},"
    r"|I (?:conclude|predict)(?: that)?|the(?:se)? (?:two )?rules lead to the prediction of)"
)
_RULES_FIRST = r"rules ?[=:] ?\[(?:[^\[\]]*+|\[.*\])\][,;]?"

# A full stop after a list's number, or inside a quotation, does not end a sentence.
_NO_STOP = r"""^ *+\d+\. |: 1\. (?=.{0,200}\s2\. )|(?<=\w[ :,]|[:,] )["“‘][^"”’\n]{0,400}+["”’]"""
_LEADS_ON = compiled(rf"(?:^#.*\w|[:,]){_MARK}{{0,4}}\s*+\Z")
# This matches a line that stops in mid-sentence. A list item, a field, or a reading such as "Age:
# 50" is complete without a full stop.
_BROKEN_LINE = compiled(
    rf"(?![-*•] |\d+[.)]|\W{{0,4}}{_FIELD}|[^:]{{1,40}}+: \d).*\w{_MARK}{{0,4}}[ \r]*+\n\Z"
)
_LAYOUT = compiled(r"[-`*_]{3,}+\s*+")
_CORRECTS = compiled(rf"(?:^|[\n.!?,;:—–])\W{{0,8}}(?:but )?(?:{_CORRECTION}|{_WITHDRAWAL})")
_SUPPOSING = r"^\W*+(?:if|unless|suppose|assume|imagine|for example)\b"
_DOUBTS = compiled(rf"{_SUPPOSING}|\b(?:not|cannot|never|false|wrong|would)\b|n['’]t\b")
_POINTS_BACK = compiled(r"\b(?:this|that|it)[,.]")
# JSON is not an answer if the words around it make it an example, a supposition or a denial.
_HEDGE_BEFORE = compiled(
    rf"{_SUPPOSING}|(?:\b(?:not|cannot|never|example)|n['’]t)"
    r"(?:(?: \w+){0,3} (?:say|answer|reply|conclude|that))?\W*+\Z"
)
_HEDGE_AFTER = re.compile(r",? (?:if|unless|or|is|would)\b")


@dataclass(frozen=True)
class Answer:
    """A place in a reply that states an outcome."""

    start: int
    end: int
    # This is None if the answer names both outcomes, or neither.
    outcome: bool | None
    # This is false if the words around the answer hedge it or take it back.
    firm: bool = True


class ProseParser:
    def __init__(self, outcome: Outcome, columns: tuple[str, ...]) -> None:
        self._labels = labels(outcome)
        label = rf"(?P<label>{self._labels.pattern})"
        features = {column.casefold() for column in columns}
        name = any_of({*ANSWER_NAMES} - features | {outcome.name})
        subject = (
            rf"(?:(?:the|my|final|predicted|correct|patient['’]s|value of)\b{_SPACE}){{0,4}}"
            rf"{name}{_SPACE}(?:value|label|class)?(?: ?for{_THE_CASE})?{_SPACE}"
        )
        self._answer = compiled(
            rf"(?s){_SPACE}(?:{_RULES_FIRST}{_SPACE})?"
            rf"(?:(?:{_INTRODUCTION}[,:]?|{subject}{_LINK}?){_SPACE}){{0,4}}?"
            rf"(?P<said>{subject}{_LINK}{_OPENING}{label}){_SPACE}(?:for{_THE_CASE}{_SPACE})?"
            rf"(?:[.!]?|[,;]?{_SPACE}(?:because(?:(?!\bbut\b)[^?])*+|{_FIELD}.*+)){_SPACE}"
        )
        self._alone = compiled(rf"{_OPENING}(?P<said>{label}){_SPACE}[.!]?{_SPACE}")
        self._mention = compiled(
            rf"{name}{_SPACE}(?:{_LINK}|(?:should|must) be){_OPENING}(?:{label}|un\w+|inconclusive)"
        )
        rule = rf"(?:rules?\b|citations|{RULE_ID}|{any_of(columns)})"
        self._rule = compiled(rf"(?:\W|\d+[.)]){{0,8}}(?:{rule}|\w.{{0,400}}?{ARROW})")
        self._evidence = compiled(
            r"(?:\W|\d+[.)]|(?:th(?:e|is|ese)|here|is|are|because|based on|following|main|most|key"
            rf"|relevant|supporting|contributing|high|low|elevated|normal|{name})\b){{0,16}}"
            rf"(?:{rule}|patient|reason|explanation|justification)"
        )
        dotted = any_of(x for x in (outcome.name, outcome.positive, outcome.negative) if "." in x)
        self._sentence = compiled(
            rf"(?m)(?=\S)(?:{_NO_STOP}|{dotted}|[^.!?\n]|[.!?](?!{_MARK}{{0,4}}(?:\s|$)))*+\S*+\s*+"
        )

    def label(self, text: str) -> bool | None:
        """The outcome, if the whole text is a label or an answer."""
        found = self._alone.fullmatch(text) or self._answer.fullmatch(text)
        return self._labels.get(found["label"]) if found else None

    def answers(self, text: str, in_json: Sequence[Answer]) -> list[Answer]:
        """The answers that no correction follows. `text` is blank where `in_json` was found."""
        sentences = list(self._sentences(text))
        since = max((each.end() for each in _CORRECTS.finditer(text)), default=0)
        found = [replace(each, firm=not _is_hedged(each, text)) for each in in_json]
        # Read backwards, so that each answer can be checked against the sentences after it.
        doubted: set[bool] = set()
        for place, (start, sentence) in reversed(list(enumerate(sentences))):
            answer = self._match_answer(sentence, is_first=not place)
            if answer is None:
                doubted |= self._doubted_by(sentence)
                continue
            before = sentences[place - 1][1] if place else ""
            after = sentences[place + 1][1] if place + 1 < len(sentences) else ""
            outcome, (begin, end) = self._labels.get(answer["label"]), answer.span("said")
            firm = outcome not in doubted and self._is_firm(before, after)
            found.append(Answer(start + begin, start + end, outcome, firm))
            if "final" in sentence[: answer.start("label")].lower():
                since = max(since, start)
        return sorted((each for each in found if each.start >= since), key=lambda each: each.start)

    def _doubted_by(self, sentence: str) -> set[bool]:
        """The outcomes that a sentence puts in doubt by naming another, unless it cites a rule."""
        mentions = () if self._rule.match(sentence) else self._mention.finditer(sentence)
        named = {self._labels.get(each["label"] or "") for each in mentions}
        return {outcome for outcome in (True, False) if named - {outcome}}

    def _match_answer(self, sentence: str, *, is_first: bool) -> re.Match[str] | None:
        """Match a sentence that is an answer and nothing more.

        A bare label or a list item counts only as the first sentence. Later, it may be one of
        several options that the model is listing.
        """
        said = sentence.rstrip()
        if not is_first:
            return self._answer.fullmatch(said)
        has_own_line = said == sentence or "\n" in sentence[len(said) :]
        alone = self._alone.fullmatch(said) if has_own_line else None
        return alone or self._answer.fullmatch(said, 2 if said[:2] in ("- ", "1.") else 0)

    def _is_firm(self, before: str, after: str) -> bool:
        """Whether no doubt comes just before an answer, and only evidence, if any, after it."""
        leads_up = before.endswith(" ") and not self._evidence.match(before)
        if leads_up and _DOUBTS.search(before) and not _CORRECTS.search(before):
            return False
        # After a question, it may answer something else. It may also be taken back, as in "The
        # rules do not support this."
        if before.rstrip().endswith("?") or (_DOUBTS.search(after) and _POINTS_BACK.search(after)):
            return False
        return not after or bool(self._evidence.match(after) or self._rule.match(after))

    def _sentences(self, text: str) -> Iterator[tuple[int, str]]:
        """Each sentence and its start. A heading or an unfinished line joins the next sentence."""
        start = None
        for piece in self._sentence.finditer(text):
            start = piece.start() if start is None else start
            goes_on = _LEADS_ON.search(piece[0]) or _BROKEN_LINE.match(piece[0])
            if piece.end() == len(text) or not goes_on or self.label(piece[0]) is not None:
                if not _LAYOUT.fullmatch(sentence := text[start : piece.end()]):
                    yield start, sentence
                start = None


# Compiling the patterns is slow, so a parser is kept for each table.
prose_parser = lru_cache(maxsize=32)(ProseParser)


def _is_hedged(found: Answer, text: str) -> bool:
    leading = re.split(r"[.!?]\s", text[max(0, found.start - 200) : found.start])[-1]
    return bool(_HEDGE_BEFORE.search(leading) or _HEDGE_AFTER.match(text, found.end))
