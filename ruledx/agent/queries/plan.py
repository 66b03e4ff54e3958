"""What asking would send and cost, worked out without sending anything."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ruledx.agent.identity import AgentIdentity
from ruledx.agent.queries.query import Query

# The estimated length of a reply. It does not include a model's hidden reasoning.
_REPLY_TOKENS = 100
# Roughly how GPT tokenizers cut text: short words, up to three digits, a few marks.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|\d{1,3}|[!-/:-@\[-`{-~]{1,3}|\n+|\S")


@dataclass(frozen=True)
class Plan:
    """The requests that are not yet on disk, if every reply is usable. Plans can be added."""

    model: str
    # None if the model is a function. In a sum of plans, `model` and `url` are lists in one text.
    url: str | None
    patients: int = 0
    requests: int = 0
    # Votes that the transcript already holds.
    saved: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # In US dollars, with no discount for caching; None if no price is known.
    cost: float | None = 0.0
    first_request: Mapping[str, Any] | None = None
    # The models that `cost` leaves out.
    unpriced: tuple[str, ...] = ()
    # The `requests` that are not sent if each patient's first votes agree.
    avoidable: int = 0
    # The `patients` who have no prompt, since the rules decide them.
    by_rules: int = 0
    # Whether a patient may cost one more request, which is not counted here.
    follow_up: bool = False

    def __add__(self, other: Self) -> Self:
        cost = (self.cost or 0.0) + (other.cost or 0.0)
        unpriced = tuple(dict.fromkeys(self.unpriced + other.unpriced))
        return replace(
            self if self.first_request else other,
            model=_joined(self.model, other.model),
            url=_joined(self.url, other.url) or None,
            patients=max(self.patients, other.patients),
            requests=self.requests + other.requests,
            saved=self.saved + other.saved,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cost=None if unpriced and not cost else cost,
            unpriced=unpriced,
            avoidable=self.avoidable + other.avoidable,
            by_rules=min(self.by_rules, other.by_rules),
        )


def make_plan(all_votes: Iterable[Query[Any]], identity: AgentIdentity) -> Plan:
    patients = requests = saved = tokens = avoidable = by_rules = 0
    first = None
    for votes in all_votes:
        patients += 1
        by_rules += not votes.messages
        saved += sum(map(votes.is_settled, range(identity.votes)))
        if needed := votes.unsettled:
            request = votes.request(needed[0])
            first = first or request.body
            requests += len(needed)
            avoidable += len(needed) - votes.fewest_needed
            schema = json.dumps(request.body.get("response_format", ""))
            tokens += len(needed) * len(_TOKEN.findall(request.text + schema))
    cost = list_price(identity, requests, tokens, requests * _REPLY_TOKENS) if requests else 0.0
    return Plan(
        identity.model,
        identity.server and f"{identity.server}/chat/completions",
        patients,
        requests,
        saved,
        tokens,
        requests * _REPLY_TOKENS,
        cost,
        first,
        (identity.model,) if cost is None else (),
        avoidable,
        by_rules,
    )


def _joined(names: str | None, name: str | None) -> str:
    return ", ".join(dict.fromkeys(filter(None, [*(names or "").split(", "), name])))


def list_price(
    identity: AgentIdentity, requests: int, tokens_in: int, tokens_out: int
) -> float | None:
    """The cost at this server's own price in genai-prices, or None if it has no price there."""
    if identity.server is None or identity.is_local:
        return None
    from genai_prices import Usage, calc_price

    # The price is worked out for one request, since some rates rise with the size of a request.
    usage = Usage(input_tokens=tokens_in // requests, output_tokens=tokens_out // requests)
    try:
        price = calc_price(usage, identity.model, provider_api_url=identity.server)
    except LookupError:
        return None
    return float(price.total_price) * requests
