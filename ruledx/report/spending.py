"""What a language model would cost before a run, and what it did cost after."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ruledx.report.blocks import Block, Heading, Paragraph, Table, Verbatim

if TYPE_CHECKING:
    from ruledx.agent.plan import Plan
    from ruledx.store.records import Spending


def plan_blocks(plan: Plan | None) -> list[Block]:
    if plan is None:
        return [Paragraph("Dry run: no language model is named, so there would be no request.")]
    facts = [
        ("Model", plan.model),
        ("Sent to", f"POST {plan.url}" if plan.url else "a Python function"),
        ("Patients", f"{plan.patients:,}"),
        ("Requests", f"{plan.requests:,}, and more if some fail or are unusable"),
        *([("Already saved", f"{plan.saved:,} votes")] if plan.saved else []),
        ("Estimated tokens", f"{plan.prompt_tokens:,} in, {plan.completion_tokens:,} out"),
        ("Estimated cost", _cost(plan)),
    ]
    first = plan.first_request
    shown = [Verbatim(json.dumps(first, indent=2, ensure_ascii=False), "The first request")]
    return [Heading("Dry run: nothing was sent"), *(shown if first else []), Table(("", ""), facts)]


def usage_blocks(spending: Spending) -> list[Block]:
    usage, shares = spending.usage, spending.grounding
    tokens = (
        f"{usage.prompt_tokens:,} in ({usage.cached_tokens:,} cached), "
        f"{usage.completion_tokens:,} out"
    )
    problems = "; ".join(f"{count:,} {problem}" for problem, count in usage.problems.items())
    facts = [
        *([("Answered by", ", ".join(usage.models))] if usage.models else []),
        ("Requests", f"{usage.requests:,}"),
        ("Retries", f"{usage.retries:,} after failed requests"),
        ("Unusable replies", f"{usage.unusable:,}" + (f" ({problems})" if problems else "")),
        ("Tokens", tokens if usage.tokens else "not reported"),
    ]
    cited = [(status.capitalize(), f"{share:.1%}") for status, share in shares.items()]
    return [
        Table(("", ""), facts, "Language model"),
        Table(("Citations of the winning votes", "Share"), cited)
        if any(shares.values())
        else Paragraph("No winning vote cited a rule."),
    ]


def _cost(plan: Plan) -> str:
    if plan.cost is None:
        return "unknown: genai-prices has no price for this model"
    amount = f"${plan.cost:,.2f}" if plan.cost >= 0.1 or not plan.cost else f"${plan.cost:.4f}"
    return f"{amount} at list price, before any hidden reasoning tokens"
