"""The only user of the `openai` client: sends a request, and reads whatever comes back."""

import asyncio
import json
from typing import Any

import httpx2
import openai

from ruledx.agent.client.endpoint import Endpoint
from ruledx.agent.client.failures import status_failure
from ruledx.agent.client.model import MAX_REPLY_BYTES, TOO_LONG, Reply, Request, RequestFailed
from ruledx.errors import RuledxError

_CONNECT_SECONDS = 10
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "connection", "user-agent"}
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_UNFINISHED = {
    "length": "cut off at the token limit",
    "content_filter": "stopped by a filter",
    "abort": "cut off by the server",
    "error": "cut off by the server",
}


class OpenAIModel:
    def __init__(self, endpoint: Endpoint, timeout: float, concurrency: int) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        try:
            self._client = openai.AsyncOpenAI(
                base_url=endpoint.base,
                # Given no key, the client would take OPENAI_API_KEY. `_HttpClient` sets the header.
                api_key="unused",
                default_query=endpoint.query,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                http_client=_HttpClient(endpoint, concurrency),
            )
        except (httpx2.InvalidURL, ImportError, ValueError) as error:
            raise RuledxError(
                f"Cannot prepare to connect: {endpoint.hide_in_error(str(error))}. "
                f"Check {endpoint.source} and any proxy variables."
            ) from None

    async def complete(self, request: Request) -> Reply:
        where = self._endpoint.shown
        try:
            # One limit for the whole request, so that a slow stream of bytes also times out.
            async with asyncio.timeout(self._timeout):
                # `post` sends exactly the body that --dry-run shows, and leaves the reply raw.
                response = await self._client.post(
                    "/chat/completions", body=request.body, cast_to=httpx2.Response
                )
        except _TooLong:
            return Reply("", TOO_LONG)
        except TimeoutError:
            raise RequestFailed(
                f"{where} gave no reply in {self._timeout:g} s. "
                "Raise --timeout, or lower --concurrency.",
                "server",
            ) from None
        except openai.APIConnectionError as error:
            cause = self._endpoint.hide_in_error(str(error.__cause__ or "") or error.message)
            raise RequestFailed(
                f"The connection to {where} failed ({cause.rstrip('.')}). "
                f"Check that the server is running, and check {self._endpoint.source}.",
                "connection" if isinstance(error.__cause__, _NOT_CONNECTED) else "server",
            ) from None
        except openai.APIStatusError as error:
            response = error.response
        content = _json(response.content)
        if response.is_success and (reply := self._reply(content)) is not None:
            return reply
        # A filter that stops one patient's prompt should not stop the others.
        if _at(content, "error", "code") in ("content_filter", "invalid_prompt"):
            return Reply("", _UNFINISHED["content_filter"])
        raise status_failure(
            response.status_code, response.headers, content, request.body, self._endpoint
        )

    async def close(self) -> None:
        await self._client.close()

    def _reply(self, content: Any) -> Reply | None:
        """None if `content` is no chat completion: the client does not validate a 200."""
        choice = _at(content, "choices", 0)
        if not isinstance(_at(choice, "message"), dict):
            return None
        text, refusal = (self._text(_at(choice, "message", key)) for key in ("content", "refusal"))
        finish = self._text(choice.get("finish_reason"))
        return Reply(
            text or refusal,
            "refused" if refusal else _UNFINISHED.get(finish, ""),
            self._text(content.get("model"))[:200],
            _count(_at(content, "usage", "prompt_tokens")),
            _count(_at(content, "usage", "completion_tokens")),
            _count(_at(content, "usage", "prompt_tokens_details", "cached_tokens")),
            self._text(content.get("system_fingerprint"))[:200],
        )

    def _text(self, value: Any) -> str:
        if isinstance(value, list):
            parts = [_at(part, "text") for part in value if _at(part, "type") == "text"]
            value = "".join(part for part in parts if isinstance(part, str))
        return self._endpoint.hide(value) if isinstance(value, str) else ""


class _TooLong(openai.OpenAIError):
    """An OpenAIError, since the client lets only those through unchanged."""


class _HttpClient(httpx2.AsyncClient):
    """Decides which headers leave the machine, and how much of a reply is read."""

    def __init__(self, endpoint: Endpoint, concurrency: int) -> None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=concurrency)
        # A redirect, or a proxy for a local server, would send patients' values somewhere else.
        # Given a transport, httpx2 takes no proxy from the environment.
        direct = httpx2.AsyncHTTPTransport(limits=limits) if endpoint.is_loopback else None
        super().__init__(
            auth=endpoint.login, limits=limits, follow_redirects=False, transport=direct
        )
        self._endpoint = endpoint

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        # The client adds organisation, project and custom headers from OPENAI_* variables.
        if self._endpoint.key_variable != "OPENAI_API_KEY":
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
        request.headers.pop("authorization", None)
        if self._endpoint.key:
            request.headers["authorization"] = f"Bearer {self._endpoint.key}"
        response = await super().send(request, **{**options, "stream": True})
        content = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    if response.is_success:
                        raise _TooLong
                    break
        finally:
            await response.aclose()
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(content), request=request
        )


def _json(content: bytes) -> Any:
    text = content.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0
