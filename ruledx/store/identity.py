"""A job's identity: what decides its results, and so whether a folder holds the same job.

Each setting has a value, and may have been asked for by the user. Between two jobs:

- With the same value, it is the same, however it was asked for.
- With another value that was asked for differently, the jobs conflict.
- With another value that was asked for in the same way, ruledx itself has changed. The stored
  value is an earlier default, and the stored job can carry on with it.

A setting that only one job has conflicts only if the user asked for it. So a new option does not
make a stored job a different one.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import JsonValue, TypeAdapter

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column, Schema
from ruledx.rules.rule_set import RuleSet
from ruledx.store.records import JobSettings

Values = dict[str, JsonValue]


@dataclass(frozen=True)
class Identity:
    values: Values
    asked: Values

    def conflicts(self, stored: Identity) -> list[str]:
        """The names of what the user asked for differently."""
        both = self.values.keys() & stored.values.keys()
        changed = [name for name in self.values | stored.values if name not in both]
        changed += self.earlier_values(stored)
        old, new = ({name: each.asked.get(name) for name in changed} for each in (stored, self))
        return list(dict.fromkeys(_differences(old, new)))

    def earlier_values(self, stored: Identity) -> Values:
        """The stored values that are not this job's."""
        return {
            name: old for name, old in stored.values.items() if self.values.get(name, old) != old
        }


def values_of(settings: JobSettings) -> Values:
    """Each setting under one flat name. Files and table options count through `patients`."""
    values = settings.as_json()
    for name in ("data", "test", "table"):
        values.pop(name, None)
    agent = values.pop("agent", None) or {"model": None}
    if "seed" in agent:
        agent["model_seed"] = agent.pop("seed")
    return {**values.pop("mining", {}), **values.pop("benchmark", {}), **agent, **values}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def patients_digest(cohorts: Iterable[Cohort]) -> str:
    """A digest of the values read, so that a file's format or an option's spelling is no part."""
    found = hashlib.sha256()
    for cohort in cohorts:
        columns = [
            values for table in (cohort.features, cohort.subgroups) for _, values in table.items()
        ]
        found.update(digest(_described(cohort.schema), list(cohort.subgroups)).encode())
        for values in (cohort.features.index, cohort.truth, cohort.groups, *columns):
            found.update(b"" if values is None else _content(values))
    return found.hexdigest()[:16]


def rules_digest(rules: RuleSet) -> str:
    """A digest of what the rules say. How long it took to find them is no part of it."""
    said = [(rule.id, rules.text(rule), rule.weight, astuple(rule.counts)) for rule in rules]
    ranges = [column.percentiles for column in rules.schema.columns]
    # These count only where a list has them, so that stored digests stay valid.
    extra = rules.intercept, rules.point_weight, bool(rules.search.caveat)
    added = () if extra == (None, None, False) else extra
    return digest(said, _described(rules.schema), ranges, rules.base_rate, rules.threshold, *added)


def _described(schema: Schema) -> object:
    """Defaults are left out, so that a field added in a later version changes no digest."""
    derived: dict[str, Any] = {each.name: None for each in fields(Column) if not each.compare}
    columns = tuple(replace(column, percentiles=(), **derived) for column in schema.columns)
    return TypeAdapter(Schema).dump_python(replace(schema, columns=columns), exclude_defaults=True)


def _content(values: pd.Series | pd.Index | np.ndarray) -> bytes | memoryview:
    if isinstance(values.dtype, pd.CategoricalDtype):
        labels = pd.Categorical(values)
        return repr(list(labels.categories)).encode() + labels.codes.tobytes()
    if values.dtype.kind in "biuf":
        return np.ascontiguousarray(values).data
    return pd.util.hash_pandas_object(pd.Series(values), index=False).to_numpy().data


def _differences(old: JsonValue, new: JsonValue, name: str = "") -> list[str]:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return [] if old == new else [name]
    return [found for key in old | new for found in _differences(old.get(key), new.get(key), key)]
