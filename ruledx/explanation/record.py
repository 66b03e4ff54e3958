"""One patient's explanation. docs/report.md describes the fields."""

from typing import NotRequired, TypedDict

from ruledx.data.schema import Value, show_value
from ruledx.files import Record


class PatientValue(Record):
    column: str
    value: Value
    unit: str
    measured: bool
    note: str
    meaning: str = ""

    @property
    def shown(self) -> str:
        """`31.2 kg/m2`, `missing`, or `0 (may mean not measured)`."""
        unit, note = self.unit * self.measured, self.note and f"({self.note})"
        return " ".join(filter(None, [show_value(self.value), unit, note]))


class ConditionBounds(Record):
    text: str
    low: float | None
    high: float | None
    excludes_high: bool
    range: tuple[float, float] | None


class ConditionValue(PatientValue, ConditionBounds):
    """A rule's condition, followed by the patient's value in its column."""


class RuleEvidence(Record):
    id: str
    when: str
    then: str
    outcome: str
    weight: float
    points: int | None
    held: int
    correct: int
    training: str
    votes: int | None
    conditions: list[ConditionValue]


class LogOdds(Record):
    base: float
    base_name: str
    for_positive: float
    for_negative: float
    for_limits: float
    total: float
    threshold: float


class Points(Record):
    total: int
    positive_from: int | None


class OutcomeNames(Record):
    name: str
    positive: str
    negative: str


class SmallestChange(Record):
    column: str
    value: Value
    verdict: str


class ShapValue(Record):
    column: str
    log_odds: float


class LightgbmPart(Record):
    verdict: str
    risk: float
    threshold: float
    base: float
    shap: list[ShapValue]


# The language model's part is plain dicts, because a report makes hundreds of thousands of them.
class CitedRule(TypedDict):
    text: str
    rule: str | None
    nearest: str | None
    verified: bool
    status: str
    similarity: float | None
    votes: int
    note: str
    # Only in `ModelPart["rejected"]`.
    rule_text: NotRequired[str | None]


class CheckedStatement(TypedDict):
    text: str
    start: int
    check: str
    note: str


class Words(TypedDict):
    # The vote's number, or None for the follow-up.
    vote: int | None
    text: str
    check: str
    summary: str
    statements: list[CheckedStatement]


class CastVote(TypedDict):
    outcome: str | None
    reason: str
    check: str
    statements: list[CheckedStatement]
    citations: list[CitedRule]
    replies: list[dict[str, str]]


class ModelPart(TypedDict):
    tally: str
    verified: list[CitedRule]
    rejected: list[CitedRule]
    words: Words | None
    votes: list[CastVote]
    follow_up: CastVote | None
    prompt: list[dict[str, str]]


class Explanation(Record):
    format: int
    patient: str
    outcome: OutcomeNames
    decided_by: str
    caveat: str
    verdict: str | None
    verdict_text: str
    truth: str | None
    review: list[str]
    vote_share: float | None
    rules_verdict: str | None
    risk: float
    base_rate: float
    threshold: float
    risk_note: str
    sum: LogOdds
    points: Points | None
    values: list[PatientValue]
    titles: dict[str, str]
    reasons: list[RuleEvidence]
    uncited: list[RuleEvidence]
    against: list[RuleEvidence]
    unjudged: list[RuleEvidence]
    silent: list[str]
    change: SmallestChange | None
    change_text: str
    lightgbm: LightgbmPart | None
    model: ModelPart | None
