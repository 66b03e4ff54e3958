"""One patient's explanation as blocks, for the terminal."""

import math
from collections.abc import Iterator, Sequence

from ruledx.explanation.evidence import SIDES
from ruledx.explanation.record import (
    CastVote,
    CheckedStatement,
    CitedRule,
    Explanation,
    ModelPart,
    Points,
    RuleEvidence,
    Words,
)
from ruledx.messages import counted
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, paragraphs
from ruledx.rules.wording import positive_totals

_SHAP_SHOWN = 8
_CHARACTERS_SHOWN = 600


def explanation_blocks(record: Explanation) -> Iterator[Block]:
    yield from _verdict(record)
    if record.model and record.model["words"]:
        yield from _reason(record.model["words"])
    yield from _rules(record)
    yield from _points(record.points, record) if record.points else _sum(record)
    yield Paragraph(record.change_text)
    if record.model:
        yield from _model(record, record.model)
    yield Heading("The patient's values")
    yield _headless([[each.column, each.shown, each.meaning] for each in record.values])
    yield from _lightgbm(record)


def _headless(rows: Sequence[Sequence[str]]) -> Table:
    return Table([""] * len(rows[0]) if rows else [], rows)


def _screens(label: str | None, record: Explanation) -> str:
    return "undecided" if label is None else f"screens {SIDES[label == record.outcome.positive]}"


def _against(risk: float, threshold: float) -> str:
    place = "below" if risk < threshold else "at" if risk == threshold else "above"
    return f"a risk of {risk:.1%}, {place} the threshold of {threshold:.1%}"


def _verdict(record: Explanation) -> Iterator[Block]:
    yield Heading(f"Patient {record.patient}: {record.verdict_text}")
    risk = _against(record.risk, record.threshold)
    said = [record.caveat, f"The rules give {risk}.", record.decided_by]
    if record.model:
        alone = f"By the rules alone: {_screens(record.rules_verdict, record)}, with {risk}."
        said = [record.caveat, record.decided_by, f"Votes: {record.model['tally']}.", alone]
    yield from paragraphs(*said, record.risk_note)
    if record.truth is not None:
        yield Paragraph(f"True outcome: {record.outcome.name} = {record.truth}.")
    if record.review:
        yield Paragraph(f"Review: {'; '.join(record.review)}.")


def _reason(words: Words) -> Iterator[Block]:
    yield Heading("The model's reason")
    yield from paragraphs(f'"{_one_line(words["text"])}"', words["summary"])
    if statements := sorted(words["statements"], key=lambda each: each["check"]):
        yield _headless(
            [[_check(x), _one_line(x["text"]), _one_line(x["note"])] for x in statements]
        )


def _check(statement: CheckedStatement) -> str:
    return "FALSE" if statement["check"] == "false" else "true"


def _rules(record: Explanation) -> Iterator[Block]:
    verified = record.model["verified"] if record.model else []
    remarks = {each["rule"]: each["note"] for each in verified}
    for group in ("reasons", "uncited", "against", "unjudged"):
        if rules := getattr(record, group):
            yield Heading(record.titles[group])
            yield _headless([_rule(rule, record, remarks.get(rule.id, "")) for rule in rules])
        elif group == "reasons":
            yield from (Heading(record.titles[group]), Paragraph("None."))
    if record.silent:
        yield Heading(record.titles["silent"])
        yield Paragraph(f"{len(record.silent)} of the rules; --json lists them.")


def _rule(rule: RuleEvidence, record: Explanation, remark: str) -> list[str]:
    sign = "+" if rule.outcome == record.outcome.positive else "-"
    own = {each.column: each.shown for each in rule.conditions}
    cited = f"cited by {counted(rule.votes, 'vote')}" if rule.votes else ""
    lines = [
        f"if {rule.when} then {rule.then}",
        "this patient: " + ", ".join(f"{column} = {text}" for column, text in own.items()),
        rule.training,
        "; ".join(filter(None, [cited, _one_line(remark)])),
    ]
    size = f"{rule.weight:.2f}" if rule.points is None else counted(rule.points, "point")
    return [rule.id, sign + size, "\n".join(filter(None, lines))]


def _points(points: Points, record: Explanation) -> Iterator[Block]:
    who = positive_totals(points.positive_from)
    yield Heading("How the points add up")
    holding = (*record.reasons, *record.uncited, *record.against)
    signed = (
        -x.points if x.outcome == record.outcome.negative else x.points for x in holding if x.points
    )
    rest = f" Of that, {points.total - sum(signed):+} is for the rules that a limit leaves open."
    yield Paragraph(
        f"The rules give a total of {points.total}, which is a risk of {record.risk:.1%}."
        f"{rest if record.sum.for_limits else ''} {who} screens positive."
    )


def _sum(record: Explanation) -> Iterator[Block]:
    terms = record.sum
    rows = [
        (terms.base, f"the {terms.base_name}, {1 / (1 + math.exp(-terms.base)):.1%}"),
        (terms.for_positive, "the rules that hold and raise the risk"),
        (terms.for_negative, "the rules that hold and lower it"),
        *[(terms.for_limits, "the rules that a limit leaves open")] * bool(terms.for_limits),
        (terms.total, f"in all, a risk of {record.risk:.1%}"),
    ]
    yield Heading("How the risk adds up, in log-odds")
    yield _headless([[f"{number:+.2f}", text] for number, text in rows])


def _model(record: Explanation, model: ModelPart) -> Iterator[Block]:
    if model["rejected"]:
        yield Heading("Citations that were not verified")
        yield Bullets([_rejection(each) for each in model["rejected"]])
    yield Heading("The model's votes")
    numbers: dict[tuple[str, str], list[str]] = {}
    for number, vote in enumerate(model["votes"], start=1):
        numbers.setdefault(_cast(vote, record), []).append(str(number))
    rows = [[f"Vote {', '.join(same)}", *said] for said, same in numbers.items()]
    if model["follow_up"]:
        rows.append(["Follow-up, not counted", *_cast(model["follow_up"], record)])
    yield _headless(rows)
    yield Paragraph("Words that are not marked false may be unchecked; --json tells which.")


def _cast(vote: CastVote, record: Explanation) -> tuple[str, str]:
    side = "no vote" if vote["outcome"] is None else _screens(vote["outcome"], record)
    false = (each for each in vote["statements"] if each["check"] == "false")
    faults = [_one_line(f'FALSE: "{each["text"]}": {each["note"]}') for each in false]
    return side, "\n".join([_words(vote), *faults])


def _rejection(cited: CitedRule) -> str:
    counts = counted(cited["votes"], "vote")
    if cited["rule"] != cited["text"] and cited["similarity"] is not None:
        counts += f", similarity {cited['similarity']:.2f}"
    why = "; ".join(filter(None, [cited["status"], _one_line(cited["note"])]))
    mined = f" [{cited['rule']}: {cited['rule_text']}]" if cited["rule_text"] else ""
    return f"{_one_line(cited['text'])} ({counts}): {why}{mined}"


def _words(vote: CastVote) -> str:
    if vote["reason"] or not vote["replies"]:
        return _one_line(vote["reason"])
    last = vote["replies"][-1]
    return _one_line(f"({last['problem']}) {last['text']}" if last["problem"] else last["text"])


def _one_line(text: str) -> str:
    """Flatten and shorten a model's text, so that it cannot imitate ruledx's own lines."""
    text = " ".join(text.split())
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}..."


def _lightgbm(record: Explanation) -> Iterator[Block]:
    if (model := record.lightgbm) is None:
        return
    shown = {each.column: each.shown for each in record.values}
    parts = sorted(model.shap, key=lambda part: -abs(part.log_odds))
    rows = [(model.base, "base value")]
    rows += [(p.log_odds, f"{p.column} = {shown[p.column]}") for p in parts[:_SHAP_SHOWN]]
    if rest := parts[_SHAP_SHOWN:]:
        rows.append((sum(part.log_odds for part in rest), f"the other {len(rest)} together"))
    yield Heading("LightGBM's view")
    verdict, risk = _screens(model.verdict, record), _against(model.risk, model.threshold)
    yield Paragraph(f"The patient {verdict}, with {risk}. SHAP values in log-odds:")
    yield _headless([[f"{number:+.2f}", text] for number, text in rows])
