from contextlib import AsyncExitStack

import aiohttp
import pytest

from hami_extender.server.listeners import Listeners, listening
from hami_extender.server.memory import MemoryCluster
from tests.builders import a_scheduler
from tests.server.caller import Caller


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def http(stack):
    return await stack.enter_async_context(aiohttp.ClientSession())


@pytest.fixture
def serve(stack, http):
    """Starts the real server over these objects, held in memory. Its caller also has the `cluster`."""

    async def start(*objects, legacy=False, certificate=None, **settings):
        scheduler = a_scheduler(*objects, **settings)
        pods = [scheduler.vendors.read_pod(raw) for raw in objects if raw["kind"] == "Pod"]
        cluster = MemoryCluster(scheduler, pods)
        listeners = Listeners(legacy_metrics=legacy, certificate=certificate)
        caller = Caller(http, *await stack.enter_async_context(listening(cluster, listeners)))
        caller.cluster = cluster
        return caller

    return start
