"""The only user of the `openai` client: sends a request, and reads whatever comes back."""

import asyncio
import json
from collections.abc import Collection
from typing import Any

import httpx2
import openai

from ruledx.agent.client.endpoint import Endpoint
from ruledx.agent.client.failures import ServerError, at
from ruledx.agent.client.model import (
    CUT_OFF,
    FILTERED,
    MAX_REPLY_BYTES,
    ONLY_REASONING,
    REFUSED,
    TOO_LONG,
    Reply,
    Request,
    RequestFailed,
)
from ruledx.errors import RuledxError

_CONNECT_SECONDS = 10
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "connection", "user-agent"}
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_UNFINISHED = {"length": CUT_OFF, "content_filter": FILTERED}


class OpenAIModel:
    def __init__(
        self, endpoint: Endpoint, timeout: float, concurrency: int, own: Collection[str]
    ) -> None:
        """`own` names the parameters that ruledx adds by itself."""
        self._endpoint, self._timeout, self._own = endpoint, timeout, own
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
        fault = ServerError.read(response.status_code, response.headers, content, self._endpoint)
        if reply := fault.as_reply():
            return reply
        raise fault.as_failure(request.body, self._own, self._endpoint)

    async def close(self) -> None:
        await self._client.close()

    def _reply(self, content: Any) -> Reply | None:
        """None if `content` is no finished chat completion: the client does not validate a 200."""
        choice = at(content, "choices", 0)
        message, finish = at(choice, "message"), self._text(at(choice, "finish_reason"))
        failed = finish in ("error", "abort") or at(choice, "error") or at(content, "error")
        if failed or not isinstance(message, dict):
            return None
        text, refusal = self._text(message.get("content")), self._text(message.get("refusal"))
        problem = REFUSED if refusal else _UNFINISHED.get(finish, "")
        reasoning = self._text(message.get("reasoning_content") or message.get("reasoning"))
        if reasoning and not (text.strip() or problem):
            # LM Studio and vLLM may put a JSON answer in this field. Other reasoning is no answer.
            is_json = isinstance(_json(reasoning.encode(errors="replace")), dict)
            text, problem = reasoning, "" if is_json else ONLY_REASONING
        return Reply(
            text or refusal,
            problem,
            self._text(content.get("model"))[:200],
            _count(at(content, "usage", "prompt_tokens")),
            _count(at(content, "usage", "completion_tokens")),
            _count(at(content, "usage", "prompt_tokens_details", "cached_tokens")),
            self._text(content.get("system_fingerprint"))[:200],
        )

    def _text(self, value: Any) -> str:
        if isinstance(value, list):
            parts = [at(part, "text") for part in value if at(part, "type") == "text"]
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
    except ValueError, RecursionError:
        return text


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0
