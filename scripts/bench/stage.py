"""A control plane filled with a fleet, and the contestants that are run on it."""

import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from scripts.bench.fleets import FLEETS, TEAMS, objects
from scripts.lab.control_plane import run_control_plane
from scripts.lab.extender import SERVE, Extender
from scripts.lab.lab import Lab, open_lab
from scripts.lab.objects import namespace_object
from scripts.lab.programs import CHECKOUT
from scripts.lab.proxy import FaultProxy

SEED = 1
OURS = SERVE
EMPTY_HANDLER = (sys.executable, str(Path(__file__).with_name("empty_handler.py")))
FLAGS = (
    f"--device-config-file={CHECKOUT / 'hami_extender/vendors/device-config.yaml'}",
    *("--enable-ascend=true", "--enable-iluvatar=true", "--kube-qps=5000", "--kube-burst=5000"),
)

Figures = dict[str, float]


@contextlib.asynccontextmanager
async def stage(fleet: str, nodes: int) -> AsyncIterator[Lab]:
    with (
        tempfile.TemporaryDirectory(prefix="hami-bench-") as folder,
        run_control_plane(Path(folder)) as plane,
    ):
        async with open_lab(plane, plane.folder, sweep=False) as lab:
            await lab.api.create_all(map(namespace_object, TEAMS))
            await lab.api.create_all(objects(FLEETS[fleet], nodes, SEED))
            yield lab


@contextlib.asynccontextmanager
async def running(
    lab: Lab, command: Sequence[str], *flags: str, via: FaultProxy | None = None
) -> AsyncIterator[Extender]:
    """Afterwards the lab's own namespace is emptied, so that the next contestant meets the same cluster."""
    extender = await lab.start_extender(*FLAGS, *flags, command=command, via=via)
    try:
        yield extender
    finally:
        extender.process.kill()
        await lab.api.call("DELETE", f"/api/v1/namespaces/{lab.namespace}/pods?gracePeriodSeconds=0")
