"""The manifests with overlays switched on, and what is in them."""

import re
import shutil

import yaml

from scripts.lab.shipped import MANIFESTS, shipped

OVERLAYS = sorted(folder.name for folder in (MANIFESTS / "overlays").iterdir())


def with_overlays(folder, *names):
    """A copy under `folder` in which the overlays' lines are uncommented, as a user would do it."""
    copy = shutil.copytree(MANIFESTS, folder / "manifests")
    text = (kustomization := copy / "kustomization.yaml").read_text()
    for name in names:
        text, found = re.subn(rf"# (- overlays/{name})$", r"\1", text, flags=re.MULTILINE)
        assert found, f"manifests/kustomization.yaml does not offer {name}"
    kustomization.write_text(text)
    return copy


def pod_spec(manifests):
    (deployment,) = shipped(manifests, "Deployment")
    return deployment["spec"]["template"]["spec"]


def containers(manifests):
    spec = pod_spec(manifests)
    return {container["name"]: container for container in spec["initContainers"] + spec["containers"]}


def alert_rules():
    """As a plain Prometheus rule file."""
    return yaml.safe_load((MANIFESTS / "overlays/monitoring/alerts.yaml").read_text())["spec"]


def alerts():
    return {rule["alert"]: rule for group in alert_rules()["groups"] for rule in group["rules"]}
