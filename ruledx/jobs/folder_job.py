"""A job that writes a folder and may ask a language model. It can be stopped and carried on."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add
from pathlib import Path
from typing import ClassVar

from ruledx.agent.agent import Agent, Case, Plan, cases
from ruledx.agent.diagnosis import Diagnoses, Usage
from ruledx.agent.notes import usage_notes
from ruledx.agent.transcript import holds_replies
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding
from ruledx.data.words import counted, listing
from ruledx.errors import RuledxError
from ruledx.files import Record, write_json
from ruledx.jobs.identify import Inputs, identify
from ruledx.jobs.job import Job
from ruledx.jobs.split import were_mined_from
from ruledx.options import Options
from ruledx.prompts.examples import load_examples, what_examples_send
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet
from ruledx.store import folder, upgrade
from ruledx.store.identity import Values, digest
from ruledx.store.records import JobRecord

_WORDING = {"patients": "how the table is read", "miner_version": "how rules are mined"}


@dataclass(frozen=True)
class Batch:
    """Cases to ask one agent about. Another `repeat` gets new replies to the same prompts."""

    agent: Agent
    cases: Iterable[Case]
    size: int
    repeat: int = 0

    @classmethod
    def of(
        cls,
        agent: Agent,
        rules: RuleSet,
        patients: Cohort,
        repeat: int = 0,
        train: Cohort | None = None,
    ) -> Batch:
        """`train` is used only by a template that shows examples."""
        shown = load_examples(train, rules.schema) if agent.template.examples else None
        neighbours = agent.template.neighbours(shown)
        return cls(agent, cases(rules, patients.features, neighbours), len(patients), repeat)


@dataclass(eq=False)
class FolderJob[Chosen: Options, Result](Job[Chosen, Result]):
    agent: Agent | None

    command: ClassVar[str]
    # The files and folders that it writes, apart from its record and transcript.
    outputs: ClassVar[tuple[str, ...]]
    # Options that may change while the folder stays this job's.
    free_options: ClassVar[tuple[str, ...]] = ()
    # Whether it has no result without a usable reply, however few its patients are.
    must_answer: ClassVar[bool] = False
    # Whether it shows the model's words, and so asks once more where they are false.
    follow_up: ClassVar[bool] = False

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
        inputs = self.read(None)
        self._schema = inputs.schema
        self._settings, self._identity = identify(
            self.options, self.free_options, inputs, self.agent
        )
        # What `work` adds to the record.
        self.facts = Record()
        self.path, notes = (
            (Path(self.out), []) if self.out is not None else self._default_path(inputs.name)
        )
        conflict, earlier = self._compare(self.path)
        self._record = None if conflict else folder.record_in(self.path)
        findings = self._carry_on_with(earlier) if earlier else [*inputs.findings, *notes]
        return [*(each for each in findings if each.kind != "sent"), *self._what_is_sent()]

    def shown_columns(self) -> Sequence[str]:
        """The columns that a language model may see."""
        return self._schema.names

    def plan(self) -> Plan | None:
        plans = [
            each.agent.plan(each.cases, self.transcript, repeat=each.repeat)
            for each in self.batches()
        ]
        return replace(reduce(add, plans), follow_up=self.follow_up) if plans else None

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
            asked: list[Diagnoses] = []
            for each in batches:
                has_worked = any(x.verdict is not None and x.votes for x in chain(*asked))
                diagnoses = each.agent.ask(
                    each.cases,
                    self.transcript,
                    repeat=each.repeat,
                    progress=advance,
                    must_answer=self.must_answer and not has_worked,
                    follow_up=self.follow_up,
                )
                asked.append(diagnoses)
        notes = usage_notes(sum((each.usage for each in asked), Usage()))
        self.caveats += [note for note in notes if note not in self.caveats]
        return asked

    def stored_rules(self, file: str = folder.RULES) -> RuleSet | None:
        """The list mined earlier. Mining again could change prompts that are already paid for."""
        path = self.path / file
        return RuleSet.load(path) if self._record and path.exists() else None

    def rules_for(
        self, train: Cohort, mining: MiningOptions, seed: int, file: str = folder.RULES
    ) -> RuleSet:
        """The stored list, or else a new one."""
        if (rules := self.stored_rules(file)) is None:
            with self.stage(mining.stage):
                return mine(train, mining, seed)
        # With other training rows, test patients could be among those that the rules learned from.
        if not were_mined_from(rules, train):
            raise RuledxError(
                f"The rules in {self.path / file} do not match the training rows: the file was "
                "replaced, or the table is now split differently. Choose another --out."
            )
        return rules

    def built_in(self, name: str) -> Template:
        """A folder named by --out keeps the built-in templates that it began with."""
        stored = upgrade.templates_of(self._record) if self._record and self.out is not None else {}
        return stored.get(name) or load_template(name)

    def _default_path(self, name: str) -> tuple[Path, list[Finding]]:
        """The folder under runs/ that holds this job with today's defaults, or else a new one."""
        paths, notes = folder.default_paths(name, self.command, digest(self._identity.values)), []
        for path in paths:
            with suppress(RuledxError):
                conflict, earlier = self._compare(path)
                if not conflict and not earlier:
                    return path, []
                if not conflict and holds_replies(path / folder.TRANSCRIPT):
                    note = (
                        f"{path} holds replies to this job, from a version with other defaults. "
                        f"This starts anew. To use those replies instead, add --out {path}."
                    )
                    notes.append(Finding("earlier_run", note))
        return paths[0], notes

    def _compare(self, path: Path) -> tuple[str, Values]:
        """Why the folder is not this job's; or else "", and the earlier defaults that it has."""
        record = folder.record_in(path)
        if record is None or record.command != self.command:
            return f"it was written by `ruledx {record and record.command}`", {}
        stored = upgrade.identity_of(record, path, self._identity, self._schema)
        conflicts, earlier = self._identity.conflicts(stored), self._identity.earlier_values(stored)
        # An earlier reading or miner lives on only in the rules that it gave.
        if not conflicts and "patients" in earlier and not (path / folder.RULES).exists():
            conflicts = [_WORDING["patients"]]
        if not conflicts and "miner_version" in earlier and not any(path.rglob(f"*{folder.RULES}")):
            conflicts = [_WORDING["miner_version"]]
        return (f"it differs in: {', '.join(conflicts)}", {}) if conflicts else ("", earlier)

    def _carry_on_with(self, earlier: Values) -> list[Finding]:
        """Take the folder's values in place of defaults that have changed since."""
        own = {name: earlier[name] for name in type(self.options).model_fields if name in earlier}
        self.options = self.options.model_copy(update=own)
        if self.agent is not None and self._record is not None:
            by_digest = {each.sha256: each for each in upgrade.templates_of(self._record).values()}
            kept = {name: earlier[name] for name in ("votes", "json_schema") if name in earlier}
            template = by_digest.get(str(earlier.get("template")), self.agent.template)
            self.agent = self.agent.replace(template=template, **kept)
        inputs = self.read(self.stored_rules() if earlier.keys() & _WORDING.keys() else None)
        self._schema = inputs.schema
        names = [_WORDING.get(name, name) for name in earlier]
        note = f"{self.path} was begun with other defaults, and keeps them: {', '.join(names)}."
        return [*inputs.findings, Finding("earlier_defaults", note)]

    def _what_is_sent(self) -> Iterator[Finding]:
        if models := dict.fromkeys(each.model for each in self.agents):
            names = self.shown_columns()
            whose = "borderline " * all(each.identity().only_borderline for each in self.agents)
            message = (
                f"Each {whose}patient's values in {counted(len(names), 'column')} are sent to "
                f"{listing(models)}: {listing(names, len(names))}."
            )
            yield Finding("sent", message, tuple(names))
        for template in dict.fromkeys(each.template for each in self.agents):
            if template.examples:
                yield Finding("sent", what_examples_send(template.name, template.examples))
        cautions = (text for each in self.agents for text in each.identity().cautions)
        yield from (Finding("sent", text) for text in dict.fromkeys(cautions))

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
