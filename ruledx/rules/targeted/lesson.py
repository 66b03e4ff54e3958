"""What the rules are fitted to: chosen rows and columns, and the teacher's risk for each row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import false_discovery_control

from ruledx.data.cohort import Cohort
from ruledx.rules.coverage import count
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.grid import Grid, lengths
from ruledx.rules.targeted.levels import Levels, levels_of
from ruledx.rules.targeted.logistic import log_loss
from ruledx.rules.targeted.shapes import Shapes, shapes_of
from ruledx.rules.targeted.teacher import Teacher

MAX_ROWS = 24_000  # more would not change a list this short
_FEW_COLUMNS, _MAX_COLUMNS = 20, 40
_FALSE_DISCOVERIES, _SIGNIFICANT = 0.05, 0.05
# A short table is filled up with blends of its patients, for the teacher to label. They show
# the rules what the teacher thinks between the patients, where the next ones will be.
_ENOUGH_ROWS, _MOST_BLENDS_EACH, _BLENDED_SHARE = 1500, 3, 0.25
_OWN_OUTCOME = 0.1
_RIDGE = 1.5
_CONDITION_COST = 0.1
_MIN_PATIENTS, _MAX_COVERAGE = 5, 0.95


@dataclass(frozen=True, eq=False)
class Lesson:
    """Its outcome is the rarer class, so that swapping the labels changes nothing."""

    cohort: Cohort
    flipped: bool
    grid: Grid
    target: np.ndarray
    offset: float  # the log-odds of a row for which no rule holds
    hints: np.ndarray  # the teacher's own rules
    least_gain: float  # in log-likelihood per real patient's row
    least_z: float
    ridge: float

    def costs(self, rules: np.ndarray) -> np.ndarray:
        """The gain that each rule must bring to earn its place, and more for each condition."""
        extra = (_CONDITION_COST + self.least_gain / 2) * (lengths(rules) - 1)
        return (self.least_gain + extra) * self.grid.repeats

    def sides(self, masks: np.ndarray) -> np.ndarray:
        """1 or -1 by the class that each rule alone makes likelier in real patients, else 0."""
        grid = self.grid
        real, patients = grid.on_patients(masks), grid.patients
        held, rate = count(real), count(grid.positive) / patients
        excess = count(real & grid.positive) - held * rate
        clear = excess**2 > self.least_z**2 * rate * (1 - rate) * held * (1 - held / patients)
        fewest = np.clip(patients // 100, min(_MIN_PATIENTS, patients // 4), 4 * _MIN_PATIENTS)
        return np.sign(excess) * (clear & (held >= fewest) & (held <= patients - fewest))


def prepare(rows: Cohort, real: int, depth: int, rng: np.random.Generator) -> Lesson | None:
    """The lesson of `rows`, the first `real` of them real. None if they teach nothing reliable."""
    rate = rows.outcomes[:real].mean()
    flipped = bool(rate > 0.5 or (rate == 0.5 and rows.outcomes[0]))
    sampled = len(rows) > MAX_ROWS
    if sampled:
        chosen = _sample(rows.outcomes != flipped, real, rng)
        rows, real = rows.take(chosen), int((chosen < real).sum())
    truth = rows.outcomes != flipped
    columns, shapes, significant = _informative(rows, truth[:real])
    if not columns:
        return None
    grid = Grid(
        columns, _with_blends(np.array([c.codes for c in columns]), rng), truth[:real], depth
    )
    teacher = Teacher(grid, shapes, truth)
    if not significant and not len(teacher.rules):
        return None
    scores, offset = teacher.log_odds(), logit(truth.mean())
    target = expit(scores)
    known = target[: len(truth)]
    learnt = log_loss(np.full(len(truth), offset), known) - log_loss(scores[: len(truth)], known)
    known += _OWN_OUTCOME * (truth - known)
    # A teacher who knows little may be fitting noise; one who knows much needs no small change.
    least_gain = 1.5 / max(learnt, 1.5) + learnt / 3000
    # Where risks are extreme, a firm ridge would split one large weight over look-alike rules.
    ridge = _RIDGE * grid.repeats / (1 + float(scores.var()))
    least_z = 4 if sampled else 1
    return Lesson(rows, flipped, grid, target, offset, teacher.rules, least_gain, least_z, ridge)


def _sample(rare: np.ndarray, real: int, rng: np.random.Generator) -> np.ndarray:
    """MAX_ROWS rows, up to half of them of the rarer class. That moves no odds ratio."""
    order = rng.permutation(len(rare))
    order = order[np.argsort(order >= real, kind="stable")]
    few = order[rare[order]][: MAX_ROWS // 2]
    return np.sort(np.append(few, order[~rare[order]][: MAX_ROWS - len(few)]))


def _informative(rows: Cohort, truth: np.ndarray) -> tuple[list[Levels], list[Shapes], bool]:
    """The columns worth searching, and whether any bears on the outcome beyond chance.

    They are ordered by evidence, then content, so their names and order in the file do not count.
    """
    columns = [levels_of(c, rows.features[c.name], truth) for c in rows.schema.columns]
    columns = [levels for levels in columns if np.ptp(levels.codes[: len(truth)])]
    if not columns:
        return [], [], False
    shapes = [shapes_of(levels, len(truth)) for levels in columns]
    pairs = zip(columns, shapes, strict=True)
    p_values = [shape.p_value(levels.codes[: len(truth)], truth) for levels, shape in pairs]
    q_values = false_discovery_control(p_values)
    order = sorted(
        range(len(columns)),
        key=lambda at: (p_values[at], columns[at].codes.tobytes(), columns[at].column.name),
    )
    if len(order) > _FEW_COLUMNS:
        order = order[: np.clip((q_values <= _FALSE_DISCOVERIES).sum(), 1, _MAX_COLUMNS)]
    significant = bool(q_values.min() <= _SIGNIFICANT)
    return [columns[at] for at in order], [shapes[at] for at in order], significant


def _with_blends(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`codes`, and copies of its rows in which some values are another patient's."""
    columns, rows = codes.shape
    size = columns, int(np.clip(_ENOUGH_ROWS - rows, 0, _MOST_BLENDS_EACH * rows))
    own, other = np.arange(size[1]) % rows, rng.integers(rows, size=size)
    donors = np.where(rng.random(size) < _BLENDED_SHARE, other, own)
    return np.hstack([codes, np.take_along_axis(codes, donors, axis=1)])
