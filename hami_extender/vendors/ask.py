"""What the `fit` loop shows a vendor, and what it may get back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from attrs import frozen

from hami_extender.model.card import CardState, Inventory
from hami_extender.model.grant import Grant, Row
from hami_extender.model.pod import Role
from hami_extender.model.policy import Policy
from hami_extender.model.rejection import Reason
from hami_extender.model.request import Request


@frozen
class Ask:
    """One container's request of one vendor, on one node."""

    request: Request
    position: int
    role: Role
    policy: Policy
    inventory: Inventory
    cards: Sequence[CardState]
    """Most preferred first, with the pod's own containers that run beside this one counted in."""
    earlier: Sequence[Row] = ()
    """All that the pod's earlier containers got from this vendor, init containers too."""


class Candidate(NamedTuple):
    """A grant that passed every check."""

    state: CardState
    grant: Grant


Grouper = Callable[[Ask], Sequence[Sequence[CardState]]]
"""Splits the cards into groups, which are tried in turn. A container's cards all come from one."""

Affordable = Callable[[Sequence[Candidate]], bool]
"""Whether quota allows these candidates together."""

Chooser = Callable[[Ask, Sequence[Candidate], Affordable], Sequence[Candidate] | Reason]
"""Picks a row from enough candidates, which come most preferred first, or says why none will do.

The loop checks the row against quota afterwards; `Affordable` only helps to find one that passes.
"""
