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
from ruledx.agent.words.checker import WordChecker
from ruledx.data.schema import Value
from ruledx.prompts.examples import Example
from ruledx.prompts.template import Message, Template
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
    # The rules' own risk and verdict. With no risk, the patient counts as borderline.
    risk: float | None = None
    verdict: bool | None = None


class PatientVotes(Poll[ParsedReply]):
    def __init__(
        self,
        case: Case,
        identity: AgentIdentity,
        template: Template,
        repeat: int,
        by_rules: bool = False,
        turns: tuple[Message, ...] = (),
    ) -> None:
        """With `by_rules`, the verdict is the rules' own, and nothing is asked.

        `turns` carry on the conversation that the template begins.
        """
        self.case, self._keys = case, template.keys
        self._by_rules, self._stops_early = by_rules, identity.stop_early
        # Small local models can repeat ids without end; some hosted servers refuse a bound.
        schema = template.reply_schema(case.rules, bounded=identity.is_local)
        messages = () if by_rules else template.render(case.rules, case.values, case.examples)
        super().__init__(str(case.patient), messages + turns, schema, identity, repeat)

    @property
    def unsettled(self) -> list[int]:
        is_open = self.case.has_values and not (self._by_rules or self._has_stopped)
        return super().unsettled if is_open else []

    @property
    def fewest_needed(self) -> int:
        most = super().fewest_needed
        return min(most, max(0, self._short_of_majority)) if self._stops_early else most

    @property
    def _short_of_majority(self) -> int:
        counts = Counter(answer.outcome for answer in self.answers if answer)
        return len(self.answers) // 2 + 1 - max(counts.values(), default=0)

    @property
    def _has_stopped(self) -> bool:
        return self._stops_early and self._short_of_majority <= 0

    def read(self, text: str) -> ParsedReply | str:
        parsed = parse_reply(text, self.case.rules.schema, self._keys)
        return parsed.problem if parsed.outcome is None else parsed

    def diagnosis(self) -> Diagnosis:
        case = self.case
        if self._by_rules:
            return Diagnosis(str(case.patient), case.verdict, None)
        ids_shown = any(re.search(RULE_ID, message.content) for message in self.messages)
        votes = tuple(self._vote(vote, ids_shown) for vote in range(len(self._replies)))
        if self._has_stopped:
            votes = tuple(vote for vote in votes if vote.replies)
        return tally(str(case.patient), votes)

    def _vote(self, vote: int, ids_shown: bool) -> Vote:
        replies, last = tuple(self._replies[vote]), self.answers[vote]
        if lost := self.lost(vote):
            return Vote(None, replies=(*replies, RawReply("", f"no reply: {lost.problem}")))
        if last is None or last.outcome is None:
            return Vote(None, replies=replies)
        checker, words = _checkers(self.case.rules)
        citations = tuple(
            checker.check(encodable(text), self.case.values, last.outcome, ids_shown=ids_shown)
            for text in last.citations
        )
        cast = Vote(last.outcome, encodable(last.reason), citations, replies, last.risk)
        statements = words.check(cast.words, self.case.values, ids_shown=ids_shown)
        return replace(cast, statements=statements) if statements else cast


_latest: tuple[CitationChecker, WordChecker] | None = None


def _checkers(rules: RuleSet) -> tuple[CitationChecker, WordChecker]:
    """Kept while the rules stay the same, since each remembers what it has read."""
    global _latest
    if (found := _latest) is None or found[0].rules is not rules:
        found = _latest = CitationChecker(rules), WordChecker(rules)
    return found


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
            same = citation.key
            voters.setdefault(same, set()).add(voter)
            # Of several wordings, keep one with a note, so that readers see any altered bounds.
            if same not in shown or (citation.note and not shown[same].note):
                shown[same] = citation
    merged = (replace(citation, votes=len(voters[same])) for same, citation in shown.items())
    return tuple(sorted(merged, key=lambda c: (c.status is not Grounding.VERIFIED, -c.votes)))
