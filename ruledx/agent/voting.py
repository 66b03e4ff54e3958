"""One patient's votes, and the diagnosis that they add up to."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, RawReply, Vote
from ruledx.agent.grounding.checker import CitationChecker
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.parsing.reply import ParsedReply, parse_reply
from ruledx.agent.parsing.vocabulary import RULE_ID
from ruledx.agent.poll import Poll, encodable
from ruledx.data.schema import Value
from ruledx.prompts.examples import Example
from ruledx.prompts.template import Template
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class Case:
    """A patient to diagnose. `patient` names them in the results, and never reaches the model."""

    patient: str
    values: Mapping[str, Value]
    rules: RuleSet
    # A patient with no value is not asked about.
    has_values: bool = True
    # Similar training patients, for a template that shows them.
    examples: tuple[Example, ...] | None = None


class PatientVotes(Poll[ParsedReply]):
    def __init__(
        self, case: Case, identity: AgentIdentity, template: Template, repeat: int
    ) -> None:
        self.case, self._keys = case, template.keys
        # Small local models can repeat ids without end; some hosted servers refuse a bound.
        schema = template.reply_schema(case.rules, bounded=identity.is_local)
        messages = template.render(case.rules, case.values, case.examples)
        super().__init__(str(case.patient), messages, schema, identity, repeat)

    @property
    def unsettled(self) -> list[int]:
        return super().unsettled if self.case.has_values else []

    def read(self, text: str) -> ParsedReply | str:
        parsed = parse_reply(text, self.case.rules.schema, self._keys)
        return parsed.problem if parsed.outcome is None else parsed

    def diagnosis(self, checker: CitationChecker) -> Diagnosis:
        ids_shown = any(re.search(RULE_ID, message.content) for message in self._messages)
        votes = tuple(self._vote(vote, checker, ids_shown) for vote in range(len(self._replies)))
        return tally(str(self.case.patient), votes)

    def _vote(self, vote: int, checker: CitationChecker, ids_shown: bool) -> Vote:
        replies, last = tuple(self._replies[vote]), self.answers[vote]
        if lost := self.lost(vote):
            return Vote(None, replies=(*replies, RawReply("", f"no reply: {lost.problem}")))
        if last is None or last.outcome is None:
            return Vote(None, replies=replies)
        citations = tuple(
            checker.check(encodable(text), self.case.values, last.outcome, ids_shown=ids_shown)
            for text in last.citations
        )
        return Vote(last.outcome, encodable(last.reason), citations, replies, risk=last.risk)


def tally(patient: str, votes: tuple[Vote, ...]) -> Diagnosis:
    """A verdict needs more than half of the votes asked for, not just of the usable ones."""
    counts = Counter(vote.outcome for vote in votes)
    verdict = next((side for side in (True, False) if counts[side] * 2 > len(votes)), None)
    usable = counts[True] + counts[False]
    share = counts[True] / usable if usable else None
    winners = [vote for vote in votes if verdict is not None and vote.outcome == verdict]
    return Diagnosis(patient, verdict, share, votes, _merge_citations(winners))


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
