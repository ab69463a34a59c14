import pytest

from tests.e2e.burst import Burst


@pytest.fixture
async def proxy(lab):
    """Pass it as `via` to put it between an extender and the API server."""
    return await lab.start_proxy()


@pytest.fixture
async def burst(lab):
    burst = Burst(lab)
    await burst.queue()
    return burst
