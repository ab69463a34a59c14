"""Following the Lease of the kube-scheduler in our own pod. The extender runs no election."""

import time

from attrs import frozen

from hami_extender.kube.client import Api
from hami_extender.kube.paths import checked_name, path
from hami_extender.kube.watch import Consumer, Watch
from hami_extender.model.fields import Json

GROUP = "coordination.k8s.io/v1"
WATCH_TIMEOUT = 8
"""A silent watch must be replaced before the Lease seems to run out, which takes 15 s by default."""


@frozen
class Election:
    """The Lease, and the hostname by which our kube-scheduler holds it."""

    namespace: str
    name: str
    identity: str


class Lease:
    def __init__(self, api: Api, election: Election, *, watch_timeout: float) -> None:
        namespace, name = election.namespace, election.name
        self._api, self._path = api, path("leases", namespace=namespace, name=name, group=GROUP)
        self._prefix = f"{election.identity}_"  # Without the underscore, x-1 would claim x-10's Lease.
        self._holder, self._valid_until, self._term = "", 0.0, 0
        self.watch = Watch(
            api,
            path("leases", namespace=namespace, group=GROUP),
            Consumer(self._observe, lambda _: self._observe({})),
            query={"fieldSelector": f"metadata.name={checked_name(name)}"},
            timeout=min(watch_timeout, WATCH_TIMEOUT),
        )

    @property
    def term(self) -> int | None:
        """A number that stays the same while we lead without a break, or None if we do not lead."""
        leads = self._holder.startswith(self._prefix) and time.monotonic() < self._valid_until
        return self._term if leads else None

    async def confirm(self) -> bool:
        """Ask the API server, since the watch may be behind."""
        lease = await self._api.find(self._path)
        return self.term is not None and _holder(lease or {}) == self._holder

    def _observe(self, lease: Json) -> None:
        if self.term is None or _holder(lease) != self._holder:
            self._term += 1
        self._holder = _holder(lease)
        # By our own clock, from when we saw the renewal: the writer's clock may differ.
        self._valid_until = time.monotonic() + lease.get("spec", {}).get("leaseDurationSeconds", 0)


def _holder(lease: Json) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "")
