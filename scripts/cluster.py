"""A throwaway cluster to try the extender on: `make cluster`."""

import asyncio
import signal
import tempfile
from pathlib import Path

import click

from scripts.lab.control_plane import ControlPlane, run_control_plane
from scripts.lab.extender import Extender
from scripts.lab.lab import Lab, open_lab
from scripts.lab.objects import gpu_node
from scripts.lab.programs import ProgramMissing, program

MODELS = [("NVIDIA A10", 23_028), ("NVIDIA L40S", 46_068), ("NVIDIA A100-SXM4-80GB", 81_920)]


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--nodes", type=click.IntRange(min=1), default=3, show_default=True, help="GPU nodes.")
@click.option("--cards", type=click.IntRange(min=1), default=2, show_default=True, help="Cards on each node.")
@click.argument("serve_flags", nargs=-1, type=click.UNPROCESSED)
def main(nodes: int, cards: int, serve_flags: tuple[str, ...]) -> None:
    """Run a real control plane on loopback, with simulated GPU nodes, the extender and kube-scheduler.

    SERVE_FLAGS go to `hami-extender serve`.
    """
    try:
        with (
            tempfile.TemporaryDirectory(prefix="hami-cluster-") as folder,
            run_control_plane(Path(folder)) as plane,
        ):
            asyncio.run(serve(plane, nodes, cards, serve_flags))
    except (ProgramMissing, RuntimeError) as error:
        raise click.ClickException(str(error)) from error


async def serve(plane: ControlPlane, nodes: int, cards: int, flags: tuple[str, ...]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_lab(plane, plane.folder, sweep=False) as lab:
        for index in range(nodes):
            model, mib = MODELS[index % len(MODELS)]
            await lab.api.create(gpu_node(f"gpu-{index}", cards=cards, model=model, mib=mib))
        lab.nodes.finish_deletions_at_once = True
        manifests = lab.manifests / "overlays/preemption" if "--preemption" in flags else lab.manifests
        extender = await lab.start(*flags, manifests=manifests)
        start_controllers(lab)
        click.echo(instructions(plane, extender))
        await stop.wait()


def start_controllers(lab: Lab) -> None:
    """Those that turn workloads into pods. The node controllers would take the simulated nodes for dead."""
    controllers = (
        "deployment,replicaset,statefulset,job,cronjob,garbagecollector,namespace,resourcequota,disruption"
    )
    flags = [f"--kubeconfig={lab.plane.kubeconfig}", f"--controllers={controllers}"]
    lab.spawn(
        "controllers", [program("kube-controller-manager"), *flags, "--leader-elect=false", "--secure-port=0"]
    )


def instructions(plane: ControlPlane, extender: Extender) -> str:
    tools = f"{program('kubectl').parent}:{Path(extender.process.argv[0]).parent}"
    return f"""
The cluster is up. Its pods are scheduled for real, but run no containers. In another terminal:

    export KUBECONFIG={plane.kubeconfig}
    export PATH="{tools}:$PATH"
    kubectl apply -k manifests/examples
    kubectl get pods -A -o wide
    kubectl hami top

Extender's log: {extender.process.log}
Metrics:        http://{extender.metrics_address}/metrics

Ctrl-C stops the cluster and deletes it."""


if __name__ == "__main__":
    main()
