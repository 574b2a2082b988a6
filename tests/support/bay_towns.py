"""Small towns with bays, and checks of a result by plain counting on its own tables."""

import math

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from tests.support.bays import plain_peak

SIDE = 4
ROADS = [(a, a + 1) for a in range(SIDE**2) if (a + 1) % SIDE] + [
    (a, a + SIDE) for a in range(SIDE**2 - SIDE)
]


def clock(minutes):
    return f"{int(minutes) // 60 % 24:02}:{int(minutes) % 60:02}"


def town(category, **tables):
    """A grid of 500 m blocks, each of which takes a minute."""
    ids = np.arange(SIDE**2)
    return mo.Instance(
        nodes=pd.DataFrame({"id": ids, "x": 500.0 * (ids % SIDE), "y": 500.0 * (ids // SIDE)}),
        roads=pd.DataFrame(ROADS, columns=["from", "to"]).assign(length=500.0),
        categories={"Charging": category},
        query={"category": "Charging"},
        model={"speed": 30} | tables.pop("model", {}),
        **{name: pd.DataFrame(table) for name, table in tables.items()},
    )


def random_tables(seed, points=False):
    """Times lie on whole minutes around midnight, so stays often end just as others begin."""
    random = np.random.default_rng(seed)

    def sometimes(chance=0.35):
        return random.random() < chance

    size = 14
    nodes = random.permuted(np.tile(np.arange(SIDE**2), (size, 1)), axis=1)
    demand = {"depart": [clock(at) for at in 1430 + 2 * random.integers(0, 12, size)]}
    if sometimes():
        demand["window"] = random.choice([0, 12, 30], size)
    if sometimes():
        demand["date"] = random.choice(["2024-03-01", "2024-03-02", "2024-03-05"], size)
    counts = random.integers(1, 4 if sometimes(0.6) else 2, size) / (4 if sometimes(0.25) else 1)
    people = {"id": [f"c{i}" for i in range(size)], "count": counts}
    people["stay"] = random.choice([2, 4, 6, 10], size)
    if points:
        tables = {"points": people | demand | {"node": nodes[:, 0]}}
    else:
        kept = size - 3 * sometimes()  # so that some customers make two trips
        customer = [people["id"][i % kept] for i in range(size)]
        tables = {
            "customers": {name: column[:kept] for name, column in people.items()},
            "trips": demand | {"customer": customer, "from": nodes[:, 0], "to": nodes[:, 1]},
        }
    places = random.choice(SIDE**2, 7, replace=False)
    sites = {"id": list("abcde"), "node": places[:5], "cost": random.integers(1, 4, 5)}
    category = {"stay_mean": 6, "stay_sd": 0, "bay_cost": 0.5}
    category |= {"min_bays": 1, "max_bays": 3} if sometimes(0.5) else {"bays": 1 + sometimes()}
    if sometimes():
        sites["bays"] = random.choice([1, 2, np.nan], 5)
    if sometimes(0.2):
        category["open"] = "23:54-00:16"
    if sometimes(0.2):
        category["capacity"] = 4
    if sometimes(0.5):
        facilities = {"id": ["A", "z"], "node": places[5:], "ports": [1, 2]}
        tables["facilities"] = facilities | {"category": "Charging", "max_bays": [2, np.nan]}
    return category, tables | {"sites": sites}


def period_of(result, tables):
    is_dated = any("date" in table for table in tables.values())
    return math.inf if is_dated else 1440.0 * result.days


def check_by_counting(result, period):
    """Nobody is at a site without a bay, and the figures agree with the tables."""
    rows = result.assignments
    sites = result.rows("sites") + result.rows("existing")
    assert rows["count"].dtype.kind == "i" and set(rows["site"]) <= {it["id"] for it in sites}
    for site in sites:
        here = rows[rows["site"] == site["id"]]
        instants = (np.rint(60_000 * here[name].to_numpy()) for name in ("arrival", "stay"))
        peak = plain_peak(*instants, here["count"].to_numpy(), 60_000 * period)
        assert peak == site["peak"] <= site["bays"]
        assert site["served"] == pytest.approx(here["count"].sum() / result.days)
        assert site["capacity"] is None or site["served"] <= site["capacity"]
    assert result.added_bays == sum(site["added_bays"] for site in sites)
    assert result.total_bays is None or result.added_bays <= result.total_bays
    assert result.budget is None or result.cost <= result.budget
    assert result.served + result.unserved["count"].sum() == pytest.approx(result.customers)
    assert result.first_come == pytest.approx(sum(site["first_come"] for site in sites))
    arriving, turned_away = result.turned_away[["arriving", "count"]].sum()
    assert turned_away == pytest.approx(sum(site["turned_away"] for site in sites))
    assert arriving - turned_away == pytest.approx(result.first_come)
