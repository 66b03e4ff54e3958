"""Cutting a text into terms: a table's columns and categories, numbers, rules and plain words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, combinations
from typing import NamedTuple

from rapidfuzz import fuzz, process

from ruledx.agent.words.english import IMPLIED, MEASUREMENTS, NORMAL, PARTS
from ruledx.data.schema import Column, Schema
from ruledx.data.text import name_words

# A rule's id, a number, or a word or sign. A hyphen is kept only between numbers.
_PIECE = re.compile(
    r"(?P<R>\b(?:R|[Rr]ule )\d{1,6}\b)"
    r"|(?P<N>(?:(?<![^\s(\[=:<>])[-−](?=\d)(?<!\d .))?"
    r"(?:\d{1,3}(?:,\d{3}){1,4}\b|\d{1,15})(?:\.\d{1,15})?(?:(?<=0)s\b)?)"
    r"|->|n['’]t\b|['’]s\b|[^\W\d_](?:(?!n['’]t\b)[^\W_])*"
    r"|(?<=\d) ?[-–] ?(?=\d)|[^\w\s\"'`*‘’“”–-]|\n"
)
_NUMBER_NEXT = re.compile(r" (?:\d|the |age\b)")
# The least similarity of a misspelling. It must exceed 87, that of "hypotension" to "hypertension".
_SAME_WORD = 90


class Term(NamedTuple):
    """`part` is a key of `PARTS`, or C (a measurement), K (a category), N (a number) or R (a rule).

    A measurement has the `columns` that it may mean, which are none if the table lacks it.
    """

    part: str
    key: str
    start: int = 0
    end: int = 0
    columns: tuple[Column, ...] = ()


@lru_cache(maxsize=4096)
def key_of(phrase: str) -> str:
    return "".join(piece[0].strip() for piece in _PIECE.finditer(phrase)).casefold()


class Lexicon:
    """Finds the longest known phrase at each place in a text."""

    def __init__(self, schema: Schema) -> None:
        parts = {key: part for part, phrases in PARTS.items() for key in _keys(phrases)}
        parts |= {",": ",", "": "."}
        names = _names(schema, parts)
        self.opaque = [c for c in schema.columns if _is_opaque(c)]
        categories = {key_of(each) for column in schema.columns for each in column.categories}
        known = {key: [Term("K", key)] for key in categories if not _is_number(key)}
        known |= {key: [Term("C", key, columns=columns)] for key, columns in names.items()}
        known |= {key: [Term(each, key) for each in part] for key, part in parts.items()}
        for phrases, (name, said) in IMPLIED.items():
            terms = [self._plain(known, word) for word in (*said.split(), name)]
            known |= {key: terms for key in _keys(phrases) if key not in names}
        self._known, self._open_ends = known, {key for key in parts if parts[key] in ("+", "_")}
        self._starts = {start for key in known for start in accumulate(key)}
        described = " ".join(f"{each.name} {each.meaning}" for each in schema.columns)
        self._spellings = sorted({*names, *categories, *name_words(described)})
        self.normal = {
            column.name: (low, high)
            for name, (low, high) in NORMAL.items()
            for column in names.get(name, ())
            if len(names[name]) == 1 and column.percentiles
            if low < column.percentiles[len(column.percentiles) // 2] < 2 * high
        }
        self._spelt = lru_cache(maxsize=20_000)(self._respell)
        (self.age,) = known["age"]

    @staticmethod
    def _plain(known: dict[str, list[Term]], word: str) -> Term:
        return known[word][0] if word in known else Term("N" if _is_number(word) else "K", word)

    def terms(self, text: str) -> list[Term]:
        pieces = list(_PIECE.finditer(text))
        keys = [self._spelt(piece[0]) for piece in pieces]
        terms, place = [], 0
        while place < len(pieces):
            first, key, last, phrase = pieces[place], keys[place], place, ""
            for further in range(place, len(pieces)):
                if (phrase := phrase + keys[further]) not in self._starts or not keys[further]:
                    break
                # In "HDL is 40 and over 60 years old", "and over" does not belong to the 40.
                goes_on = phrase in self._open_ends and _NUMBER_NEXT.match(
                    text, pieces[further].end()
                )
                if phrase in self._known and not goes_on:
                    key, last = phrase, further
            start, end, place = first.start(), pieces[last].end(), last + 1
            if (found := self._known.get(key)) is None:
                terms.append(Term(first.lastgroup or "w", key, start, end))
            for part, key, _, _, columns in found or ():
                # Adjacent names of one column, such as "systolic" and "blood pressure", are joined.
                if columns and terms and (both := [c for c in terms[-1].columns if c in columns]):
                    start, columns = terms.pop().start, tuple(both)
                terms.append(Term(part, key, start, end, columns))
        return terms

    def _respell(self, piece: str) -> str:
        word = piece.strip().casefold().replace("’", "'")
        if len(word) < 5 or word in self._starts or not word.isalpha():
            return word
        best = process.extractOne(word, self._spellings, scorer=fuzz.ratio, score_cutoff=_SAME_WORD)
        return best[0] if best else word


def _keys(phrases: str) -> list[str]:
    return [key_of(each) or each for each in phrases.split(", ")]


def _is_number(key: str) -> bool:
    found = _PIECE.fullmatch(key)
    return bool(found and found["N"])


def _names(schema: Schema, parts: dict[str, str]) -> dict[str, tuple[Column, ...]]:
    """The columns that each phrase may mean. A match of a whole name beats a partial match."""
    whole, partial = defaultdict(list), defaultdict(list)
    outcome = name_words(f"{schema.outcome.name} {schema.outcome.condition}")
    common = [_keys(each) for each in MEASUREMENTS]
    for column in schema.columns:
        meaning = re.split(r"[,;(:]", column.meaning)[0]
        for key in {key_of(column.name), key_of(meaning)}:
            whole[key].append(column)
        # One word of a long name, like "diabetes" in DiabetesPedigreeFunction, does not name it.
        words = name_words(column.name)
        runs = {*_runs(words, parts), *_runs(name_words(meaning), parts)}
        runs |= {word for word in (words if len(words) < 3 else words[-1:]) if word not in parts}
        own = {*runs, *words, *name_words(meaning), key_of(column.name), key_of(meaning)}
        for key in runs.union(*(keys for keys in common if own.intersection(keys))) - {*outcome}:
            partial[key].append(column)
    names = {key: whole.get(key) or columns for key, columns in (partial | whole).items()}
    for keys in common:
        if exact := [column for key in keys for column in whole.get(key, ())]:
            names |= {key: exact for key in keys if key not in whole}
        # A column that is just "blood pressure" may be the diastolic one.
        wider = [x for key in keys for x in whole.get(key.removeprefix(keys[0]) or key, ())]
        names |= {key: wider for key in keys if key not in names}
    return {
        key: tuple(dict.fromkeys(columns))
        for key, columns in names.items()
        if len(key) > 1 and not _is_number(key)
    }


def _runs(words: list[str], parts: dict[str, str]) -> Iterator[str]:
    """Each run of two or more words of a name whose first and last word are not in `parts`."""
    for start, end in combinations(range(min(len(words), 8) + 1), 2):
        if end - start > 1 and words[start] not in parts and words[end - 1] not in parts:
            yield "".join(words[start:end])


def _is_opaque(column: Column) -> bool:
    """Whether the column's name is an abbreviation, like `trestbps`, that could mean anything."""
    words = name_words(column.name)
    is_common = any(key_of(column.name) in _keys(each) for each in MEASUREMENTS)
    return not (column.meaning or is_common or (len(words) > 1 and max(map(len, words)) > 4))
