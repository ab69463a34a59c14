"""The leader's small writes: handshakes on nodes, and the node label on bound pods."""

import time

from hami_extender.kube import pods
from hami_extender.kube.client import Api, ApiError
from hami_extender.kube.paths import is_label_value, path
from hami_extender.model.fields import Json
from hami_extender.model.keys import NODE_KEY
from hami_extender.scheduling.roster import Roster
from hami_extender.vendors import handshake


class Chores:
    def __init__(self, api: Api, roster: Roster) -> None:
        self._api, self._roster = api, roster
        self._nodes: set[str] = set()
        self._labels: dict[str, tuple[pods.PodRef, str]] = {}

    def note_node(self, name: str) -> None:
        if (survey := self._roster.surveys.get(name)) and survey.handshakes_due:
            self._nodes.add(name)

    def note_pod(self, raw: Json) -> None:
        metadata, node = raw["metadata"], pods.node_of(raw)
        ours = node and (metadata.get("annotations") or {}).get(NODE_KEY) == node
        if ours and (metadata.get("labels") or {}).get(NODE_KEY) != node and is_label_value(node):
            self._labels[metadata["uid"]] = (
                pods.PodRef(metadata["namespace"], metadata["name"], metadata["uid"]),
                node,
            )
        else:
            self.forget_pod(metadata["uid"])

    def forget_pod(self, uid: str) -> None:
        self._labels.pop(uid, None)

    async def do_one(self) -> bool:
        """False if none was left. One that fails in passing comes round again."""
        if self._nodes:
            name = self._nodes.pop()
            try:
                await self._ask_for_handshakes(name)
            except ApiError as error:
                if error.passing:
                    self._nodes.add(name)
                raise
        elif self._labels:
            uid, (pod, node) = self._labels.popitem()
            try:
                await pods.patch(self._api, pod, {"labels": {NODE_KEY: node}})
            except ApiError as error:
                if error.passing:
                    self._labels[uid] = pod, node
                raise
        else:
            return False
        return True

    async def _ask_for_handshakes(self, name: str) -> None:
        if (survey := self._roster.surveys.get(name)) and survey.handshakes_due:
            requests = dict.fromkeys(survey.handshakes_due, handshake.request_at(time.time()))
            await self._api.patch(path("nodes", name=name), {"metadata": {"annotations": requests}})
