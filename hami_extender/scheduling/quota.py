"""What a namespace's quotas leave for a pod, and the check against it."""

from collections.abc import Iterable

from attrs import frozen

from hami_extender.model.grant import Use
from hami_extender.model.quota import Quota, bounded
from hami_extender.model.rejection import Reason, Rejection, Unit
from hami_extender.vendors.base import Resources


@frozen(order=True)
class Allowance:
    left: int
    """Negative where the quota is already passed."""
    quota: str


@frozen
class Headroom:
    """The tightest allowance on each of one vendor's figures. None is no limit."""

    memory: Allowance | None = None
    cores: Allowance | None = None

    @property
    def limited(self) -> bool:
        return self.memory is not None or self.cores is not None

    def less(self, use: Use) -> "Headroom":
        return Headroom(
            self.memory and Allowance(self.memory.left - use.memory, self.memory.quota),
            self.cores and Allowance(self.cores.left - use.cores, self.cores.quota),
        )


def limits(quota: Quota, resources: Resources) -> tuple[int | None, int | None]:
    """The quota's limits on a vendor's memory, in MiB, and cores."""
    memory, cores = quota.limit(resources.memory), quota.limit(resources.cores)
    return (
        None if memory is None else int(bounded(memory * resources.memory_unit)),
        None if cores is None else int(cores),
    )


def headroom(resources: Resources, charged: Iterable[tuple[Quota, Use]]) -> Headroom:
    """Every quota binds, each with what is charged to it."""
    memory, cores = [], []
    for quota, used in charged:
        memory_limit, core_limit = limits(quota, resources)
        if memory_limit is not None:
            memory.append(Allowance(memory_limit - used.memory, quota.name))
        if core_limit is not None:
            cores.append(Allowance(core_limit - used.cores, quota.name))
    return Headroom(min(memory, default=None), min(cores, default=None))


def fit_quota(room: Headroom, charge: Use, card: str = "") -> Rejection | None:
    """Check a pod's whole charge. The limit itself is allowed."""
    if room.memory and charge.memory > room.memory.left:
        return Rejection(card, Reason.QUOTA, charge.memory, room.memory.left, Unit.MIB, room.memory.quota)
    if room.cores and charge.cores > room.cores.left:
        return Rejection(card, Reason.QUOTA, charge.cores, room.cores.left, Unit.CORES, room.cores.quota)
    return None
