"""The language model's part of an explanation: its votes, its citations and its prompt."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, Vote
from ruledx.data.schema import Outcome
from ruledx.explanation.evidence import SIDES
from ruledx.explanation.record import CastVote, CitedRule, ModelPart
from ruledx.rules.rule_set import RuleSet

Prompt = list[dict[str, str]]


def model_part(diagnosis: Diagnosis, prompt: Prompt, rules: RuleSet) -> ModelPart:
    outcome = rules.schema.outcome
    cited = [_citation(each) for each in diagnosis.citations]
    return ModelPart(
        tally=_tally(diagnosis.votes),
        verified=[each for each in cited if each["verified"]],
        rejected=[
            {**each, "rule_text": each["rule"] and rules.text(rules[each["rule"]])}
            for each in cited
            if not each["verified"]
        ],
        votes=[_vote(vote, outcome) for vote in diagnosis.votes],
        prompt=prompt,
    )


def _tally(votes: Sequence[Vote]) -> str:
    """`4 for screening positive, 1 unusable`"""
    names = {side: f"for screening {name}" for side, name in SIDES.items()}
    counts = Counter("unusable" if vote.outcome is None else names[vote.outcome] for vote in votes)
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _vote(vote: Vote, outcome: Outcome) -> CastVote:
    return CastVote(
        outcome=None if vote.outcome is None else outcome.label(vote.outcome),
        reason=vote.reason,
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


def sent_prompts(transcript: Path, patients: Iterable[str]) -> Iterator[Prompt]:
    """Each patient's messages from the transcript, as a template may have changed since."""
    if not transcript.is_file():
        yield from ([] for _ in patients)
        return
    with transcript.open("rb") as lines:
        starts, start = {}, 0
        for line in lines:
            if request := _request(line):
                starts[request[0]] = start
            start += len(line)
        for patient in patients:
            lines.seek(starts.get(patient, start))
            request = _request(lines.readline())
            yield request[1] if request else []


def _request(line: bytes) -> tuple[str, Prompt] | None:
    if b'"request"' not in line:
        return None
    try:
        entry = json.loads(line)
        return entry["patient"], entry["request"]["messages"]
    except (ValueError, KeyError, TypeError):
        return None
