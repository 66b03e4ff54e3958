"""From a job's options, agent and inputs to its identity."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.data.columns.dictionary import read_dictionary_table
from ruledx.data.options import TableOptions
from ruledx.data.schema import Finding, Schema
from ruledx.options import Options
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.options import MiningOptions
from ruledx.store.identity import Identity, Values, patients_digest, values_of
from ruledx.store.records import JobSettings


@dataclass(frozen=True)
class Inputs:
    """What a job read."""

    # For the name of a new folder.
    name: str
    findings: Sequence[Finding]
    # Of the rows that rules are mined from.
    schema: Schema
    # The data, and then the test file if there is one.
    tables: Sequence[Cohort] = ()
    # Settings that are not options, and options whose value in effect is not the one given.
    settings: Mapping[str, object] = field(default_factory=dict)


def identify(
    options: Options, free: Collection[str], inputs: Inputs, agent: Agent | None
) -> tuple[JobSettings, Identity]:
    """Every declared option counts, but for the `free` ones. A new option needs no code here."""
    table = {name: getattr(options, name, None) for name in TableOptions.model_fields}
    names = [each.name for each in options.declared() if each.name not in {*free, *table}]
    settings = {name: getattr(options, name) for name in names}
    asked = {name: settings[name] for name in names if name in options.given}
    asked |= {name: value for name, value in inputs.settings.items() if name not in names}
    if isinstance(options, MiningOptions):
        settings = {
            name: settings[name] for name in names if name not in MiningOptions.model_fields
        }
        settings["mining"] = options.mining_settings()
    if inputs.tables:
        files = {name: each.sha256 for name, each in zip(("data", "test"), inputs.tables)}  # noqa: B905
        if table["dictionary"] is not None:
            table["dictionary"] = read_dictionary_table(table["dictionary"]).sha256
        settings |= {**files, "table": table, "patients": patients_digest(inputs.tables)}
        asked["patients"] = files | {name: table[name] for name in options.given if table.get(name)}
    if agent is not None:
        asked |= _asked_of(agent)
    settings["agent"] = agent and agent.identity().as_json()
    stored = JobSettings(**_plain({**settings, **inputs.settings}))
    return stored, Identity(values_of(stored), _plain(asked))


def is_built_in(template: Template) -> bool:
    return template.name in BUILT_IN and template == load_template(template.name)


def _asked_of(agent: Agent) -> Values:
    """A built-in template is asked for by its name, and any other by its text."""
    values = values_of(JobSettings(agent=agent.identity()))
    if is_built_in(agent.template):
        values["template"] = agent.template.name
    defaults = {"votes", "json_schema", "template"} - agent.options.given.keys()
    return {name: value for name, value in values.items() if name not in defaults}


def _plain(settings: Mapping[str, object]) -> dict[str, Any]:
    return json.loads(json.dumps(settings, default=str), parse_constant=lambda name: None)
