"""Runs many pods through their whole lives on a real control plane, and looks for leaks: `make soak`."""

import asyncio
import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
from rich.progress import Progress

from scripts.lab.api import Json, eventually
from scripts.lab.control_plane import ControlPlane, run_control_plane
from scripts.lab.extender import Extender
from scripts.lab.lab import Lab, open_lab
from scripts.lab.objects import gpu_node, gpu_pod, gpu_quota

NODES = 16
ALIVE_AT_ONCE = 32
SAMPLES = 20
ALLOWED_GROWTH_MIB = 4
LEDGER_SERIES = (
    "hami_extender_reservations",
    "hami_extender_pods_waiting",
    "hami_gpu_shared_count",
    "hami_gpu_memory_allocated_bytes",
    "hami_vgpu_memory_allocated_bytes",
    "hami_resource_quota_used",
)


class Soak:
    """One pod in ten fits nowhere, and is deleted once refused. Of the rest, half finish before deletion."""

    def __init__(self, lab: Lab, extender: Extender, lifetimes: int) -> None:
        self._lab, self._extender, self._lifetimes = lab, extender, lifetimes
        self._random = random.Random(1)
        self._decided: dict[str, asyncio.Event] = {}
        self.ended = 0
        self.resident_mib: list[float] = []

    async def run(self) -> None:
        numbers = iter(range(self._lifetimes))
        with Progress(transient=True) as progress:
            progress.add_task("Pod lifetimes", total=self._lifetimes)
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(self._watch())
                await asyncio.gather(*(self._live_in_turn(numbers, progress) for _ in range(ALIVE_AT_ONCE)))
                watching.cancel()

    async def _watch(self) -> None:
        async for _, pod in self._lab.api.follow(f"/api/v1/namespaces/{self._lab.namespace}/pods"):
            is_refused = any(c.get("reason") == "Unschedulable" for c in pod["status"].get("conditions", []))
            name = pod["metadata"]["name"]
            is_decided = is_refused if name.startswith("huge") else pod["status"]["phase"] == "Running"
            if is_decided and name in self._decided:
                self._decided[name].set()

    async def _live_in_turn(self, numbers: Iterator[int], progress: Progress) -> None:
        for number in numbers:
            await self._live(number)
            self.ended += 1
            progress.advance(progress.task_ids[0])
            if self.ended % (self._lifetimes // SAMPLES) == 0:
                self.resident_mib.append(self._extender.process.resident_mib())
                progress.print(f"{self.ended:>7} lifetimes {self.resident_mib[-1]:7.1f} MiB", highlight=False)

    async def _live(self, number: int) -> None:
        pod = self._pod(number)
        name = pod["metadata"]["name"]
        self._decided[name] = asyncio.Event()
        await self._lab.api.create(pod)
        try:
            await asyncio.wait_for(self._decided[name].wait(), 300)
        except TimeoutError:
            raise click.ClickException(f"{name} was neither started nor refused in 5 minutes") from None
        del self._decided[name]
        if number % 2:
            await self._lab.api.patch(pod, {"status": {"phase": "Succeeded"}}, "status")
        await self._lab.api.delete(pod)

    def _pod(self, number: int) -> Json:
        """Sizes vary, so that a cache keyed by request would be seen to grow."""
        draw = self._random.randrange
        if number % 10 == 0:
            return gpu_pod(self._lab.namespace, f"huge-{number}", mib=draw(20_000, 90_000))
        memory = {"percent": draw(25, 100)} if number % 3 == 0 else {"mib": draw(4000, 16_000)}
        return gpu_pod(self._lab.namespace, f"job-{number}", cards=draw(1, 3), cores=draw(30), **memory)


def growth(resident_mib: list[float]) -> float:
    """From the second quarter of the run, by when the process has warmed up, to the last."""
    quarter = len(resident_mib) // 4
    return statistics.median(resident_mib[-quarter:]) - statistics.median(resident_mib[quarter : 2 * quarter])


async def ledger_remains(extender: Extender) -> list[str]:
    return [f"{name} is {value:g}" for name in LEDGER_SERIES if (value := await extender.metric(name))]


async def soak(plane: ControlPlane, lifetimes: int) -> list[str]:
    """Returns the faults found."""
    async with open_lab(plane, plane.folder, sweep=False) as lab:
        await lab.api.create_all(gpu_node(f"gpu-{index:02}", cards=4) for index in range(NODES))
        await lab.api.create(gpu_quota(lab.namespace, mib=10**7))
        extender = await lab.start()
        run, began = Soak(lab, extender, lifetimes), time.monotonic()
        await run.run()
        seconds = time.monotonic() - began

        async def is_empty() -> bool:
            return not await ledger_remains(extender)

        with contextlib.suppress(TimeoutError):
            await eventually(is_empty, "an empty ledger", seconds=10)
        faults = await ledger_remains(extender) + await lab.audit()
        grown = growth(run.resident_mib)
        failed = await extender.metric("hami_extender_requests_total", outcome="error")
        click.echo(f"{run.ended} lifetimes in {seconds:.0f} s, with {failed:g} failed requests.")
        click.echo(f"Memory grew by {grown:.1f} MiB from the second quarter to the last.")
        return faults + (
            [f"memory grew by over {ALLOWED_GROWTH_MIB} MiB"] if grown > ALLOWED_GROWTH_MIB else []
        )


@click.command()
@click.option("--lifetimes", type=click.IntRange(min=SAMPLES), default=20_000, show_default=True)
def main(lifetimes: int) -> None:
    """Fail unless the extender ends with flat memory and an empty ledger."""
    with tempfile.TemporaryDirectory(prefix="hami-soak-") as folder, run_control_plane(Path(folder)) as plane:
        if faults := asyncio.run(soak(plane, lifetimes)):
            raise click.ClickException("; ".join(faults))
    click.echo("Memory is flat and the ledger is empty.")


if __name__ == "__main__":
    main()
