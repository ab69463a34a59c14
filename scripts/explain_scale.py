"""Measures `explain` on a large cluster and on a tenth of it.

Each node has eight cards, and each card one pod. The pod that is asked about is under a quota, fits no
card and outranks the rest, so every card is tried, remedies are sought and victims are chosen.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from uuid import UUID

import click

from scripts.lab.api import Json
from scripts.lab.objects import ALLOCATED, TO_ALLOCATE, gpu_node, gpu_pod, gpu_quota

PROGRAM = Path(sys.executable).with_name("hami-extender")
CARDS, CARD_MIB, TEAMS = 8, 24_576, 50


def cluster(nodes: int) -> Iterator[Json]:
    rng = random.Random(0)
    for number in range(nodes):
        yield gpu_node(node := f"node-{number:05}", cards=CARDS, mib=CARD_MIB)
        for index in range(CARDS):
            mib, cores = rng.randrange(10_000, 20_000), rng.randrange(0, 60, 10)
            rows = dict.fromkeys((ALLOCATED, TO_ALLOCATE), f"GPU-{node}-{index},NVIDIA,{mib},{cores}:;")
            team, name = f"team-{rng.randrange(TEAMS)}", f"job-{number}-{index}"
            pod = gpu_pod(team, name, mib=mib, cores=cores, cpu="4", annotations=rows, nodeName=node)
            yield _as_running(pod, str(UUID(int=rng.getrandbits(128))))
    yield gpu_quota("team-0", mib=2**30)
    yield gpu_pod("team-0", "waiting", mib=16_000, priority=100)


def write_list(path: Path, nodes: int) -> None:
    """As `kubectl get -o json` does."""
    with path.open("w") as file:
        json.dump({"apiVersion": "v1", "items": list(cluster(nodes)), "kind": "List"}, file, indent=4)


def measure(*arguments: str | Path, status: int) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU, and the peak of resident memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ending) != status:
        raise click.ClickException(f"{arguments[0]} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(10), default=5000, show_default=True)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Leave the files here.")
def main(nodes: int, keep: Path | None) -> None:
    click.echo("nodes    pods  written by  file MB  seconds  CPU seconds  peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for size in (nodes // 10, nodes):
            files = {writer: folder / f"{writer}-{size}.json" for writer in ("snapshot", "kubectl")}
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at that of its parent.
                pool.submit(write_list, files["kubectl"], size).result()
            measure("snapshot", "--snapshot", files["kubectl"], "--file", files["snapshot"], status=0)
            for writer, file in files.items():
                seconds, cpu, peak = measure("explain", "team-0/waiting", "--snapshot", file, status=1)
                figures = f"{file.stat().st_size / 1e6:7.0f}  {seconds:7.1f}  {cpu:11.1f}  {peak:7.0f}"
                click.echo(f"{size:5}  {size * CARDS:6}  {writer:10}  {figures}")


def _as_running(pod: Json, uid: str) -> Json:
    """With the bulk that a real pod has, and that decisions do not read."""
    when, image = "2025-01-01T00:00:00Z", "registry.example.com/team/trainer:1.2.3"
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": pod["metadata"]["name"], "uid": uid}
    pod["metadata"] |= {"uid": uid, "creationTimestamp": when, "ownerReferences": [owner]}
    (container,) = pod["spec"]["containers"]
    container["resources"]["requests"] = container["resources"]["limits"]
    container |= {
        "image": image,
        "command": ["python", "train.py", f"--run={uid}"],
        "env": [{"name": f"SETTING_{number}", "value": uid} for number in range(5)],
        "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    }
    pod["spec"] |= {
        "tolerations": [
            {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
            for state in ("not-ready", "unreachable")
        ],
        "volumes": [
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
        ],
    }
    stages = "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
    state = {"name": "app", "image": image, "containerID": uid, "state": {"running": {"startedAt": when}}}
    conditions = [{"type": stage, "status": "True", "lastTransitionTime": when} for stage in stages]
    return pod | {"status": {"phase": "Running", "conditions": conditions, "containerStatuses": [state]}}


if __name__ == "__main__":
    main()
