"""What the agent needs of a language model: one request in, one reply out."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ruledx.errors import RuledxError
from ruledx.prompts.template import Message

MAX_REPLY_BYTES = 2**20
# Why the server's answer is no usable reply.
TOO_LONG = "longer than the limit of 1 MiB"
CUT_OFF = "cut off at the token limit"
FILTERED = "stopped by a filter"
REFUSED = "refused"
NOT_JSON = "rejected by the server as invalid JSON"
ONLY_REASONING = "reasoning with no answer"


@dataclass(frozen=True)
class Request:
    """What a function is given when it is used as an `Agent`'s model.

    Attributes
    ----------
    messages : tuple of Message
        The prompt. Each message has a `role` and a `content`.
    text : str
        The contents of all the messages, joined.
    body : dict
        The JSON that a server would be sent: model, messages and parameters.
    vote : int
        Which of the patient's votes this is, from 0.
    attempt : int
        How many unusable replies this vote has had.
    repeat : int
        Which round this is, from 0, when a job asks about the same patients again.

    Examples
    --------
    >>> import ruledx
    >>> def model(request):
    ...     return "Outcome = yes" if request.vote < 3 else "Outcome = no"
    >>> ruledx.run(agent=ruledx.Agent(model), limit=4).diagnoses[0].vote_share
    0.6
    """

    messages: tuple[Message, ...]
    body: Mapping[str, Any]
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
    # What the request had to go without, because the server refused it.
    refused: tuple[str, ...] = ()


class RequestFailed(RuledxError):
    """A request that gave no reply. `kind` decides what happens next.

    fatal: stop at once. rate: slow down and wait. connection: retry. server: retry, and in the end
    give up only this vote, if the server answers other prompts. prompt: the same, with no retry.
    limit: it was not sent, and only this vote is given up. `refused` names what the request can be
    sent again without.
    """

    def __init__(
        self,
        message: str,
        kind: Literal["fatal", "rate", "connection", "server", "prompt", "limit"],
        wait: float | None = None,
        refused: Collection[str] = (),
    ) -> None:
        super().__init__(message)
        self.kind, self.wait, self.refused = kind, wait, refused


class RequestLimitReached(RuledxError):
    """`max_requests` was reached. Every reply is saved, and asking again carries on."""


class ChatModel(Protocol):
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
