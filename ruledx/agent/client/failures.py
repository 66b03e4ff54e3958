"""What a server's error means: whether to retry, how long to wait, and what to tell the user."""

import math
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Self

from ruledx.agent.client.adapting import ROLES, adapted
from ruledx.agent.client.endpoint import Endpoint
from ruledx.agent.client.model import FILTERED, NOT_JSON, Reply, RequestFailed

# How long a rate limit is waited out, in seconds.
LONGEST_WAIT = 600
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
_REMEDIES = {
    "temperature": "Change or remove --temperature.",
    "reasoning_effort": "Change or remove --reasoning-effort.",
    "response_format": "Add --no-json-schema, or put {% settings schema=false %} in the template.",
}


@dataclass(frozen=True)
class ServerError:
    """A response that holds no reply, in whichever form the server gave it."""

    status: int
    details: Mapping[str, Any]
    # What the server said, without any key.
    words: str
    wait: float | None

    @classmethod
    def read(cls, status: int, headers: Mapping[str, str], body: Any, endpoint: Endpoint) -> Self:
        """`body` is the response's JSON, or else its text."""
        body = at(body, 0) if isinstance(body, list) else body  # Gemini puts its error in a list
        error = at(body, "error") or at(body, "choices", 0, "error") or body
        details = error if isinstance(error, dict) else {"message": error}
        # If its provider fails, OpenRouter still sends status 200, with the code in the body.
        if status < 300 and details.get("code") in range(400, 600):
            status = int(details["code"])
        words = " ".join(endpoint.hide_in_error(" ".join(_sentences(details))).split())
        return cls(status, details, words[:1000], next(_waits(headers, details), None))

    def as_reply(self) -> Reply | None:
        """Some errors are about what the model was asked or wrote. They cost only that reply."""
        code, flagged = self.details.get("code"), at(self.details, "metadata", "reasons")
        if code in ("content_filter", "invalid_prompt") or (self.status == 403 and flagged):
            return Reply(self.words, FILTERED)
        return Reply(self.words, NOT_JSON) if code == "json_validate_failed" else None

    def as_failure(
        self, sent: Mapping[str, Any], own: Collection[str], endpoint: Endpoint
    ) -> RequestFailed:
        """`own` names the parameters that ruledx adds by itself."""
        status, wait, clues = self.status, self.wait, self._clues
        said = f"{endpoint.shown} answered {status}: {self.words[:300]}".rstrip(".: ") + "."
        if advice := self._about_access(sent, endpoint):
            return RequestFailed(f"{advice[0]} {said} {advice[1]}", "fatal")
        if status == 413 or (status < 500 and _CONTEXT.search(clues)):
            message = f"The prompt is too long for the model. {said} {SHORTEN_PROMPT}"
            return RequestFailed(message, "prompt")
        if "roles must alternate" in clues:
            remedy = "Use a --template with one user message, and no system message."
            refused = [ROLES] if adapted(sent, [ROLES]) != sent else []
            message = f"The model refuses the prompt's roles. {said} {remedy}"
            return RequestFailed(message, "fatal", refused=refused)
        if named := self._parameters_named(sent):
            users = [name for name in named if name not in own]
            name = (users or named)[0]
            remedy = _REMEDIES.get(name, f"Change it, or leave it out with --param {name}=null.")
            message = f"The server refuses `{name}`. {said} {remedy}"
            return RequestFailed(message, "fatal", refused=[] if users else named)
        if self._is_refusal:
            schema = ", or add --no-json-schema" if "response_format" in sent else ""
            message = f"The request was refused. {said} Check --model and its parameters{schema}."
            return RequestFailed(message, "prompt")
        if wait is not None and wait > LONGEST_WAIT:
            message = f"{said} It asks for a wait of {wait:.6g} s. Run the same command later."
            return RequestFailed(message, "fatal")
        if status == 429:
            message = f"The rate limit did not lift. {said} Try later, or lower --concurrency."
            return RequestFailed(message, "rate", wait)
        if status < 300:
            message = f"{said} That is not a finished chat completion. Check {endpoint.source}."
            return RequestFailed(message, "server", wait)
        return RequestFailed(f"The server keeps failing. {said} Try again later.", "server", wait)

    @property
    def _clues(self) -> str:
        fields = (str(self.details.get(key)) for key in ("type", "code", "param"))
        return " ".join([*fields, self.words]).lower()

    @property
    def _is_refusal(self) -> bool:
        return 400 <= self.status < 500 and self.status not in (408, 409, 429)

    def _about_access(self, sent: Mapping[str, Any], endpoint: Endpoint) -> tuple[str, str] | None:
        """Cause and remedy, for an error that every request would get."""
        status, clues = self.status, self._clues
        if status == 402 or _QUOTA.search(clues):
            return "The quota is spent.", "Add credit or raise the spending limit, then run again."
        if status == 401:
            cause = "The API key was refused." if endpoint.key else "The server wants an API key."
            return cause, f"Set {endpoint.key_variable} to a valid key."
        if status == 403:
            return "Access was denied.", f"Check that {endpoint.key_variable} may use this --model."
        if status == 404 and "data policy" in clues:
            return (
                "No provider of this model meets the data policy.",
                "Choose another --model. If providers may keep these patients' values, "
                "add --param provider=null.",
            )
        if status == 404 or "model_not_found" in clues:
            return (
                f"The model {sent.get('model')!r} was not found there.",
                f"Check --model, and {endpoint.source}, which usually ends in /v1.",
            )
        if 300 <= status < 400:
            return "Redirects are not followed.", f"Give the final address in {endpoint.source}."
        return None

    def _parameters_named(self, sent: Mapping[str, Any]) -> list[str]:
        if "response_format" in sent and _SCHEMA.search(self._clues):
            return ["response_format"]
        # OpenRouter's errors speak of its providers, and do not mean the parameter.
        names = (name for name in sent if name not in ("model", "messages", "provider"))
        clues = self._clues if self._is_refusal else ""
        return [name for name in names if re.search(rf"\b{re.escape(name)}\b", clues)]


def at(value: Any, *path: str | int) -> Any:
    """A part of some JSON, or None if it has no such part."""
    try:
        for step in path:
            value = value[step]
    except LookupError, TypeError:
        return None
    return value


def _sentences(error: Any, depth: int = 4) -> Iterator[str]:
    """An error's own words. Fields that echo the request, as `input` does, are left out."""
    if isinstance(error, str):
        yield error
    elif isinstance(error, list) and depth:
        for each in error:
            yield from _sentences(each, depth - 1)
    elif isinstance(error, dict) and depth:
        if isinstance(place := error.get("loc"), list):
            yield ".".join(map(str, place)) + ":"
        for key in ("message", "detail", "msg", "metadata", "raw", "reasons"):
            yield from _sentences(error.get(key), depth - 1)


def _waits(headers: Mapping[str, str], details: Mapping[str, Any]) -> Iterator[float]:
    """The waits that the server names, in seconds. The most exact comes first."""
    named = [(headers.get("retry-after-ms"), 1000), (headers.get("retry-after"), 1)]
    if isinstance(extras := details.get("details"), list):
        named += [(at(each, "retryDelay"), 1) for each in extras]
    for text, per_second in named:
        with suppress(ValueError):
            if 0 <= (seconds := float(str(text).removesuffix("s")) / per_second) < math.inf:
                yield seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            yield max(0.0, mktime_tz(date) - time.time())
