"""A run may be stopped at any moment, and then says truly what it has."""

import threading
from itertools import product

import numpy as np
import pytest

import mitlp_opt as mo
from tests.support.bay_towns import SIDE, clock, town

QUERIES = {
    "paper": {"k": 3},
    "coverage": {"k": 3, "within": 600},
    "median": {"k": 3},
    "center": {"k": 3},
    "cost": {},
    "fewest": {"within": 1100, "target": 0.8},
}
LIMITS = {
    "no limit": {"capacity": 1000},
    "capacities": {"capacity": 16},
    "bays": {"bays": 3},
}


class Fuse(threading.Event):
    """It sets itself once it has been looked at so many times, at the same point in every run."""

    def __init__(self, looks):
        super().__init__()
        self.looks, self._most = 0, looks

    def is_set(self):
        self.looks += 1
        return self.looks > self._most


def busy_town(seed, limit):
    random, size = np.random.default_rng(seed), 40
    ends = random.permuted(np.tile(np.arange(SIDE**2), (size, 1)), axis=1)
    trips = {"customer": np.arange(size), "from": ends[:, 0], "to": ends[:, 1]}
    trips["depart"] = [clock(at) for at in random.integers(480, 780, size)]
    if seed % 2:
        trips["date"] = random.choice(["2024-03-01", "2024-03-02"], size)
    places = random.permutation(SIDE**2)
    facilities = {"id": ["old"], "node": places[:1], "category": "Charging"}
    sites = {"id": list("abcdefgh"), "node": places[1:9], "cost": random.integers(500, 4000, 8)}
    category = {"stay_mean": 40, "stay_sd": 10, **LIMITS[limit]}
    return town(category, trips=trips, sites=sites, facilities=facilities)


@pytest.mark.parametrize(
    ("goal", "limit"), [it for it in product(QUERIES, LIMITS) if it != ("cost", "bays")]
)
@pytest.mark.seeds(range(2))
def test_a_run_stopped_at_any_moment_has_a_scored_plan_or_says_it_has_none(seed, goal, limit):
    instance, query = busy_town(seed, limit), {"goal": goal, "threads": 1, **QUERIES[goal]}
    best = mo.solve(instance, stop=(whole := Fuse(np.inf)), **query)
    assert best.status == "optimal"
    sign = 1 if goal in ("paper", "coverage") else -1
    slack = 1e-6 * abs(best.objective) + 1e-9
    moments = whole.looks ** np.random.default_rng(seed).random(5)
    for looks in (0, *moments, *(whole.looks - moments[:2])):
        heard = []
        found = mo.solve(instance, stop=Fuse(looks), progress=heard.append, **query)
        promised = [sign * it.objective for it in heard if it.objective is not None]
        if found.objective is None:
            assert (found.status, promised) == ("unknown", []), looks
            assert found.reason == "stopped before any plan was found"
            continue
        assert max(promised, default=-np.inf) - slack <= sign * found.objective, looks
        assert sign * found.objective <= sign * best.objective + slack
        assert found.bound is None or sign * found.bound >= sign * best.objective - slack
        assert found.status == "optimal" or found.cut_short == "stop"
        assert found.served + found.unserved["count"].sum() == pytest.approx(found.customers)
