"""The identity of a job that ruledx 0.1.0 began.

That version stored each setting's value, but not which ones the user asked for, nor its templates.
"""

from __future__ import annotations

from pathlib import Path

from ruledx.data.schema import Schema
from ruledx.prompts.template import Template
from ruledx.rules.rule_set import RuleSet
from ruledx.store.identity import Identity, Values, rules_digest, values_of
from ruledx.store.records import Settings

# Its defaults, but for those that were None. Never change these.
_DEFAULTS: Values = {
    **{"miner": "targeted", "algorithm": "DifferentialEvolution", "balance": "none"},
    **{"max_conditions": 3, "differential_weight": 0.5, "crossover_probability": 0.9},
    **{"restarts": 5000, "min_outcome_share": 0.1, "min_class_share": 0.3, "min_mean": 0.7},
    **{"seed": 0, "select": "none", "on": "validation", "patient": {}},
    **{"votes": 5, "json_schema": True, "template": "evidence"},
}
_MODELS = "rules lightgbm logistic knn svm-linear svm-poly svm-rbf mlp forest"
_BENCHMARK_DEFAULTS: Values = {
    "models": [*_MODELS.split()],
    "select": ["none", "apriori", "gain-ratio"],
}


def built_in_templates() -> dict[str, str]:
    files = (Path(__file__).parent / "templates_0_1_0").glob("*.jinja")
    return {file.stem: file.read_text(encoding="utf-8") for file in files}


def upgrade(stored: Settings, rules: RuleSet | None, now: Identity, schema: Schema) -> Identity:
    """`rules` are the folder's. `now` and `schema`, of the job at hand, fill in the rest."""
    values: Values = {name: value for name, value in values_of(stored).items() if value is not None}
    if "rules" in values and rules is not None:
        values["rules"] = rules_digest(rules)
    names = {Template(*each).sha256: each[0] for each in built_in_templates().items()}
    defaults = _DEFAULTS | (_BENCHMARK_DEFAULTS if "models" in values else {})
    asked: Values = {}
    for name, value in values.items():
        written = names.get(str(value), value) if name == "template" else value
        if written != defaults.get(name) or written == now.asked.get(name):
            asked[name] = written
    if asked.get("limit") == now.asked.get("limit"):
        values.pop("limit", None)  # it was stored as given, even if there were fewer patients
    if isinstance(reading := now.asked.get("patients"), dict):
        columns = rules.schema.columns if rules else ()
        kinds = {column.name: column.kind for column in schema.columns}
        meanings = {c.name: [c.meaning, c.unit] for c in schema.columns if c.meaning or c.unit}
        described = stored.table["dictionary"] == [schema.outcome.condition, meanings] and all(
            kinds.get(column.name, column.kind) == column.kind for column in columns
        )
        files = {"data": stored.data, "test": stored.test}
        # The demo's dictionary was stored too, though nobody had named it.
        same = described or ("dictionary" not in reading and stored.table["target"] is None)
        files["dictionary"] = str(reading.get("dictionary", "")) if same else "another"
        asked["patients"] = {name: value for name, value in (stored.table | files).items() if value}
        unchanged = asked["patients"] == reading and set(columns) <= set(schema.columns)
        values["patients"] = now.values["patients"] if unchanged else None
    return Identity(values, asked)
