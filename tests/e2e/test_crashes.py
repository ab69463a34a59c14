"""The extender or the API server stops in the middle of the work."""

import asyncio

from scripts.lab.objects import SCHEDULER_NAME, gpu_node, gpu_pod
from scripts.lab.proxy import BINDING
from tests.e2e.burst import ROOM


async def test_sigkill_during_a_burst(lab, burst, proxy):
    extender = await lab.start(via=proxy)

    for progress in (8, 24):
        await burst.reaches(progress)
        extender.process.kill()
        assert await burst.bound() < ROOM
        await extender.restart()

    assert await burst.findings() == []


async def test_a_dead_extenders_binding_cannot_land_on_a_card_that_was_sold_again(lab, proxy):
    await lab.api.create(gpu_node("a"))
    first, second = await lab.api.create_all(
        gpu_pod(lab.namespace, name, schedulerName=SCHEDULER_NAME) for name in ("first", "second")
    )
    await lab.install()
    lab.start_nodes()
    extender = await lab.start_extender(via=proxy)
    delayed = proxy.hold(BINDING)
    await extender.filter(first, ["a"])
    lost_bind = asyncio.create_task(extender.bind(first, "a"))
    await delayed.wait()
    lost_bind.cancel()

    await extender.restart()
    assert (await extender.filter(second, ["a"]))["NodeNames"] == ["a"]
    assert await extender.bind(second, "a") == ""
    delayed.release()

    assert await proxy.status_of("first/binding") == 409
    lab.start_kube_scheduler(extender)
    await lab.refused(first)
    assert await lab.audit() == []


async def test_api_server_restart_during_a_burst(lab, burst):
    extender = await lab.start()
    await burst.reaches(8)

    lab.nodes.pause_plugins()  # So that some of the burst is sure to be left.
    await asyncio.to_thread(lab.plane.restart_apiserver)
    assert await burst.bound() < ROOM
    lab.nodes.resume_plugins()

    assert await burst.findings() == []
    assert await extender.status("healthz") == 200


async def test_sigterm_lets_a_bind_in_flight_finish(lab, proxy):
    await lab.api.create(gpu_node("a"))
    extender = await lab.start(via=proxy)
    delayed = proxy.hold(BINDING)
    pod = await lab.api.create(gpu_pod(lab.namespace, "p"))
    await delayed.wait()

    extender.process.popen.terminate()
    await asyncio.sleep(1)
    assert extender.process.popen.poll() is None
    delayed.release()

    assert await asyncio.to_thread(extender.process.popen.wait, 60) == 0
    await lab.events(pod, "Scheduled")  # kube-scheduler got its answer.
    assert await lab.audit() == []


async def test_sigterm_during_a_burst(lab, burst):
    extender = await lab.start()
    await burst.reaches(8)

    extender.process.popen.terminate()
    assert await asyncio.to_thread(extender.process.popen.wait, 60) == 0
    await extender.restart()

    assert await burst.findings() == []
