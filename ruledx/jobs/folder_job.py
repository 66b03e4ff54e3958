"""A job that writes a folder and may ask a language model. It can be stopped and carried on."""

from __future__ import annotations

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, ClassVar

from ruledx.agent.agent import Agent, Case, Plan, cases
from ruledx.agent.diagnosis import Diagnoses
from ruledx.data.cohort import Cohort
from ruledx.data.options import TableOptions
from ruledx.data.schema import Finding, Schema
from ruledx.errors import RuledxError
from ruledx.files import Record, write_json
from ruledx.jobs.job import Chosen, Job, Result
from ruledx.jobs.split import were_mined_from
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet
from ruledx.store import folder, upgrade
from ruledx.store.identity import Identity, Values, digest, patients_digest, values_of
from ruledx.store.records import JobRecord, Settings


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


@dataclass(frozen=True)
class Batch:
    """Cases to ask one agent about. Another `repeat` gets new replies to the same prompts."""

    agent: Agent
    cases: Iterable[Case]
    size: int
    repeat: int = 0

    @classmethod
    def of(cls, agent: Agent, rules: RuleSet, patients: Cohort, repeat: int = 0) -> Batch:
        return cls(agent, cases(rules, patients.features), len(patients), repeat)


@dataclass(eq=False)
class FolderJob(Job[Chosen, Result]):
    agent: Agent | None

    command: ClassVar[str]
    # The files and folders that it writes, apart from its record and transcript.
    outputs: ClassVar[tuple[str, ...]]
    # Options that may change while the folder stays this job's.
    free_options: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def read(self, stored: RuleSet | None) -> Inputs:
        """Read and check the data; as the `stored` rules need it, if they are given."""

    @abstractmethod
    def batches(self) -> Iterable[Batch]:
        """All that the job asks a language model."""

    @property
    def agents(self) -> Sequence[Agent]:
        return [self.agent] if self.agent else []

    def check(self) -> Iterable[Finding]:
        self._inputs = inputs = self.read(None)
        self._settings, self._identity = self._identify(inputs)
        # What `work` adds to the record.
        self.facts = Record()
        self.path = (
            Path(self.out)
            if self.out is not None
            else folder.default_folder(
                inputs.name,
                self.command,
                digest(self._identity.values),
                lambda path: self._compare(path) == ("", {}),
            )
        )
        conflict, earlier = self._compare(self.path)
        self._record = None if conflict else folder.record_in(self.path)
        return self._carry_on_with(earlier) if earlier else inputs.findings

    def plan(self) -> Plan | None:
        plans = [
            each.agent.plan(each.cases, self.transcript, repeat=each.repeat)
            for each in self.batches()
        ]
        return reduce(add, plans) if plans else None

    @contextmanager
    def claim(self) -> Iterator[None]:
        for agent in self.agents:
            agent.check(self.transcript)
        with folder.lock(self.path):
            # Another process may have used the folder since the check.
            if conflict := self._compare(self.path)[0]:
                folder.begin(self.path, self._new_record(), self.outputs, conflict)
            self._record = folder.record_in(self.path)
            yield

    def finish(self, result: Result) -> None:
        assert self._record is not None
        finished = self._record.finished or folder.now()
        record = self._record.adding(
            finished=finished, versions=folder.versions(), findings=self.findings
        )
        write_json(self.path / folder.RECORD, record.as_json() | self.facts.as_json())

    @property
    def transcript(self) -> Path:
        return self.path / folder.TRANSCRIPT

    def ask(self, *batches: Batch, stage: str = "Asking the language model") -> list[Diagnoses]:
        with self.stage(stage, total=sum(each.size for each in batches)) as advance:
            return [
                each.agent.ask(each.cases, self.transcript, repeat=each.repeat, progress=advance)
                for each in batches
            ]

    def stored_rules(self, file: str = folder.RULES) -> RuleSet | None:
        """The list mined earlier. Mining again could change prompts that are already paid for."""
        return (
            RuleSet.load(self.path / file) if self._record and (self.path / file).exists() else None
        )

    def rules_for(
        self, train: Cohort, mining: MiningOptions, seed: int, file: str = folder.RULES
    ) -> RuleSet:
        """The stored list, or else a new one."""
        if (rules := self.stored_rules(file)) is None:
            with self.stage("Mining rules"):
                return mine(train, mining, seed)
        # With other training rows, test patients could be among those that the rules learned from.
        if not were_mined_from(rules, train):
            raise RuledxError(
                f"The rules in {self.path / file} do not match the training rows: the file was "
                "edited, or the table is now split differently. Choose another --out."
            )
        return rules

    def built_in(self, name: str) -> Template:
        """A folder named by --out keeps the built-in templates that it began with."""
        source = self._stored_templates().get(name) if self.out is not None else None
        return load_template(name) if source is None else Template(name, source)

    def _stored_templates(self) -> dict[str, str]:
        if self._record is None:
            return {}
        return (
            upgrade.built_in_templates()
            if self._record.asked is None
            else self._record.built_in_templates
        )

    def _identify(self, inputs: Inputs) -> tuple[Settings, Identity]:
        options = self.options
        table = {name: getattr(options, name, None) for name in TableOptions.model_fields}
        apart = (
            {*table, *MiningOptions.model_fields} if isinstance(options, MiningOptions) else table
        )
        names = [each.name for each in options.declared() if each.name not in self.free_options]
        settings = {name: getattr(options, name) for name in names if name not in apart}
        asked = {
            name: x for name, x in options.given.items() if name in names and name not in table
        }
        asked |= {name: x for name, x in inputs.settings.items() if name not in names}
        if isinstance(options, MiningOptions):
            settings["mining"] = options.mining_settings()
        if inputs.tables:
            files = dict(
                zip(("data", "test"), (each.sha256 for each in inputs.tables), strict=False)
            )
            if dictionary := table["dictionary"]:
                table["dictionary"] = hashlib.sha256(dictionary.read_bytes()).hexdigest()
            settings |= {**files, "table": table, "patients": patients_digest(inputs.tables)}
            given = {name: x for name, x in table.items() if x and name in options.given}
            asked["patients"] = files | given
        if self.agent is not None:
            asked |= _asked_of(self.agent)
        settings["agent"] = self.agent and self.agent.identity().as_json()
        stored = Settings(**_plain({**settings, **inputs.settings}))
        return stored, Identity(values_of(stored), _plain(asked))

    def _compare(self, path: Path) -> tuple[str, Values]:
        """Why the folder is not this job's; or else "", and the earlier defaults that it has."""
        record = folder.record_in(path)
        if record is None or record.command != self.command:
            return f"it was written by `ruledx {record and record.command}`", {}
        has_rules = (path / folder.RULES).exists()
        if record.asked is None:
            rules = RuleSet.load(path) if has_rules else None
            stored = upgrade.upgrade(record.settings, rules, self._identity, self._inputs.schema)
        else:
            stored = Identity(values_of(record.settings), record.asked)
        conflicts, earlier = self._identity.conflicts(stored), self._identity.earlier_values(stored)
        if not conflicts and "patients" in earlier and not has_rules:
            conflicts = ["how the table is read"]
        return (f"it differs in: {', '.join(conflicts)}", {}) if conflicts else ("", earlier)

    def _carry_on_with(self, earlier: Values) -> list[Finding]:
        """Take the folder's values in place of defaults that have changed since."""
        own = {name: x for name, x in earlier.items() if name in type(self.options).model_fields}
        self.options = self.options.model_copy(update=own)
        if self.agent is not None:
            changes: dict[str, object] = {
                name: x for name, x in earlier.items() if name in ("votes", "json_schema")
            }
            for template in (Template(*each) for each in self._stored_templates().items()):
                if template.sha256 == earlier.get("template"):
                    changes["template"] = template
            self.agent = self.agent.replace(**changes)
        rules = self.stored_rules() if "patients" in earlier else None
        names = ["how the table is read" if name == "patients" else name for name in earlier]
        note = f"{self.path} was begun with other defaults, and keeps them: {', '.join(names)}."
        return [
            *self.read(rules).findings,
            Finding("earlier_defaults", note),
        ]

    def _new_record(self) -> JobRecord:
        return JobRecord(
            command=self.command,
            settings=self._settings,
            asked=self._identity.asked,
            built_in_templates={
                name: load_template(name).source for name in BUILT_IN if self.agents
            },
            started=folder.now(),
            finished=None,
        )


def is_built_in(template: Template) -> bool:
    return template.name in BUILT_IN and template == load_template(template.name)


def _asked_of(agent: Agent) -> Values:
    """A built-in template is asked for by its name, and any other by its text."""
    values = values_of(Settings(agent=agent.identity()))
    if is_built_in(agent.template):
        values["template"] = agent.template.name
    defaults = {"votes", "json_schema", "template"} - agent.options.given.keys()
    return {name: value for name, value in values.items() if name not in defaults}


def _plain(settings: Mapping[str, object]) -> dict[str, Any]:
    return json.loads(json.dumps(settings, default=str))
