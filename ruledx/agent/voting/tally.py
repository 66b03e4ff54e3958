"""The diagnosis that a patient's votes add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ruledx.agent.diagnosis import Citation, Diagnosis, Grounding, Vote
from ruledx.data.schema import Outcome


def tally(patient: str, votes: tuple[Vote, ...], outcome: Outcome) -> Diagnosis:
    """A verdict needs more than half of the votes asked for, not just of the usable ones."""
    counts = Counter(vote.outcome for vote in votes if vote.outcome is not None)
    verdict = next((label for label, count in counts.items() if 2 * count > len(votes)), None)
    share = counts[outcome.positive] / counts.total() if counts else None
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
