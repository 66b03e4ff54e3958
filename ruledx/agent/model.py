"""What the agent needs of a language model: one request in, one reply out."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ruledx.errors import RuledxError

if TYPE_CHECKING:
    from ruledx.prompts.template import Message

MAX_REPLY_BYTES = 2**20
TOO_LONG = "longer than the limit of 1 MiB"


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    # The chat completion as it is sent: model, messages and parameters.
    body: Mapping[str, Any]
    # Which vote this is, and how many unusable replies came before it; both start at 0.
    vote: int = 0
    attempt: int = 0
    repeat: int = 0

    @property
    def text(self) -> str:
        return "\n\n".join(message.content for message in self.messages)


@dataclass(frozen=True)
class Reply:
    text: str
    # Set when the server marks the reply as no answer: refused, filtered or cut off.
    problem: str = ""
    model: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    fingerprint: str = ""


class RequestFailed(RuledxError):
    """A request that gave no reply. `kind` decides what happens next.

    fatal: stop at once. rate: slow down and retry. connection: retry. server: retry, and in the
    end lose only this vote, as long as other patients get answers.
    """

    def __init__(
        self,
        message: str,
        kind: Literal["fatal", "rate", "connection", "server"],
        wait: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.wait = kind, wait


class RequestLimitReached(RuledxError):
    """`max_requests` was reached. Every reply is saved, and asking again carries on."""


class Model(Protocol):
    async def complete(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


ModelFunction = Callable[[Request], str | Reply]


class FunctionModel:
    """A plain function as a model. It may block: each call runs in a thread."""

    def __init__(self, function: ModelFunction, concurrency: int) -> None:
        self._function, self._threads = function, ThreadPoolExecutor(concurrency)

    async def complete(self, request: Request) -> Reply:
        reply = await asyncio.wrap_future(self._threads.submit(self._function, request))
        if isinstance(reply, str):
            reply = Reply(reply)
        if not isinstance(reply, Reply):
            raise RuledxError(f"A model function must return text or a Reply, not {type(reply)}.")
        too_long = len(reply.text.encode(errors="replace")) > MAX_REPLY_BYTES
        return Reply("", TOO_LONG) if too_long else reply

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def function_name(function: ModelFunction) -> str:
    """Its `name` attribute, or else a name that changes with its source and plain settings."""
    code: Any = function
    bound = [*getattr(function, "__dict__", {}).values()]
    if isinstance(function, partial):
        code, bound = function.func, [*function.args, *function.keywords.values()]
    if inspect.isfunction(code):
        bound += [*inspect.getclosurevars(code).nonlocals.values(), *(code.__defaults__ or ())]
    code = code if inspect.isroutine(code) else type(code)
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):
        source = ""
    # Not whole numbers or lists, which are as often counters and logs.
    settings = [value for value in bound if isinstance(value, str | bool | float)]
    digest = hashlib.sha256(f"{source}{settings}".encode(errors="replace")).hexdigest()
    return getattr(function, "name", None) or f"{code.__name__}-{digest[:8]}"
