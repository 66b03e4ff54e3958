"""The rows and columns that are worth searching."""

from dataclasses import dataclass, replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column
from ruledx.rules.targeted.basis import Basis, basis_of
from ruledx.rules.targeted.levels import levels_of

MAX_ROWS = 24_000  # More rows than this would hardly change a short list.
# A table of up to _FEW_COLUMNS is modelled whole. In a wider one, only columns with evidence or
# advice are modelled: at least _MIN_COLUMNS, and for speed at most _MAX_COLUMNS.
_FEW_COLUMNS, _MIN_COLUMNS, _MAX_COLUMNS = 30, 5, 40
_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, eq=False)
class SearchSample:
    """Rows of which the first `real` are patients, and any others are SMOTE's.

    `truth` marks the class that is rarer among patients, so swapping the labels changes nothing.
    """

    cohort: Cohort
    real: int
    flipped: bool  # This is true if the rarer class is the negative one.

    @property
    def truth(self) -> np.ndarray:
        return self.cohort.outcomes != self.flipped


def sample_of(rows: Cohort, real: int) -> SearchSample:
    """All rows, or MAX_ROWS with up to half from the rarer class, which changes no odds ratio."""
    rate = rows.outcomes[:real].mean()
    flipped = bool(rate > 0.5 or (rate == 0.5 and rows.outcomes[0]))
    if len(rows) <= MAX_ROWS:
        return SearchSample(rows, real, flipped)
    rare = rows.outcomes != flipped
    # The sample is the same for every seed, so that the seed does not move the cut-offs.
    order = np.append(np.random.default_rng(0).permutation(real), np.arange(real, len(rows)))
    few = order[rare[order]][: MAX_ROWS // 2]
    many = order[~rare[order]][: MAX_ROWS - len(few)]
    chosen = np.sort(np.append(few, many))
    return SearchSample(rows.take(chosen), int((chosen < real).sum()), flipped)


def screen(sample: SearchSample, *, missing: bool) -> tuple[list[Basis], int, float]:
    """The columns to search, how many of them to model, and the p-value of "none has an effect".

    They are ordered by evidence, then content, so their names and order in the file have no effect.
    """
    rows, truth = sample.cohort, sample.truth[: sample.real]
    columns = map(_mirrored, rows.schema.columns) if sample.flipped else rows.schema.columns
    levels = (levels_of(each, rows.features[each.name], truth) for each in columns)
    bases = (basis_of(each, missing=missing) for each in levels)
    tested = [(basis.p_value(truth), basis) for basis in bases if basis.table.any()]
    tested.sort(key=lambda pair: pair[1].levels.column.name)
    tested.sort(key=lambda pair: (pair[0], pair[1].levels.codes.tobytes()))
    p_values, count = np.array([p_value for p_value, _ in tested]), len(tested)
    # This is Benjamini and Hochberg's adjustment.
    adjusted = p_values * count / np.arange(1, count + 1)
    if count > _FEW_COLUMNS:
        # This is Storey's estimate of the share of columns with no effect. If it is small, weaker
        # evidence is accepted.
        noise_share = np.clip(2 * (p_values > 0.5).mean(), 0.1, 1)
        passed = np.flatnonzero(adjusted * noise_share <= _FALSE_DISCOVERY_RATE)
        count = int(passed.max(initial=_MIN_COLUMNS - 1)) + 1
        advised = sum(bool(basis.levels.column.expect) for _, basis in tested[count:])
        tested[count:] = sorted(tested[count:], key=lambda pair: not pair[1].levels.column.expect)
        count = min(count + advised, _MAX_COLUMNS)
    return [basis for _, basis in tested[:_MAX_COLUMNS]], count, float(adjusted.min(initial=1))


def _mirrored(column: Column) -> Column:
    """The column with its direction and advice reversed, to describe the other outcome."""
    direction = None if not column.direction else "down" if column.sign > 0 else "up"
    return replace(column, direction=direction, expect=column.expect and -column.expect)  # type: ignore[arg-type]
