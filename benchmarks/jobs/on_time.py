"""Seeded demand on the roads of Chicago, in every shape for which a time limit must hold."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.jobs.new_york import write_instance

DAYS, STAY = 30, 60  # of the dated trips, and in minutes
WITHIN = {"points": 800, "trips": 300, "dates": 300}  # metres, for `coverage` and `fewest`
_CENTRES, _SPREAD = 12, 700  # half of the demand lies about so many places, within so many metres
# The room at all sites, as a share of what serving everyone takes.
_ROOM = {"paper": 0.7, "coverage": 0.7, "median": 1.25, "center": 1.25, "fewest": 1.25}


def write(log, data, target, goal, limit, demand, customers, candidates, k, seed):
    """`limit` is none, capacities or bays, and `demand` is points, trips or dates."""
    folder, random = Path(data) / "chicago-gps", np.random.default_rng(seed)
    ids, xy = _connected_nodes(folder)
    centres = xy[random.choice(len(xy), _CENTRES)]
    pull = np.exp(-np.square(xy[:, None] - centres).sum(axis=2) / (2 * _SPREAD**2)).sum(axis=1)
    chance = (pull / pull.sum() + 1 / len(xy)) / 2
    home, away = ids[random.choice(len(xy), (2, customers), p=chance)]
    peaks = random.normal(random.choice([510, 750, 1050], customers), 100)
    minute = np.rint(peaks).astype(int) % 1440
    day = random.integers(0, DAYS if demand == "dates" else 1, customers)
    depart = [f"{it // 60:02}:{it % 60:02}" for it in minute]
    if demand == "dates":
        depart = [f"2026-06-{date + 1:02} {time}" for date, time in zip(day, depart, strict=True)]
    names = [f"c{i}" for i in range(customers)]
    chosen = ids[random.choice(len(xy), candidates, replace=False)]
    tables = {"sites": pa.table({"id": chosen, "node": chosen})}
    if demand == "points":
        tables["points"] = pa.table({"id": names, "node": home, "depart": depart})
    else:
        tables["trips"] = pa.table({"customer": names, "from": home, "to": away, "depart": depart})

    category = {"stay_mean": STAY, "stay_sd": STAY / 4, "capacity": customers}
    if limit == "capacities":
        busiest = customers if goal == "paper" else np.bincount(day).max()
        category["capacity"] = math.ceil(_ROOM[goal] * busiest / k)
    elif goal != "paper" or limit == "bays":
        del category["capacity"]
    if limit == "bays":
        leave = np.sort(minute + 1440 * day)
        peak = (np.arange(customers) - np.searchsorted(leave, leave - STAY)).max()
        category["bays"] = math.ceil(_ROOM[goal] * peak / k)
    query = {"category": "site", "goal": goal}
    query |= {"target": 0.8} if goal == "fewest" else {"k": k}
    if goal in ("coverage", "fewest"):
        query["within"] = WITHIN[demand]
    write_instance(folder, target, tables, categories={"site": category}, query=query)


def _connected_nodes(folder):
    """The ids and positions of the largest piece of the map."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    nodes, roads = (csv.read_csv(folder / f"{name}.csv.gz") for name in ("nodes", "roads"))
    ids = nodes["id"].to_numpy()
    order = np.argsort(ids)
    ends = [order[np.searchsorted(ids[order], roads[it].to_numpy())] for it in ("from", "to")]
    links = sparse.coo_array((np.ones(len(roads)), ends), (len(ids), len(ids)))
    piece = connected_components(links, directed=False)[1]
    kept = piece == np.bincount(piece).argmax()
    return ids[kept], np.column_stack([nodes["x"], nodes["y"]])[kept]
