"""Sending a request within the limits, retrying it, and reporting every attempt."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from ruledx.agent.client.model import ChatModel, Reply, Request, RequestFailed, RequestLimitReached
from ruledx.agent.client.throttle import Throttle
from ruledx.agent.client.truncation import PromptTruncated, TruncationDetector

_ATTEMPTS = 8
# A server that has never answered is most likely not running.
_ATTEMPTS_TO_CONNECT = 3
# When this many prompts are given up with no reply between them, the server is taken to be down.
_PROMPTS_LOST_IN_A_ROW = 3
BACKOFF = wait_random_exponential(multiplier=0.25, max=30)
RATE_BACKOFF = wait_random_exponential(multiplier=1, max=60)

# Called with a request, the `kind` of its transcript line, the reply, and the seconds taken.
Recorder = Callable[[Request, str, Reply, float], None]


class RequestBudget:
    """Counts requests against `max_requests`, across calls and threads."""

    def __init__(self, limit: int | None) -> None:
        self._limit, self._spent, self._lock = limit, 0, threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """A lock cannot be pickled. A copy in another process counts what is left on its own."""
        return RequestBudget, (None if self._limit is None else self._limit - self._spent,)

    def spend(self) -> None:
        with self._lock:
            if self._limit is not None and self._spent >= self._limit:
                raise RequestLimitReached(
                    f"Stopped at --max-requests {self._limit:,}. "
                    "Run the same command again to carry on; no saved reply is asked for twice."
                )
            self._spent += 1


class RetryingClient:
    def __init__(
        self, connect: Callable[[], ChatModel], budget: RequestBudget, concurrency: int
    ) -> None:
        self._connect, self._budget = connect, budget
        self._model: ChatModel | None = None
        self._throttle, self._truncation = Throttle(concurrency), TruncationDetector()
        self._lost_in_a_row: set[str] = set()
        self.sent = 0
        self.has_answered = self._stopping = False

    async def send(self, request: Request, key: str, record: Recorder) -> bool:
        """False if it is given up because the server fails only on its prompt, named by `key`."""
        try:
            await self._retrying()(self._attempt, request, record)
        except RequestFailed as failure:
            self._lost_in_a_row.add(key)
            is_down = len(self._lost_in_a_row) >= _PROMPTS_LOST_IN_A_ROW
            if failure.kind != "server" or is_down or not self.has_answered:
                raise
            record(request, "lost", Reply("", str(failure)), 0.0)
            return False
        return True

    async def stop(self, timeout: float | None) -> None:
        """Start no more requests, and wait for the replies to those under way."""
        self._stopping = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._throttle.wait_until_idle(), timeout)

    async def close(self) -> None:
        if self._model is not None:
            await self._model.close()

    def _retrying(self) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception(lambda e: isinstance(e, RequestFailed) and e.kind != "fatal"),
            stop=self._should_give_up,
            wait=_wait,
            reraise=True,
        )

    def _should_give_up(self, state: RetryCallState) -> bool:
        absent = _failure(state).kind == "connection" and not self.has_answered
        return state.attempt_number >= (_ATTEMPTS_TO_CONNECT if absent else _ATTEMPTS)

    async def _attempt(self, request: Request, record: Recorder) -> None:
        # Connecting needs a key, so it is left until now: replaying a finished run needs none.
        self._model = self._model or self._connect()
        async with self._throttle.slot():
            if self._stopping:
                raise asyncio.CancelledError
            self._budget.spend()
            reply, seconds = await self._complete(request, record)
            self.has_answered = True
            self._lost_in_a_row.clear()
            cut = await self._truncation.was_cut(request, reply, partial(self._probe, record))
            record(request, "cut" if cut else "reply", reply, seconds)
        if cut:
            raise PromptTruncated(request, reply)

    async def _probe(self, record: Recorder, request: Request) -> Reply:
        # It has its own retries, so that its failure does not discard the reply that it checks.
        answered: tuple[Reply, float] = await self._retrying()(self._complete, request, record)
        record(request, "probe", *answered)
        return answered[0]

    async def _complete(self, request: Request, record: Recorder) -> tuple[Reply, float]:
        assert self._model is not None
        self.sent += 1
        start = time.perf_counter()
        try:
            return await self._model.complete(request), time.perf_counter() - start
        except RequestFailed as failure:
            record(request, "failure", Reply("", str(failure)), time.perf_counter() - start)
            raise


def _failure(state: RetryCallState) -> RequestFailed:
    failure = state.outcome.exception() if state.outcome else None
    assert isinstance(failure, RequestFailed)
    return failure


def _wait(state: RetryCallState) -> float:
    """The server's wait, if it named one, and a random one on top so that retries spread out."""
    failure = _failure(state)
    if failure.wait is None:
        return (RATE_BACKOFF if failure.kind == "rate" else BACKOFF)(state)
    return failure.wait + BACKOFF(state)
