"""Reading kube-scheduler's Lease, and labelling the replicas."""

import asyncio

import pytest

from hami_extender.kube.client import ApiError
from hami_extender.kube.leadership import Election, Lease
from hami_extender.kube.role_label import label_roles

LEASES = "/apis/coordination.k8s.io/v1/namespaces/system/leases"
PODS = "/api/v1/namespaces/system/pods"
ROLE = "hami.io/scheduler-role"


def a_lease(holder, version=1):
    metadata = {"namespace": "system", "name": "lease", "resourceVersion": str(version)}
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": "2001-01-01T00:00:00.000000Z"}
    return {"metadata": metadata, "spec": spec}


@pytest.fixture
async def lease(stub):
    lease = Lease(stub.api, Election("system", "lease", "host-1"), watch_timeout=60)
    running = asyncio.create_task(lease.watch.run())
    await lease.watch.listed.wait()
    yield lease
    running.cancel()


async def term_after(stub, lease, *listed):
    stub.lists[LEASES] = listed
    await lease.watch.relist()
    return lease.term


HOLDERS = {
    "host-1_uuid": True,
    "host-10_uuid": False,
    "host-1": False,
    "x-host-1_uuid": False,
    "": False,
    None: False,
}


@pytest.mark.parametrize(("holder", "want"), HOLDERS.items())
async def test_it_leads_while_its_own_host_holds_the_lease(stub, lease, holder, want):
    assert (await term_after(stub, lease, a_lease(holder)) is not None) is want


async def test_the_lease_runs_out_by_our_clock_from_the_last_renewal_seen(stub, lease, clock):
    term = await term_after(stub, lease, a_lease("host-1_a"))
    clock.now += 14
    assert await term_after(stub, lease, a_lease("host-1_a", 2)) == term is not None
    clock.now += 14
    assert await term_after(stub, lease, a_lease("host-1_a", 2)) == term
    clock.now += 1
    assert lease.term is None


BREAKS = {
    "it ran out": (15, [a_lease("host-1_a", 3)]),
    "another held it": (0, [a_lease("host-2_a", 2), a_lease("host-1_a", 3)]),
    "our kube-scheduler restarted": (0, [a_lease("host-1_b", 2)]),
}


@pytest.mark.parametrize(("pause", "updates"), BREAKS.values(), ids=BREAKS)
async def test_any_break_starts_a_new_term(stub, lease, clock, pause, updates):
    first = await term_after(stub, lease, a_lease("host-1_a"))
    clock.now += pause
    terms = [await term_after(stub, lease, update) for update in updates]
    assert terms[-1] not in (None, first)


async def test_a_deleted_lease_is_nobodys(stub, lease):
    await term_after(stub, lease, a_lease("host-1_a"))
    assert await term_after(stub, lease) is None


@pytest.mark.parametrize(("stored", "want"), [("host-1_a", True), ("host-2_a", False), ("", False)])
async def test_confirming_asks_the_api_server_and_not_the_watch(stub, lease, stored, want):
    await term_after(stub, lease, a_lease("host-1_a"))
    stub.objects[f"{LEASES}/lease"] = a_lease(stored, 2)
    assert await lease.confirm() is want


def replicas(**roles):
    return [
        {"metadata": {"name": name, "uid": f"uid-{name}", "labels": {ROLE: role} if role else {}}}
        for name, role in roles.items()
    ]


def labelled(stub):
    return {
        write.path.removeprefix(f"{PODS}/"): write.body["metadata"]["labels"][ROLE] for write in stub.writes
    }


async def test_only_replicas_with_the_wrong_role_are_labelled(stub):
    stub.lists[PODS] = replicas(old="leader", new=None, right="follower", me="follower")
    await label_roles(stub.api, "system", "me")
    assert labelled(stub) == {"me": "leader", "old": "follower", "new": "follower"}


async def test_a_replica_that_cannot_be_labelled_does_not_keep_the_rest_from_it(stub):
    stub.lists[PODS] = replicas(stuck=None, old="leader", me=None)
    stub.refuse = lambda request: 403 if request.path.endswith("/stuck") else None
    with pytest.raises(ApiError, match="stuck"):
        await label_roles(stub.api, "system", "me")
    assert labelled(stub) == {"me": "leader", "old": "follower"}
