"""Small instances for the outputs."""

import json
from pathlib import Path

import numpy as np

import mitlp_opt as mo

FIG1 = Path(__file__).parents[2] / "instances" / "fig1.json"
HOSTILE = (
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=alert(1)>",
    "$x$ \\frac{ <!-- &amp; 北京",
    "=1+1",
)
# Figure 1 in UTM zone 16N, with its origin in Chicago.
EAST, NORTH, UTM = 447_000, 4_636_000, "EPSG:32616"


def fig1_with(site_ids=None, on_earth=False, **changes):
    tables = json.loads(FIG1.read_text())
    del tables["format"]
    for site, name in zip(tables["sites"], site_ids or (), strict=False):
        site["id"] = name
    if on_earth:
        tables["crs"] = UTM
        for node in tables["nodes"]:
            node["x"], node["y"] = node["x"] + EAST, node["y"] + NORTH
    return mo.Instance(**tables | changes)


def hostile_result():
    """Markup and formulas in every place where users' words go."""
    name = " ".join(HOSTILE)
    instance = fig1_with(
        HOSTILE,
        name=name,
        description=name,
        customers=None,
        friends=[{"a": name, "b": "nobody"}],
        checkins=None,
        trips=[{"customer": u, "from": "a1", "to": "g3", "depart": "08:00"} for u in HOSTILE],
        facilities=[{"x": 250, "y": 750, "category": name, "brand": name}],
        categories={name: {"capacity": 3, "stay_mean": 30, "stay_sd": 0}},
        query={"category": name, "k": 4, "require": HOSTILE[:1]},
    )
    return mo.solve(instance)


def high_street(points=None, **changes):
    """Nodes 0 to 6 lie 500 m apart along one road. A clinic stands at 0 already."""
    points = points or [(0, 40, "08:00"), (3, 30, "09:00"), (6, 7, "10:00")]
    tables = {
        "crs": UTM,
        "nodes": [{"id": i, "x": EAST + 500 * i, "y": NORTH} for i in range(7)],
        "roads": [{"from": i, "to": i + 1, "street": "High <b>Street"} for i in range(6)],
        "points": [
            {"id": f"person-{i}", "node": node, "count": count, "depart": time}
            for i, (node, count, time) in enumerate(points)
        ],
        "sites": [
            {"id": 3, "node": 3, "name": "=Old school", "postcode": "007", "value": 12.5},
            {"id": 10, "node": 1, "name": "Depot"},
        ],
        "facilities": [{"id": "clinic", "node": 0, "operator": "Town"}],
        "query": {"goal": "coverage", "within": 400, "k": 1},
    }
    return mo.Instance(**tables | changes)


def with_bays(points=None, bays=20):
    query = {"goal": "coverage", "within": 400, "k": 1, "category": "care"}
    care = {"bays": bays, "stay_mean": 30, "stay_sd": 0}
    return high_street(points, categories={"care": care}, query=query)


def values(**more):
    """Each site can serve one customer alone."""
    return mo.Instance.from_matrix([[3, np.nan], [np.nan, 2]], **more)
