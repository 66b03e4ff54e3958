"""Finding each row's person: from the user's id, or else one column, or else the row's values."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ruledx.data.io.cells import Cells
from ruledx.data.people.identifiers import baseline_column, best_column
from ruledx.data.people.rows import copies, identify
from ruledx.data.people.similarity import Similarity
from ruledx.data.people.twins import twin_groups
from ruledx.data.schema import Finding
from ruledx.messages import counted, listing

_REMEDY = " If another column tells people apart, name it with --id."


def group_rows(
    features: pd.DataFrame,
    stated: Sequence[Cells],
    identifiers: Mapping[Cells, str],
    similarity: Similarity,
) -> tuple[np.ndarray, list[Finding]]:
    """A number for each row, shared by those that stay together, and a finding if any do."""
    rows = len(features)
    by_name = {cells.name: identify(cells, np.arange(rows))[1] for cells in stated}
    # A column with no repeated value identifies rows and not people, so it is ignored here.
    if by_name := {name: people for name, people in by_name.items() if people.max() + 1 < rows}:
        name = min(by_name, key=lambda name: by_name[name].max())
        return _by_columns([name], by_name[name], "")
    names, people = best_column(identifiers, similarity)
    if people is None:
        names, people = baseline_column(features, similarity)
    if people is not None:
        # A row that is a person's only row is grouped with its copies. Other rows are not, since
        # copies could then link many people into one group.
        alone = np.bincount(people)[people] == 1
        return _by_columns(
            names, pd.factorize(np.where(alone, -1 - copies(features), people))[0], _REMEDY
        )
    if (twins := twin_groups(features, similarity.truth)) is not None:
        message = (
            "Many rows have a twin, far nearer than chance allows, as one person's visits are. "
            "Twins stay on one side of every split."
        )
        return twins, [Finding("repeats", message + _REMEDY)]
    groups = copies(features)
    message = (
        f"Found {counted(rows - groups.max() - 1, 'row')} with the same values as an earlier one. "
        "Such duplicates stay on one side of every split."
    )
    return groups, [Finding("repeats", message)] if groups.max() + 1 < rows else []


def _by_columns(
    names: list[str], people: np.ndarray, remedy: str
) -> tuple[np.ndarray, list[Finding]]:
    message = (
        f"By {listing(names)}, the {len(people):,} rows are of {people.max() + 1:,} people. "
        f"Each person's rows stay on one side of every split.{remedy}"
    )
    return people, [Finding("repeats", message, tuple(names))]
