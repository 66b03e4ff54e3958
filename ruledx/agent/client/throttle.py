"""How many requests may be under way: halved by a rate limit, and won back one at a time."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ruledx.agent.model import RequestFailed

_WIDEST_GAP = 0.005


class Throttle:
    def __init__(self, most: int) -> None:
        self._most, self._limit = most, float(most)
        self._active = 0
        self._freed = asyncio.Condition()
        self._paused_until = self._halved_at = self._next_start = 0.0
        self._gap = _WIDEST_GAP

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
            self._limit = min(self._most, self._limit + 1 / self._limit)
            self._gap = min(self._gap, 0.75 * (time.monotonic() - started) / self._most)
        finally:
            self._active -= 1
            async with self._freed:
                self._freed.notify_all()

    async def _space_out(self) -> None:
        """Requests that start together end together, and then wait for each other's handling."""
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap
        if start - now > 0.001:
            await asyncio.sleep(start - now)

    async def _enter(self) -> None:
        while True:
            async with self._freed:
                await self._freed.wait_for(lambda: self._active < int(self._limit))
                pause = self._paused_until - time.monotonic()
                if pause <= 0:
                    self._active += 1
                    return
            await asyncio.sleep(pause)

    def _slow_down(self, failure: RequestFailed, started: float) -> None:
        now = time.monotonic()
        # The server's wait is meant for the account, so every request keeps to it.
        if failure.wait is not None:
            self._paused_until = max(self._paused_until, now + failure.wait)
        # Requests that were already under way say nothing about the lower limit.
        if failure.kind == "rate" and started >= self._halved_at:
            self._limit, self._halved_at = max(1.0, self._limit / 2), now
