"""What a language model would cost before a run, and what it did cost after."""

import json

from ruledx.agent.diagnosis import Usage
from ruledx.agent.plan import Plan
from ruledx.report.blocks import Block, Heading, Paragraph, Table, Verbatim, facts
from ruledx.store.records import Spending


def plan_blocks(plan: Plan | None) -> list[Block]:
    if plan is None:
        return [Paragraph("Dry run: no language model is named, so there would be no request.")]
    planned = {
        "Model": plan.model,
        "Sent to": f"POST {plan.url}" if plan.url else "a Python function",
        "Patients": f"{plan.patients:,}" if plan.patients else None,
        "Requests": f"{plan.requests:,}, and more if some fail or are unusable",
        "Already saved": f"{plan.saved:,} votes" if plan.saved else None,
        "Estimated tokens": f"{plan.prompt_tokens:,} in, {plan.completion_tokens:,} out",
        "Estimated cost": _cost(plan),
    }
    first = plan.first_request
    shown = [Verbatim(json.dumps(first, indent=2, ensure_ascii=False), "The first request")]
    return [Heading("Dry run: nothing was sent"), *(shown if first else []), facts(planned)]


def usage_blocks(spending: Spending | None) -> list[Block]:
    if spending is None:
        return []
    usage, shares = spending.usage, spending.grounding
    problems = "; ".join(f"{count:,} {problem}" for problem, count in usage.problems.items())
    used = {
        "Answered by": ", ".join(usage.models) or None,
        "Requests": f"{usage.requests:,}",
        "Retries": f"{usage.retries:,} after failed requests",
        "Unusable replies": f"{usage.unusable:,}" + (f" ({problems})" if problems else ""),
        "Tokens": tokens_text(usage) if usage.tokens else "not reported",
    }
    cited = [(status.capitalize(), f"{share:.1%}") for status, share in shares.items()]
    return [
        facts(used, "Language model"),
        Table(("Citations of the winning votes", "Share"), cited)
        if any(shares.values())
        else Paragraph("No winning vote cited a rule."),
    ]


def tokens_text(usage: Usage) -> str:
    sent = f"{usage.prompt_tokens:,} in ({usage.cached_tokens:,} cached)"
    return f"{sent}, {usage.completion_tokens:,} out"


def _cost(plan: Plan) -> str:
    if plan.cost is None:
        return "unknown: genai-prices has no price for this model"
    amount = f"${plan.cost:,.2f}" if plan.cost >= 0.1 or not plan.cost else f"${plan.cost:.4f}"
    return f"{amount} at list price, before any hidden reasoning tokens"
