"""The one card loop, for every vendor."""

import math
from collections.abc import Iterator, Sequence

from attrs import evolve

from hami_extender.model.card import CardState
from hami_extender.model.grant import Row, charge
from hami_extender.model.rejection import Reason, Rejection, Unit
from hami_extender.scheduling.quota import Headroom, fit_quota
from hami_extender.vendors.ask import Ask, Budget, Candidate, Chooser, Group
from hami_extender.vendors.base import Vendor


def fit(vendor: Vendor, ask: Ask, room: Headroom) -> Row | list[Rejection]:
    """Give one container its cards on one node, or else a rejection for every card."""
    count = ask.request.count
    if not vendor.has_enough_cards(ask):
        have = len(ask.cards)
        return [
            Rejection(state.card.id, Reason.TOO_FEW_CARDS, count, have, Unit.CARDS) for state in ask.cards
        ]

    group, choose = vendor.grouper(ask), vendor.chooser(ask)
    rejections: list[Rejection] = []
    for cards, shortfall in group(ask) if group else [Group(ask.cards)]:
        passed: list[Candidate] = []
        # Without a choice to make, what passes is taken, and counts against quota from then on.
        taken = () if choose else passed
        for state in cards:
            for verdict in examine(vendor, ask, state, room, taken):
                if isinstance(verdict, Rejection):
                    rejections.append(verdict)
                    continue
                passed.append(verdict)
                if len(taken) == count:
                    return _row(ask, taken)

        if choose and len(passed) >= count:
            outcome = _choose(choose, ask, passed, room)
            if isinstance(outcome, Row):
                return outcome
        else:
            outcome = Rejection("", shortfall, count, len(passed), Unit.CARDS)
        rejections += [
            evolve(outcome, card=card) for card in dict.fromkeys(each.grant.card for each in passed)
        ]
    return rejections


def examine(
    vendor: Vendor, ask: Ask, state: CardState, room: Headroom, taken: Sequence[Candidate] = ()
) -> Iterator[Candidate | Rejection]:
    """The grants that one card can give, or the first check that it fails."""
    if rejection := vendor.screen(ask, state):
        yield rejection
        return
    for number, grant in enumerate(vendor.sizes(ask, state)):
        candidate = Candidate(state, grant)
        rejection = _over_quota(ask, [*taken, candidate], room) or vendor.check_room(ask, state, grant)
        if rejection:
            if number == 0:  # A card that gave something was not rejected.
                yield rejection
            return
        yield candidate


def _over_quota(ask: Ask, candidates: Sequence[Candidate], room: Headroom) -> Rejection | None:
    """Fold the candidates into the pod's tentative allocation, and check the whole of it."""
    if not room.limited:
        return None
    return fit_quota(room, charge([*ask.earlier, _row(ask, candidates)]), candidates[-1].grant.card)


def _choose(choose: Chooser, ask: Ask, passed: Sequence[Candidate], room: Headroom) -> Row | Rejection:
    choice = choose(ask, passed, _budget(ask, room) if room.limited else None)
    if isinstance(choice, Reason):
        return Rejection(
            "", choice, f"{ask.request.count} cards that go together", f"{len(passed)} that do not"
        )
    return _over_quota(ask, choice, room) or _row(ask, choice)


def _budget(ask: Ask, room: Headroom) -> Budget:
    so_far = charge(ask.earlier)
    rest = room.less(so_far)
    memory, cores = (each.left if each else math.inf for each in (rest.memory, rest.cores))
    return Budget(memory, cores, lambda some: charge([*ask.earlier, _row(ask, some)]).minus(so_far))


def _row(ask: Ask, candidates: Sequence[Candidate]) -> Row:
    return Row(ask.position, ask.role, tuple(candidate.grant for candidate in candidates))
