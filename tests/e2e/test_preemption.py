"""Preemption under a real kube-scheduler, with the preemption overlay's RBAC and configuration."""

import asyncio

import pytest

from scripts.lab.api import eventually
from scripts.lab.objects import gpu_node, gpu_pod
from tests.manifests.overlays import OVERLAYS

EVICTION = "^POST .*/eviction$"
REQUESTS = "hami_extender_requests_total"


class Scene:
    """Victims stay Terminating until `lab.nodes.finish_deletions`, as with a long grace period."""

    def __init__(self, lab, proxy):
        self.lab, self.proxy = lab, proxy

    async def start(self, *flags, nodes=None):
        classes = {"middling": {"value": 10}, "urgent": {"value": 1000}}
        classes["patient"] = {"value": 1000, "preemptionPolicy": "Never"}
        kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        await self.lab.api.create_all(
            kind | {"metadata": {"name": name}} | fields for name, fields in classes.items()
        )
        await self.lab.api.create_all(nodes or [gpu_node("a")])
        self.extender = await self.lab.start(*flags, manifests=OVERLAYS["preemption"], via=self.proxy)

    async def create(self, name, mib, priority="", **more):
        pod = gpu_pod(self.lab.namespace, name, mib=mib, priorityClassName=priority, **more)
        return await self.lab.api.create(pod)

    async def run(self, name, mib, priority="", **more):
        """Returns once it is Running, since a budget does not guard a Pending pod."""
        pod = await self.create(name, mib, priority, **more)

        async def is_running():
            return (await self.lab.api.read(pod))["status"]["phase"] == "Running"

        await eventually(is_running, f"{name} to run")
        return pod

    async def guard(self, label, *, allowed):
        """The lab runs no controller, so the budget's status is set here."""
        metadata = {"namespace": self.lab.namespace, "name": label}
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": label}}}
        budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata}
        status = {"disruptionsAllowed": allowed, "observedGeneration": 1}
        status |= {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed}
        await self.lab.api.apply(budget | {"spec": spec})
        await self.lab.api.patch(budget, {"status": status}, "status")

    async def terminating(self, *, at_least=0):
        names = []

        async def enough():
            pods = await self.lab.pods()
            names[:] = [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]]
            return len(names) >= at_least

        await eventually(enough, f"{at_least} terminating pods")
        return sorted(names)

    async def nominated(self, pod):
        return (await self.lab.api.read(pod))["status"].get("nominatedNodeName")

    async def lacks_nomination(self, pod):
        return not await self.nominated(pod)

    async def ends_with(self, pod, victims):
        """The pod is bound once just these have gone."""
        await self.terminating(at_least=len(victims))
        assert await self.lab.nodes.finish_deletions() == victims
        bound = await self.lab.bound(pod)
        assert "hami.io/extender-held-node" not in bound["metadata"]["annotations"]
        assert await self.terminating() == []
        assert await self.lab.audit() == []
        await self.extender.wait_for_metric("hami_extender_preemption_holds", 0)
        return bound


@pytest.fixture
def scene(lab, proxy):
    return Scene(lab, proxy)


async def test_the_minimal_set_is_evicted_and_the_pod_is_bound_without_a_retry_loop(lab, scene):
    await scene.start("--preemption", nodes=[gpu_node("a"), gpu_node("b"), gpu_node("c")])
    on = {name: {"nodeSelector": {"kubernetes.io/hostname": name}} for name in "abc"}
    await scene.run("senior", 16_000, "middling", **on["a"])
    await scene.run("peer", 16_000, "urgent", **on["c"])
    await scene.run("small", 2_000, **on["b"])
    victim = await scene.run("first", 7_000, **on["b"])
    await scene.run("second", 7_000, **on["b"])

    pod = await scene.create("p", 14_000, "urgent")
    assert await scene.terminating(at_least=2) == ["first", "second"]
    await asyncio.sleep(3)
    attempts = await scene.extender.metric(REQUESTS, route="filter")
    await asyncio.sleep(3)

    assert await scene.extender.metric(REQUESTS, route="filter") - attempts <= 1
    assert await scene.nominated(pod) == "b"
    assert "priority 1000" in (await lab.events(victim, "Preempted"))[0]["message"]
    assert "2 pods" in (await lab.events(pod, "Preempting"))[0]["message"]
    assert (await scene.ends_with(pod, ["first", "second"]))["spec"]["nodeName"] == "b"
    assert await scene.extender.metric("hami_extender_preemptions_total") == 1
    assert await scene.extender.metric("hami_extender_evictions_total", outcome="evicted") == 2


async def test_when_a_budget_refuses_another_set_goes(scene):
    await scene.start("--preemption")
    await scene.run("guarded", 8_000, labels={"app": "db"})
    await scene.run("first", 4_000)
    await scene.run("second", 4_000)
    await scene.guard("db", allowed=0)

    await scene.ends_with(await scene.create("p", 8_000, "urgent"), ["first", "second"])

    assert await scene.extender.metric("hami_extender_evictions_total", outcome="blocked") == 1


async def test_nobody_goes_until_the_budget_has_room_for_all_who_must(lab, scene):
    await scene.start("--preemption")
    await scene.run("first", 8_000, labels={"app": "db"})
    await scene.run("second", 8_000, labels={"app": "db"})
    await scene.guard("db", allowed=1)

    pod = await scene.create("p", 16_000, "urgent")
    await lab.events(pod, "PreemptionBlocked")
    assert await scene.terminating() == []

    await scene.guard("db", allowed=2)
    await scene.ends_with(pod, ["first", "second"])


async def test_nobody_goes_for_a_pod_that_never_preempts_or_that_it_would_not_help(lab, scene):
    await scene.start("--preemption")
    await scene.run("holder", 16_000)

    for pod in (
        await scene.create("never", 8_000, "patient"),
        await scene.create("equal", 8_000),
        await scene.create("too-large", 17_000, "urgent"),
        await scene.create("other-type", 8_000, "urgent", annotations={"nvidia.com/use-gputype": "H100"}),
    ):
        await lab.refused(pod)
    await asyncio.sleep(2)

    assert scene.proxy.count(EVICTION) == 0
    assert await scene.terminating() == []


async def test_it_is_off_by_default(lab, scene):
    await scene.start()
    await scene.run("holder", 16_000)

    await lab.refused(await scene.create("p", 8_000, "urgent"))
    await asyncio.sleep(2)

    assert await scene.terminating() == []
    assert await lab.audit() == []


@pytest.mark.parametrize("restart", [False, True], ids=["undisturbed", "across a restart"])
async def test_small_pods_cannot_take_the_freed_room(lab, scene, restart):
    await scene.start("--preemption")
    first = await scene.run("first", 8_000)
    await scene.run("second", 8_000)
    pod = await scene.create("p", 16_000, "urgent")
    await scene.terminating(at_least=2)
    await lab.api.delete(first)

    if restart:
        scene.extender.process.kill()
        await lab.api.annotate(pod, {"wake": "up"})
        await eventually(lambda: scene.lacks_nomination(pod), "a failed call to clear the nomination")
        await scene.extender.restart()
    for number, priority in enumerate(["", "middling", "patient"] * 3):
        small = await scene.create(f"small-{number}", 1_000, priority)
        assert "CardInsufficientMemory" in await lab.refused(small)

    await scene.ends_with(pod, ["second"])
    assert [each["metadata"]["name"] for each in await lab.bound_pods()] == ["p"]


async def test_a_restart_between_two_evictions_finishes_the_same_plan(lab, scene):
    await scene.start("--preemption", nodes=[gpu_node("a"), gpu_node("b")])
    for name in ("a-1", "a-2", "b-1", "b-2"):
        await scene.run(name, 8_000, nodeSelector={"kubernetes.io/hostname": name[0]})
    # Two dry runs and one eviction get through.
    scene.proxy.hold(EVICTION, times=3).released.set()
    fourth = scene.proxy.fail(EVICTION, 503, times=float("inf"))
    pod = await scene.create("p", 16_000, "urgent")
    await fourth.wait()
    scene.extender.process.kill()
    (evicted,) = await scene.terminating()

    fourth.release()
    await scene.extender.restart()

    await scene.ends_with(pod, [f"{evicted[0]}-1", f"{evicted[0]}-2"])


async def test_an_error_between_two_evictions_gives_no_room_away(lab, scene):
    await scene.start("--preemption")
    holders = {name: await scene.run(name, 8_000) for name in ("first", "second")}
    scene.proxy.hold(EVICTION, times=3).released.set()
    fourth = scene.proxy.fail(EVICTION, 500)
    pod = await scene.create("p", 16_000, "urgent")
    await fourth.wait()
    (evicted,) = await scene.terminating()
    await lab.api.delete(holders.pop(evicted))

    assert "CardInsufficientMemory" in await lab.refused(await scene.create("small", 1_000))
    await scene.ends_with(pod, list(holders))


async def test_after_a_restart_nobody_goes_for_a_node_that_is_not_offered(lab, scene):
    await scene.start("--preemption")
    await scene.run("holder", 16_000)
    claim = {"hami.io/extender-held-node": "a"}
    pod = await scene.create("p", 8_000, "urgent", nodeSelector={"no": "where"})
    await lab.refused(pod)

    scene.extender.process.kill()
    await lab.api.annotate(pod, claim)
    await scene.extender.restart()
    await scene.extender.wait_for_metric("hami_extender_preemption_holds", 1)
    await asyncio.sleep(2)

    assert scene.proxy.count(EVICTION) == 0


async def test_a_hold_expires_if_a_victim_never_leaves(lab, scene):
    await scene.start("--preemption", "--preemption-hold-timeout=2s")
    await scene.run("stuck", 8_000)
    pod = await scene.create("p", 16_000, "urgent")
    await scene.terminating(at_least=1)
    await scene.extender.wait_for_metric("hami_extender_preemption_holds", 0)

    assert (await scene.extender.filter(await lab.api.read(pod), ["a"]))["FailedNodes"].keys() == {"a"}
    assert await scene.extender.metric("hami_extender_preemption_holds") == 0
    await lab.bound(await scene.create("small", 1_000))

    assert await scene.terminating() == ["stuck"]
    assert await lab.audit() == []


async def test_preempting_for_cpu_passes_over_a_node_whose_cards_would_not_fit(scene):
    await scene.start("--preemption", nodes=[gpu_node("a", cpu="4"), gpu_node("b", cpu="4")])
    on = {name: {"nodeSelector": {"kubernetes.io/hostname": name}} for name in "ab"}
    await scene.run("a-cpu", 1_000, cpu="4", **on["a"])
    await scene.run("a-card", 15_000, "urgent", **on["a"])
    await scene.run("b-cpu", 1_000, "middling", cpu="4", **on["b"])
    await scene.run("b-card", 15_000, "middling", **on["b"])

    pod = await scene.create("p", 8_000, "urgent", cpu="4")

    assert (await scene.ends_with(pod, ["b-card", "b-cpu"]))["spec"]["nodeName"] == "b"
    assert await scene.extender.metric(REQUESTS, route="preempt") >= 1
