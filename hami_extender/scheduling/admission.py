"""The mutating webhook's rules."""

import copy

from attrs import frozen

from hami_extender.model.errors import BadRequest, InputError, quoted
from hami_extender.model.fields import Json, objects, optional
from hami_extender.model.grant import Grant, Row, charge
from hami_extender.model.policy import BadWeights
from hami_extender.model.rejection import Reason
from hami_extender.scheduling.demand import Demand, read_steps
from hami_extender.scheduling.ledger import Ledger
from hami_extender.scheduling.outlook import Outlook
from hami_extender.scheduling.quota import fit_quota
from hami_extender.scheduling.settings import Settings
from hami_extender.vendors.draft import PodDraft

DEFAULT_SCHEDULER = "default-scheduler"


@frozen
class Admitted:
    pod: Json
    """As it should be stored."""
    warnings: tuple[str, ...] = ()


@frozen
class Denied:
    reason: str


def admit(raw: Json, ledger: Ledger, settings: Settings) -> Admitted | Denied:
    """Changes neither the pod that it is given nor the ledger, and adds nothing twice."""
    try:
        draft = PodDraft(raw)
        if not objects(draft.spec, "containers"):
            return Denied("the pod has no containers")
        if _belongs_elsewhere(optional(draft.spec, "schedulerName", ""), settings):
            return Admitted(raw)
        draft = PodDraft(copy.deepcopy(raw))
        if not _rewrite(draft, ledger):
            return Admitted(draft.raw)
        _take_over(draft, ledger, settings)
        pod = ledger.vendors.read_pod(draft.raw)
        _check_quota(Demand(pod, read_steps(pod, ledger.vendors), settings.policy), ledger)
    except InputError as error:
        return Denied(str(error))
    try:
        return Admitted(draft.raw, tuple(settings.policy.for_pod(pod.annotations).misspellings()))
    except BadWeights as error:
        return Admitted(draft.raw, (str(error),))


def _belongs_elsewhere(scheduler: str, settings: Settings) -> bool:
    if scheduler == DEFAULT_SCHEDULER and settings.overwrite_default_scheduler:
        return False
    return bool(scheduler) and bool(settings.scheduler_name) and scheduler != settings.scheduler_name


def _rewrite(draft: PodDraft, ledger: Ledger) -> bool:
    """Let every vendor see every container, and say whether any claims the pod."""
    claimed = False
    for container in draft.containers:
        container.limit_requests(ledger.vendors.resource_names)
        for vendor in ledger.vendors:
            claimed |= vendor.admit(container, draft)
    return claimed


def _take_over(draft: PodDraft, ledger: Ledger, settings: Settings) -> None:
    for container in draft.containers:
        if container.privileged:
            name = quoted(container.current.name)
            raise BadRequest(
                f"container {name} is privileged, so it would see every card, not just its share"
            )
    if settings.scheduler_name:
        if draft.spec.get("nodeName"):
            raise BadRequest("a pod with devices gets no cards if it sets nodeName: use a nodeSelector")
        draft.spec["schedulerName"] = settings.scheduler_name
    # A manifest copied from a running pod carries its allocation, and a Binding can remove nothing.
    if not draft.spec.get("nodeName"):
        draft.forget(ledger.vendors.written_keys)


def _check_quota(demand: Demand, ledger: Ledger) -> None:
    """No card is known yet, so the containers combine pod-wide, as if on one."""
    for word, room in Outlook(ledger, demand).rooms.items():
        rows = [
            Row(step.position, step.role, (Grant("", step.vendor.least_charge(step.request)),))
            for step in demand.steps
            if step.vendor.word == word
        ]
        if rejection := fit_quota(room, charge(rows)):
            raise BadRequest(f"{Reason.QUOTA}: exceeding resource quota for {word}: {rejection}")
