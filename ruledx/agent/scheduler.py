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
from ruledx.agent.notes import NoUsableReply, no_usable_reply
from ruledx.agent.poll import Poll
from ruledx.agent.transcript import Transcript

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
# If this many polls begin with no usable reply, the fault is taken to be the same for all.
_TRIAL_POLLS = 10
# A vote to ask for: its poll's position, the poll, and the vote's number.
type _Job[AnyPoll] = tuple[int, AnyPoll, int]


class VoteScheduler[AnyPoll: Poll[Any], Result]:
    """Shares out the votes that are still needed among workers, and concludes each poll.

    If a vote fails before any has worked, the fault may be that patient's or everyone's. So the
    next few polls get one vote each, and their other votes wait for a usable reply.
    """

    def __init__(
        self,
        client: RetryingClient,
        transcript: Transcript,
        conclude: Callable[[AnyPoll], Result | AnyPoll],
        can_send: bool,
    ) -> None:
        self._can_send = can_send
        self._client, self._transcript, self._conclude = client, transcript, conclude
        # The keys are the polls' positions. A poll can fail only before the first usable reply.
        self._begun: dict[int, set[int]] = {}
        self._votes_left: dict[int, int] = {}
        self._results: dict[int, Result] = {}
        self._failed: dict[int, AnyPoll] = {}
        self._waiting: deque[_Job[AnyPoll]] = deque()
        self._answered = False
        self.usage = Usage()
        self._interrupted = threading.Event()

    def run(self, polls: Iterable[AnyPoll], concurrency: int, must_answer: bool) -> list[Result]:
        work = self._run(self._queue(polls), concurrency, must_answer)
        _run_in_own_loop(work, self._interrupted, self._client)
        return [self._results[position] for position in range(len(self._results))]

    @property
    def _in_doubt(self) -> bool:
        """Whether some polls have failed, and none has had a usable reply yet."""
        return bool(self._failed) and not self._answered

    async def _run(
        self, queue: Iterator[list[_Job[AnyPoll]]], concurrency: int, must_answer: bool
    ) -> None:
        try:
            await self._share_out(self._on_trial(queue), concurrency)
            if self._in_doubt and len(self._failed) >= _TRIAL_POLLS:
                raise self._give_up()
            await self._share_out(chain.from_iterable(queue), concurrency, last=True)
            replied = any(poll.unusable for poll in self._failed.values())
            if self._in_doubt and (must_answer or not replied):
                raise self._give_up()
        finally:
            await self._client.close()

    async def _share_out(
        self, jobs: Iterator[_Job[AnyPoll]], concurrency: int, last: bool = False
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

    async def _work(self, jobs: Iterator[_Job[AnyPoll]], last: bool) -> None:
        while job := self._next_job(jobs, last):
            position, poll, vote = job
            record = partial(poll.record, self._transcript)
            while not poll.is_settled(vote):
                if not await self._client.send(poll.request(vote), poll.key, record):
                    break
            self._answered |= poll.is_answered
            if not self._answered:
                self._failed[position] = poll
            if poll.is_settled(vote) or poll.key in self._client.failing or last:
                self._votes_left[position] -= 1
                self._waiting += self._advance(position, poll)
            else:  # the server may not have been ready
                self._waiting.append(job)

    def _next_job(self, jobs: Iterator[_Job[AnyPoll]], last: bool) -> _Job[AnyPoll] | None:
        if self._waiting and (last or not self._in_doubt):
            return self._waiting.popleft()
        return next(jobs, None)

    def _queue(self, polls: Iterable[AnyPoll]) -> Iterator[list[_Job[AnyPoll]]]:
        """The votes that each poll needs.

        Polls that failed in an earlier run come last, so that they cannot block this one.
        """
        failed_before = []
        for position, poll in enumerate(polls):
            if self._interrupted.is_set():
                return
            if poll.is_answered:
                self._answered = True
                self._client.answered = self._client.answered or poll.request(0)
            needed = self._begin(position, poll)
            if needed and any(line.kind in ("lost", "void") for line in poll.lines):
                failed_before.append(needed)
            elif needed:
                yield needed
        yield from failed_before

    def _on_trial(self, queue: Iterator[list[_Job[AnyPoll]]]) -> Iterator[_Job[AnyPoll]]:
        """The votes to ask for. It ends early if the first polls give no usable reply."""
        for tried, needed in enumerate(queue):
            for place, job in enumerate(needed):
                # The vote that is tried changes, since a model function may treat each differently.
                if self._in_doubt and place != tried % len(needed):
                    self._waiting.append(job)
                else:
                    yield job
            if self._in_doubt and tried + 1 >= _TRIAL_POLLS:
                return

    def _give_up(self) -> NoUsableReply:
        """Mark the unusable replies as void, so that each vote starts anew in the next run."""
        polls = self._failed.values()
        replies = [each for poll in polls for each in poll.unusable]
        failures = [each for poll in polls for each in poll.failures]
        for poll in polls:
            poll.record(self._transcript, poll.request(0), "void", Reply(""), 0.0)
        return no_usable_reply(len(polls), replies, failures)

    def _begin(self, position: int, poll: AnyPoll) -> list[_Job[AnyPoll]]:
        self._begun[position], self._votes_left[position] = set(), 0
        if poll.failures:
            self._client.failing.add(poll.key)
        return self._advance(position, poll)

    def _advance(self, position: int, poll: AnyPoll) -> list[_Job[AnyPoll]]:
        """The further votes that the poll needs, whatever the votes under way will say.

        If it needs none and none is under way, it is concluded, which may begin a further poll.
        """
        begun = self._begun[position]
        fresh = (vote for vote in poll.unsettled if vote not in begun)
        votes = [vote for vote in fresh if self._can_send or not poll.lost(vote)]
        del votes[max(0, poll.fewest_needed - self._votes_left[position]) :]
        begun.update(votes)
        self._votes_left[position] += len(votes)
        if self._votes_left[position]:
            return [(position, poll, vote) for vote in votes]
        del self._votes_left[position], self._begun[position]
        self.usage += poll.usage
        concluded = self._conclude(poll)
        if isinstance(concluded, Poll):
            concluded.load(self._transcript)
            return self._begin(position, cast(AnyPoll, concluded))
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
