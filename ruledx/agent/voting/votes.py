"""The requests for one patient's votes."""

import re
from abc import abstractmethod
from collections import Counter
from functools import cached_property

from ruledx.agent.diagnosis import Diagnosis, RawReply, Vote
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.parsing.reply import ParsedReply, parse_reply
from ruledx.agent.parsing.vocabulary import RULE_ID
from ruledx.agent.queries.query import Query
from ruledx.agent.voting.case import Case
from ruledx.agent.voting.checker import VoteChecker
from ruledx.agent.voting.tally import tally
from ruledx.prompts.template import Message, Template


class PatientQuery(Query[ParsedReply]):
    """A conversation about one patient, whose replies have the form that the template asks for."""

    def __init__(
        self,
        case: Case,
        messages: tuple[Message, ...],
        identity: AgentIdentity,
        template: Template,
        checker: VoteChecker,
        repeat: int,
    ) -> None:
        self.case, self.identity, self.template, self.checker = case, identity, template, checker
        # Small local models can repeat ids without end, but some hosted servers refuse a bound.
        schema = template.reply_schema(case.rules, bounded=identity.is_local)
        super().__init__(str(case.patient), messages, schema, identity, repeat)

    @abstractmethod
    def diagnosis(self) -> Diagnosis: ...

    def read(self, text: str) -> ParsedReply | str:
        parsed = parse_reply(text, self.case.rules.schema, self.template.keys)
        return parsed.problem if parsed.outcome is None else parsed

    def checked(self, vote: int) -> Vote:
        replies, answer = tuple(self._replies[vote]), self.answers[vote]
        if lost := self.lost(vote):
            return Vote(None, replies=(*replies, RawReply("", f"no reply: {lost.problem}")))
        if answer is None:
            return Vote(None, replies=replies)
        return self.checker.vote(answer, replies, self.case.values, ids_shown=self._shows_ids)

    @cached_property
    def _shows_ids(self) -> bool:
        return any(re.search(RULE_ID, message.content) for message in self.messages)


class PatientVotes(PatientQuery):
    """One patient's votes. With `by_rules`, the rules give the verdict and no request is sent."""

    def __init__(
        self,
        case: Case,
        identity: AgentIdentity,
        template: Template,
        checker: VoteChecker,
        repeat: int = 0,
        *,
        by_rules: bool = False,
    ) -> None:
        self._by_rules = by_rules
        messages = () if by_rules else template.render(case.rules, case.values, case.examples)
        super().__init__(case, messages, identity, template, checker, repeat)

    @property
    def unsettled(self) -> list[int]:
        is_open = self.case.has_values and not (self._by_rules or self._has_stopped)
        return super().unsettled if is_open else []

    @property
    def fewest_needed(self) -> int:
        most = super().fewest_needed
        return min(most, max(0, self._short_of_majority)) if self.identity.stop_early else most

    @property
    def _short_of_majority(self) -> int:
        counts = Counter(answer.outcome for answer in self.answers if answer)
        return len(self.answers) // 2 + 1 - max(counts.values(), default=0)

    @property
    def _has_stopped(self) -> bool:
        return self.identity.stop_early and self._short_of_majority <= 0

    def diagnosis(self) -> Diagnosis:
        case = self.case
        if self._by_rules:
            return Diagnosis(str(case.patient), case.verdict, None)
        votes = tuple(map(self.checked, range(len(self.answers))))
        if self._has_stopped:
            votes = tuple(vote for vote in votes if vote.replies)
        return tally(str(case.patient), votes, case.rules.schema.outcome)
