"""Asking about many patients at once, with only those under way held in memory."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ruledx.agent.diagnosis import Diagnoses, Diagnosis, Usage
from ruledx.agent.grounding.grounder import Grounder
from ruledx.agent.model import RequestLimitReached
from ruledx.agent.poll import Poll
from ruledx.agent.sender import Sender

# After an error, replies that are already paid for get this long to arrive.
_GRACE_SECONDS = 2.0


@dataclass
class _Open:
    position: int
    poll: Poll
    votes_left: int


class Session:
    def __init__(
        self, sender: Sender, concurrency: int, progress: Callable[[], None], *, can_send: bool
    ) -> None:
        self._sender, self._concurrency, self._progress = sender, concurrency, progress
        self._can_send = can_send
        self._diagnoses: dict[int, Diagnosis] = {}
        self._usage = Usage()
        self._grounder: Grounder | None = None
        self._interrupted = threading.Event()

    def run(self, polls: Iterable[Poll]) -> Diagnoses:
        _run_in_own_loop(self._run(polls), self._interrupted)
        ordered = (self._diagnoses[position] for position in range(len(self._diagnoses)))
        return Diagnoses(ordered, self._usage, self._sender.sent)

    async def _run(self, polls: Iterable[Poll]) -> None:
        jobs = self._jobs(polls)
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(self._concurrency)]
        try:
            done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            errors = [error for worker in done if (error := worker.exception())]
            if errors:
                error = min(errors, key=lambda each: isinstance(each, RequestLimitReached))
                await self._let_replies_land(isinstance(error, RequestLimitReached))
                raise error
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            await self._sender.close()

    async def _let_replies_land(self, however_long: bool) -> None:
        self._sender.stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(None if however_long else _GRACE_SECONDS):
                while self._sender.under_way:
                    await asyncio.sleep(0.01)

    async def _work(self, jobs: Iterator[tuple[_Open, int]]) -> None:
        for patient, vote in jobs:
            await self._sender.ask(patient.poll, vote)
            patient.votes_left -= 1
            if not patient.votes_left:
                self._finish(patient.position, patient.poll)

    def _jobs(self, polls: Iterable[Poll]) -> Iterator[tuple[_Open, int]]:
        for position, poll in enumerate(polls):
            if self._interrupted.is_set():
                return
            votes = [vote for vote in poll.open_votes if self._can_send or not poll.lost(vote)]
            self._sender.has_answered |= any(entry.kind == "reply" for entry in poll.entries)
            if not votes:
                self._finish(position, poll)
            patient = _Open(position, poll, len(votes))
            yield from ((patient, vote) for vote in votes)

    def _finish(self, position: int, poll: Poll) -> None:
        if self._grounder is None or self._grounder.rules is not poll.case.rules:
            self._grounder = Grounder(poll.case.rules)
        self._diagnoses[position] = poll.diagnosis(self._grounder)
        self._usage += poll.usage
        self._progress()


def _run_in_own_loop(work: Coroutine[Any, Any, None], interrupted: threading.Event) -> None:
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
