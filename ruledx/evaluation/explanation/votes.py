"""The language model's part of an explanation: its votes, its citations and its prompt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, Vote
from ruledx.data.schema import Outcome
from ruledx.evaluation.explanation.prompts import Prompt
from ruledx.rules.rule_set import RuleSet


def model_part(diagnosis: Diagnosis, prompt: Prompt, rules: RuleSet) -> dict[str, Any]:
    outcome = rules.schema.outcome
    cited = [_citation(each) for each in diagnosis.citations]
    return {
        "tally": _tally(diagnosis.votes, outcome),
        "verified": [each for each in cited if each["verified"]],
        "rejected": [
            {**each, "rule_text": each["rule"] and rules.text(rules[each["rule"]])}
            for each in cited
            if not each["verified"]
        ],
        "votes": [_vote(vote, outcome) for vote in diagnosis.votes],
        "prompt": prompt,
    }


def _tally(votes: Sequence[Vote], outcome: Outcome) -> str:
    """`4 for diabetes = yes, 1 unusable`"""
    names = {side: f"for {outcome.name} = {outcome.label(side)}" for side in (False, True)}
    counts = Counter("unusable" if vote.outcome is None else names[vote.outcome] for vote in votes)
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _vote(vote: Vote, outcome: Outcome) -> dict[str, Any]:
    return {
        "outcome": None if vote.outcome is None else outcome.label(vote.outcome),
        "reason": vote.reason,
        "citations": [_citation(each) for each in vote.citations],
        "replies": [{"text": reply.text, "problem": reply.problem} for reply in vote.replies],
    }


def _citation(citation: Citation) -> dict[str, Any]:
    return {
        "text": citation.text,
        "rule": citation.rule_id,
        "nearest": citation.nearest_id,
        "verified": citation.status is Grounding.VERIFIED,
        "status": citation.status.value,
        "similarity": citation.similarity,
        "votes": citation.votes,
        "note": citation.note,
    }
