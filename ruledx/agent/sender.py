"""Getting one reply: within the limits, with retries, and with every request on record."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from ruledx.agent.client.throttle import Throttle
from ruledx.agent.client.truncation import PromptCut, Watch
from ruledx.agent.model import Model, Reply, Request, RequestFailed, RequestLimitReached
from ruledx.agent.poll import Poll
from ruledx.agent.transcript import Entry, Transcript

ATTEMPTS = 8
# A server that has never answered is most likely not there.
_ATTEMPTS_TO_CONNECT = 3
_PATIENTS_LOST_IN_A_ROW = 3
BACKOFF = wait_random_exponential(multiplier=0.25, max=30)
RATE_BACKOFF = wait_random_exponential(multiplier=1, max=60)


class Budget:
    """Counts requests against `max_requests`, across calls and threads."""

    def __init__(self, limit: int | None) -> None:
        self.limit, self._spent, self._lock = limit, 0, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A lock cannot be pickled. A copy in another process counts what is left on its own."""
        return Budget, (None if self.limit is None else self.limit - self._spent,)

    def spend(self) -> None:
        with self._lock:
            if self.limit is not None and self._spent >= self.limit:
                raise RequestLimitReached(
                    f"Stopped at --max-requests {self.limit:,}. "
                    "Run the same command again to carry on; no saved reply is asked for twice."
                )
            self._spent += 1


class Sender:
    def __init__(
        self, connect: Callable[[], Model], transcript: Transcript, budget: Budget, most: int
    ) -> None:
        self._connect, self._transcript, self._budget = connect, transcript, budget
        self._model: Model | None = None
        self._throttle, self._watch = Throttle(most), Watch()
        self._lost_in_a_row: set[str] = set()
        self.sent = self.under_way = 0
        self.has_answered = self.stopping = False

    async def ask(self, poll: Poll, vote: int) -> None:
        """Ask until the vote is settled, or is lost to a server that fails on this prompt alone."""
        while not poll.is_settled(vote):
            request = poll.request(vote)
            try:
                await self._retrying()(self._exchange, poll, request)
            except RequestFailed as failure:
                self._lost_in_a_row.add(poll.key)
                is_down = len(self._lost_in_a_row) >= _PATIENTS_LOST_IN_A_ROW
                if failure.kind != "server" or is_down or not self.has_answered:
                    raise
                self._record(poll, request, "lost", problem=str(failure))
                return

    async def close(self) -> None:
        if self._model is not None:
            await self._model.close()

    def _retrying(self) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception(lambda e: isinstance(e, RequestFailed) and e.kind != "fatal"),
            stop=self._should_stop,
            wait=_wait,
            reraise=True,
        )

    def _should_stop(self, state: RetryCallState) -> bool:
        absent = _failure(state).kind == "connection" and not self.has_answered
        return state.attempt_number >= (_ATTEMPTS_TO_CONNECT if absent else ATTEMPTS)

    async def _exchange(self, poll: Poll, request: Request) -> None:
        # Only now is a key needed: a finished run never gets here.
        self._model = self._model or self._connect()
        async with self._throttle.slot():
            if self.stopping:
                raise asyncio.CancelledError
            self._budget.spend()
            with self._counted():
                reply, seconds = await self._send(poll, request)
                self.has_answered = True
                self._lost_in_a_row.clear()
                cut = await self._watch.was_cut(request, reply, partial(self._probe, poll))
                self._record(poll, request, "cut" if cut else "reply", seconds, **asdict(reply))
        if cut:
            raise PromptCut(request, reply)

    async def _probe(self, poll: Poll, request: Request) -> Reply:
        # Retried by itself, so that its failure does not cost the reply that it is to vouch for.
        answered: tuple[Reply, float] = await self._retrying()(self._send, poll, request)
        reply, seconds = answered
        self._record(poll, request, "probe", seconds, **asdict(reply))
        return reply

    async def _send(self, poll: Poll, request: Request) -> tuple[Reply, float]:
        assert self._model is not None
        self.sent += 1
        start = time.perf_counter()
        try:
            return await self._model.complete(request), time.perf_counter() - start
        except RequestFailed as failure:
            self._record(
                poll, request, "failure", time.perf_counter() - start, problem=str(failure)
            )
            raise

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1

    def _record(
        self, poll: Poll, request: Request, kind: str, seconds: float = 0.0, **result: Any
    ) -> None:
        result["text"] = result.get("text", "").encode(errors="replace").decode()
        entry = Entry(
            poll.key,
            kind,
            str(poll.case.patient),
            request.vote,
            request.attempt,
            datetime.now(UTC).isoformat(timespec="seconds"),
            round(seconds, 3),
            request.body.get("seed"),
            **result,
        )
        # A patient's requests differ only in their seed, so the body is written once.
        self._transcript.append(entry, None if poll.entries else poll.body)
        poll.add(entry)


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
