"""The way to the API server is unreliable."""

import asyncio

import pytest

from scripts.lab.objects import SCHEDULER_NAME, gpu_node, gpu_pod, gpu_quota
from scripts.lab.proxy import BINDING


async def break_watches(proxy, how):
    if how == "cut":
        proxy.cut_watches()
    elif how == "expired":
        await proxy.expire_watches()
    else:
        proxy.stall_watches()


@pytest.mark.parametrize("how", ["cut", "stalled", "expired"])
async def test_changes_missed_by_a_broken_watch_are_caught_up(lab, proxy, how):
    await lab.api.create(gpu_node("a", mib=16_000))
    quota = await lab.api.create(gpu_quota(lab.namespace, mib=16_000))
    # Only a stall needs the timeout; the others must be mended without its help.
    await lab.start(f"--watch-timeout={'4s' if how == 'stalled' else '10m'}", via=proxy)
    holder = await lab.bound(await lab.api.create(gpu_pod(lab.namespace, "holder")))
    waiting = await lab.api.create_all(gpu_pod(lab.namespace, name) for name in ("p", "q"))
    for pod in waiting:
        await lab.refused(pod)

    # Both pods fit only if all three changes are seen.
    await proxy.wait_for_watches()
    proxy.stall_watches()
    await lab.api.delete(holder)
    await lab.api.create(gpu_node("b", mib=16_000))
    await lab.api.patch(quota, gpu_quota(lab.namespace, mib=32_000))
    await asyncio.sleep(1)  # kube-scheduler retries meanwhile, is refused, and parks them again.
    await break_watches(proxy, how)

    assert {(await lab.bound(pod))["spec"]["nodeName"] for pod in waiting} == {"a", "b"}
    assert await lab.audit() == []


@pytest.mark.parametrize("how", ["cut", "stalled", "expired"])
async def test_watches_break_during_a_burst(lab, burst, proxy, how):
    await lab.start("--watch-timeout=4s", via=proxy)

    for progress in (8, 24):
        await burst.reaches(progress)
        await proxy.wait_for_watches()
        await break_watches(proxy, how)

    assert await burst.findings() == []


@pytest.mark.parametrize("status", [429, 500])
async def test_every_kind_of_call_fails_for_a_while_during_a_burst(lab, burst, proxy, status):
    calls = [
        "^GET /api/v1/(nodes|pods|resourcequotas)$",
        "^WATCH",
        "^PATCH .*/nodes/",
        "^PATCH .*/pods/",
        BINDING,
    ]
    faults = [proxy.fail(call, status, times=3) for call in [*calls, "^POST .*/events$"]]

    extender = await lab.start(via=proxy)

    assert await burst.findings() == []
    assert [fault.pattern for fault in faults if not fault.hits] == []
    assert await extender.metric("hami_extender_api_errors_total", code=str(status)) >= len(faults)


@pytest.mark.parametrize(
    "reads_fail", [False, True], ids=["then the pod is read", "and reading the pod fails too"]
)
async def test_a_binding_lands_but_its_reply_is_lost(lab, proxy, reads_fail):
    await lab.api.create(gpu_node("a"))
    lab.nodes.allocate_seconds = 1  # Long enough to find the lock gone, if the extender let go of it.
    await lab.start(via=proxy)
    await proxy.wait_for_watches()
    proxy.stall_watches("/pods$")  # Or the watch would give the answer away.
    lost = proxy.lose_reply(BINDING)

    winner = await lab.api.create(gpu_pod(lab.namespace, "winner"))
    await lost.wait()
    if reads_fail:
        proxy.fail("^GET .*/pods/winner$", 500, times=3)
    loser = await lab.api.create(gpu_pod(lab.namespace, "loser"))
    await lab.refused(loser)
    await asyncio.sleep(2)
    proxy.cut_watches("/pods$")

    assert await lab.bound_pods() == [await lab.bound(winner)]
    assert await lab.audit() == []


async def test_the_reply_to_taking_the_lock_is_lost(lab, proxy):
    node = gpu_node("a")
    node["metadata"]["annotations"]["hami.io/node-handshake"] = (
        "Requesting_never"  # Leaves only locks to patch.
    )
    await lab.api.create(node)
    lost = proxy.lose_reply("^PATCH .*/nodes/a$")
    await lab.api.create_all(gpu_pod(lab.namespace, n, mib=1000, schedulerName=SCHEDULER_NAME) for n in "pqr")

    await lab.start(via=proxy)

    await lab.bound_pods(at_least=3)
    assert lost.hits == 1
    assert await lab.audit() == []
