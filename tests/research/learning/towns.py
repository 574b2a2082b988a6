"""Small generated cities whose facilities have ids, dates, check-ins and trips of their own."""

import json
from functools import cache

import numpy as np
import pandas as pd

import mitlp_opt as mo

CATEGORIES = {"Cafe": {"capacity": 6, "stay_mean": 30, "stay_sd": 5}}
CAFES = 24


def instance_of(tables, **more):
    options = {"crs": "planar", "categories": CATEGORIES, "query": {"category": "Cafe", "k": 4}}
    return mo.Instance(**tables, **options | more, name="town", synthetic=True)


def linked_tables():
    """Fresh copies. Each person walks from one facility to the next, checking in at each."""
    return {name: table.copy() for name, table in _linked_tables().items()}


@cache
def _linked_tables():
    city = mo.generate("small", nodes=300, roads=400, customers=60, friendships=150, seed=1)
    made = {name: city.tables[name].to_pandas() for name in ("nodes", "roads", "friends")}
    rng, count = np.random.default_rng(0), CAFES + 12
    xy = made["nodes"][["x", "y"]].to_numpy()[rng.choice(300, count, replace=False)]
    places = pd.DataFrame(
        {
            "id": [f"f{index:02}" for index in range(count)],
            "x": xy[:, 0] + 5,
            "y": xy[:, 1],
            "category": ["Cafe"] * CAFES + ["Office"] * 12,
            "brand": rng.choice(["Alder", "Birch", ""], count),
            "opened": [f"{2000 + index % CAFES}-06-01" for index in range(count)],
        }
    )
    stops = rng.integers(0, count, (60, 5))
    visits = places.iloc[stops.ravel()].reset_index(drop=True)
    checkins = visits[["id", "category", "x", "y"]].rename(columns={"id": "facility"})
    checkins = checkins.assign(
        customer=np.repeat(np.arange(60), 5),
        weekday=rng.integers(0, 7, 300),
        time=[f"{hour}:30" for hour in np.tile([8, 10, 13, 17, 20], 60)],
    )
    # Half of the people make a single trip, and so vanish with either of its ends.
    first = np.flatnonzero(np.arange(300) % 5 < np.repeat([1, 4] * 30, 5))
    trips = pd.DataFrame({"customer": first // 5, "depart": checkins["time"].to_numpy()[first]})
    for end, rows in ("from", first), ("to", first + 1):
        for column in "facility", "x", "y":
            trips[f"{end}_{column}"] = checkins[column].to_numpy()[rows]
    return made | {"facilities": places, "checkins": checkins, "trips": trips}


def moved(tables, ids, to):
    """The tables with those facilities, their check-ins and their trips' ends somewhere else."""
    tables = {name: table.copy() for name, table in tables.items()}
    for name, column, prefix in (
        ("facilities", "id", ""),
        ("checkins", "facility", ""),
        ("trips", "from_facility", "from_"),
        ("trips", "to_facility", "to_"),
    ):
        tables[name].loc[tables[name][column].isin(ids), [f"{prefix}x", f"{prefix}y"]] = to
    return tables


def write_town(folder, tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    header = {"format": 1, "crs": "planar", "synthetic": True, "categories": CATEGORIES}
    header |= {"query": {"category": "Cafe", "k": 4}} | {name: f"{name}.csv" for name in tables}
    (folder / "town.json").write_text(json.dumps(header))
    return folder / "town.json"
