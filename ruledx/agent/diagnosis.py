"""An agent's results: diagnoses, with their votes and citations, and what they cost."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from ruledx.agent.parsing.reply import without_thinking

BY_MODEL, BY_RULES = "language model", "rules"


class Grounding(StrEnum):
    """What checking a citation found. Only a verified one is a reason."""

    VERIFIED = "verified"
    DOES_NOT_HOLD = "does not hold"
    OPPOSES = "opposes the verdict"
    NO_OUTCOME = "says nothing about the outcome"
    NOT_IN_LIST = "not in the list"


@dataclass(frozen=True, slots=True)
class Citation:
    text: str
    rule_id: str | None
    status: Grounding
    # From 0 to 1, against `rule_id` or else `nearest_id`. None when there is no text to compare.
    similarity: float | None = None
    votes: int = 1
    # Why it was rejected, and any altered bounds beside the real ones.
    note: str = ""
    # For a citation that is not in the list: the rule that reads most like it.
    nearest_id: str | None = None

    @property
    def key(self) -> tuple[str, Grounding]:
        """A vote's citations with the same key, such as R2, r2 and Rule 2, count as one."""
        return self.rule_id or "".join(self.text.split()), self.status


class Check(StrEnum):
    """The result of checking a reason. It is true if it has statements and none is false."""

    TRUE = "true"
    NOT_CHECKED = "not checked"
    FALSE = "false"


@dataclass(frozen=True, slots=True)
class Statement:
    """A part of a vote's `words` that could be checked. Statements do not overlap."""

    text: str
    start: int
    true: bool
    # The facts that the statement was tested against, and the columns and rules they come from.
    note: str
    columns: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RawReply:
    """One reply as the model wrote it. If it is not a usable vote, `problem` says why."""

    text: str
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Vote:
    """One of the votes asked for. Its citations are checked against its own outcome."""

    # The label of an outcome, or None if no reply was usable.
    outcome: str | None
    reason: str = ""
    citations: tuple[Citation, ...] = ()
    replies: tuple[RawReply, ...] = ()
    # Its probability of the positive outcome, if the template asks for one.
    risk: float | None = None
    statements: tuple[Statement, ...] = ()

    @property
    def words(self) -> str:
        """Its reason, or else the whole of a reply in prose."""
        if self.reason or self.outcome is None or not self.replies:
            return self.reason
        prose = without_thinking(self.replies[-1].text).strip()
        return "" if prose.startswith(("{", "```")) else prose

    @property
    def false(self) -> list[Statement]:
        return [each for each in self.statements if not each.true]

    @property
    def check(self) -> Check:
        return Check.FALSE if self.false else Check.TRUE if self.statements else Check.NOT_CHECKED


@dataclass(frozen=True, slots=True)
class Diagnosis:
    patient: str
    # The label that more than half of the votes asked for agree on, or else None: undecided.
    verdict: str | None
    # The positive share of the usable votes; None when there is none.
    vote_share: float | None
    votes: tuple[Vote, ...] = ()
    # What the winning votes cited: verified ones first, then by how many votes cited each.
    citations: tuple[Citation, ...] = ()
    # The model's reply after it was told which statements were false. It is not counted as a vote.
    follow_up: Vote | None = None

    @property
    def shown(self) -> Vote | None:
        """The winning vote or follow-up whose reason has the fewest false statements."""
        said = [x for x in (*self.votes, self.follow_up) if x and x.outcome == self.verdict]
        said = [each for each in said if each.outcome is not None and each.words]
        return min(said, key=lambda each: (len(each.false), not each.statements), default=None)

    @property
    def checks(self) -> list[Check]:
        """The result of checking the reason of each winning vote that gave one."""
        return [vote.check for vote in self.votes if vote.outcome == self.verdict and vote.words]

    @property
    def has_false_statement(self) -> bool:
        return bool((shown := self.shown) and shown.false)

    @property
    def risk(self) -> float | None:
        """The mean of the votes' risks, winning or not."""
        risks = [vote.risk for vote in self.votes if vote.risk is not None]
        return round(sum(risks) / len(risks), 10) if risks else None

    @property
    def decided_by(self) -> str:
        """With `only_borderline`, a patient whom the rules decide has no votes."""
        return BY_MODEL if self.votes else BY_RULES

    @property
    def verified(self) -> tuple[Citation, ...]:
        return tuple(each for each in self.citations if each.status is Grounding.VERIFIED)

    @property
    def verified_ids(self) -> list[str]:
        return [each.rule_id for each in self.verified if each.rule_id]

    @property
    def has_rejected_citation(self) -> bool:
        """Whether a winning vote cited a rule that is invented, or that the patient fails."""
        rejected = Grounding.NOT_IN_LIST, Grounding.DOES_NOT_HOLD
        return any(each.status in rejected for each in self.citations)

    @property
    def split(self) -> bool:
        """Whether votes went to more than one outcome."""
        return len({vote.outcome for vote in self.votes} - {None}) > 1


@dataclass(frozen=True)
class Usage:
    """What some diagnoses cost, interrupted and resumed runs included. Usages can be added."""

    requests: int = 0
    # Requests that failed, and replies that gave no usable vote. Both are among `requests`.
    retries: int = 0
    unusable: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # The part of `prompt_tokens` that the server had in its cache.
    cached_tokens: int = 0
    # This is the sum of the requests' durations, so it does not depend on the concurrency.
    seconds: float = 0.0
    # The model's names as the server gave them.
    models: tuple[str, ...] = ()
    # When the first and last request were made, in UTC.
    first: str | None = None
    last: str | None = None
    # The number of unusable replies for each cause.
    problems: Mapping[str, int] = field(default_factory=dict)
    # The servers' software fingerprints, and the parameters that a server refused.
    fingerprints: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    # The number of votes that got no reply, and the message of one such failure.
    lost: int = 0
    failure: str = ""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.requests + other.requests,
            self.retries + other.retries,
            self.unusable + other.unusable,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cached_tokens + other.cached_tokens,
            # Rounded, so that the total does not depend on the order of the replies.
            round(self.seconds + other.seconds, 3),
            tuple(sorted({*self.models, *other.models})),
            min(filter(None, (self.first, other.first)), default=None),
            max(filter(None, (self.last, other.last)), default=None),
            dict(sorted((Counter(self.problems) + Counter(other.problems)).items())),
            tuple(sorted({*self.fingerprints, *other.fingerprints})),
            tuple(sorted({*self.refused, *other.refused})),
            self.lost + other.lost,
            max(self.failure, other.failure),
        )


class Diagnoses(list[Diagnosis]):
    """Diagnoses in the order asked. `sent` counts the requests that were not already on disk."""

    def __init__(
        self, diagnoses: Iterable[Diagnosis] = (), usage: Usage | None = None, sent: int = 0
    ) -> None:
        super().__init__(diagnoses)
        self.usage, self.sent = usage or Usage(), sent


@dataclass(frozen=True)
class Reasons:
    """The winning reasons by result; and the patients asked again, or shown a false reason."""

    true: int = 0
    not_checked: int = 0
    false: int = 0
    asked_again: int = 0
    still_false: int = 0

    @classmethod
    def of(cls, diagnoses: Iterable[Diagnosis]) -> Reasons:
        checks: Counter[Check] = Counter()
        asked_again = still_false = 0
        for each in diagnoses:
            checks.update(each.checks)
            asked_again += each.follow_up is not None
            still_false += each.has_false_statement
        true, not_checked, false = (checks[check] for check in Check)
        return cls(true, not_checked, false, asked_again, still_false)

    @property
    def total(self) -> int:
        return self.true + self.not_checked + self.false

    @property
    def false_share(self) -> float | None:
        return self.false / self.total if self.total else None


def grounding_counts(diagnoses: Iterable[Diagnosis]) -> dict[str, int]:
    """The winning votes' citations in each class; a rule counts once for each vote citing it."""
    counts: Counter[Grounding] = Counter()
    for diagnosis in diagnoses:
        for citation in diagnosis.citations:
            counts[citation.status] += citation.votes
    return {status.value: counts[status] for status in Grounding}


def grounding_shares(diagnoses: Iterable[Diagnosis]) -> dict[str, float]:
    """`grounding_counts` as fractions; all 0 when nothing was cited."""
    counts = grounding_counts(diagnoses)
    total = sum(counts.values()) or 1
    return {status: count / total for status, count in counts.items()}
