"""The ValidatingAdmissionPolicy, on a real API server."""

import pytest

from hami_extender.vendors.catalog import OPTIONAL, configure_vendors, default_config
from scripts.lab.api import ApiError, collection_path, eventually, object_path
from scripts.lab.objects import ALLOCATED, gpu_pod
from scripts.lab.shipped import MANIFESTS, shipped

VENDORS = configure_vendors(default_config(), OPTIONAL)
HELD = {ALLOCATED: "GPU-0,NVIDIA,3000,30:;"}
REFUSAL = "only the scheduler and device plugins may write the annotation"
EXTENDER = "system:serviceaccount:kube-system:hami-extender"


def role_binding(user, role):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"{user}-{role}"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }


class Cluster:
    """Has one pod that holds a card. Every write is a dry run, and returns the refusal if there is one."""

    def __init__(self, lab):
        self.lab = lab
        self.tenant = f"tenant-{lab.namespace}"
        self.pod = gpu_pod(lab.namespace, "holder", annotations=HELD)

    async def attempt(self, method, path, body, user=None):
        headers = {
            "Authorization": f"Bearer {self.lab.plane.admin_token}",
            "Impersonate-User": user or self.tenant,
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        url = f"{self.lab.plane.url}{path}?dryRun=All"
        async with self.lab.http.request(method, url, json=body, headers=headers) as reply:
            if reply.ok:
                return None
            if REFUSAL not in (message := (await reply.json())["message"]):
                raise ApiError(reply.status, message)
            return message

    async def create(self, annotations):
        pod = gpu_pod(self.lab.namespace, "new", annotations=annotations)
        return await self.attempt("POST", collection_path(pod), pod)

    async def edit(self, annotations, subresource="", user=None):
        changes = {"metadata": {"annotations": annotations}}
        return await self.attempt("PATCH", object_path(self.pod) + subresource, changes, user)

    async def bind(self, annotations, path=None, user=None):
        binding = {"metadata": {"name": "holder", "annotations": annotations}, "target": {"name": "a"}}
        return await self.attempt("POST", path or f"{object_path(self.pod)}/binding", binding, user)


@pytest.fixture
async def cluster(lab):
    cluster = Cluster(lab)
    manifests = MANIFESTS / "overlays/admission-policy"
    await lab.install(manifests)
    everything_about_pods = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "pod-owner"},
        "rules": [
            {
                "apiGroups": [""],
                "resources": ["pods", "pods/status", "pods/binding", "bindings"],
                "verbs": ["*"],
            }
        ],
    }
    policy = shipped(manifests, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
    for obj in (everything_about_pods, role_binding(cluster.tenant, "pod-owner"), cluster.pod, *policy):
        await lab.api.apply(obj)
    await eventually(lambda: cluster.create(HELD), "the policy to take effect")
    return cluster


async def test_a_tenant_cannot_write_any_key_that_a_bind_writes(cluster):
    assert [key for key in VENDORS.written_keys if key not in (await cluster.edit({key: "x"}) or "")] == []


async def test_a_tenant_can_write_every_key_that_is_an_input(cluster):
    inputs = VENDORS.pod_keys - VENDORS.written_keys | {"mthreads.com/request-gpu-num", "example.com/note"}
    assert await cluster.create(dict.fromkeys(inputs, "x")) is None
    assert await cluster.edit(dict.fromkeys(inputs, "x")) is None


async def test_every_way_of_writing_is_closed(cluster):
    forged = {ALLOCATED: "GPU-0,NVIDIA,1,1:;"}
    refusals = {
        "create": await cluster.create(forged),
        "change": await cluster.edit(forged),
        "remove": await cluster.edit({ALLOCATED: None}),
        "remove all": await cluster.edit(None),
        "status": await cluster.edit(forged, "/status"),
        "pods/binding": await cluster.bind(forged),
        "bindings": await cluster.bind(forged, f"/api/v1/namespaces/{cluster.lab.namespace}/bindings"),
    }
    assert [way for way, refusal in refusals.items() if not refusal] == []


async def test_pods_and_bindings_without_annotations_pass(cluster):
    assert await cluster.create(None) is None
    assert await cluster.bind(None) is None


async def test_the_extender_may_write(cluster):
    assert await cluster.bind(HELD, user=EXTENDER) is None
    assert await cluster.edit({ALLOCATED: None}, user=EXTENDER) is None


async def test_the_writer_role_lets_a_plugin_in(cluster):
    await cluster.lab.api.create(role_binding(cluster.tenant, "hami-extender-allocation-writer"))

    async def allowed():
        return await cluster.edit({ALLOCATED: ";"}) is None

    assert await eventually(allowed, "the role to take effect")
