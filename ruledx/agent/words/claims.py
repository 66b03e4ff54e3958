"""Finding what a text claims about each measurement.

Each term stands as one character, its part, so that a pattern over those characters is a piece of
grammar: `C=<NU` is "waist is below 100 cm". Only what fits a pattern is a claim.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ruledx.agent.words.english import ONLY_ENGLISH
from ruledx.agent.words.terms import Lexicon, Term, key_of

_AMOUNT = r"(?P<range>BNU?[-&]NU?|NU?-NU?)|(?P<bound>[<>](?:T=?)?~?NU?(?![-N])T?|NU?[+_]U?)"
_NUMBER = r"(?P<pair>N\|NU?)|(?P<number>~?NU?+(?![T<>N]))"
_AFTER = re.compile(
    rf"(?P<link>[=(),&]{{0,4}}?)(?P<no>!=?)?(?:{_AMOUNT}|{_NUMBER}|(?P<threshold>[<>](?:T[=(]?R|T(?!=)|RT?))"
    r"|(?P<level>[HLO](?![CwK]))|(?P<missing>D?=?M)|(?P<category>K(?:[-|,]K){1,9}(?![Cw])|K(?![Cw])))"
)
_BEFORE = re.compile(
    rf"(?P<no>![=P]?)?(?:(?:{_AMOUNT}|(?P<number>~?NU?))|(?P<mirrored>N[<>])|(?P<level>[HLO])"
    r"|(?P<missing>M=?)|(?P<category>K(?:[-|]K){0,9})|(?P<present>[PI])|(?(no)(?P<absent>)|(?!)))\Z"
)
# "No A, B or C", and "has A, B and C".
_LISTS = re.compile(r"!P?C(?:,C){0,20},?\|C|(?<![!])PC(?:,C){0,20},?&C")
_AGE = re.compile(r"I(?P<no>!)?=?" + rf"(?:{_AMOUNT}|(?P<number>~?N))(?=[,&.;(P]|\Z)")
_LONE_CATEGORY = re.compile(r"(?<!!)[PI]K(?![-|CKw])")
# A condition, other people, a "not" that is about something else, or a rule that is written out.
_NOT_ASSERTED = re.compile(r"\?[^.;]*|![=P]?[wT][^.;IP]*|(?<![^.])[^.A]*A[^.]*")
_RULES = r"R(?:[,&]{1,2}R){0,30}"
_RULES_BY_COLUMNS = re.compile(
    rf"(?<=[CNUKHLT])(?:\(|\)\(|\)?=)(?P<after>{_RULES})(?!=?[HLK]?C)"
    rf"|(?P<before>{_RULES})(?=[(=]{{1,2}}[?~]?[HLK!]?(?:N[<>])?C)"
)


class Claim(NamedTuple):
    """`kind` is a group's name in the patterns above, or "about", which `said` says of a rule."""

    kind: str
    subjects: Sequence[Term]
    said: Sequence[Term]
    negated: bool
    start: int
    end: int


def find_claims(text: str, lexicon: Lexicon) -> list[Claim]:
    """In the order of the text."""
    terms = lexicon.terms(text)
    unknown = sum(term.part == "w" for term in terms)
    if unknown * 3 > len(terms) and not ONLY_ENGLISH.search(text):
        return []
    parts = "".join(term.part for term in terms)
    unmet = [
        range(terms[found.start()].start, terms[found.end() - 1].end)
        for found in re.finditer(r"(?<![^.])[^.X]*X[^.]*", parts)
    ]
    claims = (
        claim
        for claim in _Reading(terms).claims(lexicon.age)
        if claim.kind in ("number", "level", "about") or not any(claim.start in x for x in unmet)
    )
    return sorted(claims, key=lambda claim: claim.start)


class _Reading:
    def __init__(self, terms: list[Term]) -> None:
        self._terms, parts = terms, [term.part for term in terms]
        # "No", "high" or "2" beside a column is that column's category, if it has such a one.
        for place, term in enumerate(terms):
            if categories := {key_of(x) for column in term.columns for x in column.categories}:
                after = place + 1 + (parts[place + 1 : place + 2] in (["="], ["("]))
                for near in (place - 1, after):
                    if 0 <= near < len(terms) and terms[near].key in categories:
                        is_word = parts[near] in ("!N" if near < place else "")
                        parts[near] = parts[near] if is_word else "K"
        self._parts = "".join(parts)
        self._asserted = _NOT_ASSERTED.sub(lambda found: "w" * len(found[0]), self._parts)

    def claims(self, age: Term) -> Iterator[Claim]:
        parts, terms, used = self._asserted, self._terms, 0
        listed = {
            place: found[0][0] == "!"
            for found in _LISTS.finditer(parts)
            for place in range(found.start(), found.end())
        }
        for name in re.finditer("C", parts):
            place, subject = name.start(), [terms[name.start()]]
            after = list(self._after(place))
            before = _BEFORE.search(parts, max(used, place - 12), place)
            used = after[-1].end() if after else place + 1
            is_bare = not after and parts[used : used + 1] not in ("D", "w", "T", "<", ">")
            if before and before.lastgroup not in ("present", "absent"):
                yield self._claim(before, subject, before.start(), place + 1)
            elif is_bare and (before or place in listed):
                negated = bool(before["no"]) if before else listed[place]
                start = terms[before.start() if before else place].start
                yield Claim("present", subject, (), negated, start, terms[place].end)
            named = before and before.lastgroup not in ("present", "absent")
            for found in after:
                start = found.end("link") if named else place
                yield self._claim(found, self._subjects(place), start, found.end())
                named = True
        for found in _AGE.finditer(parts):
            yield self._claim(found, [age], found.start(), found.end())
        for found in _LONE_CATEGORY.finditer(parts):
            said = terms[found.end() - 1]
            yield Claim("category", (), [said], False, said.start, said.end)
        yield from self._about()

    def _after(self, place: int) -> Iterator[re.Match[str]]:
        """All that is said after a name, as in "is 131 cm (below the threshold)"."""
        parts, end = self._asserted, place + 1
        if parts[place - 1 : place] == "!":
            return
        while found := _AFTER.match(parts, end):
            is_loose = bool(found["link"].strip("=("))
            is_next = parts[found.end() : found.end() + 1] == "C"
            has_value = "N" in parts[place:end] and found["link"] != "("
            if found.lastgroup in ("number", "pair", "range", "category", "missing"):
                if is_loose or has_value or (found["range"] and "N" in parts[place:end]):
                    return
            elif is_loose and (is_next or ("=" not in found["link"] and end == place + 1)):
                return
            yield found
            end = found.end()

    def _subjects(self, place: int) -> list[Term]:
        """In "age and BMI are 66 and 31", either may be meant."""
        terms, first = self._terms, place
        if terms[place + 1].key in ("are", "were") or self._parts[place + 1 : place + 4] == "(N,":
            listed = re.search(r"C(?:[,&]{1,2}C)*\Z", self._parts[max(0, place - 30) : place + 1])
            first -= len(listed[0]) - 1 if listed else 0
        return [term for term in terms[first : place + 1] if term.part == "C"]

    def _claim(self, found: re.Match[str], subjects: list[Term], start: int, end: int) -> Claim:
        kind, terms = str(found.lastgroup), self._terms
        said = [
            term._replace(part=part)
            for term, part in zip(terms[slice(*found.span(kind))], found[kind], strict=True)
        ]
        return Claim(
            kind, subjects, said, bool(found["no"]), terms[start].start, terms[end - 1].end
        )

    def _about(self) -> Iterator[Claim]:
        """Rules named beside columns, as in "low HDL (R5)" and "R5 (low HDL)"."""
        parts, terms = self._parts, self._terms
        for found in _RULES_BY_COLUMNS.finditer(parts):
            start, end = found.span(str(found.lastgroup))
            # Back to the rule before, and on to the next: whichever side the writer meant.
            first = max(parts.rfind(each, 0, start) for each in "R.") + 1
            last = end + len(re.split(r"[R.)]", parts[end : end + 40])[0])
            near = terms[first:start] * bool(found["after"]) + terms[end:last] * bool(
                found["before"]
            )
            if found["after"] and "w" in parts[parts.rfind("C", 0, start) : start]:
                continue
            if subjects := [term for term in near if term.part == "C"]:
                rules = [term for term in terms[start:end] if term.part == "R"]
                yield Claim("about", subjects, rules, False, rules[0].start, rules[-1].end)
