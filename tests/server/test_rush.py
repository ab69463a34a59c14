from types import SimpleNamespace

import pytest

from hami_extender.server import rush as module
from hami_extender.server.rush import IDLE_RETRY_PAUSE, LULL, Rush


@pytest.fixture
def clock(monkeypatch):
    """Sleeping only moves it on."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    async def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(module, "asyncio", SimpleNamespace(sleep=sleep))
    return clock


@pytest.mark.parametrize("note", [Rush.note_filter, Rush.note_bind])
def test_a_rush_lasts_until_a_lull(clock, note):
    rush = Rush()
    assert not rush.is_on()
    for _ in range(3):
        note(rush)
        clock.now += 0.9 * LULL
        assert rush.is_on()
    clock.now += 0.2 * LULL
    assert not rush.is_on()


def test_filters_alone_are_not_binding(clock):
    rush = Rush()
    rush.note_bind()
    assert rush.is_binding()
    clock.now += LULL
    rush.note_filter()
    assert not rush.is_binding()


@pytest.mark.parametrize(("note", "pause"), [(Rush.note_bind, IDLE_RETRY_PAUSE), (Rush.note_filter, 0)])
async def test_an_idle_retry_makes_way_only_for_binds(clock, note, pause):
    rush = Rush()
    note(rush)
    await rush.slow_idle_retry()
    assert clock.now == pause
