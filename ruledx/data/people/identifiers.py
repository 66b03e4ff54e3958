"""The one column that tells which rows are one person."""

import re
from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.columns.headings import names_a_patient, names_an_id
from ruledx.data.columns.left_out import holds_clinical_codes, is_uniform
from ruledx.data.columns.reader import ColumnDraft
from ruledx.data.io.cells import Cells, matches
from ruledx.data.people.similarity import FEWEST_PEOPLE, ROWS_COMPARED, Similarity
from ruledx.data.vocabulary import NO_READING

_PART, _BETWEEN = r"(?:\d+|\pL+)", r"[^\d\pL]*"


def identifies_people(draft: ColumnDraft, similarity: Similarity, *, has_id: bool) -> bool:
    """Whether a column that looks like a feature is really a label for people with several rows."""
    cells, named = draft.cells, names_an_id(draft.cells.name)
    if draft.is_number and not named:
        keys = draft.numbers.values[:ROWS_COMPARED]
        return _could_number_people(keys, has_id) and similarity.identifies_people(keys, cells.name)
    # The patients of one ward or job may be alike too. So words need twice as many distinct values
    # as labels with digits do.
    numbered = named or all(any(map(str.isdigit, text)) for text in cells.sample(5))
    if len(cells.texts) <= FEWEST_PEOPLE * (1 if numbered else 2) or holds_clinical_codes(cells):
        return False
    return similarity.identifies_people(_keys(_head(cells)), cells.name, by_outcome=named)


def best_column(
    identifiers: Mapping[Cells, str], similarity: Similarity
) -> tuple[list[str], np.ndarray | None]:
    """The column that best identifies people, and each row's person; or no column and None.

    `identifiers` gives the reason why each column is left out. A column is preferred if its heading
    names a patient, then if its rows are alike, and then if it gives the fewest people.
    """
    found = []
    names = [cells for cells, reason in identifiers.items() if reason == "name"]
    # A given name and a surname are one identifier.
    for parts in [[cells] for cells in identifiers] + [names] * (len(names) > 1):
        cells, keys = parts[0], reduce(_paired, map(_keys, parts))
        if (people := _as_people(keys)) is not None:
            signs = names_a_patient(cells.name), similarity.identifies_people(keys, by_outcome=True)
            # With few repeated values, similarity cannot be tested. Keeping them together is
            # harmless.
            is_few = len(keys) - people.max() <= 2 * FEWEST_PEOPLE
            if any(signs) or (is_few and identifiers[cells] != "identifier or free text"):
                found.append((signs, people, parts))
    for cells in identifiers:
        by_part = _by_part(cells, similarity)
        found += [((False, True), people, [cells]) for people in by_part if people is not None]
    if not found:
        return [], None
    _, people, parts = max(found, key=lambda x: (x[0], -x[1].max(), x[2][0].name.casefold()))
    return [cells.name for cells in parts], people


def baseline_column(
    features: pd.DataFrame, similarity: Similarity
) -> tuple[list[str], np.ndarray | None]:
    """Like `best_column`, for a feature that each person's rows repeat, such as a first weight."""
    found = []
    for name in features.select_dtypes("float"):
        keys = features[name].to_numpy()
        head = keys[:ROWS_COMPARED]
        rows = np.unique(head[~np.isnan(head)], return_counts=True)[1]
        # In an ordinary measurement, the ten lowest and ten highest values are seldom repeated.
        repeats = len(rows) >= 3 * FEWEST_PEOPLE and (rows[np.arange(-10, 10)] > 1).mean() > 0.6
        if repeats and similarity.identifies_people(keys, name):
            found.append((len(rows), name))
    names = [max(found)[1]] if found else []
    return names, _as_people(features[names[0]].to_numpy()) if names else None


def could_be_people(cells: Cells) -> bool:
    keys = _keys(cells)
    return _as_people(keys) is not None or pd.Series(keys).dropna().is_unique


def _by_part(cells: Cells, similarity: Similarity) -> Iterator[np.ndarray | None]:
    """Each row's person, from labels that also number the visit, such as rec_S03_1 or 100102."""
    head = _head(cells)
    for part in () if cells.numeric else _parts(head):
        if similarity.identifies_people(_keys(head, part), by_outcome=True):
            yield _as_people(_keys(cells, part))
    numbers = _numbers(head)
    for size in () if np.isnan(numbers).all() else (1, 10, 100, 1000):
        counts_visits = 0 < np.nanmean(numbers % size) < size / 3
        if counts_visits and similarity.identifies_people(numbers // size):
            yield _as_people(_numbers(cells) // size)
            break


def _as_people(keys: np.ndarray) -> np.ndarray | None:
    """A number for each row's person. None if no key repeats, or there are too few for people."""
    codes = pd.factorize(keys)[0]
    sizes = np.bincount(codes + 1, minlength=2)[1:]
    # A value in more than a third of the rows is a placeholder, and not a person.
    is_person = sizes <= max(len(keys) / 3, 2)
    if sizes[is_person].max(initial=0) < 2 or is_person.sum() < min(FEWEST_PEOPLE, len(keys) / 2):
        return None
    alone = ~np.append(is_person, False)[codes]
    return pd.factorize(np.where(alone, -1 - np.arange(len(keys)), codes))[0]


def _parts(cells: Cells) -> Iterator[str]:
    """Patterns that take the first or the last parts of a label such as rec_S03_1."""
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
    texts = pc.if_else(pc.is_in(texts, pa.array(sorted(NO_READING))), None, texts)
    if pc.any(pc.or_(pc.ends_with(texts, ".0"), pc.starts_with(texts, "0"))).as_py():
        texts = pc.replace_substring_regex(texts, r"^0*(\d+)(?:\.0)?$", r"\1")
    if part is not None:
        texts = pc.struct_field(pc.extract_regex(texts, part), "part")
    return _shuffled(texts.dictionary_encode().indices.fill_null(-1).to_numpy()[cells.codes])


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _shuffled(pd.factorize(first * (len(first) + 1) + np.nan_to_num(second, nan=-1))[0])


def _shuffled(codes: np.ndarray) -> np.ndarray:
    """Renumber codes at random, so that neighbouring keys are unrelated. -1 becomes NaN."""
    return np.append(np.random.default_rng(0).permutation(codes.max() + 1), np.nan)[codes]


def _could_number_people(numbers: np.ndarray, has_id: bool) -> bool:
    """Whether whole numbers rise through the file or fill a range evenly, unlike a measurement."""
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 2 * FEWEST_PEOPLE or (numbers != np.floor(numbers)).any():
        return False
    steps = np.diff(numbers)
    if np.count_nonzero(steps > 0) > 4 * np.count_nonzero(steps < 0):
        return True
    levels = np.unique(numbers)
    low, high = levels[0], levels[-1]
    if low in (0, 1, 100, 101) and len(levels) >= max(FEWEST_PEOPLE, 0.7 * (high - low)):
        return True
    # If the table has an identifier already, such numbers are more likely days of follow-up.
    return bool(not has_id and high > 300 and is_uniform(levels))
