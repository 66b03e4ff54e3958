"""Citations: what the model cited, and what checking it found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ruledx.agent.diagnosis import Check, Citation, Grounding, grounding_counts
from ruledx.explanation.evidence import SIDES
from ruledx.messages import listing
from ruledx.report.blocks import Block, Heading, Paragraph, Table
from ruledx.report.plots.picture import NEGATIVE, POSITIVE, shortened
from ruledx.report.plots.rows import bars
from ruledx.report.sections.patients import Groups, listed
from ruledx.report.spending import reason_blocks
from ruledx.store.run_folder import RunFolder

_MOST = 10
_ONCE = (
    "A vote counts once for each rule and class, however often it names the rule. A patient can be "
    'in several classes. Only "does not hold" and "not in the list" raise the flag "rejected '
    'citation".'
)
_MEANINGS = {
    Grounding.VERIFIED: "The rule exists, holds for the patient and supports the verdict.",
    Grounding.DOES_NOT_HOLD: "The rule exists, but the patient does not meet it.",
    Grounding.OPPOSES: "The rule concludes the other outcome.",
    Grounding.NO_OUTCOME: "The rule presumes the outcome, or concludes only other things.",
    Grounding.NOT_IN_LIST: "No mined rule says this.",
}


def citation_blocks(run: RunFolder, groups: Groups) -> list[Block]:
    if run.agent_identity is None:
        return list(_own_reasons(run, groups))
    cited = {side: _cited_for(run, side) for side in (True, False)}
    patients = {check: listed(groups, "words", check) for check in Check}
    words = reason_blocks(run.info.reasons, patients)
    if not any(cited.values()):
        return [Paragraph("No winning vote cited a rule."), *words]
    return [
        Paragraph("Every citation of a winning vote was checked. Only a verified one is a reason."),
        _grounding(run, groups),
        *words,
        Heading("Most cited rules"),
        *(block for side in cited for block in _most_cited(run, side, cited[side])),
        Heading("Cited text beside the mined rule"),
        *(_text_table(run, side, cited[side]) for side in cited if cited[side]),
    ]


def _own_reasons(run: RunFolder, groups: Groups) -> Iterator[Block]:
    yield Paragraph(
        "No language model was used, so there are no citations to check. A verdict's reasons are "
        "the rules that hold and support it."
    )
    for side in (True, False):
        given = {r.id: int(groups["reason"][r.id].sum()) for r in run.rules if r.outcome is side}
        caption = "The rules most often given as a reason for {}."
        yield from _ranking(run, side, given, "reasons", caption, "Patients")


def _cited_for(run: RunFolder, side: bool) -> Counter[Citation]:
    """How many winning votes for this outcome made each citation, in their own words."""
    label = run.rules.schema.outcome.label(side)
    made = Counter(
        citation
        for diagnosis in run.diagnoses
        if diagnosis.verdict == label
        for vote in diagnosis.votes
        if vote.outcome == label
        for citation in {each.key: each for each in reversed(vote.citations)}.values()
    )
    # A note is about one patient's values, so citations that differ only in it count as one.
    merged: Counter[Citation] = Counter()
    for citation, count in made.items():
        merged[replace(citation, note="")] += count
    return merged


def _grounding(run: RunFolder, groups: Groups) -> Table:
    counts = grounding_counts(run.diagnoses)
    total = sum(counts.values()) or 1
    rows = [
        [
            status.capitalize(),
            f"{counts[status]:,}",
            f"{counts[status] / total:.1%}",
            listed(groups, "citation", status),
            meaning,
        ]
        for status, meaning in _MEANINGS.items()
    ]
    return Table(["Grounding class", "Citations", "Share", "Patients", "Meaning"], rows, note=_ONCE)


def _most_cited(run: RunFolder, side: bool, cited: Counter[Citation]) -> Iterator[Block]:
    by_rule: Counter[str] = Counter()
    for citation, count in cited.items():
        if citation.rule_id:
            by_rule[citation.rule_id] += count
    caption = "The rules most cited for {}, whether or not the citation was verified."
    return _ranking(run, side, by_rule, "cited", caption, "Citations by winning votes")


def _ranking(
    run: RunFolder, side: bool, counts: Mapping[str, int], name: str, caption: str, axis: str
) -> Iterator[Block]:
    rows = [
        (f"{rule}: {run.rules[rule].when}", count, f"{count:,}")
        for rule, count in Counter(counts).most_common(_MOST)
        if count
    ]
    if rows:
        caption = caption.format(f"screening {SIDES[side]}")
        yield bars(f"{name}-{SIDES[side]}", caption, rows, axis, POSITIVE if side else NEGATIVE)


def _text_table(run: RunFolder, side: bool, cited: Counter[Citation]) -> Table:
    """The cited texts. Equally similar wordings of one rule, like R2 and Rule 2, share a row."""
    counts: Counter[Citation] = Counter()
    wordings = defaultdict(list)
    for citation, count in cited.most_common():
        same = replace(citation, text=citation.key[0])
        counts[same] += count
        wordings[same].append(citation.text)
    rows = [
        [
            listing((shortened(text, 300) for text in wordings[citation]), 3),
            _mined(run, citation),
            "n/a" if citation.similarity is None else f"{citation.similarity:.3f}",
            f"{count:,} ({count / cited.total():.1%})",
            citation.status.value,
        ]
        for citation, count in counts.most_common()
    ]
    return Table(
        ["Cited text", "Mined rule", "Similarity", "Frequency", "Check"],
        rows,
        f"For screening {SIDES[side]}",
        "The most frequent first. An id is looked up; free text is compared with the rule's, "
        "from 0 to 1.",
        most=_MOST,
    )


def _mined(run: RunFolder, citation: Citation) -> str:
    rule = citation.rule_id or citation.nearest_id
    if rule is None:
        return "none"
    text = f"{rule}: {run.rules.text(run.rules[rule])}"
    return text if citation.rule_id else f"none; the nearest is {text}"
