"""Finding the best node without trying them all, and the reasons when there is none."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from weakref import ref

import numpy as np

from hami_extender.model.policy import Policy
from hami_extender.scheduling.choose import preference
from hami_extender.scheduling.demand import Demand
from hami_extender.scheduling.ledger import Ledger
from hami_extender.scheduling.node_state import NodeState
from hami_extender.scheduling.outcome import UNREGISTERED, Misfit, Placement, Refusal, Tally
from hami_extender.scheduling.outlook import Outlook
from hami_extender.scheduling.score import float32
from hami_extender.scheduling.shortcuts.arrays import Ints, Mask
from hami_extender.scheduling.shortcuts.columns import NodeColumns
from hami_extender.scheduling.shortcuts.directory import Offer
from hami_extender.scheduling.shortcuts.sieve import Sieve

REMEMBERED_SHAPES = 16
SCANS = 4
"""Looking this many nodes up in the list of candidates costs less than indexing the list."""

Misfits = dict[str, tuple[ref[NodeState], Tally]]


class NodeSearch:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self.columns = NodeColumns(ledger, policy)
        self._misfits: OrderedDict[Hashable, Misfits] = OrderedDict()

    def best_fit(self, outlook: Outlook, nodes: Sequence[str] | None) -> Placement | None:
        return self._begin(outlook, nodes).best_fit()

    def choose(self, outlook: Outlook, nodes: Sequence[str]) -> Placement | Refusal:
        search = self._begin(outlook, nodes)
        return search.best_fit() or search.refusal()

    def _begin(self, outlook: Outlook, nodes: Sequence[str] | None) -> "_Search":
        self.columns.catch_up()
        # Refused pods come back at every change in the cluster, and most nodes are as they were.
        key = outlook.demand.shape, tuple(outlook.rooms.values())
        self._misfits[key] = misfits = self._misfits.pop(key, {})
        if len(self._misfits) > REMEMBERED_SHAPES:
            self._misfits.popitem(last=False)
        return _Search(self.columns, outlook, nodes, misfits)


class _Search:
    """Masks are over all registered nodes."""

    def __init__(
        self, columns: NodeColumns, outlook: Outlook, nodes: Sequence[str] | None, misfits: Misfits
    ) -> None:
        self._columns, self._outlook, self._nodes, self._misfits = columns, outlook, nodes, misfits
        self._size = len(columns.names)
        self._held = columns.directory.rows_of(outlook.held_nodes)
        self._sieves = _sieves(columns, outlook)
        self._requests = outlook.demand.requests.items()

    @cached_property
    def _offer(self) -> Offer:
        return self._columns.directory.offer(self._columns.names if self._nodes is None else self._nodes)

    def best_fit(self) -> Placement | None:
        demand, best = self._outlook.demand, None
        scores_stand = not self._outlook.held_nodes and not any(
            each.scores_nodes for each, _ in self._requests
        )
        for name in self._hopeful_nodes():
            if best and not self._could_beat(best, name):
                continue
            outcome = self._try(name)
            if isinstance(outcome, Placement) and (
                best is None or _rank(demand, outcome) < _rank(demand, best)
            ):
                best = outcome
                if scores_stand:
                    break
        return best

    def refusal(self) -> Refusal:
        tallies: list[Tally] = []
        which = np.full(self._size, -1)
        reached = self._offer.mask.copy()  # Nodes on which every container so far fits for certain.
        reached[self._held] = False
        for step, sieve in zip(self._outlook.demand.steps, self._sieves, strict=True):
            rows = self._columns.cards[step.vendor.word].rows
            which[reached] = len(tallies)  # It stands for those that have none of the vendor's cards.
            which[rows[reached_here := reached.take(rows)]] = -1
            tallies.append(Tally(step.vendor.word, frozenset()))
            if sieve is None:
                break
            if (explained := sieve.explained & reached_here).any():
                distinct, numbers = sieve.tallies()
                which[rows[explained]] = numbers[explained] + len(tallies)
                tallies += distinct
            reached &= self._mask(rows[sieve.passes])

        numbered: dict[Tally, int] = {}
        for row in (self._offer.mask & (which < 0)).nonzero()[0].tolist():
            tally = self._try(self._columns.names[row])
            assert isinstance(tally, Tally), "best_fit found none"
            which[row] = numbered.setdefault(tally, len(tallies) + len(numbered))
        return self._gathered([*tallies, *numbered], which)

    def _gathered(self, tallies: Sequence[Tally], which: Ints) -> Refusal:
        """`which` has the number of each offered node's tally."""
        rows = self._offer.rows
        numbers = which.take(rows).astype(np.min_scalar_type(len(tallies)))  # Narrow ones sort in one pass.
        names = self._columns.directory.names_at(rows.take(numbers.argsort(kind="stable")))
        refused: dict[str, list[str]] = {}
        counts: Counter[Tally] = Counter()
        start = 0
        for tally, count in zip(tallies, np.bincount(numbers).tolist(), strict=False):
            if count:
                counts[tally] += count
                refused.setdefault(_message(tally), []).extend(names[start : start + count])
                start += count
        if self._offer.unregistered:
            refused[UNREGISTERED] = list(self._offer.unregistered)
        return Refusal(refused, counts)

    def _hopeful_nodes(self) -> Iterator[str]:
        """The candidates that may fit, by score and then by name."""
        names, hopeful = self._columns.names, np.ones(self._size, np.bool_)
        for step, sieve in zip(self._outlook.demand.steps, self._sieves, strict=True):
            rows = self._columns.cards[step.vendor.word].rows
            hopeful &= self._mask(rows[~sieve.fails] if sieve else rows)
        hopeful[self._held] = True
        rows = hopeful.nonzero()[0]
        scores = self._columns.scores[rows] * (1 if self._outlook.demand.policy.spreads_nodes else -1)
        for _ in range(min(SCANS, len(rows))):  # One of these nearly always fits, which also saves the sort.
            name = names[rows[best := scores.argmin()]]
            if self._nodes is None or name in self._nodes:
                yield name
            scores[best] = np.inf
        if len(rows) > SCANS:
            rest = rows[scores.argsort(kind="stable")[:-SCANS]]
            yield from map(names.__getitem__, rest[self._offer.mask[rest]].tolist())

    def _could_beat(self, best: Placement, name: str) -> bool:
        if name in self._outlook.held_nodes:
            return True
        demand, state = self._outlook.demand, self._columns.states[name]
        score = state.score
        for vendor, requests in self._requests:
            least, most = vendor.bonus_range(requests, demand.policy, state.pools[vendor.word])
            score += least if demand.policy.spreads_nodes else most
        return preference(demand.policy, float32(score), name) < _rank(demand, best)

    def _try(self, name: str) -> Placement | Tally:
        state = None if name in self._outlook.held_nodes else self._columns.states[name]
        if state and (known := self._misfits.get(name)) and known[0]() is state:
            return known[1]
        outcome = self._outlook.place_on(name)
        if not isinstance(outcome, Misfit):
            assert outcome is not None, "every node in the columns is registered"
            return outcome
        tally = outcome.tally
        if state:
            self._misfits[name] = ref(state), tally
        return tally

    def _mask(self, rows: Ints) -> Mask:
        mask = np.zeros(self._size, np.bool_)
        mask[rows] = True
        return mask


def _sieves(columns: NodeColumns, outlook: Outlook) -> list[Sieve | None]:
    """One for each step; None where no node has the vendor's cards."""
    sieves: list[Sieve | None] = []
    by_word: dict[str, list[Sieve]] = {}
    for step in outlook.demand.steps:
        word = step.vendor.word
        if not columns.cards[word].pools:
            sieves.append(None)
            continue
        earlier = by_word.setdefault(word, [])
        sieve = Sieve(columns.cards[word], step, outlook.demand.policy, outlook.rooms[word], earlier)
        earlier.append(sieve)
        sieves.append(sieve)
    return sieves


def _rank(demand: Demand, placement: Placement) -> tuple[float, str]:
    return preference(demand.policy, placement.score, placement.node)


@lru_cache(maxsize=8192)
def _message(tally: Tally) -> str:
    return tally.message
