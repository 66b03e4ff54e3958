"""Reading categories, so that each has one spelling."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ruledx.data.io.cells import Cells
from ruledx.data.words import FLAGS, label_key, tidy_label

_ALWAYS_LOWER_CASE = frozenset({"yes", "no", "true", "false"})


def read_labels(
    cells: Cells, missing_codes: Collection[str] = (), known: Collection[str] = ()
) -> pd.Categorical:
    """The labels of a column, each in its commonest spelling. `known` are the keys to expect."""
    missing = {"", *map(label_key, missing_codes)}
    texts = cells.texts.to_pylist()
    keys = [
        label_key(text or "") if rows else ""
        for text, rows in zip(texts, cells.counts, strict=True)
    ]
    if not any("+" in key for key in (*keys, *known)):
        missing |= {"-", "--", "–", "—"}  # where there is a +, as in a urine test, - is a result
    if _are_flags({*keys, *known} - missing):
        # Y, yes and 1 in one column are one answer.
        keys = [key if key in missing else str(FLAGS[key]) for key in keys]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, text, rows in zip(keys, texts, cells.counts.tolist(), strict=True):
        if key not in missing:
            spellings[key][tidy_label(text)] += rows
    chosen = {key: _usual(counts) for key, counts in spellings.items()}
    return _categorical(cells.codes, [chosen.get(key) for key in keys])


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
    """A column in the spellings of the `known` categories. Unseen ones come after those."""
    by_key = {label_key(name): name for name in known}
    aliases = _aliases(by_key) | by_key
    if by_key.keys().isdisjoint(map(label_key, cells.label_codes)):
        cells = cells.as_codes()  # the known categories may be from an export without labels
    labels = read_labels(cells, cells.with_labels(list(missing_codes)), by_key)
    names = [
        name if name in known else aliases.get(label_key(name), name) for name in labels.categories
    ]
    return _categorical(labels.codes, [*names, None], known)


def _aliases(known: dict[str, str]) -> dict[str, str]:
    """What another export may write: 1 for yes, or 7 for the code 007."""
    aliases = {key.lstrip("0") or "0": name for key, name in known.items() if key.isdecimal()}
    if _are_flags(known):
        by_answer = {FLAGS[key]: name for key, name in known.items()}
        aliases |= {key: by_answer[answer] for key, answer in FLAGS.items() if answer in by_answer}
    return aliases


def _are_flags(keys: Collection[str]) -> bool:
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


def _categorical(
    codes: np.ndarray, names: Sequence[str | None], first: Sequence[str] = ()
) -> pd.Categorical:
    """`names` gives the category, or None, of each code."""
    categories = [
        *first,
        *_in_order({name for name in names if name is not None}.difference(first)),
    ]
    positions = {name: at for at, name in enumerate(categories)}
    recoded = np.array([-1 if name is None else positions[name] for name in names], dtype=np.int32)
    dtype = pd.CategoricalDtype(pd.Index(categories, dtype=object))
    return pd.Categorical.from_codes(recoded[codes], dtype=dtype, validate=False)
