"""The slowest hundredth of `/filter` calls while the service has other work."""

import asyncio
import http.client
import itertools
import json
import multiprocessing
import random
import ssl
import statistics
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Event
from pathlib import Path

from scripts.bench.fleets import TEAMS, named, node_name
from scripts.bench.latency import PAUSE
from scripts.bench.loads import COMPARED
from scripts.bench.stage import OURS, SEED, Figures, running
from scripts.lab.extender import Extender
from scripts.lab.lab import Lab
from scripts.lab.proxy import FaultProxy

SECONDS = 15
UPDATES_A_SECOND = 200


async def measure_stalls(lab: Lab, nodes: int) -> Figures:
    proxy, draw = await lab.start_proxy(), random.Random(SEED)
    names = list(map(node_name, range(nodes)))
    bodies = []
    for number, load in enumerate(COMPARED.values()):
        pod = await lab.api.create(named(load.pod(draw, nodes), lab.namespace, f"probe-{number}"))
        bodies.append(json.dumps({"Pod": pod, "NodeNames": names}))

    async with running(lab, OURS, via=proxy) as extender:
        updates = Updates(lab, nodes)
        chores: dict[str, list[Callable[[], Awaitable[object]]]] = {
            "scrape": [lambda: _scrape(lab, extender)],
            "relist": [lambda: _relist(proxy)],
            "updates": [updates.stream],
        }
        chores["all"] = [chore for some in chores.values() for chore in some]
        figures = {}
        spawning = multiprocessing.get_context("spawn")  # A fork would keep the proxy's cut connections open.
        with spawning.Manager() as manager, ProcessPoolExecutor(1, spawning) as pool:
            for name, some in chores.items():
                done, began, updates.made = manager.Event(), time.monotonic(), 0
                probing = asyncio.wrap_future(
                    pool.submit(_probe, extender.address, lab.plane.ca, bodies, done)
                )
                try:
                    await asyncio.gather(*map(_repeat, some))
                finally:
                    done.set()
                figures[f"p99_during_{name}_ms"] = statistics.quantiles(await probing, n=100)[98]
                if name == "updates":
                    figures["updates_per_s"] = updates.made / (time.monotonic() - began)
        return figures


class Updates:
    """Running pods finish, which is the dearest kind of update: each changes a node's usage."""

    def __init__(self, lab: Lab, nodes: int) -> None:
        self._lab, self._numbers, self.made = lab, itertools.cycle(range(nodes * 8)), 0

    async def stream(self) -> None:
        """Paced by the clock, so that a slow answer does not lower the rate."""
        began = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            for step in range(1, SECONDS * UPDATES_A_SECOND + 1):
                await asyncio.sleep(began + step / UPDATES_A_SECOND - time.monotonic())
                tasks.create_task(self._finish(next(self._numbers)))

    async def _finish(self, number: int) -> None:
        path = f"/api/v1/namespaces/{TEAMS[number % len(TEAMS)]}/pods/running-{number}/status"
        await self._lab.api.call("PATCH", path, {"status": {"phase": "Succeeded"}}, media="merge-patch+json")
        self.made += 1


async def _repeat(chore: Callable[[], Awaitable[object]]) -> None:
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        await chore()


async def _scrape(lab: Lab, extender: Extender) -> None:
    async with lab.http.get(f"http://{extender.metrics_address}/metrics", raise_for_status=True) as reply:
        async for _ in reply.content.iter_any():
            pass


async def _relist(proxy: FaultProxy) -> None:
    await proxy.wait_for_watches()
    await proxy.expire_watches()
    await proxy.wait_for_watches()


def _probe(address: str, authority: Path, bodies: list[str], done: Event) -> list[float]:
    """In a process of its own, so that the benchmark's other work is not timed."""
    connection = http.client.HTTPSConnection(address, context=ssl.create_default_context(cafile=authority))
    times = []
    while not done.wait(PAUSE):
        began = time.perf_counter()
        connection.request("POST", "/filter", bodies[len(times) % len(bodies)])
        answer = connection.getresponse().read()
        times.append((time.perf_counter() - began) * 1000)
        if error := json.loads(answer)["Error"]:
            raise RuntimeError(error)
    return times
