import pytest

from hami_extender.vendors.kunlun import wings
from tests.builders import a_card, a_node, a_pod, a_scheduler, init, past_init, scheduled, show
from tests.vendors.helpers import a_bare_node, answer

SETS = {
    "one card from a wing with one": ("0124", 1, "4"),
    "then from one with three": ("01456", 1, "4"),
    "then from one with two": ("012345", 1, "4"),
    "the left wing on a tie": ("0145", 1, "0"),
    "two from the wing with fewest": ("01245", 2, "45"),
    "or else a facing pair": ("37", 2, "37"),
    "but no other pair": ("36", 2, ""),
    "four from a wing before a square": ("014567", 4, "4567"),
    "the first whole square": ("123567", 4, "2367"),
    "the last square": ("1256", 4, "1256"),
    "three never fit": ("0123", 3, ""),
    "higher indexes are not given out": ("89", 1, ""),
}


@pytest.mark.parametrize(("eligible", "count", "want"), SETS.values(), ids=SETS)
def test_linked_sets(eligible, count, want):
    assert list(wings.linked_set(list(map(int, eligible)), count)) == list(map(int, want))


@pytest.mark.parametrize(
    ("taken", "busy", "want"),
    [
        ("12", "0", 3000),
        ("0123", "", 2000),
        ("1", "0", 2000),
        ("0", "", 0),
        ("01", "", 1000),
        ("01234567", "", 3000),
    ],
)
def test_the_bonus_follows_raggedness(taken, busy, want):
    assert wings.bonus(set(map(int, taken)), set(map(int, busy))) == want


def test_cards_beyond_the_eighth_stay_unused():
    scheduler = a_scheduler(a_bare_node(capacity={"kunlunxin.com/xpu": 10}))
    scheduled(scheduler, a_pod({"kunlunxin.com/xpu": 8}, name="holder"))
    want = "2/10 NumaNotFit, 8/10 ExclusiveDeviceAllocateConflict"
    assert answer(scheduler, a_pod({"kunlunxin.com/xpu": 2})) == want


def a_slice(memory):
    return {"kunlunxin.com/vxpu": 1, "kunlunxin.com/vxpu-memory": memory}


def test_a_finished_init_container_no_longer_fixes_the_size_of_slices():
    scheduler = a_scheduler(
        a_node(cards=[a_card(memory=98_304, slots=1)], register="hami.io/node-register-xpu")
    )
    holder = scheduled(scheduler, a_pod(init(a_slice(49_152)), a_slice(0), name="holder"))
    assert answer(scheduler, a_pod(a_slice(1))) == "1/1 CardNotFoundCustomFilterRule"
    show(scheduler, past_init(holder))
    scheduled(scheduler, a_pod(a_slice(1)))
    assert scheduler.ledger.state("node").overbooked == ()
