"""The language model's part of an explanation: its words, votes, citations and prompt."""

from collections import Counter
from collections.abc import Sequence

from ruledx.agent.diagnosis import Check, Citation, Diagnosis, Grounding, Vote
from ruledx.agent.queries.transcript import Prompt
from ruledx.data.schema import Outcome
from ruledx.explanation.evidence import SIDES
from ruledx.explanation.record import CastVote, CheckedStatement, CitedRule, ModelPart, Words
from ruledx.messages import counted
from ruledx.rules.rule_set import RuleSet


def model_part(diagnosis: Diagnosis, prompt: Prompt, rules: RuleSet) -> ModelPart:
    outcome = rules.schema.outcome
    cited = [_citation(each) for each in diagnosis.citations]
    risk = "" if diagnosis.risk is None else f"; the model's own risk is {diagnosis.risk:.1%}"
    return ModelPart(
        tally=_tally(diagnosis.votes, outcome) + risk,
        verified=[each for each in cited if each["verified"]],
        rejected=[
            {**each, "rule_text": each["rule"] and rules.text(rules[each["rule"]])}
            for each in cited
            if not each["verified"]
        ],
        words=_words(diagnosis),
        votes=[_vote(vote) for vote in diagnosis.votes],
        follow_up=_vote(diagnosis.follow_up) if diagnosis.follow_up else None,
        prompt=prompt,
    )


def _tally(votes: Sequence[Vote], outcome: Outcome) -> str:
    """`4 for screening positive, 1 unusable`"""
    names = {outcome.label(side): f"for screening {name}" for side, name in SIDES.items()}
    counts = Counter("unusable" if vote.outcome is None else names[vote.outcome] for vote in votes)
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _words(diagnosis: Diagnosis) -> Words | None:
    if (vote := diagnosis.shown) is None:
        return None
    number = None if vote is diagnosis.follow_up else diagnosis.votes.index(vote) + 1
    source = f"From vote {number}." if number else "From the follow-up."
    false, checked = len(vote.false), counted(len(vote.statements), "statement")
    found = f"{checked} checked, {false or 'none'} false. The other words are not checked."
    return Words(
        vote=number,
        text=vote.words,
        check=vote.check.value,
        summary=f"{source} {found if vote.statements else 'These words are not checked.'}",
        statements=_statements(vote),
    )


def _statements(vote: Vote) -> list[CheckedStatement]:
    return [
        CheckedStatement(
            text=each.text,
            start=each.start,
            check=(Check.TRUE if each.true else Check.FALSE).value,
            note=each.note,
        )
        for each in vote.statements
    ]


def _vote(vote: Vote) -> CastVote:
    return CastVote(
        outcome=vote.outcome,
        reason=vote.words,
        check=vote.check.value,
        statements=_statements(vote),
        citations=[_citation(each) for each in vote.citations],
        replies=[{"text": reply.text, "problem": reply.problem} for reply in vote.replies],
    )


def _citation(citation: Citation) -> CitedRule:
    return CitedRule(
        text=citation.text,
        rule=citation.rule_id,
        nearest=citation.nearest_id,
        verified=citation.status is Grounding.VERIFIED,
        status=citation.status.value,
        similarity=citation.similarity,
        votes=citation.votes,
        note=citation.note,
    )
