"""A grid of streets, with whatever evidence a test puts on it."""

import numpy as np

from mitlp_opt.instance.instance import Instance
from mitlp_opt.research.baselines.evidence import CheckinLog, Evidence

SIDE, BLOCK = 30, 100


def corner(x, y):
    return f"{x // BLOCK:02}-{y // BLOCK:02}"


def evidence_of(facilities=(), checkins=(), journeys=(((0, 0), (900, 0)),), category="cafe"):
    """A facility is (x, y, category); a check-in is (customer, facility's index, hour)."""
    lines = range(0, SIDE * BLOCK, BLOCK)
    tables = {
        "nodes": [{"id": corner(x, y), "x": x, "y": y} for x in lines for y in lines],
        "roads": [
            {"from": corner(*a), "to": corner(*b)}
            for i in lines
            for j in lines[1:]
            for a, b in (((i, j - BLOCK), (i, j)), ((j - BLOCK, i), (j, i)))
        ],
        "trips": [
            {"customer": f"u{i}", "from": corner(*a), "to": corner(*b), "depart": "08:00"}
            for i, (a, b) in enumerate(journeys)
        ],
    }
    if facilities:
        tables["facilities"] = [{"x": x, "y": y, "category": kind} for x, y, kind in facilities]
    data = Instance(crs="planar", **tables).data
    who, where, hour = np.array(sorted(checkins, key=lambda row: row[0]), np.int32).reshape(-1, 3).T
    kinds = [data.content.category_keys.index(kind) for *_, kind in facilities]
    xy = np.array([place[:2] for place in facilities], float).reshape(-1, 2)
    log = CheckinLog(
        who, np.array(kinds, np.int32)[where], xy[where], 0 * who, 60.0 * hour, np.ones(len(who))
    )
    return Evidence(data, category, log)


def busy_town(seed=0):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 2900, (60, 2)).tolist()
    facilities = [(x, y, ("cafe", "bar", "gym")[i % 3]) for i, (x, y) in enumerate(places)]
    checkins = rng.integers(0, (20, 60, 24), (120, 3)).tolist()
    journeys = (BLOCK * rng.integers(0, SIDE, (40, 2, 2))).tolist()
    return evidence_of(facilities, checkins, journeys)


def positions(evidence, sites):
    return [tuple(xy) for xy in evidence.data.sites.xy[sites].tolist()]
