"""The columns that tell which rows are one person."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ruledx.data.columns.groups import identify, joined
from ruledx.data.columns.headings import names_a_patient, names_an_id
from ruledx.data.columns.left_out import IDENTIFYING, holds_clinical_codes
from ruledx.data.columns.likeness import FEWEST_PEOPLE, ROWS_COMPARED, Likeness
from ruledx.data.columns.reader import ColumnDraft
from ruledx.data.io.cells import Cells, matches

# Keeping so few rows together costs little, so it needs no sign that they are one person.
_FEW_VISITS = 10
_ENDS = np.arange(-10, 10)
TRAIT = "trait"
_PART, _BETWEEN = r"(?:\d+|\pL+)", r"[^\d\pL]*"


def person_numbers(
    drafts: Iterable[ColumnDraft], others: Iterable[Cells], likeness: Likeness, *, traits: bool
) -> Iterator[tuple[str, str]]:
    """The columns that look like features, but mark people with several rows.

    Each is an `identifier`, or a TRAIT that stays a feature. `others` are the known identifiers.
    """
    known, numeric = any(as_groups(_keys(_head(cells))) is not None for cells in others), {}
    for draft in drafts:
        cells, numbers = draft.cells, draft.numbers.values[:ROWS_COMPARED]
        if not draft.is_number or names_an_id(cells.name):
            found = _labels_people(cells, likeness)
        else:
            numeric[cells.name] = numbers
            found = _could_count_people(numbers) and likeness.marks_people(numbers, cells.name)
        if found:
            known = True
            yield cells.name, "identifier"
    if not known:
        yield from _unlabelled(numeric, likeness, traits)


def _unlabelled(
    numeric: Mapping[str, np.ndarray], likeness: Likeness, traits: bool
) -> list[tuple[str, str]]:
    """With no identifier, an unusual number or a baseline age may link a person's rows."""
    identifiers, linking = [], []
    for name, numbers in numeric.items():
        levels, rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if len(levels) < 3 * FEWEST_PEOPLE:
            continue
        if _are_drawn_from_a_range(levels, rows):
            identifiers += [(name, "identifier")] * likeness.marks_people(numbers, name)
        elif traits and (rows[_ENDS] > 1).mean() > 0.6 and likeness.marks_people(numbers, name):
            linking.append((len(levels), name))  # a measurement's extremes are on one row each
    # Two people may share a trait, so joining by several would make one group of all.
    return identifiers or [(name, TRAIT) for _, name in sorted(linking)[-1:]]


def _labels_people(cells: Cells, likeness: Likeness) -> bool:
    named = names_an_id(cells.name)
    # A dozen wards or jobs may have alike patients too, but are words.
    numbered = named or all(any(map(str.isdigit, text)) for text in cells.sample(5))
    varied = len(cells.texts) > FEWEST_PEOPLE * (1 if numbered else 2)
    keys = _keys(_head(cells)) if varied and not holds_clinical_codes(cells) else None
    return keys is not None and likeness.marks_people(keys, cells.name, by_outcome=named)


@dataclass(frozen=True)
class People:
    """`columns` are a TRAIT, or left out for a reason: `person` if the user says so."""

    columns: Mapping[Cells, str]
    likeness: Likeness

    def join(self, people: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """These groups joined by the columns, and the names of the columns that did it."""
        used: list[Cells] = []
        possible: dict[str, list[Cells]] = {}
        for cells in sorted(self.columns, key=lambda cells: cells.name.casefold()):
            reason = self.columns[cells]
            found = [each for each in self._groupings(cells, reason) if each is not None]
            people = reduce(joined, found, people)
            if found:
                used.append(cells)
            elif reason in IDENTIFYING:  # a given name and a surname are one identifier
                possible.setdefault("" if reason == "name" else cells.name, []).append(cells)
        for parts in possible.values():
            keys = reduce(_paired, map(_keys, parts))
            if (groups := as_groups(keys)) is not None:
                together = joined(people, groups)
                few = _usual_size(together) <= max(_FEW_VISITS, 1.5 * _usual_size(people))
                if few or self.likeness.marks_people(keys, by_outcome=True):
                    people, used = together, used + parts
        return people, [cells.name for cells in used]

    def _groupings(self, cells: Cells, reason: str) -> Iterator[np.ndarray | None]:
        """The groups of which the heading, or the rows' likeness, leaves little doubt."""
        head, identifying = _head(cells), reason in IDENTIFYING
        if reason == "person":
            yield identify(cells, np.arange(len(cells)))[1]
        elif (
            reason == TRAIT
            or names_a_patient(cells.name)
            or self.likeness.marks_people(_keys(head), by_outcome=identifying)
        ):
            yield as_groups(_keys(cells))
        for part in _parts(head) if identifying and not cells.numeric else ():
            if self.likeness.marks_people(_keys(head, part), by_outcome=True):
                yield as_groups(_keys(cells, part))
        # The last digits may count a person's visits, as in 100101, 100102 and 100201.
        numbers = _numbers(head) if identifying else np.full(1, np.nan)
        for size in () if np.isnan(numbers).all() else (1, 10, 100, 1000):
            counts = 0 < np.nanmean(numbers % size) < size / 3
            if counts and self.likeness.marks_people(numbers // size):
                yield as_groups(_numbers(cells) // size)
                break


def could_be_people(cells: Cells) -> bool:
    keys = _keys(cells)
    return as_groups(keys) is not None or pd.Series(keys).dropna().is_unique


def as_groups(keys: np.ndarray) -> np.ndarray | None:
    """A number for each row's person. None if no key repeats, or there are too few for people."""
    codes = pd.factorize(keys)[0]
    sizes = np.bincount(codes + 1, minlength=2)[1:]
    # A value on very many rows is a placeholder, such as "unknown".
    common = sizes > max(len(keys) / 10, 5 * np.median(sizes), 2)
    if sizes[~common].max(initial=0) < 2 or (~common).sum() < min(FEWEST_PEOPLE, len(keys) / 2):
        return None
    alone = np.append(common, True)[codes]
    return pd.factorize(np.where(alone, -1 - np.arange(len(keys)), codes))[0]


def _parts(cells: Cells) -> Iterator[str]:
    """Patterns for labels such as rec_S03_1, without their last parts or their first ones."""
    counts = [len(re.findall(r"\d+|[^\W\d_]+", text)) for text in cells.sample(20)]
    if any(map(str.isdigit, "".join(cells.sample(20)))):
        for count in range(1, min([*counts, 4])):
            yield rf"^(?P<part>.*?[\d\pL])(?:{_BETWEEN}{_PART}){{{count}}}{_BETWEEN}$"
            yield rf"^(?:{_BETWEEN}{_PART}){{{count}}}(?P<part>.+)$"
            yield rf"^(?P<part>(?:\D*\d+\D){{{count}}})"


def _numbers(cells: Cells) -> np.ndarray:
    texts = pc.if_else(matches(cells.texts, r"\d{1,15}(\.\d+)?"), cells.texts, None)
    return np.asarray(texts.cast("float64"))[cells.codes]


def _head(cells: Cells) -> Cells:
    return cells if len(cells) <= ROWS_COMPARED else cells.take(np.arange(ROWS_COMPARED))


def _keys(cells: Cells, part: str | None = None) -> np.ndarray:
    """A float for each row, shared by the same text in any case. NaN for a missing value."""
    if cells.numeric:
        return _shuffled(pd.factorize(np.asarray(cells.raw))[0])
    texts = pc.utf8_lower(cells.texts)
    if pc.any(pc.or_(pc.ends_with(texts, ".0"), pc.starts_with(texts, "0"))).as_py():
        texts = pc.replace_substring_regex(texts, r"^0*(\d+)(?:\.0)?$", r"\1")
    if part is not None:
        texts = pc.struct_field(pc.extract_regex(texts, part), "part")
    return _shuffled(texts.dictionary_encode().indices.fill_null(-1).to_numpy()[cells.codes])


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _shuffled(pd.factorize(first * (len(first) + 1) + np.nan_to_num(second, nan=-1))[0])


def _shuffled(codes: np.ndarray) -> np.ndarray:
    """Labels have no order, so each one's neighbour is a random one."""
    return np.append(np.random.default_rng(0).permutation(codes.max() + 1), np.nan)[codes]


def _could_count_people(numbers: np.ndarray) -> bool:
    """Whole numbers that rise through the file, or that fill a range as running numbers do."""
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 2 * FEWEST_PEOPLE or (numbers != np.floor(numbers)).any():
        return False
    steps, low, high = np.diff(numbers), numbers.min(), numbers.max()
    if np.count_nonzero(steps > 0) > 4 * np.count_nonzero(steps < 0):
        return True
    starts_a_count = low in (0, 1, 100, 101) or low > 300
    levels = len(pd.unique(numbers)) if starts_a_count else 0
    return bool(levels >= max(FEWEST_PEOPLE, 0.7 * (high - low)))


def _are_drawn_from_a_range(levels: np.ndarray, rows: np.ndarray) -> bool:
    """Whether whole numbers are spread evenly, and far beyond an age or a blood pressure."""
    low, low_quarter, high_quarter, high = levels[np.array([0, 1, 3, 4]) * (len(levels) - 1) // 4]
    even = high - low < 2.5 * (high_quarter - low_quarter) and np.ptp(rows) < 4 * rows.mean()
    return bool(even and high > 300 and (levels == np.floor(levels)).all())


def _usual_size(groups: np.ndarray) -> float:
    return float(np.bincount(groups)[groups].mean())
