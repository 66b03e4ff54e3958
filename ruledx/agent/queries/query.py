"""One question that is put to a model several times: its requests, and the replies so far."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from ruledx.agent.client.model import Reply, Request
from ruledx.agent.diagnosis import RawReply, Usage
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.queries.transcript import Transcript, TranscriptLine
from ruledx.prompts.template import Message

# After this many unusable replies, a vote is not asked for again.
MAX_REPLIES = 3


class Query[Answer](ABC):
    """`subject` names what is asked about, and is not sent. `key` finds the saved replies."""

    max_replies = MAX_REPLIES

    def __init__(
        self,
        subject: str,
        messages: tuple[Message, ...],
        schema: object,
        identity: AgentIdentity,
        repeat: int = 0,
    ) -> None:
        self._subject, self.messages = subject, messages
        self._seed, self.repeat = identity.seed, repeat
        self._body = identity.body(messages, schema)
        self.key = _digest(_digest(identity.server, self._body, identity.seed, repeat), subject)
        # Routing chooses which provider answers, and not what is asked, so the key leaves it out.
        self._body |= identity.routing
        self.lines: list[TranscriptLine] = []
        # The next three attributes are indexed by the vote's number.
        self._lost: dict[int, TranscriptLine] = {}
        self.answers: list[Answer | None] = [None] * identity.votes
        self._replies: list[list[RawReply]] = [[] for _ in range(identity.votes)]

    @abstractmethod
    def read(self, text: str) -> Answer | str:
        """Return the answer in a reply, or a text that says why the reply is unusable."""

    def load(self, transcript: Transcript) -> None:
        for line in transcript.take(self.key):
            self.add(line)

    def add(self, line: TranscriptLine) -> None:
        if not 0 <= line.vote < len(self._replies):
            return
        self.lines.append(line)
        if line.kind == "void" and not self.is_answered:
            self._replies, self._lost = [[] for _ in self._replies], {}
        if line.kind == "lost":
            self._lost.setdefault(line.vote, line)
        if line.kind == "reply" and not self.is_settled(line.vote):
            read = line.problem or self.read(line.text)
            self.answers[line.vote], problem = (None, read) if isinstance(read, str) else (read, "")
            self._replies[line.vote].append(RawReply(line.text, problem))

    def record(
        self, transcript: Transcript, request: Request, kind: str, reply: Reply, seconds: float
    ) -> None:
        """Save a new request's reply or failure in the transcript, and add it to this query."""
        line = TranscriptLine.model_construct(
            key=self.key,
            kind=kind,
            patient=self._subject,
            vote=request.vote,
            attempt=request.attempt,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(seconds, 3),
            seed=None if "seed" in reply.refused else request.body.get("seed"),
            # The requests of one key differ only in their seed, so the body is written once.
            request=None if self.lines else self._body,
            **asdict(replace(reply, text=encodable(reply.text))),
        )
        transcript.append(line)
        self.add(line)

    @property
    def is_answered(self) -> bool:
        return any(answer is not None for answer in self.answers)

    @property
    def unusable(self) -> list[RawReply]:
        return [each for replies in self._replies for each in replies if each.problem]

    @property
    def failures(self) -> list[str]:
        """Why each lost vote was given up."""
        return [line.problem for vote in self.unsettled if (line := self.lost(vote))]

    def is_settled(self, vote: int) -> bool:
        return self.answers[vote] is not None or len(self._replies[vote]) >= self.max_replies

    def lost(self, vote: int) -> TranscriptLine | None:
        """The transcript line that records giving up this vote, if it still has no answer."""
        return None if self.is_settled(vote) else self._lost.get(vote)

    @property
    def unsettled(self) -> list[int]:
        return [vote for vote in range(len(self._replies)) if not self.is_settled(vote)]

    @property
    def fewest_needed(self) -> int:
        """The smallest number of further votes that could finish the query."""
        return len(self.unsettled)

    def request(self, vote: int) -> Request:
        attempt, body = len(self._replies[vote]), self._body
        if self._seed is not None:
            # Local servers repeat a reply for a seed, so each vote and each try has its own.
            first = _digest(body["messages"], self._seed, self.repeat)
            body = {**body, "seed": (int(first, 16) + vote * MAX_REPLIES + attempt) % 2**31}
        return Request(self.messages, body, vote, attempt, self.repeat)

    @property
    def usage(self) -> Usage:
        problems, failures = Counter(each.problem for each in self.unusable), self.failures
        wasted = Usage(
            unusable=problems.total(),
            problems=problems,
            lost=len(failures),
            failure=max(failures, default=""),
        )
        return sum((line.usage for line in self.lines), wasted)


def with_saved_replies[AnyQuery: Query[Any]](
    queries: Iterable[AnyQuery], transcript: Transcript
) -> Iterator[AnyQuery]:
    seen: set[int] = set()
    for query in queries:
        # A repeated question gets a new key, so that it does not share the first one's votes.
        while hash(query.key) in seen:
            query.key = _digest(query.key)
        seen.add(hash(query.key))
        query.load(transcript)
        yield query


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def encodable(text: str) -> str:
    """JSON escapes can spell half a surrogate pair, which cannot be written as UTF-8."""
    return text.encode(errors="replace").decode()
