"""List and watch."""

import asyncio

from hami_extender.kube.watch import Consumer, Watch


async def test_a_relist_asks_for_smaller_pages_than_the_list_at_start(stub):
    queries = []
    stub.refuse = lambda request: queries.append(request.query)
    watch = Watch(stub.api, "/api/v1/pods", Consumer(put=[].append, drop=[].append), query={}, timeout=60)
    running = asyncio.create_task(watch.run())

    await watch.listed.wait()
    await watch.relist()
    running.cancel()

    at_start, later = (int(query["limit"]) for query in queries if "limit" in query)
    assert later < at_start
