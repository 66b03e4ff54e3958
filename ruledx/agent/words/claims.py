"""Finding what a text claims about each measurement.

Each term is coded as one character (see `Term` and `PARTS`), and regular expressions match these
codes. For example, `C=<NU` is "waist is below 100 cm". Text that matches none makes no claim.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ruledx.agent.words.english import ONLY_ENGLISH
from ruledx.agent.words.terms import Lexicon, Term, key_of
from ruledx.data.vocabulary import FLAGS

_AMOUNT = (
    r"(?P<range>B=?NU?[-&]NU?|NU?-NU?)|(?P<bound>[<>]T?=?~?NU?+(?![-N])T?|NU?[+_]U?)"
    r"|(?P<pair>N\|NU?)|(?P<number>~?NU?+(?![T<>N]))"
)
# What may follow a measurement's name, and what may come before it.
_AFTER = re.compile(
    rf"(?P<link>S(?=K)|(?:[=(),&]|;&){{0,4}}?)(?P<no>!=?)?(?:{_AMOUNT}"
    r"|(?P<threshold>[<>](?:T[=(]?R|T(?!=)|RT?))|(?P<level>[HLO](?![CwK]))|(?P<missing>D?=?M)"
    r"|(?P<category>K(?:[-|,]K){0,9}+(?![Cw])))"
)
_BEFORE = re.compile(
    rf"(?P<no>![=P]?)?(?:{_AMOUNT}|(?P<mirrored>N[<>])|(?P<level>[HLO])|(?P<missing>M=?)"
    r"|(?P<category>K(?:[-|]K){0,9})|(?P<present>[PI]|(?<=!)))\Z"
)
# "No A, B or C", and "has A, B and C".
_LISTS = re.compile(r"!P?C(?:,C){0,20},?\|C|(?<!!)PC(?:,C){0,20},?&C")
_LISTED = re.compile(r"C[,&]{1,2}C")
_QUALIFIED = re.compile(r"[,&|CKHL]*(?:[=(]*[!MD?QX]|[=(S]+K|w*D|[^;]*[MX])")
_AGE = re.compile(rf"I(?P<no>!)?=?(?:{_AMOUNT})(?=[,&;(P]|\Z)")
_LONE_CATEGORY = re.compile(r"(?<!!)[PIB](?P<category>K)(?![-|CK])")
# Text that asserts nothing about the patient: an "if" clause, other people, a "not" about another
# word, a rule that is written out, or a general truth such as "normal glucose is below 140".
_NOT_ASSERTED = re.compile(
    r"\A[^A]*A.*|(?:Q|C\(\().*|(?:NU?C)?\?[^;I]*|![=P]?[wT][^;IP]*"
    r"|\AOC=(?:[<>B]N|N-)[^;,]*|[HLO]C=?X"
)
_RULES = r"R(?:[,&]{1,2}R){0,30}"
_RULES_BY_COLUMNS = re.compile(
    rf"(?<=[CNUKHLT])(?:\(|\)\(|\)?=)(?P<after>{_RULES})(?!=?[HLK]?C)"
    rf"|(?P<before>{_RULES})(?=[(=]{{1,2}}[?~]?[HLK!]?(?:N[<>])?C)"
)
_VALUES = ("number", "pair", "range", "category", "missing")


class Claim(NamedTuple):
    """A claim that the terms in `said` are true of the measurements in `subjects`.

    `kind` is a group's name in the patterns above. It is "named" if a measurement is given as a
    reason with no value, and "about" if the text says that the rules in `said` use the subjects.
    """

    kind: str
    subjects: Sequence[Term]
    said: Sequence[Term]
    negated: bool
    start: int
    end: int


def find_claims(text: str, lexicon: Lexicon) -> list[Claim]:
    """The claims in the order of the text. A text that does not look English has none."""
    terms = lexicon.terms(text)
    claims: list[Claim] = []
    parts = "".join(term.part for term in terms)
    if parts.count("w") * 3 > len(parts) and not ONLY_ENGLISH.search(text):
        return []
    for found in re.finditer(r"[^.]+", parts):
        claims += _Sentence(terms[found.start() : found.end()], found[0]).claims(lexicon.age)
    # "Her smoking status" does not say that she smokes.
    claims = [x for x in claims if x.kind != "named" or not _is_neutral(x, text)]
    return sorted(claims, key=lambda claim: claim.start)


def _is_neutral(claim: Claim, text: str) -> bool:
    is_category = any(column.categories for column in claim.subjects[0].columns)
    return is_category and text.startswith((" status", " level", " habit"), claim.end)


class _Sentence:
    def __init__(self, terms: list[Term], parts: str) -> None:
        # "Under age 50" is "age under 50".
        for found in re.finditer(r"(?<![CNU])[<>B]C(?==?N)", parts):
            first, second = terms[found.start() : found.end()]
            terms[found.start()] = second._replace(start=first.start)
            terms[found.start() + 1] = first._replace(end=second.end)
        # Beside a column, "no", "high" or "2" is a category if the column has one of that name.
        for place, term in enumerate(terms):
            if categories := {key_of(x) for column in term.columns for x in column.categories}:
                after = place + 1 + (parts[place + 1 : place + 2] in ("=", "("))
                before = [place - 1] if parts[place - 1 : place] not in "!N" else []
                for near in (*before, after):
                    if near < len(terms) and terms[near].key in categories:
                        terms[near] = terms[near]._replace(part="K")
        self._terms, self._written = terms, "".join(term.part for term in terms)
        self._parts = _NOT_ASSERTED.sub(lambda found: "w" * len(found[0]), self._written)

    def claims(self, age: Term) -> Iterator[Claim]:
        for claim in self._of_measurements():
            if "X" not in self._written or claim.kind in ("number", "level"):
                yield claim
        for found in _AGE.finditer(self._parts):
            yield self._claim(found, [age], *found.span())
        for found in _LONE_CATEGORY.finditer(self._parts):
            # A short category before a noun may be an everyday word, as in "has good reasons".
            if len(self._terms[found.end() - 1].key) > 9 or self._parts[found.end() :][:1] != "w":
                yield self._claim(found, [], *found.span("category"))
        yield from self._about()

    def _of_measurements(self) -> Iterator[Claim]:
        parts, used = self._parts, 0
        lists = {at: x[0][0] == "!" for x in _LISTS.finditer(parts) for at in range(*x.span())}
        for place in (found.start() for found in re.finditer("C", parts)):
            name, after = self._terms[place], [] if lists.get(place) else list(self._after(place))
            before = _BEFORE.search(parts, max(used, place - 12), place)
            used = after[-1].end() if after else place + 1
            is_described = bool(before and before.lastgroup != "present")
            if before and is_described:
                yield self._claim(before, [name], before.start(), place + 1)
            for found in after:
                start = found.end("link") if is_described or found is not after[0] else place
                yield self._claim(found, self._subjects(place), start, found.end())
            if is_described or after:
                continue
            if before and parts[used : used + 1] not in ("D", "w", "T", "<", ">"):
                yield self._claim(before, [name], before.start(), place + 1)
            elif place in lists and parts[used : used + 1] in ("", ",", "&", "|", ";"):
                yield Claim("present", [name], (), lists[place], name.start, name.end)
            elif self._is_plain(place) and (
                name.columns or _LISTED.search(parts, place - 3, place + 4)
            ):
                yield Claim("named", [name], (), False, name.start, name.end)

    def _is_plain(self, place: int) -> bool:
        """Whether the measurement is only named, with no negation or value before or after it."""
        before, after = self._written[:place], self._written[place:]
        return not (re.search(r"[!MD?QX][^;]*\Z", before) or _QUALIFIED.match(after))

    def _after(self, place: int) -> Iterator[re.Match[str]]:
        """All that is said after a name, as in "is 131 cm (below the threshold)"."""
        parts, end = self._parts, place + 1
        while parts[place - 1 : place] != "!" and (found := _AFTER.match(parts, end)):
            link, is_next = found["link"], parts[found.end() : found.end() + 1] == "C"
            # A value after "and" or a comma, or a second value, belongs to another measurement.
            is_loose, is_second = bool(link.strip("=(S")), "N" in parts[place:end] and link != "("
            # A number after a rule is the rule's bound, and the "yes" in "suggests yes" is a class.
            is_second |= "R" in parts[place:end] or (
                link == "S" and self._terms[end + 1].key in FLAGS
            )
            if found.lastgroup in _VALUES and (is_loose or is_second):
                return
            if is_loose and (is_next or (end == place + 1 and "=" not in link)):
                return
            yield found
            end = found.end()

    def _subjects(self, place: int) -> list[Term]:
        """The measurements that a value may belong to: both, in "age and BMI are 66 and 31"."""
        first = place
        if self._terms[place + 1].key in ("are", "were") or self._parts.startswith("C(N,", place):
            listed = re.search(r"C(?:[,&]{1,2}C)*\Z", self._parts[max(0, place - 30) : place + 1])
            first -= len(listed[0]) - 1 if listed else 0
        return [term for term in self._terms[first : place + 1] if term.part == "C"]

    def _claim(self, found: re.Match[str], subjects: list[Term], start: int, end: int) -> Claim:
        kind, terms, negated = str(found.lastgroup), self._terms, found.groupdict().get("no")
        said = terms[found.start(kind) : found.end(kind)]
        return Claim(kind, subjects, said, bool(negated), terms[start].start, terms[end - 1].end)

    def _about(self) -> Iterator[Claim]:
        """Rules named beside columns, as in "low HDL (R5)" and "R5 (low HDL)"."""
        parts, terms = self._written, self._terms
        for found in _RULES_BY_COLUMNS.finditer(parts):
            start, end = found.span(str(found.lastgroup))
            if found["before"]:
                near = terms[end : end + len(re.split(r"[R)]", parts[end : end + 40])[0])]
            elif "w" not in parts[parts.rfind("C", 0, start) : start]:
                near = terms[parts.rfind("R", 0, start) + 1 : start]
            else:
                continue
            if subjects := [term for term in near if term.part == "C"]:
                rules = [term for term in terms[start:end] if term.part == "R"]
                yield Claim("about", subjects, rules, False, rules[0].start, rules[-1].end)
