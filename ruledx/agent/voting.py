"""One patient's votes: the requests they need, and the diagnosis that their replies add up to."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from ruledx.agent.client.model import Reply, Request
from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, RawReply, Usage, Vote
from ruledx.agent.grounding.checker import CitationChecker
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.parsing.reply import ParsedReply, parse_reply
from ruledx.agent.parsing.vocabulary import RULE_ID
from ruledx.agent.transcript import Transcript, TranscriptLine
from ruledx.data.schema import Value
from ruledx.prompts.template import Template
from ruledx.rules.rule_set import RuleSet

# After this many unusable replies, a vote counts as no vote.
MAX_REPLIES = 3


@dataclass(frozen=True)
class Case:
    """A patient to diagnose. `patient` names them in the results, and never reaches the model."""

    patient: str
    values: Mapping[str, Value]
    rules: RuleSet


class PatientVotes:
    """The replies so far for one case. `key` finds them in the transcript."""

    def __init__(
        self, case: Case, identity: AgentIdentity, template: Template, repeat: int
    ) -> None:
        self.case, self._seed, self._repeat = case, identity.seed, repeat
        self._messages = template.render(case.rules, case.values)
        # Small local models can repeat ids without end; some hosted servers refuse a bound.
        schema = template.reply_schema(case.rules, bounded=identity.is_local)
        self._body = identity.body(self._messages, schema)
        prompt = _digest(identity.server, self._body, identity.seed, repeat)
        self.key = _digest(prompt, str(case.patient))
        self.lines: list[TranscriptLine] = []
        # For each vote, the text of each reply and what it was read as.
        self._replies: list[list[tuple[str, ParsedReply]]] = [[] for _ in range(identity.votes)]

    def add(self, line: TranscriptLine) -> None:
        if not 0 <= line.vote < len(self._replies):
            return
        self.lines.append(line)
        if line.kind == "reply" and not self.is_settled(line.vote):
            parsed = ParsedReply(None, problem=line.problem)
            if not line.problem:
                parsed = parse_reply(line.text, self.case.rules.schema)
            self._replies[line.vote].append((line.text, parsed))

    def record(
        self, transcript: Transcript, request: Request, kind: str, reply: Reply, seconds: float
    ) -> None:
        """Save what came of a new request, and count it."""
        line = TranscriptLine.model_construct(
            key=self.key,
            kind=kind,
            patient=str(self.case.patient),
            vote=request.vote,
            attempt=request.attempt,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(seconds, 3),
            seed=request.body.get("seed"),
            **asdict(replace(reply, text=_encodable(reply.text))),
        )
        # A patient's requests differ only in their seed, so the body is written once.
        transcript.append(line, None if self.lines else self._body)
        self.add(line)

    def is_settled(self, vote: int) -> bool:
        outcomes = [parsed.outcome for _, parsed in self._replies[vote]]
        return len(outcomes) >= MAX_REPLIES or any(each is not None for each in outcomes)

    def lost(self, vote: int) -> TranscriptLine | None:
        """The failure at which an unsettled vote was given up, if it was."""
        given_up = (each for each in self.lines if (each.kind, each.vote) == ("lost", vote))
        return None if self.is_settled(vote) else next(given_up, None)

    @property
    def unsettled(self) -> list[int]:
        return [vote for vote in range(len(self._replies)) if not self.is_settled(vote)]

    def request(self, vote: int) -> Request:
        attempt, body = len(self._replies[vote]), self._body
        if self._seed is not None:
            # Local servers repeat a reply for a seed, so each vote and each try has its own.
            first = _digest(body["messages"], self._seed, self._repeat)
            body = {**body, "seed": (int(first, 16) + vote * MAX_REPLIES + attempt) % 2**31}
        return Request(self._messages, body, vote, attempt, self._repeat)

    @property
    def usage(self) -> Usage:
        parsed = (each for replies in self._replies for _, each in replies)
        problems = Counter(each.problem for each in parsed if each.outcome is None)
        unusable = Usage(unusable=problems.total(), problems=problems)
        return sum((line.usage for line in self.lines), unusable)

    def diagnosis(self, checker: CitationChecker) -> Diagnosis:
        """A verdict needs more than half of the votes asked for, not just of the usable ones."""
        ids_shown = any(re.search(RULE_ID, message.content) for message in self._messages)
        votes = tuple(self._vote(vote, checker, ids_shown) for vote in range(len(self._replies)))
        counts = Counter(vote.outcome for vote in votes)
        verdict = next((side for side in (True, False) if counts[side] * 2 > len(votes)), None)
        usable = counts[True] + counts[False]
        share = counts[True] / usable if usable else None
        winners = [vote for vote in votes if verdict is not None and vote.outcome == verdict]
        return Diagnosis(str(self.case.patient), verdict, share, votes, _merge_citations(winners))

    def _vote(self, vote: int, checker: CitationChecker, ids_shown: bool) -> Vote:
        replies = tuple(RawReply(text, parsed.problem) for text, parsed in self._replies[vote])
        if lost := self.lost(vote):
            return Vote(None, replies=(*replies, RawReply("", f"no reply: {lost.problem}")))
        _, last = self._replies[vote][-1]
        if last.outcome is None:
            return Vote(None, replies=replies)
        citations = tuple(
            checker.check(_encodable(text), self.case.values, last.outcome, ids_shown=ids_shown)
            for text in last.citations
        )
        return Vote(last.outcome, _encodable(last.reason), citations, replies)


def load_votes(
    cases: Iterable[Case],
    identity: AgentIdentity,
    template: Template,
    repeat: int,
    transcript: Transcript,
) -> Iterator[PatientVotes]:
    """The votes of each case, with the replies that the transcript already has."""
    seen: set[int] = set()
    for position, case in enumerate(cases):
        if not position:
            template.check(case.rules)
        votes = PatientVotes(case, identity, template, repeat)
        # A case that comes again gets another key, and so votes of its own.
        while hash(votes.key) in seen:
            votes.key = _digest(votes.key)
        seen.add(hash(votes.key))
        for line in transcript.take(votes.key):
            votes.add(line)
        yield votes


def _merge_citations(votes: Sequence[Vote]) -> tuple[Citation, ...]:
    shown: dict[tuple[str, Grounding], Citation] = {}
    voters: dict[tuple[str, Grounding], set[int]] = {}
    for voter, vote in enumerate(votes):
        for citation in vote.citations:
            same = citation.rule_id or "".join(citation.text.split()), citation.status
            voters.setdefault(same, set()).add(voter)
            # Of several wordings, keep one with a note, so that readers see any altered bounds.
            if same not in shown or (citation.note and not shown[same].note):
                shown[same] = citation
    merged = (replace(citation, votes=len(voters[same])) for same, citation in shown.items())
    return tuple(sorted(merged, key=lambda c: (c.status is not Grounding.VERIFIED, -c.votes)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _encodable(text: str) -> str:
    """JSON escapes can spell half a surrogate pair, which cannot be written as UTF-8."""
    return text.encode(errors="replace").decode()
