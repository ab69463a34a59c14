"""The leader's small writes: handshakes on nodes, and the node label on bound pods."""

import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import partial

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
        self._queue: OrderedDict[tuple[str, str], Callable[[], Awaitable[object]]] = OrderedDict()

    def note_node(self, name: str) -> None:
        if self._handshakes_due(name):
            self._queue["node", name] = partial(self._ask_for_handshakes, name)

    def forget_node(self, name: str) -> None:
        self._queue.pop(("node", name), None)

    def note_pod(self, raw: Json) -> None:
        metadata, node = raw["metadata"], pods.node_of(raw)
        ours = node and (metadata.get("annotations") or {}).get(NODE_KEY) == node
        if ours and (metadata.get("labels") or {}).get(NODE_KEY) != node and is_label_value(node):
            pod = pods.PodRef(metadata["namespace"], metadata["name"], metadata["uid"])
            self._queue["pod", pod.uid] = partial(pods.patch, self._api, pod, {"labels": {NODE_KEY: node}})
        else:
            self.forget_pod(metadata["uid"])

    def forget_pod(self, uid: str) -> None:
        self._queue.pop(("pod", uid), None)

    async def do_one(self) -> bool:
        """False if none was left. One that fails in passing goes to the back of the queue."""
        if not self._queue:
            return False
        key, chore = self._queue.popitem(last=False)
        try:
            await chore()
        except ApiError as error:
            if error.passing:
                self._queue.setdefault(key, chore)
            raise
        return True

    def _handshakes_due(self, name: str) -> list[str]:
        survey = self._roster.surveys.get(name)
        return list(survey.handshakes_due) if survey else []

    async def _ask_for_handshakes(self, name: str) -> None:
        if due := self._handshakes_due(name):
            requests = dict.fromkeys(due, handshake.request_at(time.time()))
            await self._api.patch(path("nodes", name=name), {"metadata": {"annotations": requests}})
