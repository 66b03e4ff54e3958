"""The content of run.json, and of the results.json of a comparison, an audit or a study."""

from pydantic import ConfigDict, JsonValue

from ruledx.agent.diagnosis import Reasons, Usage
from ruledx.agent.identity import AgentIdentity
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding
from ruledx.evaluation.added_value import AddedValue
from ruledx.evaluation.curves import Curves
from ruledx.evaluation.flips import Flips
from ruledx.evaluation.metrics import Differences, Score
from ruledx.files import Record
from ruledx.prompts.template import Template


class JobSettings(Record):
    """What decides a job's results. Options are plain JSON, since versions differ in them."""

    model_config = ConfigDict(extra="allow")

    # The SHA-256 of the data file and of the test file, and a digest of what was read from them.
    data: str | None = None
    test: str | None = None
    patients: str | None = None
    table: dict[str, JsonValue] = {}
    mining: dict[str, JsonValue] = {}
    agent: AgentIdentity | None = None
    select: JsonValue = None
    seed: int | None = None


class JobRecord(Record):
    """The part of run.json that is written before the work begins."""

    command: str
    settings: JobSettings
    # What the user asked for, as in `Identity.asked`. If it is None, see `upgrade.identity`.
    asked: dict[str, JsonValue] | None = None
    # The source of each built-in template when the job began, if it has a language model.
    built_in_templates: dict[str, str] = {}
    started: str
    finished: str | None
    versions: dict[str, str] = {}
    findings: list[Finding] = []


class StoredTemplate(Record):
    name: str
    source: str

    @classmethod
    def of(cls, template: Template) -> StoredTemplate:
        return cls(name=template.name, source=template.source)


class DataRecord(Record):
    name: str = ""
    sha256: str = ""
    rows: int
    positives: int | None = None
    features: list[str] = []
    # The number of missing values in each feature.
    missing: dict[str, int] = {}
    # Why each other column is not a feature.
    left_out: dict[str, str] = {}
    unlabelled: int = 0

    @classmethod
    def of(cls, cohort: Cohort) -> DataRecord:
        """Describes a whole file."""
        return cls.counting(cohort).adding(
            name=cohort.name,
            sha256=cohort.sha256,
            features=cohort.schema.names,
            missing={name: int(count) for name, count in cohort.features.isna().sum().items()},
            left_out=cohort.left_out,
            unlabelled=cohort.unlabelled,
        )

    @classmethod
    def counting(cls, cohort: Cohort) -> DataRecord:
        """Describes one side of a split."""
        return cls(rows=len(cohort), positives=None if cohort.truth is None else cohort.truth.sum())


class SplitRecord(Record):
    method: str
    seed: int
    train: DataRecord
    test: DataRecord
    test_patients: list[str]


class Spending(Record):
    """What a language model cost, and the share of its citations in each grounding class."""

    usage: Usage = Usage()
    grounding: dict[str, float] = {}
    # None where the words were not checked.
    reasons: Reasons | None = None


class RunFacts(Spending):
    """What a finished `run` or `diagnose` adds to run.json."""

    data: DataRecord
    decided_by: str
    template: StoredTemplate | None = None
    # The time of each stage.
    seconds: dict[str, float]
    split: SplitRecord | None = None
    # The cautions that are shown beside the scores.
    doubts: list[str] = []
    # The RESULTS_VERSION of the code that gave the verdicts and review flags.
    results_version: int = 1


class RunRecord(RunFacts, JobRecord):
    pass


class BenchmarkFacts(Spending):
    notes: list[str]


class RulesRow(Record):
    """A rule list by itself, as a row of a comparison."""

    metrics: Score
    rule_count: int
    caveat: str = ""
    curves: Curves = Curves()


class AgentRow(Record):
    """One model with one template, as a row of a comparison."""

    metrics: Score
    agent: AgentIdentity
    template: StoredTemplate
    # Replies received; unlike `usage.requests`, it leaves out failures and probes.
    replies: int
    citations: dict[str, int]
    verified_rate: float | None
    reasons: Reasons = Reasons()
    vote_agreement: float | None
    usage: Usage
    # The name of the row with the rules that it was shown.
    rules: str
    agrees_with_rules: float
    curves: Curves = Curves()
    # What the model adds to the risk from those rules.
    added_value: AddedValue | None = None


class PairedRows(Record):
    first: str
    second: str
    changed: int
    metrics: Differences


class ComparisonRecord(Record):
    # A digest of the rows and patients. Results with another one are moved to earlier/.
    question: str
    data: str
    on: str
    mined_on: int
    patients: int
    positives: int
    findings: list[str]
    doubts: list[str] = []
    rows: dict[str, RulesRow | AgentRow]
    differences: list[PairedRows]
    # How many claims the intervals of `differences` allow for.
    comparisons: int = 0

    @property
    def agent_rows(self) -> dict[str, AgentRow]:
        return {name: row for name, row in self.rows.items() if isinstance(row, AgentRow)}


class AuditRecord(Flips):
    question: str
    run: str
    data: str
    caveat: str = ""
    agent: AgentIdentity
    template: StoredTemplate
    same_agent_as_run: bool
    patients: int
    undecided_at_first: int
    positive_at_first: int
    usage: Usage


class FigureRow(Record):
    name: str
    published: int | float | None
    reproduced: int | float | None
    held_out: int | float | None


class StudyRecord(Record):
    study: str
    paper: str
    data: DataRecord
    model: str | None
    # Whether the published figures are about the patients in this file; the first note says why.
    comparable: bool
    conclusion: str = ""
    notes: list[str]
    # How the "reproduced" and "held_out" figures were made.
    protocols: dict[str, str]
    findings: list[Finding]
    figures: list[FigureRow]
