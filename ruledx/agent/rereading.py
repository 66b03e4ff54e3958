"""A diagnosis that an earlier version stored, beside today's reading of the same replies."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ruledx.agent.diagnosis import Diagnosis, Vote
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.voting import Case, PatientVotes, tally
from ruledx.data.schema import Outcome
from ruledx.prompts.template import Template
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class ChangedVote:
    patient: str
    # Counted from 1, as `explain` does.
    number: int
    stored: str
    now: str

    def __str__(self) -> str:
        return f"patient {self.patient}, vote {self.number}: was {self.stored}, now {self.now}"


class SavedVotes(PatientVotes):
    """Asks for nothing, since the earlier version had no cause to ask again."""

    def __init__(
        self, case: Case, identity: AgentIdentity, template: Template, stored: Diagnosis
    ) -> None:
        super().__init__(case, identity, template, 0)
        self._stored = stored

    @property
    def unsettled(self) -> list[int]:
        return []

    def account_for_stored(self, now: Diagnosis) -> bool:
        """Whether any version could have stored that diagnosis, from these replies."""
        stored = self._stored
        tallied = replace(tally(now.patient, stored.votes), follow_up=stored.follow_up)
        if stored != tallied or len(stored.votes) != len(now.votes):
            return False
        for number, (old, new) in enumerate(zip(stored.votes, now.votes, strict=True)):
            saved = [x.text for x in self.lines if (x.kind, x.vote) == ("reply", number)]
            # A vote that was given up ends with a note, which has no text.
            if [*filter(None, saved)] != [each.text for each in old.replies if each.text]:
                return False
            # An earlier version may have checked the words in another way, or not at all.
            is_same = old == replace(new, statements=old.statements)
            if not is_same and len(saved) == 1 and _never_changes(saved[0], self.case.rules):
                return False
        return True

    def changes(self, now: Diagnosis) -> Iterator[ChangedVote]:
        outcome = self.case.rules.schema.outcome
        for number, pair in enumerate(zip(self._stored.votes, now.votes, strict=True), start=1):
            old, new = (_reading(vote, outcome) for vote in pair)
            if old == new:
                old, new = (f"{_reading(vote, outcome)} citing {_cited(vote)}" for vote in pair)
            if old != new:
                yield ChangedVote(now.patient, number, old, new)


def _never_changes(reply: str, rules: RuleSet) -> bool:
    """Every version reads one JSON object alike, if it has an exact label and cites only ids."""
    outcome = rules.schema.outcome
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        fields = json.loads(reply)
        has_label = fields["outcome"] in (outcome.positive, outcome.negative)
        return has_label and all(cited in rules.by_id for cited in fields.get("rules", ()))
    return False


def _reading(vote: Vote, outcome: Outcome) -> str:
    return "no vote" if vote.outcome is None else outcome.label(vote.outcome)


def _cited(vote: Vote) -> str:
    cited = (f"{each.rule_id or 'a rule'} ({each.status})" for each in vote.citations)
    return ", ".join(cited) or "nothing"
