"""A list that the user gives in place of mining: counted again, and calibrated or weighted anew."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.io.source import to_utf8
from ruledx.data.schema import Finding
from ruledx.errors import RuledxError
from ruledx.messages import listing
from ruledx.rules import storage
from ruledx.rules.counting import counted_on
from ruledx.rules.given.reading import Line, Unreadable, read_line
from ruledx.rules.given.writing import written_lines
from ruledx.rules.knowledge import monotone_steps, runs_against
from ruledx.rules.logistic import RIDGE, fit_logistic, intercept_for
from ruledx.rules.options import MiningOptions
from ruledx.rules.points import as_points
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet, expit
from ruledx.rules.search import LIKE_CHANCE, Search

_MOST_RULES, _MOST_POINTS = 1000, 100
_ONE_SIDED_Z = 1.645


@dataclass(frozen=True)
class GivenRules:
    """A list's lines as (place, text) pairs. A place, such as "line 3", is used in messages."""

    name: str
    lines: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, source: object) -> GivenRules:
        if isinstance(source, RuleSet):
            return cls("The list", tuple(written_lines(source)))
        if not isinstance(source, str | PathLike):
            raise RuledxError(f"rules must be a path or a RuleSet; got {type(source).__name__}.")
        path = Path(source).expanduser()
        if path.is_file() and path.stat().st_size <= storage.MAX_BYTES:
            text = to_utf8(path.name, path.read_bytes(), None)[0].decode()
            if not text.lstrip().startswith("{"):
                lines = enumerate(map(str.strip, text.splitlines()), 1)
                return cls(
                    path.name, tuple((f"line {n}", t) for n, t in lines if t and t[0] != "#")
                )
        return cls(path.name, tuple(written_lines(RuleSet.load(path))))

    def __str__(self) -> str:
        """A digest of the lines, which identifies the list in a job's settings."""
        return hashlib.sha256(ascii([text for _, text in self.lines]).encode()).hexdigest()

    def unused(self, train: Cohort) -> Iterator[Finding]:
        if unused := [place for place, line in self._lines(train).items() if line == Line()]:
            yield Finding(
                "given_rules",
                f"In {self.name}, {listing(unused)} will not be used: fewer than five training "
                "patients have the category. Join it to another one in the table.",
            )

    def findings(self, train: Cohort, *, many_splits: bool = False) -> Iterator[Finding]:
        rules, _ = self._read(train, refit=True)
        yield from self.unused(train)
        counted = counted_on(rules, train)
        pairs = zip(rules, counted, strict=True)
        same = [old.counts.held == new.counts.held for old, new in pairs if old.counts.held]
        if same and (many_splits or 2 * sum(same) < len(same)):
            yield Finding(
                "given_rules",
                f"{self.name} was mined from other rows than the training rows. If it learned from "
                "any test patient, as `ruledx mine` on this table does, its scores are too high.",
            )
        signs = {column.name: column.sign for column in train.schema.columns}
        if against := [rule.id for rule in runs_against(counted, signs) if len(rule.columns) == 1]:
            message = (
                f"{self.name} goes against a `direction` of the dictionary, in {listing(against)}."
            )
            yield Finding("given_rules", f"{message} Your rules are used as they are.")

    def fitted(self, train: Cohort, options: MiningOptions) -> RuleSet:
        listed, cut = self._read(train, refit=options.refit)
        rules = counted_on(listed, train)
        holds = rules.holds(train.features)
        rules = (_refitted if options.refit else _calibrated)(rules, holds, train)
        total = holds @ np.array([rule.signed_weight for rule in rules])
        # A refit can also fit noise, with one degree of freedom for each rule.
        needed = _ONE_SIDED_Z + (math.sqrt(len(rules) - 1) if options.refit else 0)
        z = np.ptp(total) and np.corrcoef(total, train.outcomes)[0, 1] * math.sqrt(len(train))
        was_chance = any(text == LIKE_CHANCE for _, text in self.lines)
        search = Search(algorithm="none", beats_chance=bool(z > needed) and not was_chance)
        if (
            cut is not None
            and not options.refit
            and not (options.threshold or options.min_sensitivity)
        ):
            options = options.replace(threshold=_risk_at(cut, listed, rules))
        rules = replace(rules, miner="given", search=search)
        rounds = options.points and not rules.point_weight
        return (as_points if rounds else counted_on)(rules, train, options)

    def _lines(self, train: Cohort) -> dict[str, Line]:
        if len(self.lines) > _MOST_RULES:
            raise RuledxError(f"{self.name} has over {_MOST_RULES:,} rules. Give a shorter list.")
        lines = {}
        for place, text in (pair for pair in self.lines if pair[1] != LIKE_CHANCE):
            try:
                lines[place] = read_line(text, train)
            except Unreadable as error:
                raise RuledxError(f"{self.name}, {place}: {error}.") from None
        return lines

    def _read(self, train: Cohort, *, refit: bool) -> tuple[list[Rule], float | None]:
        lines = self._lines(train)
        rules = [line.rule for line in lines.values() if line.rule]
        bare = [place for place, line in lines.items() if line.rule and not line.weighted]
        cuts = [line.cut for line in lines.values() if line.cut is not None]
        if not any(rule.weight or refit for rule in rules):
            raise RuledxError(f"{self.name} has no rule with a weight. Write one on each line.")
        if 0 < len(bare) < len(rules) and not refit:
            raise RuledxError(
                f"{self.name}, {bare[0]}: this rule has no weight, though others do. "
                "Add one, such as (weight 1), or give --refit."
            )
        if len(cuts) > 1:
            raise RuledxError(f"{self.name} has two lines of `positive from`. Remove one.")
        return rules, next(iter(cuts), None)


def _calibrated(rules: RuleSet, holds: np.ndarray, train: Cohort) -> RuleSet:
    """Fit one factor for all weights, and an intercept. Whole-number weights become points."""
    total = holds @ np.array([rule.signed_weight for rule in rules])
    spread = total.std() or max(rule.weight for rule in rules)
    # With this floor, a list that points the wrong way keeps its ranking, near the base rate.
    (slope,) = _fit((total - total.mean())[None] / spread, train, floor=0.05)
    factor = float(f"{slope / spread:.3g}")
    whole = all(rule.weight % 1 == 0 and rule.weight <= _MOST_POINTS for rule in rules)
    scaled = tuple(
        replace(r, weight=round(r.weight * factor, 9), points=int(r.weight) if whole else None)
        for r in rules
    )
    return replace(rules, rules=scaled, intercept=intercept_for(total * factor, train.outcomes))


def _refitted(rules: RuleSet, holds: np.ndarray, train: Cohort) -> RuleSet:
    sides = np.array([1 if rule.outcome else -1 for rule in rules])
    steps = monotone_steps(rules, holds)
    gains = _fit((steps.T * sides).astype(np.float32) @ holds.T, train, floor=0)
    weights = (steps @ gains).round(2)
    weighted = tuple(replace(r, weight=w) for r, w in zip(rules, weights.tolist(), strict=True))
    intercept = intercept_for(holds @ (weights * sides), train.outcomes)
    return replace(rules, rules=weighted, intercept=intercept)


def _fit(terms: np.ndarray, train: Cohort, floor: float) -> np.ndarray:
    """Fit an intercept, and a weight of at least `floor` for each row of `terms`."""
    # Weights can't be negative, so the intercept is two terms. At ±10 the ridge barely shrinks it.
    terms = np.vstack([terms, np.outer([10, -10], np.ones(len(train)))], dtype=np.float32)
    start = np.zeros(len(terms))
    fitted = fit_logistic(
        terms, train.outcomes, start, offset=0, ridge=RIDGE, floor=floor, steps=25
    )
    return fitted[0][:-2]


def _risk_at(cut: float, listed: list[Rule], rules: RuleSet) -> float:
    """The threshold for `positive from cut`: just under the risk at that total."""
    factor = max(rule.weight for rule in rules) / max(rule.weight for rule in listed)
    total = math.ceil(cut) - 0.5 if rules.point_weight else cut - 1e-6
    return float(expit(np.array(rules.start + factor * total)).clip(1e-12, 1 - 1e-12))
