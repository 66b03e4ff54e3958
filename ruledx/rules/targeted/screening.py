"""The rows and columns that are worth searching."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control

from ruledx.data.cohort import Cohort
from ruledx.rules.targeted.basis import Basis, basis_of
from ruledx.rules.targeted.levels import Levels, levels_of

MAX_ROWS = 24_000  # more would hardly change a list this short
_FEW_COLUMNS, _MAX_COLUMNS = 20, 40
_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, eq=False)
class SearchSample:
    """Rows of which the first `real` are patients, and any others are SMOTE's.

    `truth` marks the class that is rarer among patients, so swapping the labels changes nothing.
    """

    cohort: Cohort
    real: int
    flipped: bool  # whether the rarer class is the negative one
    # Real rows among which the classes have their true shares.
    typical: np.ndarray
    partial: bool  # whether rows were left out

    @property
    def truth(self) -> np.ndarray:
        return self.cohort.outcomes != self.flipped


def sample_of(rows: Cohort, real: int, rng: np.random.Generator) -> SearchSample:
    """All rows, or MAX_ROWS with up to half from the rarer class, which changes no odds ratio."""
    rate = rows.outcomes[:real].mean()
    flipped = bool(rate > 0.5 or (rate == 0.5 and rows.outcomes[0]))
    if len(rows) <= MAX_ROWS:
        return SearchSample(rows, real, flipped, np.ones(real, bool), partial=False)
    rare = rows.outcomes != flipped
    order = np.append(rng.permutation(real), np.arange(real, len(rows)))
    few = order[rare[order]][: MAX_ROWS // 2]
    many = order[~rare[order]][: MAX_ROWS - len(few)]
    chosen = np.sort(np.append(few, many))
    patients = chosen[chosen < real]
    in_proportion = few[: round(len(many) * rare[:real].sum() / (~rare[:real]).sum())]
    typical = ~rare[patients] | np.isin(patients, in_proportion)
    return SearchSample(rows.take(chosen), len(patients), flipped, typical, partial=True)


def informative_columns(sample: SearchSample) -> tuple[list[Levels], list[Basis], float]:
    """The columns to search, and the p-value of "no column affects the outcome".

    They are ordered by evidence, then content, so their names and order in the file have no effect.
    """
    rows, real, truth = sample.cohort, sample.real, sample.truth[: sample.real]
    columns = [levels_of(c, rows.features[c.name], truth) for c in rows.schema.columns]
    columns = [levels for levels in columns if np.ptp(levels.codes[:real])]
    if not columns:
        return [], [], 1.0
    bases = [basis_of(levels, real) for levels in columns]
    pairs = zip(columns, bases, strict=True)
    p_values = np.array([basis.p_value(levels.codes[:real], truth) for levels, basis in pairs])
    q_values = false_discovery_control(p_values)
    order = sorted(
        range(len(columns)),
        key=lambda at: (p_values[at], columns[at].codes.tobytes(), columns[at].column.name),
    )
    if len(order) > _FEW_COLUMNS:
        # Storey's estimate: where few columns are noise, weak evidence is seldom chance.
        noise_share = np.clip(2 * (p_values > 0.5).mean(), 0.1, 1)
        discoveries = (q_values * noise_share <= _FALSE_DISCOVERY_RATE).sum()
        order = order[: np.clip(discoveries, 1, _MAX_COLUMNS)]
    return [columns[at] for at in order], [bases[at] for at in order], float(q_values.min())
