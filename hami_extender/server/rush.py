"""Leaving the CPU and the API server to kube-scheduler while it works through a queue of pods."""

import asyncio
import math
import time

LULL = 0.25
"""A rush is over when nothing has been filtered or bound for this long."""
IDLE_RETRY_PAUSE = 0.1


class Rush:
    """Normal Events and labels make way for it. A bind that waits for its lock does not keep it on."""

    def __init__(self) -> None:
        self._filtered = self._bound = -math.inf

    def note_filter(self) -> None:
        self._filtered = time.monotonic()

    def note_bind(self) -> None:
        self._bound = time.monotonic()

    def is_on(self) -> bool:
        return time.monotonic() - max(self._filtered, self._bound) < LULL

    def is_binding(self) -> bool:
        return time.monotonic() - self._bound < LULL

    async def slow_idle_retry(self) -> None:
        """Every bind wakes the refused pods, and an idle kube-scheduler retries them as fast as we answer.

        It cuts a backoff short only when its queue is empty, so a new pod waits for one pause at most.
        """
        if self.is_binding():
            await asyncio.sleep(IDLE_RETRY_PAUSE)
