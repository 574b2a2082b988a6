"""Seeded families of small questions under the goals in travel, with and without bays.

A family is a function from a random generator to a `Question`. Seeds below 100 are for tuning.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

_MINUTES_ACROSS = 60


class Question(NamedTuple):
    """A table of travel in minutes, with columns for its sites and customers."""

    travel: np.ndarray
    sites: dict
    customers: dict
    query: dict

    def instance(self):
        import pandas as pd

        import mitlp_opt as mo

        site_ids = [f"s{i}" for i in range(len(self.travel))]
        customer_ids = [f"c{i}" for i in range(self.travel.shape[1])]
        site, customer = np.nonzero(~np.isnan(self.travel))
        pairs = {"site": np.take(site_ids, site), "customer": np.take(customer_ids, customer)}
        return mo.Instance(
            travel=pd.DataFrame({**pairs, "minutes": self.travel[site, customer]}),
            sites=pd.DataFrame({"id": site_ids, **self.sites}),
            customers=pd.DataFrame({"id": customer_ids, **self.customers}),
            query=self.query,
        )

    def for_us(self):
        import mitlp_opt as mo

        instance, sign = self.instance(), 1 if self.query["goal"] == "coverage" else -1

        def solve(time_limit):
            result = mo.solve(instance, time_limit=time_limit, threads=1)
            return tuple(it and sign * it for it in (result.objective, result.bound))

        return solve

    def for_highs(self):
        """The model that `export` writes."""
        import highspy

        import mitlp_opt as mo
        from benchmarks.jobs.plain_mip import run_on_one_thread

        model = highspy.Highs()
        model.setOptionValue("output_flag", False)
        with tempfile.TemporaryDirectory() as folder:
            mo.export(self.instance(), path := Path(folder) / "model.mps")
            model.readModel(str(path))
        return lambda time_limit: run_on_one_thread(model, time_limit)


def _travel(rng, sites, customers):
    """Sites lie evenly over a square, and customers mostly in a few villages."""
    villages = rng.random((8, 2))
    homes = (rng.choice(villages, customers) + rng.normal(0, 0.12, (customers, 2))) % 1
    distance = np.linalg.norm(rng.random((sites, 1, 2)) - homes, axis=2)
    return np.round(_MINUTES_ACROSS * distance, 2)


def _visits(rng, customers):
    """Everyone sets off within four hours, and stays for about one."""
    minute = rng.integers(8 * 60, 12 * 60, customers)
    depart = [f"{each // 60:02}:{each % 60:02}" for each in minute]
    return {"depart": depart, "stay": rng.integers(30, 90, customers)}


def center(rng):
    return Question(_travel(rng, 100, 300), {}, {}, {"goal": "center", "k": 8})


def capacitated_center(rng):
    counts = rng.integers(1, 10, 100)
    sites = {"capacity": int(counts.sum() / 6 / 0.8)}
    return Question(_travel(rng, 40, 100), sites, {"count": counts}, {"goal": "center", "k": 6})


def fewest_for_most(rng):
    query = {"goal": "fewest", "within": 7, "target": 0.9}
    return Question(_travel(rng, 300, 800), {}, {"count": rng.integers(1, 100, 800)}, query)


def capacitated_fewest(rng):
    sites, customers = {"capacity": rng.integers(40, 160, 100)}, {"count": rng.integers(1, 10, 300)}
    query = {"goal": "fewest", "within": 12, "target": 0.95}
    return Question(_travel(rng, 100, 300), sites, customers, query)


def beside_existing(rng):
    """Ten facilities exist, and some of them are full."""
    sites = {"capacity": rng.integers(60, 200, 150), "existing": np.arange(150) < 10}
    query = {"goal": "coverage", "within": 10, "decay": "linear", "k": 12}
    return Question(_travel(rng, 150, 600), sites, {"count": rng.integers(1, 10, 600)}, query)


def _with_districts(rng, sites, customers, side):
    """As `_travel`, and the district of each site and customer, in a grid of that side."""
    villages = rng.random((8, 2))
    homes = (rng.choice(villages, customers) + rng.normal(0, 0.12, (customers, 2))) % 1
    places = rng.random((sites, 2))
    travel = np.round(_MINUTES_ACROSS * np.linalg.norm(places[:, None] - homes, axis=2), 2)
    return travel, *({"district": (side * xy).astype(int) @ [side, 1]} for xy in (places, homes))


def quota(rng):
    """One or two sites in each of nine districts."""
    travel, sites, customers = _with_districts(rng, 150, 500, 3)
    query = {"goal": "median", "k": 13, "quota": {"district": [1, 2]}}
    return Question(travel, sites, customers | {"count": rng.integers(1, 100, 500)}, query)


def floor(rng):
    travel, _, customers = _with_districts(rng, 300, 1500, 3)
    query = {"goal": "coverage", "within": 7, "k": 15, "by": "district", "floor": 0.6}
    return Question(travel, {}, customers | {"count": rng.integers(1, 100, 1500)}, query)


def floor_with_capacities(rng):
    travel, _, customers = _with_districts(rng, 150, 600, 3)
    query = {"goal": "coverage", "within": 10, "decay": "linear", "k": 14}
    query |= {"by": "district", "floor": 0.6}
    sites, counts = {"capacity": rng.integers(100, 260, 150)}, rng.integers(1, 10, 600)
    return Question(travel, sites, customers | {"count": counts}, query)


def close(rng):
    """Sixty of a hundred facilities close, and some of the others fill up."""
    sites = {"capacity": rng.integers(60, 200, 100), "existing": True}
    query = {"goal": "median", "close": 60}
    return Question(_travel(rng, 100, 500), sites, {"count": rng.integers(1, 10, 500)}, query)


def move(rng):
    sites, query = {"existing": np.arange(150) < 30}, {"goal": "median", "move": 8}
    return Question(_travel(rng, 150, 500), sites, {"count": rng.integers(1, 10, 500)}, query)


def bays(rng):
    query = {"goal": "coverage", "within": 20, "decay": "linear", "k": 6}
    return Question(_travel(rng, 30, 200), {"bays": 3}, _visits(rng, 200), query)


def sized_bays(rng):
    query = {"goal": "coverage", "within": 15, "k": 5, "total_bays": 15}
    return Question(_travel(rng, 25, 150), {"min_bays": 1, "max_bays": 6}, _visits(rng, 150), query)


def median_with_bays(rng):
    query = {"goal": "median", "k": 6}
    return Question(_travel(rng, 20, 80), {"bays": 6}, _visits(rng, 80), query)


FAMILIES = (
    *(center, capacitated_center, fewest_for_most, capacitated_fewest, beside_existing),
    *(quota, floor, floor_with_capacities),
    *(close, move),
    *(bays, sized_bays, median_with_bays),
)
