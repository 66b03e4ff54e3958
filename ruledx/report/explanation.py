"""One patient's explanation as blocks, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ruledx.agent.diagnosis import RawReply
from ruledx.data.words import counted
from ruledx.explanation.record import (
    CastVote,
    CitedRule,
    Explanation,
    LightgbmPart,
    ModelPart,
    RuleEvidence,
)
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table

_SHAP_SHOWN = 8
_WORDS_SHOWN = 600


def explanation_blocks(it: Explanation) -> Iterator[Block]:
    yield from _verdict(it)
    yield from _rules(it)
    yield from _sum(it)
    if it.model:
        yield from _model(it, it.model)
    yield Heading("The patient's values")
    yield _listed([[each.column, each.shown, each.meaning] for each in it.values])
    if it.lightgbm:
        yield from _lightgbm(it, it.lightgbm)


def _listed(rows: Sequence[Sequence[str]]) -> Table:
    return Table([""] * len(rows[0]) if rows else [], rows)


def _said(label: str | None, it: Explanation) -> str:
    return "undecided" if label is None else f"{it.outcome.name} = {label}"


def _verdict(it: Explanation) -> Iterator[Block]:
    yield Heading(f"Patient {it.patient}: {_said(it.verdict, it)}")
    yield Paragraph(it.decided_by)
    if it.model:
        yield Paragraph(f"Votes: {it.model.tally}.")
    yield Paragraph(
        f"The rules give a risk of {it.risk:.1%} against a threshold of {it.threshold:.1%}"
        + (f": {_said(it.rules_verdict, it)}." if it.model else ".")
    )
    if it.truth is not None:
        yield Paragraph(f"True outcome: {_said(it.truth, it)}.")
    if it.review:
        yield Paragraph(f"Review: {'; '.join(it.review)}.")


def _rules(it: Explanation) -> Iterator[Block]:
    remarks = {each.rule: each.note for each in it.model.verified} if it.model else {}
    for group in ("reasons", "uncited", "against", "unjudged"):
        if rules := getattr(it, group):
            yield Heading(it.titles[group])
            yield _listed([_rule(rule, it, remarks.get(rule.id, "")) for rule in rules])
        elif group == "reasons":
            yield from (Heading(it.titles[group]), Paragraph("None."))
    if it.silent:
        yield Heading(it.titles["silent"])
        yield Paragraph(f"{len(it.silent)} of the rules; --json lists them.")


def _rule(rule: RuleEvidence, it: Explanation, remark: str) -> list[str]:
    sign = "+" if rule.outcome == it.outcome.positive else "-"
    own = {each.column: each.shown for each in rule.conditions}
    cited = f"cited by {counted(rule.votes, 'vote')}" if rule.votes else ""
    lines = [
        f"if {rule.when} then {rule.then}",
        "this patient: " + ", ".join(f"{column} = {text}" for column, text in own.items()),
        rule.training,
        "; ".join(filter(None, [cited, _one_line(remark)])),
    ]
    return [rule.id, f"{sign}{rule.weight:.2f}", "\n".join(filter(None, lines))]


def _sum(it: Explanation) -> Iterator[Block]:
    terms, outcome = it.sum, it.outcome
    rows = [
        (terms.base, f"the base rate, {it.base_rate:.1%}"),
        (terms.for_positive, f"the rules that hold for {_said(outcome.positive, it)}"),
        (terms.for_negative, f"the rules that hold for {_said(outcome.negative, it)}"),
        (terms.total, f"in all, a risk of {it.risk:.1%}"),
    ]
    yield Heading("How the risk adds up, in log-odds")
    yield _listed([[f"{number:+.2f}", text] for number, text in rows])
    yield Paragraph(it.change_text)


def _model(it: Explanation, model: ModelPart) -> Iterator[Block]:
    if model.rejected:
        yield Heading("Rejected citations")
        yield Bullets([_rejection(each) for each in model.rejected])
    yield Heading("The model's words, which are not checked")
    numbers: dict[tuple[str, str], list[str]] = {}
    for number, vote in enumerate(model.votes, start=1):
        cast = "no vote" if vote.outcome is None else _said(vote.outcome, it)
        numbers.setdefault((cast, _words(vote)), []).append(str(number))
    yield _listed([[f"Vote {', '.join(same)}", *said] for said, same in numbers.items()])


def _rejection(citation: CitedRule) -> str:
    rule, reading = citation.rule, ""
    if rule != citation.text and citation.similarity is not None:
        reading = f", similarity {citation.similarity:.2f}"
    why = "; ".join(filter(None, [citation.status, _one_line(citation.note)]))
    mined = f" [{rule}: {citation.rule_text}]" if citation.rule_text else ""
    return f"{_one_line(citation.text)} ({counted(citation.votes, 'vote')}{reading}): {why}{mined}"


def _words(vote: CastVote) -> str:
    last = vote.replies[-1] if vote.replies else RawReply("")
    problem = f"({last.problem}) " if last.problem else ""
    return _one_line(vote.reason or problem + last.text)


def _one_line(text: str) -> str:
    """A model's line breaks could pass for lines of our own. --json has its full text."""
    text = " ".join(text.split())
    return text if len(text) <= _WORDS_SHOWN else f"{text[:_WORDS_SHOWN]}..."


def _lightgbm(it: Explanation, model: LightgbmPart) -> Iterator[Block]:
    shown = {each.column: each.shown for each in it.values}
    parts = sorted(model.shap, key=lambda part: -abs(part.log_odds))
    rows = [(model.base, "base value")]
    rows += [(p.log_odds, f"{p.column} = {shown[p.column]}") for p in parts[:_SHAP_SHOWN]]
    if rest := parts[_SHAP_SHOWN:]:
        rows.append((sum(part.log_odds for part in rest), f"the other {len(rest)} together"))
    yield Heading("LightGBM's view")
    yield Paragraph(
        f"{_said(model.verdict, it)}, at a risk of {model.risk:.1%}. SHAP values in log-odds:"
    )
    yield _listed([[f"{number:+.2f}", text] for number, text in rows])
