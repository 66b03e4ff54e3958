"""Sending a request within the limits, retrying it, and reporting every attempt."""

import asyncio
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from ruledx.agent.client.adapting import adapted
from ruledx.agent.client.failures import LONGEST_WAIT
from ruledx.agent.client.model import ChatModel, Reply, Request, RequestFailed, RequestLimitReached
from ruledx.agent.client.throttle import Throttle
from ruledx.agent.client.truncation import PromptTruncated, TruncationDetector

# The most attempts, by the kind of failure. A rate limit is bounded by the time waited, too.
_ATTEMPTS = {"server": 8, "connection": 8, "rate": 100}
# A server that has never answered is most likely not running.
_ATTEMPTS_TO_CONNECT = 3
_NOTICED_SECONDS = 10
BACKOFF = wait_random_exponential(multiplier=0.25, max=30)
RATE_BACKOFF = wait_random_exponential(multiplier=1, max=60)

# Called with a request, the `kind` of its transcript line, the reply, and the seconds taken.
Recorder = Callable[[Request, str, Reply, float], None]


class RequestBudget:
    """Counts requests against `max_requests`, across calls and threads."""

    def __init__(self, limit: int | None) -> None:
        self.limit = self.left = limit
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """A lock cannot be pickled. A copy in another process counts what is left on its own."""
        return RequestBudget, (self.left,)

    def take(self, requests: int) -> bool:
        """Take this many requests, or none if too few are left. A negative number gives back."""
        with self._lock:
            if self.left is not None:
                if requests > self.left:
                    return False
                self.left -= requests
            return True

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        """Count one request. The context lasts as long as the request is under way."""
        if not self.take(1):
            raise RequestLimitReached(
                f"Stopped at --max-requests {self.limit:,}. "
                "Run the same command again to carry on; no saved reply is asked for twice."
            )
        yield

    def check(self) -> None:
        """Called often while replies are awaited. Raising here cancels every request."""


class RetryingClient:
    def __init__(
        self, connect: Callable[[], ChatModel], budget: RequestBudget, concurrency: int
    ) -> None:
        self._connect, self._budget = connect, budget
        self._model: ChatModel | None = None
        self._throttle, self._truncation = Throttle(concurrency), TruncationDetector()
        self._refused: frozenset[str] = frozenset()
        self._checks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._has_lost = self._has_waited = False
        # Once this is set, from any thread, no further request is started.
        self.stopping = False
        self.sent = 0
        # A request that the server has answered, and the keys of the prompts that it fails on.
        self.answered: Request | None = None
        self.failing: set[str] = set()

    async def send(self, request: Request, key: str, record: Recorder) -> bool:
        """Send a request, whose prompt `key` names. Returns False if the request is given up."""
        try:
            failure = await self._try(request, record)
            if failure and self.answered:
                failure = await self._confirm(failure, self.answered, request, key, record)
        except RequestFailed as refusal:
            if refusal.kind != "limit":
                raise
            failure = refusal
            self.failing.add(key)
        if failure:
            self._has_lost = True
            record(request, "lost", Reply("", str(failure)), 0.0)
        return failure is None

    async def stop(self, timeout: float | None) -> None:
        """Start no more requests, and wait for the replies to those under way."""
        self.stopping = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._throttle.wait_until_idle(), timeout)

    @property
    def under_way(self) -> int:
        """How many requests wait for their reply to arrive and be saved."""
        return self._throttle.active

    def check(self) -> None:
        self._budget.check()

    async def close(self) -> None:
        if self._model is not None:
            await self._model.close()

    async def _confirm(
        self, failure: RequestFailed, worked: Request, request: Request, key: str, record: Recorder
    ) -> RequestFailed | None:
        """Find out whether the prompt or the server is at fault, by sending one that `worked`.

        If that fails too, this raises. Otherwise it returns the prompt's failure, if it lasts.
        """
        async with self._checks[key]:
            if key in self.failing:
                return failure
            async with self._budget.request():
                await self._probe(record, worked)
            # The server may have only just come back.
            again = await self._try(request, record) if failure.kind == "server" else failure
            if again:
                self.failing.add(key)
            return again

    async def _try(self, request: Request, record: Recorder) -> RequestFailed | None:
        """Send with retries. A failure that the prompt may have caused is returned, not raised."""
        try:
            await self._retrying()(self._attempt, request, record)
        except RequestFailed as failure:
            if failure.kind not in ("server", "prompt"):
                raise
            return failure
        return None

    def _retrying(self) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception(lambda e: isinstance(e, RequestFailed)),
            stop=partial(self._should_give_up, Counter()),
            wait=_wait,
            before_sleep=self._explain_wait,
            reraise=True,
        )

    def _explain_wait(self, state: RetryCallState) -> None:
        """Explain the first long wait, so that the user does not think that ruledx hangs."""
        if state.idle_for >= _NOTICED_SECONDS and not self._has_waited:
            self._has_waited = True
            cause = (
                "limits the rate of requests" if _failure(state).kind == "rate" else "is failing"
            )
            logging.getLogger("ruledx").warning("The server %s. Waiting to try again.", cause)

    def _should_give_up(self, failures: Counter[str], state: RetryCallState) -> bool:
        kind = _failure(state).kind
        failures[kind] += 1
        attempts = _ATTEMPTS
        if self.answered is None:
            # Only the first prompt gets every retry. One attempt shows whether another one works.
            server = 1 if self._has_lost else attempts["server"]
            attempts = attempts | {"connection": _ATTEMPTS_TO_CONNECT, "server": server}
        waited_out = kind == "rate" and state.idle_for >= LONGEST_WAIT
        return waited_out or failures[kind] >= attempts.get(kind, 1)

    async def _attempt(self, request: Request, record: Recorder) -> None:
        # Connecting needs a key, so it is left until now: replaying a finished run needs none.
        self._model = self._model or self._connect()
        async with self._throttle.slot():
            if self.stopping:
                raise asyncio.CancelledError
            async with self._budget.request():
                reply, seconds = await self._complete(request, record)
                self.answered = self.answered if reply.problem else request
                cut = await self._truncation.was_cut(request, reply, partial(self._probe, record))
            record(request, "cut" if cut else "reply", reply, seconds)
        if cut:
            raise PromptTruncated(request, reply)

    async def _probe(self, record: Recorder, request: Request) -> Reply:
        # It has its own retries, so that its failure does not discard the reply that it checks.
        answer: tuple[Reply, float] = await self._retrying()(self._complete, request, record)
        reply, seconds = answer
        record(request, "probe", replace(reply, text=""), seconds)
        return reply

    async def _complete(self, request: Request, record: Recorder) -> tuple[Reply, float]:
        """If the server refuses a parameter, send this request and later ones without it."""
        assert self._model is not None
        refused = self._refused
        while True:
            self.sent += 1
            sent = replace(request, body=adapted(request.body, refused)) if refused else request
            start = time.perf_counter()
            try:
                reply = await self._model.complete(sent)
            except RequestFailed as failure:
                record(sent, "failure", Reply("", str(failure)), time.perf_counter() - start)
                if not failure.refused:
                    raise
                refused = refused.union(failure.refused)
            else:
                self._refused |= refused
                return replace(reply, refused=tuple(sorted(refused))), time.perf_counter() - start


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
