"""The list before a first bind, with a stand-in for the API server."""

import asyncio

import pytest

from hami_extender.server.cluster import BindFailed
from hami_extender.server.freshness import Freshness
from tests.builders import a_scheduler


@pytest.fixture
def lists(stub):
    """The version that each list has named."""
    versions = []
    stub.refuse = lambda request: versions.append(request.query["resourceVersion"])
    return versions


@pytest.fixture
def freshness(stub):
    return Freshness(stub.api, a_scheduler().ledger)


async def a_write():
    return "7"


async def test_binds_that_come_together_share_one_list_until_the_next_doubt(freshness, lists):
    await asyncio.gather(*(freshness.ensure("a", a_write) for _ in range(20)))
    assert lists == ["7"]

    freshness.doubt("a")
    await freshness.ensure("a", a_write)
    assert lists == ["7", "7"]


async def test_a_pod_that_is_gone_fails_only_its_own_bind(freshness, lists):
    failure = BindFailed("gone")

    async def a_failing_write():
        await asyncio.sleep(0)
        raise failure

    checks = (freshness.ensure("a", write) for write in (a_failing_write, a_write))

    assert await asyncio.gather(*checks, return_exceptions=True) == [failure, None]
    assert lists == ["7"]
