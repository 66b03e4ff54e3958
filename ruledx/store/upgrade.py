"""Bringing what an earlier version stored into today's form, as it is loaded.

This happens in memory alone: reading a folder never changes its files.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import BY_MODEL
from ruledx.data.censored import Censored
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column, Schema
from ruledx.evaluation.characteristics import Characteristics, characteristics
from ruledx.evaluation.scorecard import Scorecard
from ruledx.prompts.template import Template
from ruledx.rules.migration import without_readings
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import RULES
from ruledx.store.identity import Identity, Values, rules_digest, values_of
from ruledx.store.records import JobRecord, JobSettings
from ruledx.store.template import UncompiledTemplate

# The defaults of 0.1.0, apart from those that were None. Never change these.
_DEFAULTS: Values = {
    **{"miner": "targeted", "algorithm": "DifferentialEvolution", "balance": "none"},
    **{"max_conditions": 3, "differential_weight": 0.5, "crossover_probability": 0.9},
    **{"restarts": 5000, "min_outcome_share": 0.1, "min_class_share": 0.3, "min_mean": 0.7},
    **{"seed": 0, "select": "none", "on": "validation", "patient": {}},
    **{"votes": 5, "json_schema": True, "template": "evidence"},
}
# In 0.2.0, the tag of a censored reading was _FIRST_TAG plus the position of its sign.
_FIRST_TAG, _TAGGED_SIGNS = 0x9E3778, ("<", "<=", ">", ">=")
_MODELS = "rules lightgbm logistic knn svm-linear svm-poly svm-rbf mlp forest"
_BENCHMARK_DEFAULTS: Values = {
    "models": [*_MODELS.split()],
    "select": ["none", "apriori", "gain-ratio"],
}


def features(stored: pd.DataFrame) -> pd.DataFrame:
    """In 0.2.0, a reading such as >60 was a float whose last 24 bits named its sign."""
    for name, values in stored.select_dtypes(float).items():
        tags = values.to_numpy().view(np.int64) % 2**24 - _FIRST_TAG
        readings = {}
        for row in np.flatnonzero((tags >= 0) & (tags < len(_TAGGED_SIGNS))):
            number = values.iloc[row]
            limit = 0.0 if abs(number) < 1e-300 else float(f"{number:.6g}")
            # A measured number may end in the same bits by chance, but is not this near a limit.
            if math.isclose(number, limit, rel_tol=1e-8, abs_tol=1e-300):
                readings[row] = Censored(_TAGGED_SIGNS[tags[row]], limit)
        if readings:
            cells = values.to_numpy(object)
            cells[list(readings)] = list(readings.values())
            stored[name] = cells
    return stored


def rules(stored: RuleSet, patients: pd.DataFrame) -> RuleSet:
    """The rules of a run. A value that the run took for a reading is not made a missing code."""
    columns = tuple(without_readings(column, patients) for column in stored.schema.columns)
    return replace(stored, schema=replace(stored.schema, columns=columns))


def results(stored: pd.DataFrame, record: JobRecord) -> pd.DataFrame:
    """In 0.1.0, a run's language model decided every patient, and no column said so."""
    if record.settings.agent is None or "decided_by" in stored:
        return stored
    return stored.assign(decided_by=pd.Categorical([BY_MODEL] * len(stored)))


def scorecard(stored: Scorecard, measure: Callable[[], Scorecard]) -> Scorecard:
    """Version 0.1.0 lacked some metrics, and its intervals were too narrow for few patients.

    So its stored predictions are measured again. That cannot be done for subgroups, whose patients
    were not stored; they keep their estimates and lose their intervals.
    """
    if "npv" in stored.models["rules"].intervals:
        return stored
    for subgroup in (each for levels in stored.subgroups.values() for each in levels.values()):
        for model in subgroup.models.values():
            model.intervals.update(dict.fromkeys(model.intervals))
    return measure().adding(subgroups=stored.subgroups, baseline=stored.baseline)


def table_one(patients: Cohort, record: JobRecord) -> Characteristics:
    """Version 0.1.0 stored no Table 1. It can be made for all but the training patients."""
    name = "test" if record.command == "run" else "screened"
    return characteristics({name: patients}, patients.schema)


def templates(record: JobRecord) -> dict[str, Template]:
    """The built-in templates as they were when the job began. Version 0.1.0 did not store them."""
    sources = record.built_in_templates
    if record.asked is None:
        files = (Path(__file__).parent / "templates_0_1_0").glob("*.jinja")
        sources = {file.stem: file.read_text(encoding="utf-8") for file in files}
    return {name: UncompiledTemplate(name, source) for name, source in sources.items()}


def identity(record: JobRecord, path: Path, now: Identity, schema: Schema) -> Identity:
    """The stored job's identity. `now` and `schema` are those of the job that is to be done.

    Version 0.1.0 stored each setting's value, but not whether the user asked for it. So a value
    counts as asked for if it was not the default, or if the user asks for it now.
    """
    first_miner: Values = {"miner_version": 1} if "miner" in record.settings.mining else {}
    if record.asked is not None:
        return Identity(first_miner | values_of(record.settings), record.asked)
    mined = RuleSet.load(path) if (path / RULES).exists() else None
    values: Values = {
        name: value for name, value in values_of(record.settings).items() if value is not None
    }
    if "rules" in values and mined is not None:
        values["rules"] = rules_digest(mined)
    names = {template.sha256: name for name, template in templates(record).items()}
    defaults = _DEFAULTS | (_BENCHMARK_DEFAULTS if "models" in values else {})
    asked: Values = {}
    for name, value in values.items():
        written = names.get(str(value), value) if name == "template" else value
        if written != defaults.get(name) or written == now.asked.get(name):
            asked[name] = written
    if asked.get("limit") == now.asked.get("limit"):
        values.pop("limit", None)  # 0.1.0 stored it even if there were fewer patients
    if isinstance(reading := now.asked.get("patients"), dict):
        columns = mined.schema.columns if mined is not None else ()
        asked["patients"] = _asked_reading(record.settings, columns, reading, schema)
        unchanged = asked["patients"] == reading and set(columns) <= set(schema.columns)
        values["patients"] = now.values["patients"] if unchanged else None
    return Identity(first_miner | values, asked)


def _asked_reading(
    stored: JobSettings, columns: Sequence[Column], now: Values, schema: Schema
) -> Values:
    """The files and table options of a job of 0.1.0, which stored no digest of the dictionary.

    It stored the dictionary's meanings, and the types show in the stored rules' `columns`.
    """
    meanings = {c.name: [c.meaning, c.unit] for c in schema.columns if c.meaning or c.unit}
    # Without a dictionary, another type is another guess, and not the user's doing.
    kinds = {column.name: column.kind for column in schema.columns if "dictionary" in now}
    same = stored.table.get("dictionary") == [schema.outcome.condition, meanings] and all(
        kinds.get(column.name, column.kind) == column.kind for column in columns
    )
    # The demo's meanings come with ruledx, so a change in them is not the user's.
    is_demo = meanings and "dictionary" not in now
    dictionary = now.get("dictionary") if same or is_demo else "another"
    asked = stored.table | {"data": stored.data, "test": stored.test, "dictionary": dictionary}
    if columns and set(columns) <= set(schema.columns):
        # More encodings are detected than in 0.1.0, so the user may have to name the same one.
        asked["encoding"] = now.get("encoding")
    return {name: value for name, value in asked.items() if value}
