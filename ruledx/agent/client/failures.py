"""What a server's error means: whether to retry, how long to wait, and what to tell the user."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from ruledx.agent.client.endpoint import Endpoint
from ruledx.agent.client.model import RequestFailed

_LONGEST_WAIT = 300
SHORTEN_PROMPT = (
    "Give the model a longer context, or shorten the prompt with --template evidence "
    "or fewer rules."
)
_QUOTA = re.compile(r"insufficient_quota|credit_balance_exhausted|_spend_limit_exceeded")
_CONTEXT = re.compile(
    r"context_length_exceeded|exceed_context_size|context (?:length|size|window)"
    r"|maximum model length|(?:prompt|input) is too long|request too large"
)
_SCHEMA = re.compile(r"response_format|json[_ ]schema|structured output|grammar")
_OPTIONS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "seed": "--seed",
}


def status_failure(
    status: int,
    headers: Mapping[str, str],
    content: object,
    sent: Mapping[str, object],
    endpoint: Endpoint,
) -> RequestFailed:
    """The failure for a response that holds no reply. `content` is its JSON, or else its text."""
    error = content.get("error", content) if isinstance(content, dict) else content
    details = error if isinstance(error, dict) else {"message": error}
    words = " ".join(endpoint.hide_in_error(str(details.get("message") or "")).split())[:300]
    clues = " ".join([*(str(details.get(key)) for key in ("type", "code", "param")), words]).lower()
    said = f"{endpoint.shown} answered {status}{f': {words}' if words else ''}".rstrip(".") + "."

    if advice := _final_advice(status, clues, sent, endpoint):
        return RequestFailed(f"{advice[0]} {said} {advice[1]}", "fatal")
    wait = _server_wait(headers)
    if wait is not None and wait > _LONGEST_WAIT:
        return RequestFailed(
            f"{said} It asks for a wait of {wait:.6g} s. Run the same command again later.", "fatal"
        )
    if status == 429:
        return RequestFailed(
            f"The rate limit did not lift. {said} Try later, or lower --concurrency.", "rate", wait
        )
    if status < 300:
        return RequestFailed(
            f"{said} That is not a chat completion. Check {endpoint.source}.", "server", wait
        )
    return RequestFailed(f"The server keeps failing. {said} Try again later.", "server", wait)


def _final_advice(
    status: int, clues: str, sent: Mapping[str, object], endpoint: Endpoint
) -> tuple[str, str] | None:
    """Cause and remedy, for an error that a retry cannot fix."""
    if status == 402 or _QUOTA.search(clues):
        return "The quota is spent.", "Add credit or raise the spending limit, then run again."
    if status == 401:
        cause = "The API key was refused." if endpoint.key else "The server wants an API key."
        return cause, f"Set {endpoint.key_variable} to a valid key."
    if status == 403:
        return "Access was denied.", f"Check that {endpoint.key_variable} may use this --model."
    if status == 404 or "model_not_found" in clues:
        return (
            f"The model {sent.get('model')!r} was not found there.",
            f"Check --model, and {endpoint.source}, which usually ends in /v1.",
        )
    if status == 413 or (status < 500 and _CONTEXT.search(clues)):
        return "The prompt is too long for the model.", SHORTEN_PROMPT
    if "response_format" in sent and _SCHEMA.search(clues):
        return (
            "The server refuses JSON-schema output.",
            "Add --no-json-schema, or put {% settings schema=false %} in the template.",
        )
    if 300 <= status < 400:
        return "Redirects are not followed.", f"Give the final address in {endpoint.source}."
    if 400 <= status < 500 and status not in (408, 409, 429):
        return "The request was refused.", _parameter_remedy(clues, sent)
    return None


def _parameter_remedy(clues: str, sent: Mapping[str, object]) -> str:
    for name in sent:
        if name not in ("model", "messages") and re.search(rf"\b{re.escape(name)}\b", clues):
            if name == "store":
                return "Leave `store` out with --param store=null."
            return f"Change or remove {_OPTIONS.get(name, f'--param {name}')}."
    schema = ", or add --no-json-schema" if "response_format" in sent else ""
    return f"Check --model and its parameters{schema}."


def _server_wait(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) / per_second
            if 0 <= seconds < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    return None
