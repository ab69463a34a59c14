import pytest

from hami_extender.model.request import WHOLE_CARD, Mib
from tests.builders import a_pod, a_scheduler, demand_of, init, past_init, scheduled, show, vendors_with
from tests.vendors.helpers import SPREAD, a_bare_node, answer, bonus

COUNT, MEMORY = "metax-tech.com/sgpu", "metax-tech.com/vmemory"
SLICE = {COUNT: 1, "metax-tech.com/vcore": 10, MEMORY: 1}
ONLINE, OFFLINE = ({"metax-tech.com/sgpu-app-class": name} for name in ("online", "offline"))
FIXED, BURST = ({"metax-tech.com/sgpu-qos-policy": name} for name in ("fixed-share", "burst-share"))
AWARE = "metax-tech.com/sgpu-topology-aware"
CLASS_MISMATCH, QOS_MISMATCH, FITS = "1/1 CardAppClassMismatch", "1/1 CardQosPolicyMismatch", [["0"]]


def with_zones(*zones, vendors=None):
    card = {"totalDevCount": 16, "totalCompute": 100, "totalVRam": 65_536, "healthy": True}
    cards = [card | {"uuid": str(at), "linkZone": zone} for at, zone in enumerate(zones)]
    return a_scheduler(a_bare_node(annotations={"metax-tech.com/node-gpu-devices": cards}), vendors=vendors)


def fill(scheduler, card, holders):
    for number, annotations in enumerate(holders):
        annotations = annotations | {"metax-tech.com/use-gpuuuid": card}
        scheduled(scheduler, a_pod(SLICE, SLICE, name=f"holder-{card}-{number}", annotations=annotations))


SHARING = {
    "online keeps off classless pods": ([{}], ONLINE, CLASS_MISMATCH),
    "offline keeps off classless pods": ([{}], OFFLINE, CLASS_MISMATCH),
    "classless keeps off offline pods": ([OFFLINE], {}, CLASS_MISMATCH),
    "offline keeps off a mixed card": ([OFFLINE, ONLINE], OFFLINE, CLASS_MISMATCH),
    "online ignores the card's policy": ([OFFLINE | FIXED], ONLINE | BURST, FITS),
    "offline does not": ([OFFLINE | FIXED], OFFLINE | BURST, QOS_MISMATCH),
    "a holder that names no policy sets none": ([{}], FIXED, FITS),
    "a pod that names none does not match one": ([FIXED], {}, QOS_MISMATCH),
}


@pytest.mark.parametrize(("holders", "annotations", "want"), SHARING.values(), ids=SHARING)
def test_who_shares_a_card(holders, annotations, want):
    scheduler = with_zones(0)
    fill(scheduler, "0", holders)
    assert answer(scheduler, a_pod(SLICE, annotations=annotations)) == want


def test_a_finished_init_container_sets_no_policy():
    scheduler = with_zones(0)
    holder = scheduled(scheduler, a_pod(init(SLICE), {}, name="holder", annotations=FIXED))
    show(scheduler, past_init(holder))
    assert answer(scheduler, a_pod(SLICE, annotations=BURST)) == FITS


ONLINE_CHOICES = {
    "offline pods alone come last": ([ONLINE, ONLINE], [OFFLINE], -40),
    "fewer online pods": ([OFFLINE, OFFLINE, ONLINE], [ONLINE, ONLINE], -24),
    "then fewer offline pods": ([OFFLINE], [OFFLINE, OFFLINE], -100),
}


@pytest.mark.parametrize(("better", "worse", "merit"), ONLINE_CHOICES.values(), ids=ONLINE_CHOICES)
def test_an_online_pod_counts_pods_not_containers(better, worse, merit):
    scheduler = with_zones(0, 0)
    fill(scheduler, "0", better)
    fill(scheduler, "1", worse)
    pod = a_pod(SLICE, annotations=ONLINE | {"hami.io/gpu-scheduler-policy": "binpack"})
    assert answer(scheduler, pod) == FITS
    assert bonus(scheduler, pod) == pytest.approx(10_000 * merit, abs=1)


@pytest.mark.parametrize(
    ("configured", "annotations", "merit"),
    [
        (True, {}, 60),
        (True, {AWARE: "maybe"}, 60),
        (True, {AWARE: "F"}, 0),
        (False, {AWARE: "1"}, 60),
        (False, {}, 0),
        (True, SPREAD, -60),
    ],
)
def test_the_annotation_overrides_topology_awareness(configured, annotations, merit):
    scheduler = with_zones(1, 1, 1, 1, vendors=vendors_with(metax={"sgpuTopologyAware": configured}))
    assert bonus(scheduler, a_pod({COUNT: 2}, annotations=annotations)) == 10_000 * merit


def test_exactly_as_many_cards_as_pass_stay_in_card_order():
    assert answer(with_zones(1, 2, 2, 0), a_pod({COUNT: 4})) == [["3", "2", "1", "0"]]


@pytest.mark.parametrize(
    ("text", "want"),
    [("4", Mib(4_096)), ("2G", Mib(1_907)), ("1.5Gi", Mib(1_536)), ("0", WHOLE_CARD), ("0Gi", WHOLE_CARD)],
)
def test_vmemory(text, want):
    assert demand_of(a_scheduler(), a_pod({COUNT: 1, MEMORY: text})).steps[0].request.memory == want


@pytest.mark.parametrize(
    ("losses", "want"),
    [({"3": 70, "1": 5}, 1_930), ({"2": 70}, 2_000), ("{", 2_000), ({"3": "70"}, 2_000), (None, 0)],
)
def test_whole_cards_are_rated_by_the_number_in_all_rows(losses, want):
    annotations = {} if losses is None else {"metax-tech.com/gpu.topology.losses": losses}
    scheduler = a_scheduler(a_bare_node(capacity={"metax-tech.com/gpu": 4}, annotations=annotations))
    assert bonus(scheduler, a_pod(init({"metax-tech.com/gpu": 1}), {"metax-tech.com/gpu": 2})) == want
