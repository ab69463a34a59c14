import pytest

from tests.builders import a_card, a_node, a_pod, a_scheduler
from tests.vendors.helpers import MUTEX, answer, bonus


def with_dies(boards, strategy="die"):
    """One letter for each die's board, or a dash for none."""
    cards = [
        a_card(str(at), memory=0, slots=1, custominfo={"DeviceStrategy": strategy, "AIC": board.strip("-")})
        for at, board in enumerate(boards)
    ]
    return a_scheduler(a_node(cards=cards, register="hami.io/node-va-register"))


def dies(count):
    return {"vastaitech.com/va": count}


CHOICES = {
    "one die is taken in card order": ("aab", 1, "2", 1),
    "as are all of them": ("aab", 3, "210", 0.67),
    "the fullest board comes first": ("aaabb", 4, "2104", 0.75),
    "of equal boards, the one met first": ("abab", 2, "31", 1),
    "dies without a board do not make one": ("aa---", 2, "10", 1),
    "and void the bonus": ("aa--", 3, "103", 0),
}


@pytest.mark.parametrize(("boards", "count", "want", "gain"), CHOICES.values(), ids=CHOICES)
def test_dies_are_taken_board_by_board(boards, count, want, gain):
    scheduler, pod = with_dies(boards), a_pod(dies(count))
    assert (answer(scheduler, pod), bonus(scheduler, pod)) == ([list(want)], gain)


def test_boards_mean_nothing_under_another_strategy():
    scheduler, pod = with_dies("aab", "card"), a_pod(dies(2))
    assert (answer(scheduler, pod), bonus(scheduler, pod)) == ([["2", "1"]], 0)


@pytest.mark.parametrize(
    ("boards", "want"),
    [
        ("abb", [["2"], ["0"]]),
        ("a--", [["2"], ["1"]]),
        ("bbb", "1/3 CardTimeSlicingExhausted, 2/3 ExclusiveDeviceAllocateConflict"),
    ],
)
def test_mutex_keeps_a_container_off_the_board_of_an_earlier_one(boards, want):
    got = answer(with_dies(boards), a_pod(dies(1), dies(1), annotations=MUTEX))
    assert got == want
