"""Turning a parsed reply into a vote, with its citations and its words checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ruledx.agent.diagnosis import RawReply, Vote
from ruledx.agent.grounding.checker import CitationChecker
from ruledx.agent.parsing.reply import ParsedReply
from ruledx.agent.queries.query import encodable
from ruledx.agent.words.checker import WordChecker
from ruledx.data.schema import Value
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True, eq=False)
class VoteChecker:
    """Makes checked votes. It caches its work, so use one for all patients of a rule list."""

    rules: RuleSet

    @cached_property
    def _citations(self) -> CitationChecker:
        return CitationChecker(self.rules)

    @cached_property
    def _words(self) -> WordChecker:
        return WordChecker(self.rules)

    def vote(
        self,
        answer: ParsedReply,
        replies: tuple[RawReply, ...],
        values: Mapping[str, Value],
        *,
        ids_shown: bool,
    ) -> Vote:
        """`ids_shown` says whether the prompt gave the rules' ids."""
        positive = bool(answer.outcome)
        citations = tuple(
            self._citations.check(encodable(text), values, positive, ids_shown=ids_shown)
            for text in answer.citations
        )
        label = self.rules.schema.outcome.label(positive)
        vote = Vote(label, encodable(answer.reason), citations, replies, answer.risk)
        return replace(vote, statements=self._words.check(vote.words, values, ids_shown=ids_shown))
