"""Once serving, full collections happen only when asked for."""

import gc
import weakref

import pytest

from hami_extender.server import garbage


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    thresholds = gc.get_threshold()
    monkeypatch.setattr(garbage, "REST", 0)
    garbage.settle()
    yield
    gc.unfreeze()
    gc.set_threshold(*thresholds)


async def test_a_young_cycle_goes_without_a_full_collection():
    cycle = weakref.ref(Cycle())
    await garbage.collect_young()
    assert cycle() is None


async def test_an_old_cycle_outlasts_any_growth_and_goes_when_asked():
    connection = Cycle()
    await garbage.collect_young()
    cycle = weakref.ref(connection)
    del connection

    ledger = [[] for _ in range(500_000)]
    assert ledger and cycle() is not None
    await garbage.collect_all()
    assert cycle() is None
