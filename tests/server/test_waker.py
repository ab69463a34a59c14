"""Following kube-scheduler's backoff. Waking itself is tested against a real one, in tests/e2e."""

from types import SimpleNamespace

import pytest

from hami_extender.server import waker as module
from hami_extender.server.waker import Waker
from tests.builders import a_pod, a_scheduler, demand_of, gpu

UID = "uid-pod"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def waker(stub):
    return Waker(stub.api, a_scheduler())


def refuse(waker, times):
    for _ in range(times):
        waker.add(demand_of(a_scheduler(), a_pod(gpu(), uid=UID)), on_quota=False, room_version=0)


@pytest.mark.parametrize(("refusals", "backoff"), [(1, 1), (2, 2), (3, 4), (4, 8), (5, 10), (9, 10)])
async def test_the_backoff_doubles_up_to_ten_seconds(clock, waker, refusals, backoff):
    refuse(waker, refusals)
    clock.now = backoff - 0.01
    assert waker.is_backing_off(UID)
    assert not waker.is_backing_off("uid-other")
    clock.now = backoff
    assert not waker.is_backing_off(UID)


async def test_a_pod_that_has_been_placed_starts_afresh(clock, waker):
    refuse(waker, 5)
    waker.forget(UID)
    assert not waker.is_backing_off(UID)
    refuse(waker, 1)
    clock.now = 1
    assert not waker.is_backing_off(UID)
