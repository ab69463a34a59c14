"""All that a pod asks for, in the order in which it is placed."""

from collections.abc import Hashable

from attrs import frozen

from hami_extender.model.errors import BadRequest
from hami_extender.model.pod import Pod, Role
from hami_extender.model.policy import Policy
from hami_extender.model.request import Request
from hami_extender.vendors.base import Vendor
from hami_extender.vendors.vendor_set import VendorSet

MAX_STEPS = 256
"""The most containers with devices in one pod, counting a container once for each vendor."""


@frozen
class Step:
    """One container's request of one vendor."""

    position: int
    role: Role
    vendor: Vendor
    request: Request


@frozen
class Demand:
    pod: Pod
    steps: tuple[Step, ...]
    policy: Policy

    @property
    def shape(self) -> Hashable:
        """Equal for pods that get the same answer from the same nodes and quota."""
        return self.steps, self.policy

    @property
    def requests(self) -> dict[Vendor, list[Request]]:
        found: dict[Vendor, list[Request]] = {}
        for step in self.steps:
            found.setdefault(step.vendor, []).append(step.request)
        return found


def read_steps(pod: Pod, vendors: VendorSet) -> tuple[Step, ...]:
    """Raises `BadRequest`."""
    steps = tuple(
        Step(position, container.role, vendor, request)
        for position, container in enumerate(pod.containers)
        for vendor in vendors.named_by(container)
        if (request := vendor.request(container, pod))
    )
    if len(steps) > MAX_STEPS:
        raise BadRequest(f"more than {MAX_STEPS} containers ask for devices")
    return steps
