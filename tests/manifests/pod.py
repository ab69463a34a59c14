"""Runs the Deployment's pod as processes, since the lab has no kubelet."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from scripts.lab.process import Process, free_port
from scripts.lab.programs import program
from scripts.lab.shipped import service_account
from tests.manifests.overlays import containers, pod_template

ENTRY_POINT = Path(sys.executable).with_name("hami-extender")


async def run(*argv, text=None, env=None):
    ran = await asyncio.to_thread(
        subprocess.run, argv, input=text, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return ran


async def kubectl(lab, *args, text=None):
    options = [f"--kubeconfig={lab.plane.kubeconfig}", f"--cache-dir={lab.plane.folder / 'kubectl'}"]
    return await run(program("kubectl"), *options, *args, text=text)


async def service_account_kubeconfig(lab, account=None):
    namespace, name = account or service_account(lab.manifests)
    issued = await lab.api.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", {})
    return lab.plane.write_kubeconfig(lab.folder / f"{name}.kubeconfig", issued["status"]["token"])


def pod_from(template, namespace, name):
    metadata = template.get("metadata", {}) | {"namespace": namespace, "name": name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


class Replica:
    """Only mount paths, addresses and the source of credentials differ from the manifests."""

    def __init__(self, lab):
        self._lab, self._containers = lab, containers(lab.manifests)
        self.pod = pod_from(pod_template(lab.manifests), "kube-system", "replica")
        self.address = f"127.0.0.1:{free_port()}"

    async def start(self, config_maps):
        """`config_maps` has the data of each, by name."""
        await self._lab.api.create(self.pod)
        self._kubeconfig = await service_account_kubeconfig(self._lab)
        for volume in self.pod["spec"]["volumes"]:
            (folder := self._lab.folder / volume["name"]).mkdir()
            for name, text in (
                config_maps[volume["configMap"]["name"]].items() if "configMap" in volume else ()
            ):
                (folder / name).write_text(text)
        for container in self.pod["spec"]["initContainers"]:
            await run(ENTRY_POINT, *self._words(container), env=self._env(container))
        self._start_extender(self._containers["extender"])
        self._start_kube_scheduler(self._containers["kube-scheduler"])

    def _start_extender(self, container):
        loopback = [f"--http_bind={self.address}", f"--metrics-bind-address=127.0.0.1:{free_port()}"]
        argv = [ENTRY_POINT, *self._words(container), *loopback]
        self._lab.processes.append(Process(argv, self._lab.folder / "extender.log", self._env(container)))

    def _start_kube_scheduler(self, container):
        name, flag = self._words(container)
        file = Path(flag.removeprefix("--config="))
        self.configuration = yaml.safe_load(file.read_text())
        self.configuration["clientConnection"] = {"kubeconfig": str(self._kubeconfig)}
        self.configuration["extenders"][0]["urlPrefix"] = f"https://{self.address}"
        file.write_text(yaml.safe_dump(self.configuration))
        serving = [
            "--bind-address=127.0.0.1",
            f"--secure-port={free_port()}",
            f"--authentication-kubeconfig={self._kubeconfig}",
            f"--authorization-kubeconfig={self._kubeconfig}",
        ]
        self._lab.spawn(name, [program(name), flag, *serving])

    def _env(self, container):
        fields = {
            each["name"]: each["valueFrom"]["fieldRef"]["fieldPath"] for each in container.get("env", ())
        }
        env = {name: self.pod["metadata"][path.removeprefix("metadata.")] for name, path in fields.items()}
        return env | {"KUBECONFIG": str(self._kubeconfig)}

    def _words(self, container):
        env = self._env(container)
        folders = {
            mount["mountPath"]: self._lab.folder / mount["name"] for mount in container["volumeMounts"]
        }

        def resolved(word):
            word = re.sub(r"(?<![^=])/\w+", lambda mount: str(folders[mount[0]]), word)
            return re.sub(r"\$\((\w+)\)", lambda variable: env[variable[1]], word)

        return [resolved(word) for word in container.get("command", []) + container.get("args", [])]
