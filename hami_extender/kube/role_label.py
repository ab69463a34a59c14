"""The label by which the Service of HAMi's chart finds the leading replica."""

from hami_extender.kube import pods
from hami_extender.kube.client import Api, ApiError
from hami_extender.kube.paths import path

COMPONENT = "app.kubernetes.io/component=hami-scheduler"
ROLE_KEY = "hami.io/scheduler-role"


async def label_roles(api: Api, namespace: str, leader: str) -> None:
    """Tries every replica before it raises the last failure."""
    failure = None
    for pod in await api.items(path("pods", namespace=namespace), {"labelSelector": COMPONENT}):
        metadata = pod["metadata"]
        role = "leader" if metadata["name"] == leader else "follower"
        if metadata["labels"].get(ROLE_KEY) != role:
            replica = pods.PodRef(namespace, metadata["name"], metadata["uid"])
            try:
                await pods.patch(api, replica, {"labels": {ROLE_KEY: role}})
            except ApiError as error:
                failure = error
    if failure:
        raise failure
