"""Choosing the node, plainly: the definition that `shortcuts` must agree with."""

from collections import Counter
from collections.abc import Iterable

from hami_extender.model.policy import Policy
from hami_extender.scheduling.outcome import UNREGISTERED, Misfit, Placement, Refusal
from hami_extender.scheduling.outlook import Outlook


def preference(policy: Policy, score: float, node: str) -> tuple[float, str]:
    """Lower is better. Ties go to the lowest name."""
    return score if policy.spreads_nodes else -score, node


def choose_plainly(outlook: Outlook, nodes: Iterable[str]) -> Placement | Refusal:
    outcomes = {node: outlook.place_on(node) for node in nodes}
    if placements := [each for each in outcomes.values() if isinstance(each, Placement)]:
        return min(placements, key=lambda each: preference(outlook.demand.policy, each.score, each.node))
    tallies = {node: each.tally for node, each in outcomes.items() if isinstance(each, Misfit)}
    messages = {node: tallies[node].message if node in tallies else UNREGISTERED for node in outcomes}
    return Refusal(messages, Counter(tallies.values()))
