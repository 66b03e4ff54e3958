"""Asking about many patients at once, with only those under way held in memory."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, cast

from ruledx.agent.client.model import Reply, RequestLimitReached
from ruledx.agent.client.retrying import RetryingClient
from ruledx.agent.diagnosis import Usage
from ruledx.agent.queries.notes import NoUsableReply, no_usable_reply
from ruledx.agent.queries.query import Query
from ruledx.agent.queries.transcript import Transcript

# After an error, replies that are already paid for get this long to arrive.
_GRACE_SECONDS = 2.0
# After Ctrl-C they get longer, since the user can end the wait.
_INTERRUPT_SECONDS = 10
_WAITING = (
    f"Waiting up to {_INTERRUPT_SECONDS} seconds to save the replies under way, which are already "
    "paid for. Press Ctrl-C again to stop at once."
)
# A wait is made in short steps, since Ctrl-C cannot interrupt one on Windows.
_STEP_SECONDS = 0.1
# If this many queries begin with no usable reply, the fault is taken to be the same for all.
_TRIAL_QUERIES = 10
# A vote to ask for: its query's position, the query, and the vote's number.
type _Job[AnyQuery] = tuple[int, AnyQuery, int]


class Scheduler[AnyQuery: Query[Any], Result]:
    """Shares out the votes that are still needed among workers, and concludes each query.

    If a vote fails before any has worked, the fault may be that patient's or everyone's. So the
    next few queries get one vote each, and their other votes wait for a usable reply.
    """

    def __init__(
        self,
        client: RetryingClient,
        transcript: Transcript,
        conclude: Callable[[AnyQuery], Result | AnyQuery],
        can_send: bool,
    ) -> None:
        self._can_send = can_send
        self._client, self._transcript, self._conclude = client, transcript, conclude
        # The keys are the queries' positions. A query can fail only before the first usable reply.
        self._begun: dict[int, set[int]] = {}
        self._votes_left: dict[int, int] = {}
        self._results: dict[int, Result] = {}
        self._failed: dict[int, AnyQuery] = {}
        self._waiting: deque[_Job[AnyQuery]] = deque()
        self._answered = False
        self.usage = Usage()
        self._interrupted = threading.Event()

    def run(self, queries: Iterable[AnyQuery], concurrency: int, must_answer: bool) -> list[Result]:
        work = self._run(self._queue(queries), concurrency, must_answer)
        _run_in_own_loop(work, self._interrupted, self._client)
        return [self._results[position] for position in range(len(self._results))]

    @property
    def _in_doubt(self) -> bool:
        """Whether some queries have failed, and none has had a usable reply yet."""
        return bool(self._failed) and not self._answered

    async def _run(
        self, queue: Iterator[list[_Job[AnyQuery]]], concurrency: int, must_answer: bool
    ) -> None:
        try:
            await self._share_out(self._on_trial(queue), concurrency)
            if self._in_doubt and len(self._failed) >= _TRIAL_QUERIES:
                raise self._give_up()
            await self._share_out(chain.from_iterable(queue), concurrency, last=True)
            replied = any(query.unusable for query in self._failed.values())
            if self._in_doubt and (must_answer or not replied):
                raise self._give_up()
        finally:
            await self._client.close()

    async def _share_out(
        self, jobs: Iterator[_Job[AnyQuery]], concurrency: int, last: bool = False
    ) -> None:
        workers = [asyncio.create_task(self._work(jobs, last)) for _ in range(concurrency)]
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

    async def _work(self, jobs: Iterator[_Job[AnyQuery]], last: bool) -> None:
        while job := self._next_job(jobs, last):
            position, query, vote = job
            record = partial(query.record, self._transcript)
            while not query.is_settled(vote):
                if not await self._client.send(query.request(vote), query.key, record):
                    break
            self._answered |= query.is_answered
            if not self._answered:
                self._failed[position] = query
            if query.is_settled(vote) or query.key in self._client.failing or last:
                self._votes_left[position] -= 1
                self._waiting += self._advance(position, query)
            else:  # the server may not have been ready
                self._waiting.append(job)

    def _next_job(self, jobs: Iterator[_Job[AnyQuery]], last: bool) -> _Job[AnyQuery] | None:
        if self._waiting and (last or not self._in_doubt):
            return self._waiting.popleft()
        return next(jobs, None)

    def _queue(self, queries: Iterable[AnyQuery]) -> Iterator[list[_Job[AnyQuery]]]:
        """The votes that each query needs.

        Queries that failed in an earlier run come last, so that they cannot block this one.
        """
        failed_before = []
        for position, query in enumerate(queries):
            if self._interrupted.is_set():
                return
            if query.is_answered:
                self._answered = True
                self._client.answered = self._client.answered or query.request(0)
            needed = self._begin(position, query)
            if needed and any(line.kind in ("lost", "void") for line in query.lines):
                failed_before.append(needed)
            elif needed:
                yield needed
        yield from failed_before

    def _on_trial(self, queue: Iterator[list[_Job[AnyQuery]]]) -> Iterator[_Job[AnyQuery]]:
        """The votes to ask for. It ends early if the first queries give no usable reply."""
        for tried, needed in enumerate(queue):
            for place, job in enumerate(needed):
                # The vote that is tried changes, since a model function may treat each differently.
                if self._in_doubt and place != tried % len(needed):
                    self._waiting.append(job)
                else:
                    yield job
            if self._in_doubt and tried + 1 >= _TRIAL_QUERIES:
                return

    def _give_up(self) -> NoUsableReply:
        """Mark the unusable replies as void, so that each vote starts anew in the next run."""
        queries = self._failed.values()
        replies = [each for query in queries for each in query.unusable]
        failures = [each for query in queries for each in query.failures]
        for query in queries:
            query.record(self._transcript, query.request(0), "void", Reply(""), 0.0)
        return no_usable_reply(len(queries), replies, failures)

    def _begin(self, position: int, query: AnyQuery) -> list[_Job[AnyQuery]]:
        self._begun[position], self._votes_left[position] = set(), 0
        if query.failures:
            self._client.failing.add(query.key)
        return self._advance(position, query)

    def _advance(self, position: int, query: AnyQuery) -> list[_Job[AnyQuery]]:
        """The further votes that the query needs, whatever the votes under way will say.

        If it needs none and none is under way, it is concluded, which may begin a further query.
        """
        begun = self._begun[position]
        fresh = (vote for vote in query.unsettled if vote not in begun)
        votes = [vote for vote in fresh if self._can_send or not query.lost(vote)]
        del votes[max(0, query.fewest_needed - self._votes_left[position]) :]
        begun.update(votes)
        self._votes_left[position] += len(votes)
        if self._votes_left[position]:
            return [(position, query, vote) for vote in votes]
        del self._votes_left[position], self._begun[position]
        self.usage += query.usage
        concluded = self._conclude(query)
        if isinstance(concluded, Query):
            concluded.load(self._transcript)
            return self._begin(position, cast(AnyQuery, concluded))
        self._results[position] = concluded
        return []


def _run_in_own_loop(
    work: Coroutine[None, None, None], interrupted: threading.Event, client: RetryingClient
) -> None:
    """Uses a thread of its own, since the caller's may be running a loop, as a notebook's is."""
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
        while not finished.done():
            client.check()
            wait([finished], timeout=_STEP_SECONDS)
    except KeyboardInterrupt:
        interrupted.set()
        client.stopping = True
        if client.under_way:
            logging.getLogger("ruledx").warning(_WAITING)
        end = time.monotonic() + _INTERRUPT_SECONDS
        while client.under_way and time.monotonic() < end:
            time.sleep(_STEP_SECONDS)
        raise
    finally:
        if not finished.done():
            interrupted.set()
            with suppress(RuntimeError):  # the loop may have just closed
                loop.call_soon_threadsafe(task.cancel)
            wait([finished], timeout=_GRACE_SECONDS)
    finished.result()
