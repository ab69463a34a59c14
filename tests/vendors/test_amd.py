import pytest

from tests.builders import a_card, a_node, a_pod, a_scheduler, all_vendors, bound, init, scheduled

ROWS = "hami.io/amd-devices-allocated"


def amd(cores):
    return {"amd.com/gpu": 1, "amd.com/gpumem": 10, "amd.com/gpucores": cores}


def an_amd_node(**card):
    cards = [a_card(cores=304, **card)]
    return a_node(cards=cards, register="hami.io/node-amd-register", capacity={"amd.com/gpu": 1})


CHARGES = {
    "each row has its container's percentage": ([amd(10), {}, amd(30)], 2, 40),
    "an init container counts at its peak": ([init(amd(50)), amd(30)], 2, 50),
    "rows that cannot be paired have the largest": ([amd(10), amd(30)], 1, 30),
    "a percentage out of range is the whole card": ([amd(500)], 1, 100),
    "as is a row that nobody asked for": ([{}], 1, 100),
}


@pytest.mark.parametrize(("containers", "rows", "want"), CHARGES.values(), ids=CHARGES)
def test_a_running_pod_is_charged_in_percent(containers, rows, want):
    scheduler = a_scheduler(bound(a_pod(*containers), "node", {ROWS: "gpu-0,MI300X,10,7:;" * rows}))
    assert scheduler.ledger.bound["uid-pod"].charge("AMD").cores == want


def test_a_product_name_cannot_break_the_rows():
    stored = scheduled(a_scheduler(an_amd_node(type="Radeon,Pro:W;7")), a_pod(amd(50)))
    assert stored["metadata"]["annotations"][ROWS] == "gpu-0,Radeon Pro W 7,10,152:;"


@pytest.mark.parametrize(("units", "want"), [(0, 0), (1, 1), (121, 40), (304, 100)])
def test_metrics_show_compute_units_as_a_percentage_rounded_up(units, want):
    card = a_scheduler(an_amd_node()).ledger.inventories["node"]["AMD"].cards[0]
    assert all_vendors()["AMD"].reported_cores(card, units) == want
