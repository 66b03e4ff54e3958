"""Asking the model once more, when every winning vote's reason has a false statement."""

from collections.abc import Iterator
from dataclasses import replace

from ruledx.agent.diagnosis import Diagnosis, Usage, Vote
from ruledx.agent.parsing.reply import without_thinking
from ruledx.agent.queries.transcript import FOLLOW_UP
from ruledx.agent.voting.votes import PatientQuery, PatientVotes
from ruledx.data.schema import show_value
from ruledx.prompts.template import Message
from ruledx.prompts.values import one_line


class FollowUp(PatientQuery):
    """One more request after a patient's votes. It can replace the reason, but not the verdict.

    It asks nothing if there is nothing to correct, or if it cannot send. Its key does not depend on
    its wording, so that a later version finds the saved reply too.
    """

    max_replies = 1

    def __init__(self, votes: PatientVotes, *, can_send: bool) -> None:
        self._voted, self._can_send = votes.diagnosis(), can_send
        messages = _conversation(votes, self._voted.shown)
        once = votes.identity.model_copy(update={"votes": 1})
        super().__init__(votes.case, messages, once, votes.template, votes.checker, votes.repeat)
        self.key = votes.key + FOLLOW_UP

    @property
    def unsettled(self) -> list[int]:
        return super().unsettled if self.messages and self._can_send else []

    @property
    def usage(self) -> Usage:
        """The usage of the requests alone. A failed follow-up is not counted as a lost vote."""
        return sum((line.usage for line in self.lines), Usage())

    def diagnosis(self) -> Diagnosis:
        has_reply = self.messages and self.is_settled(0)
        return replace(self._voted, follow_up=self.checked(0)) if has_reply else self._voted


def _conversation(votes: PatientVotes, vote: Vote | None) -> tuple[Message, ...]:
    """The prompt, the vote's reply and its corrections. Empty if there are no corrections."""
    if not (vote and vote.false and (corrections := "\n".join(_corrections(votes, vote)))):
        return ()
    word = votes.template.word
    said = Message("assistant", without_thinking(vote.replies[-1].text))
    told = Message("user", f"{word('false')}\n{corrections}\n{word('again')}")
    return *votes.messages, said, told


def _corrections(votes: PatientVotes, vote: Vote) -> Iterator[str]:
    """Each false statement with the facts, but only if the prompt already gave all those facts.

    Even calling a statement false would reveal something about a value that the template withheld.
    """
    template, rules = votes.template, votes.case.rules
    prompt = "\n".join(message.content for message in votes.messages)
    for statement in vote.false:
        facts = [_printed_value(votes, name) for name in statement.columns]
        for rule_id in statement.rules:
            when = template.translated(rules[rule_id].when)
            facts.append(f"{rule_id} {template.word('is')} {when}" if when in prompt else "")
        if all(facts):
            truth = "; ".join(facts) or template.word("not given")
            yield f'- "{one_line(statement.text)}": {truth}'


def _printed_value(votes: PatientVotes, column: str) -> str:
    """`age is 62`, or nothing if the prompt does not print the patient's value in this column."""
    case, template = votes.case, votes.template
    value = case.values.get(column)
    shown = template.word("missing") if value is None else one_line(show_value(value))
    is_printed = template.prints(column, shown, case.rules, case.values, case.examples)
    return f"{one_line(column)} {template.word('is')} {shown}" if is_printed else ""
