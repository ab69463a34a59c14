"""Runs a pod's containers as processes, since the lab has no kubelet."""

from scripts.lab.shipped import service_account


async def service_account_kubeconfig(lab, account=None):
    namespace, name = account or service_account(lab.manifests)
    issued = await lab.api.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", {})
    return lab.plane.write_kubeconfig(lab.folder / f"{name}.kubeconfig", issued["status"]["token"])
