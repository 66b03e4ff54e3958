"""What a language model would cost before a run, and how it was used and what it cost after."""

import json
from collections.abc import Mapping

from ruledx.agent.client.services import OLLAMA_FINGERPRINT, OLLAMA_SAMPLING, ignored_by
from ruledx.agent.diagnosis import Check, Reasons, Usage
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.queries.notes import usage_notes
from ruledx.agent.queries.plan import Plan
from ruledx.messages import counted
from ruledx.report.blocks import Block, Heading, Paragraph, Table, Verbatim, facts, paragraphs
from ruledx.store.records import Spending

_FOLLOW_UPS = "one more request for each patient whose winning reasons are all false; not counted"


def plan_blocks(plan: Plan | None) -> list[Block]:
    if plan is None:
        return [Paragraph("Dry run: no language model is named, so there would be no request.")]
    fewest = f"{plan.requests - plan.avoidable:,} to " if plan.avoidable else ""
    most = f", for all {plan.requests:,} requests" if plan.avoidable else ""
    planned = {
        "Model": plan.model,
        "Sent to": f"POST {plan.url}" if plan.url else "a Python function",
        "Patients": f"{plan.patients:,}" if plan.patients else None,
        "Decided by the rules": f"{plan.by_rules:,}" if plan.by_rules else None,
        "Requests": f"{fewest}{plan.requests:,}, and more if some fail or are unusable",
        "Follow-ups": _FOLLOW_UPS if plan.follow_up else None,
        "Already saved": f"{plan.saved:,} votes" if plan.saved else None,
        "Estimated tokens": f"{plan.prompt_tokens:,} in, {plan.completion_tokens:,} out{most}",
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
        *paragraphs(*usage_notes(usage)),
        Table(("Citations of the winning votes", "Share"), cited)
        if any(shares.values())
        else Paragraph("No winning vote cited a rule."),
        *reason_blocks(spending.reasons),
    ]


def reason_blocks(
    reasons: Reasons | None, patients: Mapping[Check, str] | None = None
) -> list[Block]:
    if reasons is None or not reasons.total:
        return []
    counts = {
        Check.FALSE: ("With a false statement", reasons.false),
        Check.TRUE: ("Checked in part, with nothing false", reasons.true),
        Check.NOT_CHECKED: ("Not checked", reasons.not_checked),
    }
    columns = [
        "Reasons of the winning votes",
        "Count",
        "Share",
        *(["Patients"] if patients else []),
    ]
    rows = [
        [name, f"{n:,}", f"{n / reasons.total:.1%}", *([patients[check]] if patients else [])]
        for check, (name, n) in counts.items()
    ]
    after = (
        f"The model was asked once more about {counted(reasons.asked_again, 'patient')}. The "
        f"reason shown has a false statement for {counted(reasons.still_false, 'patient')}."
    )
    note = after if reasons.asked_again or reasons.still_false else ""
    return [Table(columns, rows, note=note)]


def setting_facts(agent: AgentIdentity, usage: Usage) -> dict[str, object]:
    """The model's settings as far as they are known to have applied."""
    without = dict.fromkeys(ignored_by(agent.server), "sent, but this server ignores it")
    without |= dict.fromkeys(usage.refused, "left out once the server refused it")
    unset = {"temperature": "not sent, so the server chose"}
    if OLLAMA_FINGERPRINT in usage.fingerprints:
        unset = {name: f"{value}, set by Ollama" for name, value in OLLAMA_SAMPLING.items()}
    given = {name: without.get(name, x) for name, x in agent.params.items() if x is not None}
    schema = without.get("response_format", "as the template asks")
    return {
        "Parameters": unset | given,
        "Sampling seed": "none sent" if agent.seed is None else without.get("seed", agent.seed),
        "JSON schema": schema if agent.json_schema else "turned off",
        "Notes on the server": " ".join(usage_notes(usage)) or None,
    }


def tokens_text(usage: Usage) -> str:
    sent = f"{usage.prompt_tokens:,} in ({usage.cached_tokens:,} cached)"
    return f"{sent}, {usage.completion_tokens:,} out"


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"


def _cost(plan: Plan) -> str:
    if plan.cost is None:
        return "no list price for this model on this server. One that you run yourself has no fee"
    without = f". Not counted: {', '.join(plan.unpriced)}" if plan.unpriced else ""
    return f"{dollars(plan.cost)} at list price, before any hidden reasoning tokens{without}"
