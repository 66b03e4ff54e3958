"""A job that writes a folder and may ask a language model. It can be stopped and carried on."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add
from pathlib import Path
from typing import Any, ClassVar

from ruledx.agent.agent import Agent, Plan
from ruledx.agent.diagnosis import Diagnoses, Usage
from ruledx.agent.queries.notes import usage_notes
from ruledx.agent.queries.query import Query
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding
from ruledx.errors import RuledxError
from ruledx.files import Record, write_json
from ruledx.jobs.batch import Batch
from ruledx.jobs.disclosure import SENT, what_is_sent
from ruledx.jobs.identify import Inputs, command_digest, identify
from ruledx.jobs.job import Job
from ruledx.jobs.resume import JobFolder, reading_in
from ruledx.jobs.split import were_mined_from
from ruledx.options import Options
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet
from ruledx.store import folder, reading, upgrade
from ruledx.store.records import JobRecord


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
        """Read and check the data. With `stored` rules, read it by their columns."""

    @abstractmethod
    def batches(self) -> Iterable[Batch]:
        """The patients that the job asks a language model about."""

    def queries(self) -> Iterable[Query[Any]]:
        """Every question that the job asks."""
        return chain.from_iterable(each.queries() for each in self.batches())

    @property
    def agents(self) -> Sequence[Agent]:
        return [self.agent] if self.agent else []

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def transcript(self) -> Path:
        return self.path / folder.TRANSCRIPT

    def check(self) -> Iterable[Finding]:
        # What `work` adds to the record.
        self.facts = Record()
        # The cohorts for `claim` to keep, with their file's name; or the file that they came from.
        self._to_keep: tuple[str, Sequence[Cohort]] | None = None
        self._kept: Path | None = None
        self._inputs = inputs = self.read(None)
        self._settings, self._identity = identify(
            self.options, self.free_options, inputs, self.agent
        )
        job = self.command, self._identity, inputs.schema
        if self.out is None:
            stopped = self._kept.parent if self._kept else None
            self._folder, notes = JobFolder.default(inputs.name, *job, stopped)
        else:
            self._folder, notes = JobFolder.at(Path(self.out), *job), []
        if record := self._folder.record:
            self._resume(record)
        findings = [each for each in self._inputs.findings if each.kind != SENT]
        sent = what_is_sent(self.agents, self.shown_columns()) if self.agents else ()
        return [*findings, *notes, *self._folder.notes, *sent]

    def keep(self, read: Callable[[], Sequence[Cohort]], *sources: object) -> Sequence[Cohort]:
        """The cohorts that `read` makes of `sources`, or those that this job kept when it stopped.

        Only a job with a language model keeps them, since no other has anything to lose.
        """
        if not self.agents:
            return read()
        name = self._to_keep[0] if self._to_keep else None
        if name is None:
            typed = command_digest(self.command, self.options, self.agent, sources)
            name = reading.file_name(typed)
            place = (folder.RUNS, f"*/{name}") if self.out is None else (Path(self.out), name)
            self._kept = reading_in(*place)
        self._to_keep = name, reading.load(self._kept) if self._kept else read()
        return self._to_keep[1]

    def shown_columns(self) -> Sequence[str]:
        """The columns that a language model may see."""
        return self._inputs.schema.names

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
            self._folder = JobFolder.at(
                self.path, self.command, self._identity, self._inputs.schema
            )
            self._record = self._folder.record or self._new_record()
            if self._folder.record is None:
                folder.begin(self.path, self._record, self.outputs, self._folder.conflict)
            if self._to_keep and not reading_in(self.path):
                name, cohorts = self._to_keep
                # Rare labels could be names. They are needed only to read the user's own rules.
                if "rules" not in self.options.given:
                    cohorts = [replace(each, rare={}) for each in cohorts]
                reading.remove(self.path)
                reading.save(self.path / name, cohorts)
            yield

    def finish(self, result: Result) -> None:
        finished = self._record.finished or folder.now()
        record = self._record.adding(
            finished=finished, versions=folder.versions(), findings=self.findings
        )
        write_json(self.path / folder.RECORD, record.as_json() | self.facts.as_json())
        reading.remove(self.path)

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
        """The list in this job's folder. Mining again could change prompts that are paid for."""
        path = self.path / file
        return RuleSet.load(path) if self._folder.record and path.exists() else None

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
                "replaced, or the table is now split differently. "
                f"{folder.replies_lost(self.path)}Choose another --out."
            )
        return rules

    def built_in(self, name: str) -> Template:
        """A folder keeps the built-in templates that it began with, if it is named or stopped."""
        record = self._folder.record if self.out is not None or self._kept else None
        stored = upgrade.templates(record).get(name) if record else None
        return stored or load_template(name)

    def _resume(self, record: JobRecord) -> None:
        """Take the folder's defaults and its reading of the table, in place of today's."""
        defaults, was_kept = self._folder.defaults, self._kept
        own = {name: defaults[name] for name in type(self.options).model_fields if name in defaults}
        self.options = self.options.model_copy(update=own)
        if self.agent is not None and defaults:
            by_digest = {each.sha256: each for each in upgrade.templates(record).values()}
            same = {name: defaults[name] for name in ("votes", "json_schema") if name in defaults}
            template = by_digest.get(str(defaults.get("template")), self.agent.template)
            self.agent = self.agent.replace(template=template, **same)
        self._kept = reading_in(self.path)
        if defaults or self._kept != was_kept:
            by_rules = defaults.keys() & {"patients", "miner_version"}
            self._inputs = self.read(self.stored_rules() if by_rules else None)
        # A finished comparison or audit may be run again with other models or fewer patients.
        is_open = record.finished and "limit" in self.free_options
        if self._folder.is_from_another_version and not is_open:
            plan = self.plan()
            if plan and plan.requests:
                self._folder.require_usable(self.queries())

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
            versions=folder.versions(),
        )
