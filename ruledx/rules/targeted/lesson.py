"""What the rules are fitted to, and the terms on which a rule may join the list."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ruledx.rules.coverage import count, pack
from ruledx.rules.logistic import RIDGE, log_loss
from ruledx.rules.rule_set import logit
from ruledx.rules.targeted.grid import Grid, lengths
from ruledx.rules.targeted.screening import Sample, informative_columns
from ruledx.rules.targeted.teacher import Teacher

# A short table is filled up with blends of its patients, for the teacher to label. They show
# the rules what the teacher thinks between the patients, where the next ones will be.
_ENOUGH_ROWS, _MOST_BLENDS_EACH, _BLENDED_SHARE = 1500, 3, 0.25
# A real patient's target leans this far to their own outcome, for what the teacher smooths over.
_OWN_OUTCOME = 0.2
_CONDITION_COST = 0.1
_FEWEST_PATIENTS = 5
# Between these p-values the signal may be chance, and only rules that gain much are kept.
_SIGNIFICANT, _CONVINCING = 0.05, 0.001
_DECISIVE = 8  # a log Bayes factor


class Lesson:
    """`target` is a risk for each row of `grid`; `offset` the log-odds where no rule holds."""

    def __init__(self, sample: Sample, grid: Grid, teacher: Teacher, *, doubtful: bool) -> None:
        self.sample, self.grid, self.hints = sample, grid, teacher.rules
        self.typical = pack(sample.typical)
        truth, scores = sample.truth, teacher.log_odds()
        self.offset, self.target = logit(truth.mean()), expit(scores)
        known = self.target[: len(truth)]
        ignorant = log_loss(np.full(len(truth), self.offset), known)
        learnt = ignorant - log_loss(scores[: len(truth)], known)
        known += _OWN_OUTCOME * (truth - known)
        # A teacher who knows little may be fitting noise; one who knows much needs no small change.
        self._least_gain = (1.5 if doubtful else 1.5 / max(learnt, 1.5)) + learnt / 3000
        # Where risks are extreme, a firm ridge would split one large weight over look-alike rules.
        self.ridge = RIDGE * grid.repeats / (1 + float(scores.var()))
        # A rule's side must also be right for the patients who were not sampled.
        self._least_z = 4 if sample.partial else 1
        fewest = min(_FEWEST_PATIENTS, sample.real // 4)
        self._fewest = np.clip(sample.real // 100, fewest, 4 * _FEWEST_PATIENTS)

    def costs(self, rules: np.ndarray) -> np.ndarray:
        """The log-likelihood that each rule must gain to earn its place and its conditions."""
        extra = (_CONDITION_COST + self._least_gain / 2) * (lengths(rules) - 1)
        return (self._least_gain + extra) * self.grid.repeats

    def sides(self, masks: np.ndarray) -> np.ndarray:
        """1 or -1 by the class that each rule alone makes likelier in real patients.

        0 bars a rule that leans neither way, or that holds for almost none or almost all of them.
        """
        grid = self.grid
        real, patients = grid.on_patients(masks), grid.patients
        held = count(real)
        excess = count(real & grid.positive) - held * grid.rate
        variance = grid.rate * (1 - grid.rate) * held * (1 - held / patients)
        divides = np.minimum(held, patients - held) >= self._fewest
        return np.sign(excess) * (divides & (excess**2 > self._least_z**2 * variance))


def prepare(sample: Sample, depth: int, rng: np.random.Generator) -> Lesson | None:
    """None if the sample teaches nothing reliable."""
    columns, shapes, p_value = informative_columns(sample)
    if not columns:
        return None
    codes = _with_blends(np.array([levels.codes for levels in columns]), rng)
    grid = Grid(columns, codes, sample.truth[: sample.real], depth)
    teacher = Teacher(grid, shapes, sample.truth)
    # Columns that say little one by one can say much together. Each of the teacher's own rules
    # was the best of many, so it raises the bar.
    if p_value <= _CONVINCING or teacher.evidence() > _DECISIVE * (1 + len(teacher.rules)):
        return Lesson(sample, grid, teacher, doubtful=False)
    return Lesson(sample, grid, teacher, doubtful=True) if p_value <= _SIGNIFICANT else None


def _with_blends(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`codes`, and copies of its rows in which some values are another patient's."""
    columns, rows = codes.shape
    size = columns, int(np.clip(_ENOUGH_ROWS - rows, 0, _MOST_BLENDS_EACH * rows))
    own, other = np.arange(size[1]) % rows, rng.integers(rows, size=size)
    donors = np.where(rng.random(size) < _BLENDED_SHARE, other, own)
    return np.hstack([codes, np.take_along_axis(codes, donors, axis=1)])
