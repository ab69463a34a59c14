"""What locks and binds rely on when they patch metadata."""

import pytest

from hami_extender.kube.client import ApiError, connect
from scripts.lab.api import object_path
from scripts.lab.objects import annotations_of, gpu_node, gpu_pod

KINDS = {"node": lambda lab: gpu_node("a"), "pod": lambda lab: gpu_pod(lab.namespace, "p")}


@pytest.fixture
async def api(lab):
    async with connect(kubeconfig=str(lab.plane.kubeconfig)) as api:
        yield api


@pytest.fixture(params=KINDS.values(), ids=KINDS)
async def target(lab, request):
    return await lab.api.create(request.param(lab))


async def test_a_null_removes_a_key_and_adds_none(api, target):
    before = annotations_of(target)
    await api.patch_metadata(object_path(target), {"annotations": {"old": "1", "absent": None}})
    after = await api.patch_metadata(object_path(target), {"annotations": {"old": None, "new": "2"}})
    assert annotations_of(after) == before | {"new": "2"}


@pytest.mark.parametrize(("guard", "status"), [("resourceVersion", 409), ("uid", 422)])
async def test_a_guard_that_no_longer_holds_stops_the_patch(lab, api, target, guard, status):
    await lab.api.delete(target)
    successor = await lab.api.create(target | {"metadata": target["metadata"] | {"resourceVersion": None}})

    with pytest.raises(ApiError) as refusal:
        await api.patch_metadata(
            object_path(target), {guard: target["metadata"][guard], "labels": {"a": "b"}}
        )

    assert refusal.value.status == status
    assert await lab.api.read(successor) == successor
