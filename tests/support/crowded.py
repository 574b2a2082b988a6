"""A grid town that is large enough for every shortcut of a large city, in each form of demand."""

import numpy as np
import pandas as pd

import mitlp_opt as mo

DEMANDS = ("points", "trips", "dates")


def crowded_town(demand, customers=2400, candidates=40, side=16, facilities=0, seed=0, **category):
    """Blocks are about 100 m long, and half of the people live in one corner."""
    random, nodes = np.random.default_rng(seed), np.arange(side**2)
    across, up = nodes[nodes % side < side - 1], nodes[:-side]
    roads = pd.DataFrame({"from": [*across, *up], "to": [*(across + 1), *(up + side)]})
    roads["length"] = random.integers(100, 140, len(roads)).astype(float)
    reach = random.choice([side // 3, side], (2, customers))
    home, away = random.integers(0, reach) * side + random.integers(0, reach)
    depart = [f"{it // 60:02}:{it % 60:02}" for it in random.integers(480, 1080, customers)]
    names = [f"c{i}" for i in range(customers)]
    places = random.choice(nodes, candidates + facilities, replace=False)
    tables = {"sites": {"id": places[:candidates], "node": places[:candidates]}}
    if demand == "points":
        tables["points"] = {"id": names, "node": home, "depart": depart}
    else:
        tables["trips"] = {"customer": names, "from": home, "to": away, "depart": depart}
    if demand == "dates":
        tables["trips"]["date"] = random.choice(["2024-03-01", "2024-03-02"], customers)
    if facilities:
        standing = places[candidates:]
        tables["facilities"] = {"id": standing, "node": standing, "category": "Shop"}
    return mo.Instance(
        nodes=pd.DataFrame(
            {"id": nodes, "x": 100.0 * (nodes % side), "y": 100.0 * (nodes // side)}
        ),
        roads=roads,
        categories={"Shop": {"stay_mean": 30, "stay_sd": 5} | category},
        query={"category": "Shop"},
        **{name: pd.DataFrame(table) for name, table in tables.items()},
    )
