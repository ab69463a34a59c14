"""Background tasks, whose death makes the process unhealthy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from hami_extender.kube.client import ApiError

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 1.0


class Tasks:
    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []

    def why_unhealthy(self) -> str | None:
        dead = [task.get_name() for task in self._tasks if task.done()]
        return f"background tasks have died: {', '.join(dead)}" if dead else None

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """The work should run for ever."""
        task = asyncio.create_task(work, name=name)
        task.add_done_callback(_report_death)
        self._tasks.append(task)

    def repeat(self, name: str, step: Callable[[], Awaitable[object]], *, every: float) -> None:
        """Trouble with the API server only delays the next step."""

        async def loop() -> None:
            while True:
                try:
                    await step()
                except ApiError as error:
                    log.warning("will try again", extra={"task": name, "error": str(error)})
                    await asyncio.sleep(PAUSE_AFTER_ERROR)
                await asyncio.sleep(every)

        self.start(name, loop())

    async def stop(self) -> None:
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _report_death(task: asyncio.Task[None]) -> None:
    if not task.cancelled():
        log.error("a background task has died", exc_info=task.exception(), extra={"task": task.get_name()})
