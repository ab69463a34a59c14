"""Times the topology-aware choice on one node, for every count. `python -m tests.vendors.measure_links`"""

import json
import timeit
from functools import partial
from itertools import combinations
from random import Random

from tests.builders import MEMORY, a_card, a_node, a_pod, a_quota, a_scheduler, demand_of, gpu
from tests.vendors.helpers import LINKS, TOPOLOGY, a_mig_card

NODES = {
    "8 cards": (a_card, 8, 8),
    "16 cards": (a_card, 16, 16),
    "8 MIG cards": (a_mig_card, 8, 56),
    "16 MIG cards": (a_mig_card, 16, 112),
}


def slowest(make_card, cards, most, *quotas):
    """The count that takes longest, and its seconds at the best of five runs."""
    random, links = Random(0), {f"gpu-{index}": {} for index in range(cards)}
    for one, other in combinations(links, 2):
        links[one][other] = links[other][one] = random.randrange(10, 1_250)
    scores = json.dumps([{"uuid": card, "score": score} for card, score in links.items()])
    scheduler = a_scheduler(a_node(cards=list(map(make_card, links)), annotations={LINKS: scores}), *quotas)
    times = {}
    for count in range(1, most + 1):
        demand = demand_of(scheduler, a_pod(gpu(count, memory=1_000), annotations=TOPOLOGY))
        times[count] = min(timeit.repeat(partial(scheduler.place_on, demand, "node"), number=1, repeat=5))
    return max(times.items(), key=lambda each: each[1])


if __name__ == "__main__":
    for name, node in NODES.items():
        for quotas in [], [a_quota({MEMORY: 10**6})]:
            count, seconds = slowest(*node, *quotas)
            print(f"{name}, {len(quotas)} quotas: {seconds * 1000:.1f} ms for a count of {count}")
