"""Reading categories, so that each has one spelling."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ruledx.data.io.cells import Cells
from ruledx.data.text import label_key, tidy_label
from ruledx.data.vocabulary import FLAGS

# These labels are stored in lower case, so that rules read the same whatever the file's spelling.
_ALWAYS_LOWER_CASE = frozenset({"yes", "no", "true", "false"})


def read_labels(cells: Cells, missing_codes: Collection[str] = ()) -> pd.Categorical:
    """Read a column as labels. Spellings of the same label become its commonest spelling."""
    texts = cells.texts.to_pylist()
    keys = [
        label_key(text or "") if rows else ""
        for text, rows in zip(texts, cells.counts, strict=True)
    ]
    missing = _missing_keys(missing_codes, keys)
    if are_flags(set(keys) - missing):
        # In a yes/no column, Y, yes and 1 all mean the same answer.
        keys = [key if key in missing else str(FLAGS[key]) for key in keys]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, text, rows in zip(keys, texts, cells.counts.tolist(), strict=True):
        if key not in missing:
            spellings[key][tidy_label(text)] += rows
    chosen = {key: _preferred_spelling(counts) for key, counts in spellings.items()}
    return categorical(cells.codes, [chosen.get(key) for key in keys])


def read_categories(cells: Cells, missing_codes: Collection[str] = ()) -> pd.Categorical:
    """Like `read_labels`, but yes, no, true and false are always in lower case."""
    labels = read_labels(cells, missing_codes)
    names = [
        name.lower() if name.lower() in _ALWAYS_LOWER_CASE else name for name in labels.categories
    ]
    renamed = names != list(labels.categories)
    return labels.rename_categories(pd.Index(names, dtype=object)) if renamed else labels


def match_categories(
    cells: Cells, known: Sequence[str], missing_codes: Collection[str] = ()
) -> pd.Categorical:
    """Read a column in the spellings of the `known` categories. New categories come last.

    Each cell is read on its own, so that no other patient can change what it means.
    """
    by_key = {label_key(name): name for name in known}
    aliases = _aliases(by_key) | by_key
    if by_key.keys().isdisjoint(map(label_key, cells.label_codes)):
        # The training file may have had the codes without their value labels.
        cells = cells.as_codes()
    missing = _missing_keys(cells.with_labels(list(missing_codes)), by_key)
    # With few categories, equal numbers match: a dose of 2.5 may be written 2,50. With many, they
    # are probably diagnosis codes, where 250.1 and 250.10 differ.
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
    # A dash means a missing value, except in a column that also has +, such as a urine test.
    dashes = () if any("+" in key for key in keys) else ("-", "--", "–", "—")
    return {"", *map(label_key, missing_codes), *dashes}


def _aliases(known: dict[str, str]) -> dict[str, str]:
    """Other spellings of the known categories, such as 1 for yes, or 7 for the code 007."""
    aliases = {key.lstrip("0") or "0": name for key, name in known.items() if key.isdecimal()}
    if are_flags(known):
        by_answer = {FLAGS[key]: name for key, name in known.items()}
        aliases |= {key: by_answer[answer] for key, answer in FLAGS.items() if answer in by_answer}
    return aliases


def are_flags(keys: Collection[str]) -> bool:
    """Whether all these labels mean yes or no."""
    # These sets are more likely the initials of other words, such as F for female.
    return all(key in FLAGS for key in keys) and set(keys) not in ({"f"}, {"t", "n"}, {"f", "n"})


def _preferred_spelling(spellings: Counter[str]) -> str:
    """The commonest spelling. A capitalised one counts double, so Male usually beats MALE."""
    weights = {text: 2 if text[:1].isupper() and not text.isupper() else 1 for text in spellings}
    return max(spellings, key=lambda text: (spellings[text] * weights[text], text))


def categorical(
    codes: np.ndarray, names: Sequence[str | None], first: Sequence[str] = ()
) -> pd.Categorical:
    """A Categorical in which code `i` is `names[i]`. The categories in `first` come first."""
    rest = {name for name in names if name is not None}.difference(first)
    categories = [*first, *sorted(rest, key=lambda name: (name.casefold(), name))]
    positions = {name: at for at, name in enumerate(categories)}
    recoded = np.array([-1 if name is None else positions[name] for name in names], dtype=np.int32)
    return pd.Categorical.from_codes(
        recoded[codes], dtype=_dtype(tuple(categories)), validate=False
    )


@lru_cache(maxsize=16)
def _dtype(categories: tuple[str, ...]) -> pd.CategoricalDtype:
    """A dtype is slow to make, so it is cached. Most yes/no columns have the same one."""
    return pd.CategoricalDtype(pd.Index(categories, dtype=object))
