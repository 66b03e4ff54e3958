"""Reading categories, so that each has one spelling."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ruledx.data.io.cells import Cells
from ruledx.data.words import FLAGS, label_key, tidy_label

_ALWAYS_LOWER_CASE = frozenset({"yes", "no", "true", "false"})


def read_labels(cells: Cells, missing_codes: Collection[str] = ()) -> pd.Categorical:
    """The labels of a column, each in its commonest spelling."""
    texts = cells.texts.to_pylist()
    keys = [
        label_key(text or "") if rows else ""
        for text, rows in zip(texts, cells.counts, strict=True)
    ]
    missing = _missing_keys(missing_codes, keys)
    if are_flags(set(keys) - missing):
        # Y, yes and 1 in one column are one answer.
        keys = [key if key in missing else str(FLAGS[key]) for key in keys]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, text, rows in zip(keys, texts, cells.counts.tolist(), strict=True):
        if key not in missing:
            spellings[key][tidy_label(text)] += rows
    chosen = {key: _usual(counts) for key, counts in spellings.items()}
    return categorical(cells.codes, [chosen.get(key) for key in keys])


def read_categories(cells: Cells, missing_codes: Collection[str] = ()) -> pd.Categorical:
    """Like `read_labels`, and a flag is spelt the same in every file."""
    labels = read_labels(cells, missing_codes)
    names = [
        name.lower() if name.lower() in _ALWAYS_LOWER_CASE else name for name in labels.categories
    ]
    renamed = names != list(labels.categories)
    return labels.rename_categories(pd.Index(names, dtype=object)) if renamed else labels


def match_categories(
    cells: Cells, known: Sequence[str], missing_codes: Collection[str] = ()
) -> pd.Categorical:
    """A column in the spellings of the `known` categories. Unseen ones come after those.

    Each cell is read on its own, so that no other patient can change what it means.
    """
    by_key = {label_key(name): name for name in known}
    aliases = _aliases(by_key) | by_key
    if by_key.keys().isdisjoint(map(label_key, cells.label_codes)):
        cells = cells.as_codes()  # the known categories may be from an export without labels
    missing = _missing_keys(cells.with_labels(list(missing_codes)), by_key)
    # A dose of 2.5 may be written 2,50. Among many codes, as of diagnoses, those would differ.
    by_number = {_number(x): x for x in known if len(known) <= 4 and _number(x) is not None}
    names = []
    for text, rows in zip(cells.texts.to_pylist(), cells.counts, strict=True):
        key = label_key(text or "")
        name = aliases.get(key) or by_number.get(_number(key)) or tidy_label(text or "")
        names.append(name if rows and key not in missing else None)
    return categorical(cells.codes, names, known)


def _number(key: str) -> float | None:
    is_number = re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", key)
    return float(key.replace(",", ".")) if is_number else None


def _missing_keys(missing_codes: Collection[str], keys: Collection[str]) -> set[str]:
    # Where there is a +, as in a urine test, a dash is a result.
    dashes = () if any("+" in key for key in keys) else ("-", "--", "–", "—")
    return {"", *map(label_key, missing_codes), *dashes}


def _aliases(known: dict[str, str]) -> dict[str, str]:
    """What another export may write: 1 for yes, or 7 for the code 007."""
    aliases = {key.lstrip("0") or "0": name for key, name in known.items() if key.isdecimal()}
    if are_flags(known):
        by_answer = {FLAGS[key]: name for key, name in known.items()}
        aliases |= {key: by_answer[answer] for key, answer in FLAGS.items() if answer in by_answer}
    return aliases


def are_flags(keys: Collection[str]) -> bool:
    # F alone, T with N, and F with N are more likely the initials of other words.
    return all(key in FLAGS for key in keys) and set(keys) not in ({"f"}, {"t", "n"}, {"f", "n"})


def _in_order(names: Collection[str]) -> list[str]:
    """An order that letter case does not change."""
    return sorted(names, key=lambda name: (name.casefold(), name))


def _usual(spellings: Counter[str]) -> str:
    # In a near tie, Male wins over male and MALE.
    return max(
        spellings,
        key=lambda text: (
            spellings[text] * (2 if text[:1].isupper() and not text.isupper() else 1),
            text,
        ),
    )


def categorical(
    codes: np.ndarray, names: Sequence[str | None], first: Sequence[str] = ()
) -> pd.Categorical:
    """`names` gives the category, or None, of each code."""
    categories = [
        *first,
        *_in_order({name for name in names if name is not None}.difference(first)),
    ]
    positions = {name: at for at, name in enumerate(categories)}
    recoded = np.array([-1 if name is None else positions[name] for name in names], dtype=np.int32)
    return pd.Categorical.from_codes(
        recoded[codes], dtype=_dtype(tuple(categories)), validate=False
    )


@lru_cache(maxsize=16)
def _dtype(categories: tuple[str, ...]) -> pd.CategoricalDtype:
    """It is slow to make, and most flags share one."""
    return pd.CategoricalDtype(pd.Index(categories, dtype=object))
