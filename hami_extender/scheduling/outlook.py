"""The ledger as one pod sees it."""

from collections.abc import Collection, Mapping

from hami_extender.model.grant import Use, total
from hami_extender.model.quota import Quota
from hami_extender.scheduling.demand import Demand
from hami_extender.scheduling.ledger import Ledger
from hami_extender.scheduling.node_state import Claim, NodeState
from hami_extender.scheduling.outcome import Misfit, Placement
from hami_extender.scheduling.place import place
from hami_extender.scheduling.quota import Headroom, headroom


class Outlook:
    """Good until the ledger changes. It adds the shares held for preemptors that the pod does not outrank."""

    def __init__(self, ledger: Ledger, demand: Demand) -> None:
        self.ledger, self.demand = ledger, demand
        pod = demand.pod
        self._holds = [
            hold.claim
            for uid, hold in ledger.holds.items()
            if uid != pod.uid and uid not in ledger.reservations and hold.claim.pod.priority >= pod.priority
        ]
        self.held_nodes = {claim.node for claim in self._holds}
        self.quotas = [
            each for each in ledger.quotas.get(pod.namespace, {}).values() if each.covers(pod.scope)
        ]
        self.rooms = self.rooms_without(())

    def state(self, node: str, without: Collection[Claim] = ()) -> NodeState | None:
        if node not in self.ledger.inventories or not (without or node in self.held_nodes):
            return self.ledger.state(node)
        claims = [*self.ledger.claims_on(node), *(claim for claim in self._holds if claim.node == node)]
        return self.ledger.state_with(node, [claim for claim in claims if claim not in without])

    def place_on(self, node: str, without: Collection[Claim] = ()) -> Placement | Misfit | None:
        """Try one node, as if these claims had gone. None for an unregistered node."""
        state = self.state(node, without)
        rooms = self.rooms_without(without) if without and self.quotas else self.rooms
        return place(self.demand, state, rooms) if state else None

    def rooms_without(self, claims: Collection[Claim]) -> Mapping[str, Headroom]:
        """What the quotas would leave of each vendor that the pod asks for, if these claims had gone."""

        def charged(quota: Quota, word: str) -> Use:
            now = self.ledger.charged(quota, word).plus(_charge_to(quota, word, self._holds))
            return now.minus(_charge_to(quota, word, claims))

        return {
            vendor.word: headroom(
                vendor.resources, ((each, charged(each, vendor.word)) for each in self.quotas)
            )
            for vendor in self.demand.requests
        }


def _charge_to(quota: Quota, word: str, claims: Collection[Claim]) -> Use:
    return total(
        claim.charge(word)
        for claim in claims
        if claim.pod.namespace == quota.namespace and quota.covers(claim.pod.scope)
    )
