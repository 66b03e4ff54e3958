"""rules.json: writing it, and reading it back only if it is complete and consistent."""

import json
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path
from statistics import median_low
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ruledx.data.schema import Column, Outcome, Schema
from ruledx.errors import RuledxError
from ruledx.files import read_json, write_json
from ruledx.rules.counts import UNCOUNTED, Count, Counts
from ruledx.rules.migration import with_impossible_codes
from ruledx.rules.notation import outcome_condition
from ruledx.rules.paper.rule import AssociationRule, PaperSearch
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search import Search

FILE_NAME = "rules.json"
MAX_BYTES = 50_000_000
MAX_RULES = 10_000

# The fields of a RuleSet: rules, schema, base rate, threshold, miner, search and intercept.
Parts = tuple[tuple[Rule, ...], Schema, float, float, str, Search, float | None]


class _Strict(BaseModel):
    # An unknown key is refused: with a misspelt one, a rule would silently lose a bound.
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class _Condition(_Strict):
    column: str
    low: float | None = None
    high: float | None = None
    excludes_high: bool = False
    categories: tuple[str, ...] = ()
    missing: bool = False
    skips_zero: bool = False
    excludes: tuple[float, ...] = ()


class _Rule(_Strict):
    id: Annotated[str, Field(pattern=r"^R[1-9][0-9]{0,5}$")]
    conditions: list[_Condition]
    outcome: str | None
    weight: Annotated[float, Field(ge=0, le=100)]
    points: Annotated[int, Field(ge=0, le=100)] | None = None
    counts: Counts = UNCOUNTED
    also: list[_Condition] = []
    given: str | None = None
    outcome_at: Count | None = None


class _File(_Strict):
    format: int
    miner: Literal["targeted", "paper", "given"]
    outcome: Outcome
    base_rate: Annotated[float, Field(gt=0, lt=1)]
    threshold: Annotated[float, Field(gt=0, le=1)]
    intercept: Annotated[float, Field(ge=-100, le=100)] | None = None
    rules: Annotated[list[_Rule], Field(max_length=MAX_RULES)]
    search: PaperSearch
    columns: tuple[Column, ...]


def save(path: Path, parts: Parts) -> None:
    rules, schema, base_rate, threshold, miner, search, intercept = parts
    file = _File.model_construct(
        miner=miner,
        outcome=schema.outcome,
        base_rate=base_rate,
        threshold=threshold,
        intercept=intercept,
        rules=[],
        search=PaperSearch(**asdict(search)),
        columns=schema.columns,
    )
    # Only rules leave out their default values, so that they are short enough to edit by hand.
    entries = [_entry(rule, schema.outcome).model_dump(exclude_defaults=True) for rule in rules]
    write_json(path, file.model_dump(by_alias=True, exclude_none=True) | {"rules": entries})


def _entry(rule: Rule, outcome: Outcome) -> _Rule:
    paper = rule if isinstance(rule, AssociationRule) else AssociationRule(rule.id, (), None)
    return _Rule.model_construct(
        id=rule.id,
        conditions=[_Condition.model_construct(**vars(each)) for each in rule.conditions],
        outcome=None if rule.outcome is None else outcome.label(rule.outcome),
        weight=rule.weight,
        points=rule.points,
        counts=rule.counts,
        also=[_Condition.model_construct(**vars(each)) for each in paper.also],
        given=paper.given and paper.given.categories[0],
        outcome_at=paper.outcome_at,
    )


def load(path: Path) -> Parts:
    path = path / FILE_NAME if path.is_dir() else path
    if path.exists() and not (path.is_file() and path.stat().st_size <= MAX_BYTES):
        raise RuledxError(
            f"{path} is not a rules file of at most {MAX_BYTES // 10**6} MB. "
            "Give a file that `ruledx mine` wrote, or a run folder."
        )
    content = read_json(path)
    try:
        return _parts(_File.model_validate_json(json.dumps(content)))
    except (ValueError, RecursionError) as error:
        raise RuledxError(
            f"{path} is not a valid rules file: {_fault(error)}. "
            "Correct that, or make the file again with `ruledx mine`."
        ) from error


def _fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)[:300]
    first = error.errors()[0]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
    return f"{ascii(place.removeprefix('.')[:100])[1:-1] or 'its text'}: {first['msg']}"


def _check(valid: object, fault: str) -> None:
    if not valid:
        raise ValueError(fault)


def _check_unique(names: list[str], kind: str) -> None:
    for name, times in Counter(names).items():
        _check(times == 1, f"the {kind} {name!r} stands {times} times")


def _parts(file: _File) -> Parts:
    _check(file.columns, "it has no columns")
    _check_unique([file.outcome.name, *(column.name for column in file.columns)], "column")
    _check_unique([file.outcome.positive, file.outcome.negative], "outcome label")
    _check_unique([rule.id for rule in file.rules], "rule id")
    for column in file.columns:
        _check_unique(list(column.categories), f"category of {column.name!r}")
        foreign = column.categories if column.kind == "number" else column.percentiles
        _check(not foreign, f"the column {column.name!r} mixes numbers and categories")
        in_order = list(column.percentiles) == sorted(column.percentiles)
        _check(in_order, f"the percentiles of {column.name!r} are out of order")
    schema = Schema(tuple(map(with_impossible_codes, file.columns)), file.outcome)
    rules = tuple(_rule(entry, schema) for entry in file.rules)
    _check_points(file.rules)
    stored = file.search
    common = Search(**{each.name: getattr(stored, each.name) for each in fields(Search)})
    search = stored if file.miner == "paper" else common
    return rules, schema, file.base_rate, file.threshold, file.miner, search, file.intercept


def _check_points(rules: list[_Rule]) -> None:
    """Check that points match weights. Otherwise the card would disagree with the risks."""
    units = [rule.weight / rule.points for rule in rules if rule.points]
    unit = median_low(units) if units else 0.0
    for rule in rules if units else ():
        _check(
            abs((rule.points or 0) * unit - rule.weight) < 1e-9,
            f'the "weight" of {rule.id} must be {unit:g} times its "points", as in the other rules',
        )


def _rule(entry: _Rule, schema: Schema) -> Rule:
    def positive(label: str) -> bool:
        labels = schema.outcome.positive, schema.outcome.negative
        _check(label in labels, f"{entry.id} has the outcome {label!r}, not one of {labels}")
        return label == schema.outcome.positive

    def conditions(side: list[_Condition]) -> tuple[Condition, ...]:
        return tuple(checked(Condition(**vars(each)), schema, entry.id) for each in side)

    counts, given = entry.counts, entry.given
    smaller, larger = sorted((counts.held, counts.concluded))
    _check(counts.correct <= smaller and larger <= counts.rows, f"{entry.id} has impossible counts")
    _check(entry.conditions or given is not None, f"{entry.id} has no condition")
    _check(entry.also or entry.outcome is not None, f"{entry.id} concludes nothing")
    _check(None in (given, entry.outcome), f"{entry.id} both presumes and concludes an outcome")
    outcome = None if entry.outcome is None else positive(entry.outcome)
    common = entry.id, conditions(entry.conditions), outcome, entry.weight, counts, entry.points
    if not entry.also and given is None and entry.outcome_at is None:
        return Rule(*common)
    return AssociationRule(
        *common,
        also=conditions(entry.also),
        given=None if given is None else outcome_condition(schema.outcome, positive(given)),
        outcome_at=entry.outcome_at,
    )


def checked(condition: Condition, schema: Schema, rule_id: str) -> Condition:
    """The condition with its column's other categories. Raises ValueError if it does not fit."""
    subject = f"{rule_id}'s condition on {condition.column!r}"
    _check(condition.column in schema.names, f"{subject} names a column that is not in the table")
    column = schema[condition.column]
    bounds = [bound for bound in (condition.low, condition.high) if bound is not None]
    _check(
        bool(bounds) + bool(condition.categories) + condition.missing == 1,
        f'{subject} needs just one of bounds ("low", "high"), "categories" and "missing"',
    )
    _check(bounds == sorted(bounds), f'{subject} has "low" above "high"')
    _check(not bounds or column.kind == "number", f"{subject} has bounds, but it is no number")
    ends = condition.high not in (None, condition.low)
    _check(ends or not condition.excludes_high, f'{subject} has "excludes_high" but no range below')
    _check(bounds or not condition.skips_zero, f'{subject} has "skips_zero" without bounds')
    _check(bounds or not condition.excludes, f'{subject} has "excludes" without bounds')
    for category in set(condition.categories).difference(column.categories):
        _check(False, f"{subject} has the unknown category {category!r}")
    return Condition.among(column, condition.categories) if condition.categories else condition
