"""Rows that are the same patient, and the labels that tell rows apart."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.io.cells import Cells

LATER_VISIT = r"#\d+$"


def identify(cells: Cells, row_numbers: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Each row's label and patient number. A patient's second row is labelled `ID#2`."""
    ids = pc.replace_substring_regex(cells.texts, r"^(\d+)\.0$", r"\1").take(cells.codes)
    if ids.null_count:
        rows = pc.binary_join_element_wise("row ", pa.array(row_numbers).cast(pa.string()), "")
        ids = pc.coalesce(ids, rows)
    encoded = ids.dictionary_encode()
    patients = encoded.indices.to_numpy().astype(np.intp)
    # This repeats only if the table itself has an id such as 7#2, which a new label may equal.
    while len(encoded.dictionary) < len(ids):
        codes = pd.Series(encoded.indices.to_numpy())
        visit = pa.array(codes.groupby(codes).cumcount().to_numpy() + 1)
        numbered = pc.binary_join_element_wise(ids, visit.cast(pa.string()), "#")
        ids = pc.if_else(pc.greater(visit, 1), numbered, ids)
        encoded = ids.dictionary_encode()
    return pd.Index(ids.to_numpy(zero_copy_only=False), name=cells.name), patients


def first_visits(labels: pd.Index) -> pd.Index:
    """The labels without their visit numbers: `P1#2` becomes `P1`.

    A real id such as `Case #7` is cut too, so compare the result only with uncut labels.
    """
    return labels.str.replace(LATER_VISIT, "", regex=True)


def same_values(features: pd.DataFrame) -> np.ndarray:
    """A number for each row, shared by rows with the same values."""
    return pd.factorize(pd.util.hash_pandas_object(features, index=False).to_numpy())[0]


def repeats_are_chance(features: pd.DataFrame, patterns: np.ndarray) -> bool:
    """Whether chance explains the repeats, as it does in a long table of a few flags."""
    repeated = np.bincount(patterns)[patterns] > 1
    chance = np.ones(len(features))
    for name in sorted(features):
        codes = pd.factorize(features[name], use_na_sentinel=False)[0]
        chance *= np.bincount(codes)[codes] / len(features)
    expected = -np.expm1(-(len(features) - 1) * chance)
    return bool(expected.sum() >= 0.4 * repeated.sum())


def copies(features: pd.DataFrame) -> np.ndarray:
    """A number for each row, shared by rows that are probably copies of one record."""
    patterns = same_values(features)
    sizes = np.bincount(patterns)[patterns]
    # If repeats are few, keeping them together does no harm, even if they are chance.
    if (sizes > 1).mean() > 0.2 and repeats_are_chance(features, patterns):
        return np.arange(len(features))
    # Values shared by a tenth of the rows, such as no symptom at all, are not one patient.
    common = sizes > max(30, len(features) / 10)
    if (sizes > 1).any():  # Rows that are mostly empty are not one patient either.
        common |= features.isna().to_numpy().mean(axis=1) > 0.5
    return pd.factorize(np.where(common, -1 - np.arange(len(features)), patterns))[0]
