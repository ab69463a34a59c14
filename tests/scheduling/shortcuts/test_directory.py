import random

import pytest

from hami_extender.scheduling.shortcuts.directory import REMEMBERED_OFFERS, REMEMBERED_TEXT, Directory
from tests.strategies import seeds

NAMES = [f"node-{number:02}" for number in range(30)]


@pytest.mark.parametrize("seed", seeds(3))
def test_an_offer_is_the_set_of_its_names_whatever_was_offered_before(seed):
    draw, registered = random.Random(seed), NAMES[::2]
    directory = Directory(registered)
    regulars = [draw.choices(NAMES, k=draw.randrange(40)) for _ in range(2 * REMEMBERED_OFFERS)]
    for _ in range(500):
        names = list(draw.choice(regulars))
        draw.shuffle(names)
        names[: draw.randrange(2)] = draw.choices(NAMES, k=draw.randrange(2))

        offer = directory.offer(names)

        assert offer.mask.tolist() == [name in names for name in registered]
        assert directory.names_at(offer.rows) == [name for name in registered if name in names]
        assert sorted(offer.unregistered) == sorted(set(names) - set(registered))


@pytest.mark.parametrize("step", [1, -1], ids=["real first", "odd first"])
def test_a_name_with_the_bytes_of_a_real_one_is_not_taken_for_it(step):
    real = "node-7"
    odd = real.encode().decode("utf-16-le")
    directory = Directory([real])

    unregistered = {name: directory.offer([name]).unregistered for name in [real, odd][::step]}

    assert unregistered == {real: (), odd: (odd,)}


def test_only_the_sets_that_were_offered_lately_are_remembered():
    directory = Directory(NAMES)
    usual, rare = directory.offer(NAMES), directory.offer([])
    for name in NAMES:
        directory.offer([name])
        assert directory.offer(NAMES[::-1]) is usual
    assert directory.offer([]) is not rare


def test_a_set_with_a_flood_of_unknown_names_is_answered_and_not_kept():
    directory, flood = Directory(NAMES), "x" * (REMEMBERED_TEXT + 1)
    offer = directory.offer([NAMES[3], flood])
    assert (offer.rows.tolist(), offer.unregistered) == ([3], (flood,))
    assert directory.offer([NAMES[3], flood]) is not offer
