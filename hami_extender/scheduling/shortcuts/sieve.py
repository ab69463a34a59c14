"""One container's request, put to all of a vendor's cards at once."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
from attrs import frozen

from hami_extender.model.card import MAX_CARDS, CardState, Inventory
from hami_extender.model.grant import Use, total
from hami_extender.model.pod import Role
from hami_extender.model.policy import Policy
from hami_extender.model.rejection import Reason, Rejection
from hami_extender.scheduling.demand import Step
from hami_extender.scheduling.fit import examine
from hami_extender.scheduling.outcome import Tally
from hami_extender.scheduling.quota import Headroom
from hami_extender.scheduling.shortcuts.columns import CardColumns, Ints, Mask
from hami_extender.vendors.ask import Ask

LEVELS = 27  # Three figures, each short, at the edge, or ample.
_BITS = MAX_CARDS.bit_length()


@frozen
class Verdict:
    reason: Reason
    """What the card is counted under if the node fails."""
    grants: int = 0


class Sieve:
    """Masks are over the vendor's nodes, and each is a certainty: a node may be in none of them.

    Where the pod's earlier containers landed is not known, so each class of card is judged twice:
    as if none of them were in the way, and as if all were. What holds both times holds in between.
    """

    def __init__(
        self, columns: CardColumns, step: Step, policy: Policy, room: Headroom, earlier: Sequence["Sieve"]
    ) -> None:
        self._columns, self._step, self._policy = columns, step, policy
        self._size_up_kinds()
        beside = [each for each in earlier if each._step.role is not Role.INIT]
        self._crowding = total(each._largest for each in beside)
        self._best_room = room.less(total(each._least_bill for each in beside))
        self._worst_room = room.less(total(each._most_bill for each in earlier).plus(self._own_bill))
        self._follows = bool(earlier)
        self._classes = self._classify()
        self._judge_classes()

    def _size_up_kinds(self) -> None:
        vendor, kinds = self._step.vendor, self._columns.kinds
        self._needs = np.zeros((3, max(kinds) + 1), np.int64)
        self._counts = np.zeros(max(kinds) + 1, np.int64)
        self._enough = np.zeros(max(kinds) + 1, np.bool_)
        self._asks: dict[int, Ask] = {}
        grants = []
        for number, kind in kinds.items():
            ask = self._asks[number] = self._ask(kind.inventory, kind.sample)
            grants.append(next(iter(vendor.sizes(ask, kind.sample))))
            self._needs[:, number], self._counts[number] = grants[-1].use, ask.request.count
            self._enough[number] = vendor.has_enough_cards(ask)
        bills = list(zip(*(grant.billed() for grant in grants), strict=True))
        most, counts = Use(*map(max, bills)), [ask.request.count for ask in self._asks.values()]
        self._largest = Use(*self._needs.max(axis=1).tolist())
        self._least_bill = Use(*map(min, bills)).times(min(counts))
        self._most_bill, self._own_bill = most.times(max(counts)), most.times(max(counts) - 1)

    def _ask(self, inventory: Inventory, state: CardState) -> Ask:
        step = self._step
        request = step.vendor.resolve(step.request, inventory)
        return Ask(request, step.position, step.role, self._policy, inventory, [state])

    def _classify(self) -> Ints:
        columns = self._columns
        levels = np.zeros(len(columns.kind), np.uint8)
        for free, needs, crowding in zip(columns.free, self._needs, self._crowding, strict=True):
            present = needs[list(columns.kinds)]
            need = present[0] if (present == present[0]).all() else needs[columns.kind]
            levels *= 3
            levels += free >= need
            levels += free >= np.maximum(need, 1) + crowding
        classes: Ints = columns.kind * LEVELS + levels
        return classes

    def _judge_classes(self) -> None:
        columns, vendor, classes = self._columns, self._step.vendor, self._classes
        examples = np.full(len(self._counts) * LEVELS, -1)
        examples[classes] = np.arange(len(classes))
        # What the classes say of their nodes, in one number a card so that one sum gives all four.
        marks = np.zeros(len(examples), np.int64)
        self._reasons: dict[int, Reason] = {}
        for number in np.flatnonzero(examples >= 0).tolist():
            kind, ask = columns.kinds[number // LEVELS], self._asks[number // LEVELS]
            example = columns.card_at(int(examples[number]))[1]
            state = CardState(kind.sample.card, example.used, example.holders)
            best = self._verdict(ask, state, self._best_room)
            crowded = CardState(state.card, state.used.plus(self._crowding), state.holders)
            same = crowded == state and self._worst_room == self._best_room
            steady = same or best == self._verdict(ask, crowded, self._worst_room)
            opaque = self._follows and not kind.plain
            selective = best.grants and (vendor.grouper(ask) or vendor.chooser(ask))
            marks[number] = _mark(best.grants, opaque, not steady, bool(selective))
            self._reasons[number] = best.reason

        card_marks = marks[classes]
        selector = self._step.request.selector
        if named := selector.not_ids | (selector.ids or frozenset()):
            card_marks[np.isin(columns.id_hash, list(map(hash, named)))] = _mark(0, True, False, False)
        supply, opaque_cards, unsteady, selectives = _unmark(columns.per_node(card_marks))
        first_kinds = columns.kind[columns.starts]
        wanted, self._too_few_cards = self._counts[first_kinds], ~self._enough[first_kinds]
        self.fails: Mask = (supply < wanted) & (opaque_cards == 0) | self._too_few_cards
        predictable = (opaque_cards | unsteady | selectives) == 0
        self.passes: Mask = ~self.fails & predictable
        self.explained: Mask = self.fails & predictable | self._too_few_cards
        """Nodes that fail, and whose tally `tallies` knows."""

    def _verdict(self, ask: Ask, state: CardState, room: Headroom) -> Verdict:
        verdicts = list(islice(examine(self._step.vendor, ask, state, room), ask.request.count))
        if isinstance(verdicts[0], Rejection):
            return Verdict(verdicts[0].reason)
        return Verdict(Reason.TOO_FEW_PASSED, len(verdicts))

    def tallies(self) -> tuple[list[Tally], Ints]:
        """The distinct tallies, and for each node the number of its own."""
        columns = self._columns
        reasons = sorted({*self._reasons.values(), Reason.TOO_FEW_CARDS})
        # A node's counts are the digits of one number. Python's integers take over where 64 bits end.
        base = int(columns.sizes.max()) + 1
        dtype = np.int64 if base ** len(reasons) < 2**63 else object
        digits = np.zeros(len(self._counts) * LEVELS, dtype)
        for number, reason in self._reasons.items():
            digits[number] = base ** reasons.index(reason)
        numbers = np.add.reduceat(digits[self._classes], columns.starts)
        too_few = self._too_few_cards
        numbers[too_few] = columns.sizes[too_few].astype(dtype) * base ** reasons.index(Reason.TOO_FEW_CARDS)
        distinct, which = np.unique(numbers, return_inverse=True)
        return [
            _tally(self._step.vendor.word, tuple(reasons), base, each) for each in distinct.tolist()
        ], which


@lru_cache(maxsize=8192)
def _tally(word: str, reasons: tuple[Reason, ...], base: int, number: int) -> Tally:
    counts = ((reason, number // base**place % base) for place, reason in enumerate(reasons))
    return Tally(word, frozenset((reason, count) for reason, count in counts if count))


def _mark(grants: int, opaque: bool, unsteady: bool, selective: bool) -> int:
    return grants << 3 * _BITS | opaque << 2 * _BITS | unsteady << _BITS | selective


def _unmark(sums: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    field = (1 << _BITS) - 1
    return sums >> 3 * _BITS, sums >> 2 * _BITS & field, sums >> _BITS & field, sums & field
