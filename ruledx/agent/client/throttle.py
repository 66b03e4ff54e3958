"""How many requests may be under way: halved at a rate limit, and raised again as replies come."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ruledx.agent.client.model import RequestFailed

# The longest delay between the starts of two requests, in seconds.
_MAX_SPACING = 0.005


class Throttle:
    def __init__(self, concurrency: int) -> None:
        self._max_limit, self._limit = concurrency, float(concurrency)
        self.active = 0
        self._freed = asyncio.Condition()
        self._paused_until = self._halved_at = self._next_start = 0.0
        self._spacing = _MAX_SPACING

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._space_out()
        await self._enter()
        started = time.monotonic()
        try:
            yield
        except RequestFailed as failure:
            self._slow_down(failure, started)
            raise
        else:
            self._limit = min(self._max_limit, self._limit + 1 / self._limit)
            self._spacing = min(
                self._spacing, 0.75 * (time.monotonic() - started) / self._max_limit
            )
        finally:
            self.active -= 1
            async with self._freed:
                self._freed.notify_all()

    async def wait_until_idle(self) -> None:
        async with self._freed:
            await self._freed.wait_for(lambda: not self.active)

    async def _space_out(self) -> None:
        """Replies that arrive at once must queue to be handled, so requests start apart."""
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._spacing
        if start - now > 0.001:
            await asyncio.sleep(start - now)

    async def _enter(self) -> None:
        while True:
            async with self._freed:
                await self._freed.wait_for(lambda: self.active < int(self._limit))
                pause = self._paused_until - time.monotonic()
                if pause <= 0:
                    self.active += 1
                    return
            await asyncio.sleep(pause)

    def _slow_down(self, failure: RequestFailed, started: float) -> None:
        now = time.monotonic()
        # The server's wait applies to the whole account, so every request waits.
        if failure.wait is not None:
            self._paused_until = max(self._paused_until, now + failure.wait)
        # A request that started before the last halving must not halve the limit again.
        if failure.kind == "rate" and started >= self._halved_at:
            self._limit, self._halved_at = max(1.0, self._limit / 2), now
