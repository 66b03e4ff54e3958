"""From a job's options, agent and inputs to its identity."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.data.columns.dictionary import read_dictionary_table
from ruledx.data.io.source import read_table
from ruledx.data.io.statistical import catalog_beside
from ruledx.data.options import TableOptions
from ruledx.data.schema import Finding, Schema
from ruledx.options import Options
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.options import MiningOptions
from ruledx.store.identity import Identity, Values, digest, patients_digest, values_of
from ruledx.store.records import JobSettings


@dataclass(frozen=True)
class Inputs:
    """What a job read."""

    # The name of a new folder begins with this.
    name: str
    findings: Sequence[Finding]
    # The columns of the rows that rules are mined from.
    schema: Schema
    # The data, and then the test file if there is one.
    tables: Sequence[Cohort] = ()
    # Settings that are not options, and options whose value in effect is not the one given.
    settings: Mapping[str, object] = field(default_factory=dict)


def identify(
    options: Options, free: Collection[str], inputs: Inputs, agent: Agent | None
) -> tuple[JobSettings, Identity]:
    """Every declared option counts, except the `free` ones. A new option needs no code here."""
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


def command_digest(
    command: str, options: Options, agent: Agent | None, sources: Sequence[object]
) -> str:
    """A digest of what the user typed and of the files that they named. No guess enters it."""
    files = list(map(_content, (*sources, options.given.get("dictionary"))))
    typed = options.given | {"dictionary": None, "agent": agent and _asked_of(agent)}
    return digest(command, files, _plain(typed))


def _content(source: object) -> str:
    """A digest of a table, or "" for a path that is no file. Anything else stands for itself."""
    if isinstance(source, pd.DataFrame):
        labels = list(map(str, source.index))
        return digest(read_table(source, TableOptions(), ()).sha256, labels)
    if not isinstance(source, str | PathLike):
        return repr(source)
    path = Path(source).expanduser()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                found = hashlib.file_digest(file, "sha256")
            found.update(catalog_beside(path))
            return found.hexdigest()
    return ""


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
