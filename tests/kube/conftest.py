import time
from types import SimpleNamespace

import pytest

from hami_extender.kube import events, leadership


@pytest.fixture
def clock(monkeypatch):
    """The clock of Events and the Lease, which moves only when a test adds to `now`."""
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now, time_ns=time.time_ns)
    for module in (events, leadership):
        monkeypatch.setattr(module, "time", clock)
    return clock
