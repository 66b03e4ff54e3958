"""The shape of an explanation, which is declared only here. docs/explain.md describes the fields.

The same classes hold one patient's explanation and a batch of many; see `batch.py`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NotRequired, TypedDict

from pydantic import TypeAdapter

from ruledx.data.schema import show_value


@dataclass(frozen=True)
class PatientValue:
    column: str
    # A censored reading is text here, such as ">60".
    value: float | str | None
    unit: str
    measured: bool
    note: str

    @property
    def shown(self) -> str:
        """`31.2 kg/m2`, `missing`, or `0 (may mean not measured)`."""
        unit, note = self.unit * self.measured, self.note and f"({self.note})"
        return " ".join(filter(None, [show_value(self.value), unit, note]))


@dataclass(frozen=True)
class DescribedValue(PatientValue):
    meaning: str


@dataclass(frozen=True)
class ConditionBounds:
    text: str
    low: float | None
    high: float | None
    excludes_high: bool
    range: tuple[float, float] | None


@dataclass(frozen=True)
class ConditionValue(PatientValue, ConditionBounds):
    """A rule's condition, followed by the patient's value in its column."""


@dataclass(frozen=True)
class RuleEvidence:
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


@dataclass(frozen=True)
class LogOdds:
    base: float
    base_name: str
    for_positive: float
    for_negative: float
    for_limits: float
    total: float
    threshold: float


@dataclass(frozen=True)
class Points:
    total: int
    positive_from: int | None


@dataclass(frozen=True)
class OutcomeNames:
    name: str
    positive: str
    negative: str


@dataclass(frozen=True)
class SmallestChange:
    column: str
    value: float | str
    verdict: str


@dataclass(frozen=True)
class ShapValue:
    column: str
    log_odds: float


@dataclass(frozen=True)
class LightgbmPart:
    verdict: str
    risk: float
    threshold: float
    base: float
    shap: list[ShapValue]


# The language model's part is made of plain dicts, because a report can need hundreds of thousands.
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


@dataclass(frozen=True)
class Explanation:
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
    values: list[DescribedValue]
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

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Explanation:
        return _json_format().validate_python(content)

    def as_json(self) -> dict[str, Any]:
        return _json_format().dump_python(self, mode="json")


@cache
def _json_format() -> TypeAdapter[Explanation]:
    return TypeAdapter(Explanation)
