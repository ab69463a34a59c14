"""Putting back the label by which HAMi's node monitor finds a pod."""

import pytest

from hami_extender.kube.client import ApiError
from hami_extender.server.chores import Chores
from tests.builders import a_pod, a_scheduler, bound

KEY = "hami.io/vgpu-node"


@pytest.fixture
def chores(stub):
    return Chores(stub.api, a_scheduler().roster)


def ours(node="node", **pod):
    return bound(a_pod(**pod), node, {KEY: node})


async def patches(stub, chores):
    while await chores.do_one():
        pass
    return [write.body["metadata"] for write in stub.writes]


SEEN = {
    "without the label": ([ours()], True),
    "with another node's": ([ours(labels={KEY: "other"})], True),
    "seen twice": ([ours(), ours()], True),
    "with it": ([ours(labels={KEY: "node"})], False),
    "labelled meanwhile": ([ours(), ours(labels={KEY: "node"})], False),
    "bound by another scheduler": ([bound(a_pod(), "node")], False),
    "not bound": ([a_pod(annotations={KEY: "node"})], False),
    "on a node whose name is no label": ([ours("n" * 64)], False),
}


@pytest.mark.parametrize(("versions", "want"), SEEN.values(), ids=SEEN)
async def test_which_pods_are_labelled(stub, chores, versions, want):
    for pod in versions:
        chores.note_pod(pod)
    assert await patches(stub, chores) == [{"labels": {KEY: "node"}, "uid": "uid-pod"}] * want


@pytest.mark.parametrize(("status", "want"), [(503, ["uid-next", "uid-pod"]), (403, ["uid-next"])])
async def test_a_failure_goes_to_the_back_if_it_may_pass(stub, chores, status, want):
    chores.note_pod(ours())
    chores.note_pod(ours(name="next"))
    stub.refuse = lambda request: status
    with pytest.raises(ApiError):
        await chores.do_one()
    stub.refuse = lambda request: None
    assert [patch["uid"] for patch in await patches(stub, chores)] == want
