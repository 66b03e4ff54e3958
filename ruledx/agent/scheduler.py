"""Asking about many patients at once, with only those under way held in memory."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from ruledx.agent.client.model import RequestLimitReached
from ruledx.agent.client.retrying import RetryingClient
from ruledx.agent.diagnosis import Usage
from ruledx.agent.poll import AnyPoll
from ruledx.agent.transcript import Transcript

# After an error, replies that are already paid for get this long to arrive.
_GRACE_SECONDS = 2.0
Result = TypeVar("Result")


class VoteScheduler(Generic[AnyPoll, Result]):
    """Shares out the votes that are still needed among workers, and concludes each poll."""

    def __init__(
        self, client: RetryingClient, transcript: Transcript, conclude: Callable[[AnyPoll], Result]
    ) -> None:
        self._client, self._transcript, self._conclude = client, transcript, conclude
        # Both by the poll's position.
        self._votes_left: dict[int, int] = {}
        self._results: dict[int, Result] = {}
        self.usage = Usage()
        self._interrupted = threading.Event()

    def run(self, polls: Iterable[AnyPoll], concurrency: int, can_send: bool) -> list[Result]:
        _run_in_own_loop(self._run(self._jobs(polls, can_send), concurrency), self._interrupted)
        return [self._results[position] for position in range(len(self._results))]

    async def _run(self, jobs: Iterator[tuple[int, AnyPoll, int]], concurrency: int) -> None:
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(concurrency)]
        try:
            done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            errors = [error for worker in done if (error := worker.exception())]
            if errors:
                # Reaching `max_requests` is no fault, so it waits for every reply under way.
                faults = [each for each in errors if not isinstance(each, RequestLimitReached)]
                await self._client.stop(_GRACE_SECONDS if faults else None)
                raise (faults or errors)[0]
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            await self._client.close()

    async def _work(self, jobs: Iterator[tuple[int, AnyPoll, int]]) -> None:
        for position, votes, vote in jobs:
            record = partial(votes.record, self._transcript)
            while not votes.is_settled(vote):
                if not await self._client.send(votes.request(vote), votes.key, record):
                    break
            self._votes_left[position] -= 1
            self._finish_if_done(position, votes)

    def _jobs(self, polls: Iterable[AnyPoll], can_send: bool) -> Iterator[tuple[int, AnyPoll, int]]:
        """Each vote to ask for: the poll's position, the poll, and the vote's number."""
        for position, votes in enumerate(polls):
            if self._interrupted.is_set():
                return
            needed = [vote for vote in votes.unsettled if can_send or not votes.lost(vote)]
            self._client.has_answered |= any(line.kind == "reply" for line in votes.lines)
            self._votes_left[position] = len(needed)
            self._finish_if_done(position, votes)
            yield from ((position, votes, vote) for vote in needed)

    def _finish_if_done(self, position: int, votes: AnyPoll) -> None:
        if self._votes_left[position]:
            return
        del self._votes_left[position]
        self._results[position] = self._conclude(votes)
        self.usage += votes.usage


def _run_in_own_loop(work: Coroutine[None, None, None], interrupted: threading.Event) -> None:
    """In a thread of its own, since the caller's may be running a loop, as a notebook's is."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    finished: Future[None] = Future()

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop):
                loop.run_until_complete(task)
        except BaseException as error:
            finished.set_exception(error)
        else:
            finished.set_result(None)

    threading.Thread(target=run, name="ruledx-agent", daemon=True).start()
    try:
        # Short waits, since an endless one cannot be interrupted on Windows.
        while not finished.done():
            wait([finished], timeout=0.5)
    except BaseException:
        interrupted.set()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        wait([finished], timeout=_GRACE_SECONDS)
        raise
    finished.result()
