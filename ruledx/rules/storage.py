"""rules.json: writing it, and reading it back only if it is whole and makes sense."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ruledx.data.schema import Column, Outcome, Schema
from ruledx.errors import RuledxError
from ruledx.files import read_json, write_json
from ruledx.rules.counts import Counts
from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet, Search

FILE_NAME = "rules.json"
MAX_BYTES = 50_000_000
MAX_RULES = 10_000

_Count = Annotated[int, Field(ge=0, le=10**12)]


class _Strict(BaseModel):
    # A misspelt key must not pass: the rule would silently lose a bound.
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _Condition(_Strict):
    column: str
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()
    missing: bool = False
    skips_zero: bool = False


class _Counts(_Strict):
    # The measures beside these are for readers; they are worked out again from the counts.
    model_config = ConfigDict(extra="ignore")

    held: _Count
    correct: _Count
    rows: _Count
    concluded: _Count


class _Rule(_Strict):
    id: Annotated[str, Field(pattern=r"^R[1-9][0-9]{0,5}$")]
    conditions: list[_Condition]
    outcome: str | None
    weight: Annotated[float, Field(ge=0, le=100)]
    counts: _Counts
    also: list[_Condition] = []
    given: str | None = None
    outcome_at: _Count | None = None


class _File(_Strict):
    format: int
    miner: Literal["targeted", "paper"]
    outcome: Outcome
    base_rate: Annotated[float, Field(gt=0, lt=1)]
    threshold: Annotated[float, Field(gt=0, le=1)]
    rules: Annotated[list[_Rule], Field(max_length=MAX_RULES)]
    search: Search
    columns: tuple[Column, ...]


def save(rules: RuleSet, path: Path) -> None:
    write_json(path, to_dict(rules))


def to_dict(rules: RuleSet) -> dict[str, Any]:
    outcome = rules.schema.outcome
    return {
        "miner": rules.miner,
        "outcome": asdict(outcome),
        "base_rate": rules.base_rate,
        "threshold": rules.threshold,
        "rules": [_rule_entry(rule, outcome) for rule in rules],
        "search": {key: value for key, value in asdict(rules.search).items() if value is not None},
        "columns": [asdict(column) for column in rules.schema.columns],
    }


def _rule_entry(rule: Rule, outcome: Outcome) -> dict[str, Any]:
    extras = {
        "also": [_condition_entry(condition) for condition in rule.also] or None,
        "given": rule.given and rule.given.categories[0],
        "outcome_at": rule.outcome_at,
    }
    return {
        "id": rule.id,
        "conditions": [_condition_entry(condition) for condition in rule.conditions],
        "outcome": None if rule.outcome is None else outcome.label(rule.outcome),
        "weight": rule.weight,
        "counts": TypeAdapter(Counts).dump_python(rule.counts),
        **{key: value for key, value in extras.items() if value is not None},
    }


def _condition_entry(condition: Condition) -> dict[str, Any]:
    return {
        field.name: getattr(condition, field.name)
        for field in fields(condition)
        if field.name in _Condition.model_fields and getattr(condition, field.name) != field.default
    }


def load(path: Path) -> RuleSet:
    path = path / FILE_NAME if path.is_dir() else path
    if path.exists() and not (path.is_file() and path.stat().st_size <= MAX_BYTES):
        raise RuledxError(
            f"{path} is not a rules file of at most {MAX_BYTES // 10**6} MB. "
            "Give a file that `ruledx mine` wrote, or a run folder."
        )
    content = read_json(path)
    try:
        return _rule_set(_File.model_validate_json(json.dumps(content)))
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


def _rule_set(file: _File) -> RuleSet:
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
    schema = Schema(file.columns, file.outcome)
    columns = {column.name: column for column in file.columns}
    rules = tuple(_rule(entry, columns, file.outcome) for entry in file.rules)
    return RuleSet(rules, schema, file.base_rate, file.threshold, file.miner, file.search)


def _rule(entry: _Rule, columns: dict[str, Column], outcome: Outcome) -> Rule:
    def positive(label: str) -> bool:
        labels = outcome.positive, outcome.negative
        _check(label in labels, f"{entry.id} has the outcome {label!r}, not one of {labels}")
        return label == outcome.positive

    counts = Counts(**entry.counts.model_dump())
    smaller, larger = sorted((counts.held, counts.concluded))
    _check(counts.correct <= smaller and larger <= counts.rows, f"{entry.id} has impossible counts")
    _check(entry.conditions or entry.given is not None, f"{entry.id} has no condition")
    _check(entry.also or entry.outcome is not None, f"{entry.id} concludes nothing")
    _check(
        None in (entry.given, entry.outcome), f"{entry.id} both presumes and concludes an outcome"
    )
    return Rule(
        entry.id,
        tuple(_condition(condition, columns, entry.id) for condition in entry.conditions),
        None if entry.outcome is None else positive(entry.outcome),
        entry.weight,
        counts,
        tuple(_condition(condition, columns, entry.id) for condition in entry.also),
        None if entry.given is None else outcome_condition(outcome, positive(entry.given)),
        entry.outcome_at,
    )


def _condition(entry: _Condition, columns: dict[str, Column], rule_id: str) -> Condition:
    subject = f"{rule_id}'s condition on {entry.column!r}"
    _check(entry.column in columns, f'{subject} names a column that is not in "columns"')
    column = columns[entry.column]
    bounds = [bound for bound in (entry.low, entry.high) if bound is not None]
    _check(
        bool(bounds) + bool(entry.categories) + entry.missing == 1,
        f'{subject} needs just one of bounds ("low", "high"), "categories" and "missing"',
    )
    _check(bounds == sorted(bounds), f'{subject} has "low" above "high"')
    _check(not bounds or column.kind == "number", f"{subject} has bounds, but it is no number")
    _check(bounds or not entry.skips_zero, f'{subject} has "skips_zero" without bounds')
    for category in set(entry.categories).difference(column.categories):
        _check(False, f"{subject} has the unknown category {category!r}")
    if entry.categories:
        return Condition.among(column, entry.categories)
    return Condition(**entry.model_dump())
