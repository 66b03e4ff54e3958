"""One patient's votes: the requests they need, and the diagnosis that their replies add up to."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, RawReply, Usage, Vote
from ruledx.agent.grounding.grounder import Grounder
from ruledx.agent.model import Request
from ruledx.agent.parsing.reply import Reading, read_reply
from ruledx.agent.parsing.words import RULE_ID
from ruledx.agent.transcript import Entry, Transcript

if TYPE_CHECKING:
    from ruledx.agent.identity import AgentIdentity
    from ruledx.data.schema import Value
    from ruledx.prompts.template import Template
    from ruledx.rules.rule_set import RuleSet

# Replies that one vote may use up before it counts as no vote.
TRIES = 3


@dataclass(frozen=True)
class Case:
    """A patient to diagnose. `patient` names them in the results, and never reaches the model."""

    patient: str
    values: Mapping[str, Value]
    rules: RuleSet


class Poll:
    def __init__(
        self, case: Case, settings: AgentIdentity, template: Template, repeat: int
    ) -> None:
        self.case, self._settings, self._repeat = case, settings, repeat
        self._messages = tuple(template.render(case.rules, case.values))
        # Small local models can repeat ids without end; some hosted servers refuse a bound.
        schema = template.reply_schema(case.rules, bounded=settings.is_local)
        self.body = settings.body(self._messages, schema)
        self._prompt = _digest(settings.server, self.body, settings.seed, repeat)
        self.key = _digest(self._prompt, str(case.patient))
        self.entries: list[Entry] = []
        self._read: list[list[tuple[Entry, Reading]]] = [[] for _ in range(settings.votes)]

    def add(self, entry: Entry) -> None:
        if not 0 <= entry.vote < len(self._read):
            return
        self.entries.append(entry)
        if entry.kind == "reply" and not self.is_settled(entry.vote):
            reading = Reading(None, problem=entry.problem)
            if not entry.problem:
                reading = read_reply(entry.text, self.case.rules.schema)
            self._read[entry.vote].append((entry, reading))

    def is_settled(self, vote: int) -> bool:
        read = self._read[vote]
        return len(read) >= TRIES or any(reading.outcome is not None for _, reading in read)

    def lost(self, vote: int) -> Entry | None:
        """The failure at which an unsettled vote was given up, if it was."""
        given_up = (each for each in self.entries if (each.kind, each.vote) == ("lost", vote))
        return None if self.is_settled(vote) else next(given_up, None)

    @property
    def open_votes(self) -> list[int]:
        return [vote for vote in range(len(self._read)) if not self.is_settled(vote)]

    def request(self, vote: int) -> Request:
        attempt, body = len(self._read[vote]), self.body
        if self._settings.seed is not None:
            # Local servers repeat a reply for a seed, so each vote and each try has its own.
            first = _digest(body["messages"], self._settings.seed, self._repeat)
            body = {**body, "seed": (int(first, 16) + vote * TRIES + attempt) % 2**31}
        return Request(self._messages, body, vote, attempt, self._repeat)

    @property
    def usage(self) -> Usage:
        problems = Counter(x.problem for read in self._read for _, x in read if x.outcome is None)
        unusable = Usage(unusable=problems.total(), problems=problems)
        return sum((entry.usage for entry in self.entries), unusable)

    def diagnosis(self, grounder: Grounder) -> Diagnosis:
        ids_shown = any(re.search(RULE_ID, message.content) for message in self._messages)
        votes = [self._vote(vote, grounder, ids_shown) for vote in range(len(self._read))]
        return tally(str(self.case.patient), votes)

    def _vote(self, vote: int, grounder: Grounder, ids_shown: bool) -> Vote:
        read = self._read[vote]
        replies = tuple(RawReply(entry.text, reading.problem) for entry, reading in read)
        if lost := self.lost(vote):
            return Vote(None, replies=(*replies, RawReply("", f"no reply: {lost.problem}")))
        last = read[-1][1]
        if last.outcome is None:
            return Vote(None, replies=replies)
        citations = tuple(
            grounder.ground(_clean(text), self.case.values, last.outcome, ids_shown=ids_shown)
            for text in last.citations
        )
        return Vote(last.outcome, _clean(last.reason), citations, replies)


def polls(
    cases: Iterable[Case],
    settings: AgentIdentity,
    template: Template,
    repeat: int,
    stored: Transcript,
) -> Iterator[Poll]:
    """A poll for each case, holding the replies that the transcript already has."""
    seen: set[int] = set()
    for position, case in enumerate(cases):
        if not position:
            template.check(case.rules)
        poll = Poll(case, settings, template, repeat)
        # The same case twice is two sets of votes.
        while hash(poll.key) in seen:
            poll.key = _digest(poll.key)
        seen.add(hash(poll.key))
        for entry in stored.take(poll.key):
            poll.add(entry)
        yield poll


def tally(patient: str, votes: Sequence[Vote]) -> Diagnosis:
    """A verdict needs more than half of the votes asked for, not just of the usable ones."""
    counts = Counter(vote.outcome for vote in votes)
    verdict = next((side for side in (True, False) if counts[side] * 2 > len(votes)), None)
    usable = counts[True] + counts[False]
    winners = [vote for vote in votes if verdict is not None and vote.outcome == verdict]
    share = counts[True] / usable if usable else None
    return Diagnosis(patient, verdict, share, tuple(votes), _merged(winners))


def _merged(votes: Sequence[Vote]) -> tuple[Citation, ...]:
    shown: dict[tuple[str, Grounding], Citation] = {}
    voters: dict[tuple[str, Grounding], set[int]] = {}
    for voter, vote in enumerate(votes):
        for citation in vote.citations:
            same = citation.rule_id or "".join(citation.text.split()), citation.status
            voters.setdefault(same, set()).add(voter)
            # Of several wordings, one that alters the bounds is the one that a reader must see.
            if same not in shown or (citation.note and not shown[same].note):
                shown[same] = citation
    merged = (replace(citation, votes=len(voters[same])) for same, citation in shown.items())
    return tuple(sorted(merged, key=lambda c: (c.status is not Grounding.VERIFIED, -c.votes)))


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _clean(text: str) -> str:
    """JSON escapes can spell half a surrogate pair, which no file or terminal can take."""
    return text.encode(errors="replace").decode()
