"""Asking once more for a reason, when that of every winning vote has a false statement."""

from collections.abc import Iterator
from dataclasses import replace

from ruledx.agent.client.model import Reply, Request
from ruledx.agent.diagnosis import Diagnosis, Usage, Vote
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.parsing.reply import without_thinking
from ruledx.agent.transcript import FOLLOW_UP, Transcript, TranscriptLine
from ruledx.agent.voting import Case, PatientVotes
from ruledx.data.schema import show_value
from ruledx.prompts.template import Message, Template
from ruledx.prompts.values import one_line


class FollowedUp(PatientVotes):
    """The follow-up is scheduled as one more vote, but never counts as one.

    Its key does not depend on its wording, so a later version finds the saved reply too.
    """

    def __init__(
        self, case: Case, identity: AgentIdentity, template: Template, repeat: int, can_send: bool
    ) -> None:
        super().__init__(case, identity, template, repeat)
        self._identity, self._template, self._can_send = identity, template, can_send
        self._extra = identity.votes
        self._again: PatientVotes | None = None
        self._saved: list[TranscriptLine] = []
        self._tallied: tuple[int, Diagnosis] | None = None

    def load(self, transcript: Transcript) -> None:
        super().load(transcript)
        self._saved += transcript.take(self.key + FOLLOW_UP)

    @property
    def unsettled(self) -> list[int]:
        votes = super().unsettled
        is_due = self._can_send and all(map(self.lost, votes)) and not self.is_settled(self._extra)
        return [self._extra, *votes] if is_due else votes

    @property
    def fewest_needed(self) -> int:
        return super().fewest_needed or int(self._extra in self.unsettled)

    def is_settled(self, vote: int) -> bool:
        if vote != self._extra:
            return super().is_settled(vote)
        again = self._follow_up()
        return again is None or any(line.kind == "reply" for line in again.lines)

    def request(self, vote: int) -> Request:
        return (
            self._again.request(0) if vote == self._extra and self._again else super().request(vote)
        )

    def record(
        self, transcript: Transcript, request: Request, kind: str, reply: Reply, seconds: float
    ) -> None:
        if self._again and request.messages is self._again.messages:
            self._again.record(transcript, request, kind, reply, seconds)
        else:
            super().record(transcript, request, kind, reply, seconds)

    @property
    def usage(self) -> Usage:
        lines = self._again.lines if self._again else self._saved
        return sum((line.usage for line in lines), super().usage)

    def diagnosis(self) -> Diagnosis:
        diagnosis, again = self._tally(), self._follow_up()
        if again is None or not any(line.kind == "reply" for line in again.lines):
            return diagnosis
        return replace(diagnosis, follow_up=again.diagnosis().votes[0])

    def _tally(self) -> Diagnosis:
        if self._tallied is None or self._tallied[0] != len(self.lines):
            self._tallied = len(self.lines), super().diagnosis()
        return self._tallied[1]

    def _follow_up(self) -> PatientVotes | None:
        vote = None if self._again else self._tally().shown
        if vote and vote.false and (faults := "\n".join(self._faults(vote))):
            said = Message("assistant", without_thinking(vote.replies[-1].text))
            word = self._template.word
            turns = said, Message("user", f"{word('false')}\n{faults}\n{word('again')}")
            once = self._identity.model_copy(update={"votes": 1})
            self._again = PatientVotes(self.case, once, self._template, self._repeat, turns=turns)
            self._again.key = self.key + FOLLOW_UP
            for line in self._saved:
                self._again.add(line)
        return self._again

    def _faults(self, vote: Vote) -> Iterator[str]:
        """Only with facts that the prompt gave. Even "this is false" tells of a withheld value."""
        prompt = "\n".join(message.content for message in self.messages)
        word, translated = self._template.word, self._template.translated
        for statement in vote.false:
            rules = [(each, translated(self.case.rules[each].when)) for each in statement.rules]
            facts = [self._value(name) for name in statement.columns]
            facts += [f"{name} {word('is')} {when}" * (when in prompt) for name, when in rules]
            if all(facts):
                yield f'- "{one_line(statement.text)}": {"; ".join(facts) or word("not given")}'

    def _value(self, name: str) -> str:
        """Nothing unless the template prints this column's value, whatever that is."""
        case = self.case
        value, word = case.values.get(name), self._template.word
        shown = word("missing") if value is None else one_line(show_value(value))
        is_printed = self._template.prints(name, shown, case.rules, case.values, case.examples)
        return f"{one_line(name)} {word('is')} {shown}" if is_printed else ""
